"""Tiny files of every kind that Millrace reads, from the programs that usually write them."""

import io
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.PngImagePlugin
import tifffile
from osgeo import gdal, gdal_array

gdal.UseExceptions()

TILED = "-co TILED=YES -co BLOCKXSIZE=16 -co BLOCKYSIZE=16"
GDAL_LAYOUTS = [
    *(
        f"-co COMPRESS={codec} {layout}"
        for codec in ("NONE", "DEFLATE", "LZW", "ZSTD", "PACKBITS", "JPEG", "WEBP", "LZMA", "LERC")
        for layout in (TILED, "-co BLOCKYSIZE=16")
    ),
    f"-co COMPRESS=JPEG -co PHOTOMETRIC=YCBCR {TILED}",
    "-co INTERLEAVE=BAND -co COMPRESS=LZW -co PREDICTOR=2 -ot UInt16 -co ENDIANNESS=BIG",
    f"-co INTERLEAVE=BAND -co BIGTIFF=YES {TILED}",
    "-ot Float32 -co COMPRESS=DEFLATE -co PREDICTOR=3",
    "-b 1 -ot Float32 -co NBITS=16",
    "-b 1 -ot Float64 -co COMPRESS=ZSTD",
    "-b 1 -ot UInt16 -co NBITS=12",
    "-b 1 -ot UInt32 -co NBITS=24",
    "-b 1 -scale 0 255 0 15 -co NBITS=4 -co PHOTOMETRIC=MINISWHITE",
    *(f"-b 1 -scale 0 255 0 1 -co NBITS=1 -co COMPRESS=CCITT{c}" for c in ("RLE", "FAX3", "FAX4")),
    "-b 1 -b 2 -b 3 -b 1 -co PHOTOMETRIC=CMYK",
    "-b 1 -b 2 -b 3 -b 1 -co PHOTOMETRIC=RGB -co ALPHA=PREMULTIPLIED",
    f"-b 1 -scale 0 255 0 0 -a_nodata 0 -co SPARSE_OK=YES {TILED}",
    "-of COG -b 1 -mask 2 -outsize 200 20 -co BLOCKSIZE=128",
]
GDAL_METADATA = [
    "-a_srs EPSG:32618 -a_ullr 100 900 300 700 -a_nodata 7 -a_scale 2 -a_offset 1 -mo A=B",
    "-a_srs EPSG:4326+5773 -a_ullr 1 9 3 7 -mo AREA_OR_POINT=Point -co ENDIANNESS=BIG",
    "-a_srs '+proj=tmerc +lon_0=3 +ellps=intl' -gcp 0 0 1 2 -gcp 9 0 3 2 -gcp 0 9 1 5",
    "-mo TIFFTAG_XRESOLUTION=300 -mo TIFFTAG_RESOLUTIONUNIT=3 -mo TIFFTAG_ARTIST=A -co BIGTIFF=YES",
]
GDAL_XML = b"""<GDALMetadata><Item name="A" domain="D">&amp;amp;</Item>
<Item name="SCALE" sample="0" role="scale">2</Item>
<Item name="U" sample="2" role="unittype">m</Item>
<Item name="DESCRIPTION" sample="1" role="description">red</Item>
<Item name="STATISTICS_MEAN" sample="1">3</Item></GDALMetadata>"""
XMP = b"""<x:xmpmeta><rdf:Description tiff:Orientation="6" tiff:XResolution='72/1'>
<exif:PixelXDimension> 20</exif:PixelXDimension></rdf:Description></x:xmpmeta>"""
PHOTOSHOP = b"Photoshop 3.0\x008BIM\4\4\0\0\0\0\0\6\x1c\2\5\0\1A"
SVS = "Aperio Image Library v1\r\n20x18 (16x16) JPEG/RGB Q=30|AppMag = 20|MPP = 0.499"


def _ramp(*shape):
    return (np.arange(np.prod(shape)) * 7 % 251).astype(np.uint8).reshape(shape)


def _by_gdal(options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "seed.tif")
        gdal.SetConfigOption("GDAL_TIFF_INTERNAL_MASK", "YES")
        source = gdal_array.OpenArray(_ramp(3, 18, 20))
        gdal.Translate(str(path), source, options=options.replace("'", '"'))
        return path.read_bytes()


def _by_tifffile(*pages, **file_options):
    """Each page is its samples and its options."""
    file = io.BytesIO()
    with tifffile.TiffWriter(file, **file_options) as writer:
        for samples, options in pages:
            writer.write(samples, **options)
    return file.getvalue()


def _by_pillow(file_format, mode="RGB", **options):
    file = io.BytesIO()
    PIL.Image.fromarray(_ramp(8, 8, 3)).convert(mode).save(file, file_format, **options)
    return file.getvalue()


def _stacks():
    channels = {"Channel": {"Name": ["a", "b"]}, "PhysicalSizeX": 0.5, "PhysicalSizeZ": 2}
    spacing = {"spacing": 2, "unit": "um", "finterval": 3}
    for kind, more in (("ome", channels), ("imagej", spacing)):
        options = {"metadata": {"axes": "ZCYX", **more}}
        yield _by_tifffile((_ramp(3, 2, 2, 2), options), **{kind: True})
    yield _by_tifffile((_ramp(3, 2, 2, 2), {"photometric": "minisblack"}))


def tiff():
    yield from map(_by_gdal, GDAL_LAYOUTS)
    for stack in _stacks():
        yield stack
        with tifffile.TiffFile(io.BytesIO(stack)) as opened:
            yield opened.pages.first.description.encode()
    yield SVS.encode()
    tiled = {"tile": (16, 16), "compression": "zlib"}
    full, half = _ramp(18, 20, 3), _ramp(9, 10, 3)
    slide = {"description": SVS, "metadata": None}
    label = {"description": "Aperio\nlabel", "metadata": None, "subfiletype": 1}
    yield _by_tifffile((full, tiled | slide), (half, slide), (half, tiled | slide), (half, label))
    yield _by_tifffile((full, {"subifds": 1, **tiled}), (half, {"subfiletype": 1}), ome=True)
    yield _by_tifffile((full, {}), (half, {}), byteorder=">", bigtiff=True)
    yield _by_tifffile((_ramp(3, 4, 4), {"truncate": True}), imagej=True)
    for orientation in (3, 6):
        yield _by_tifffile((half, {"extratags": [(274, "H", 1, orientation)], "rowsperstrip": 4}))
    for mode in ("P", "1", "YCbCr", "LA"):
        yield _by_pillow("TIFF", mode)


def _exif():
    exif = PIL.Image.Exif()
    exif.update({274: 6, 282: 72, 283: 72, 296: 3, 315: "An artist"})
    exif[0x8769] = {0xA002: 8, 0xA003: 8, 0x927C: b"a maker's note", 0xA005: {1: "R98"}}
    exif[0x8825] = {1: "N", 2: (1.0, 2.0, 3.5)}
    return exif.tobytes()


def metadata():
    yield from (GDAL_XML, XMP, PHOTOSHOP)
    yield from (_by_gdal(f"-outsize 2 2 {options}") for options in GDAL_METADATA)
    tags = [
        (700, "B", len(XMP), XMP),
        (34377, "B", len(PHOTOSHOP) - 14, PHOTOSHOP[14:]),
        (34264, "d", 16, np.linspace(1, 2, 16) ** 2),
        (34675, "B", 4, b"icc!"),
        (42112, "s", 0, GDAL_XML),
        (50844, "d", 92, np.arange(92.0)),
    ]
    yield _by_tifffile((_ramp(2, 2), {"extratags": tags}))
    everything = {"exif": _exif(), "icc_profile": b"a profile", "dpi": (300, 200), "xmp": XMP}
    text = PIL.PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
    for file_format in ("TIFF", "JPEG", "PNG", "WEBP"):
        yield _by_pillow(file_format, pnginfo=text, **everything)
    yield _by_pillow("PNG", "P", transparency=1)
    yield _by_pillow("PPM")
    yield _by_gdal(f"-of JP2OpenJPEG -co CODEC=JP2 {GDAL_METADATA[0]}")
    yield b"\xff\x0a" + bytes(range(32))
    yield b"\0\0\0\x0cJXL \r\n\x87\n\0\0\0\x10Exif\0\0\0\0II*\0\0\0\0\x0cjxlc\xff\x0a\1\2"
