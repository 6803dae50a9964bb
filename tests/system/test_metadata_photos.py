"""EXIF, XMP, IPTC, profiles and resolution pass between formats, as Pillow sees them."""

import itertools
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, IptcImagePlugin, PngImagePlugin
from PIL.TiffImagePlugin import IFDRational

from chunks import jpeg_segment, png_chunk
from geo import write_raster
from reference.image import Tolerance
from tolerances import assert_close

PHOTO, GPS = 0x8769, 0x8825
DESCRIPTION, MAKE, ORIENTATION, ARTIST, XMP = 270, 271, 274, 315, 700
EXPOSURE, MAKER_NOTE, WIDTH, HEIGHT = 0x829A, 0x927C, 0xA002, 0xA003
NOTE = b"a maker's note, with offsets in it"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
PIXELS = np.random.default_rng(1).integers(0, 256, (40, 60, 3), np.uint8)
HALF = {"resize": 0.5}


def xmp_packet(orientation, width):
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="{orientation}">'
        f"<exif:PixelXDimension>{width}</exif:PixelXDimension>é</rdf:Description></x:xmpmeta>"
    ).encode()


def camera_exif(byte_order=">"):
    exif = Image.Exif()
    exif.endian = byte_order
    exif.update({MAKE: "Acme", ARTIST: "A. Photographer", DESCRIPTION: "A lake", ORIENTATION: 6})
    exif[PHOTO] = {EXPOSURE: IFDRational(1, 250), MAKER_NOTE: NOTE, WIDTH: 60, HEIGHT: 40}
    exif[GPS] = {1: "N", 2: (IFDRational(52), IFDRational(30), IFDRational(155, 10))}
    return exif.tobytes()


def write_photo(path, exif=None):
    """A JPEG that is stored on its side, with metadata of every kind."""
    Image.fromarray(PIXELS).save(
        path, exif=exif or camera_exif(), icc_profile=PROFILE, dpi=(300, 200)
    )
    caption = b"\x1c\x02\x78\x00\x05Hello"
    resource = b"8BIM\x04\x04\0\0" + struct.pack(">I", len(caption)) + caption
    segments = jpeg_segment(1, b"http://ns.adobe.com/xap/1.0/\0" + xmp_packet(6, 60))
    segments += jpeg_segment(13, b"Photoshop 3.0\0" + resource)
    jpeg = path.read_bytes()
    path.write_bytes(jpeg[:20] + segments + jpeg[20:])


def convert(millrace, source, target, *stages, reading=None, **output):
    """Returns the warnings."""
    output = {"path": target, "compression": "none" if target.endswith(".tif") else None, **output}
    job = millrace.job(stages, input={"path": source, **(reading or {})}, output=output)
    process = millrace.attempt(job)
    assert process.returncode == 0, process.stderr
    return process.stderr


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("name", ["out.jpg", "out.png", "out.webp", "out.tif"])
def test_a_photograph_keeps_its_metadata_and_is_upright(millrace, name, byte_order):
    write_photo(millrace.folder / "in.jpg", camera_exif(byte_order))
    convert(millrace, "in.jpg", name, HALF)
    result = Image.open(millrace.folder / name)
    exif = result.getexif()
    assert result.size == (20, 30)
    assert exif.get(ORIENTATION, 1) == 1
    assert (exif[MAKE], exif[ARTIST], exif[DESCRIPTION]) == ("Acme", "A. Photographer", "A lake")
    assert exif.get_ifd(PHOTO) == {EXPOSURE: 1 / 250, MAKER_NOTE: NOTE, WIDTH: 20, HEIGHT: 30}
    assert exif.get_ifd(GPS) == {1: "N", 2: (52, 30, 15.5)}
    assert (exif[282], exif[283], exif[296]) == (100, 150, 2)
    within = Tolerance("PNG stores a whole number of pixels a metre.", absolute=0.02)
    assert_close(result.info.get("dpi", (100, 150)), (100, 150), within)
    assert result.info["icc_profile"] == PROFILE
    assert xmp_packet(1, 20) in (millrace.folder / name).read_bytes()


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp", "a.avif", "a.heic"])
def test_metadata_comes_back_from_another_format(millrace, name):
    write_photo(millrace.folder / "in.jpg")
    warnings = convert(millrace, "in.jpg", name)
    convert(millrace, name, "out.jpg")
    result = Image.open(millrace.folder / "out.jpg")
    assert result.size == (40, 60)
    assert result.getexif()[ARTIST] == "A. Photographer"
    assert result.getexif().get_ifd(GPS)[2] == (52, 30, 15.5)
    assert result.info["dpi"] == (200, 300)
    assert result.info["icc_profile"] == PROFILE
    assert xmp_packet(1, 40) in (millrace.folder / "out.jpg").read_bytes()
    if name == "a.tif":
        assert IptcImagePlugin.getiptcinfo(result) == {(2, 120): b"Hello"}
    else:
        assert "IPTC" in warnings


@pytest.mark.parametrize("name", ["out.jpg", "out.tif"])
def test_orient_false_keeps_the_pixels_and_the_tag(millrace, name):
    write_photo(millrace.folder / "in.jpg")
    convert(millrace, "in.jpg", name, reading={"orient": False})
    exif = Image.open(millrace.folder / name).getexif()
    assert (exif[ORIENTATION], exif.get_ifd(PHOTO)[WIDTH]) == (6, 60)
    assert xmp_packet(6, 60) in (millrace.folder / name).read_bytes()


def test_a_makers_note_stays_where_it_was_and_the_thumbnail_goes(millrace):
    exif = camera_exif()
    link = 6 + 8 + 2 + 12 * exif[15]
    thumbnail = struct.pack(">HHHIIHHIII", 2, 513, 4, 1, len(exif) + 24, 514, 4, 1, 8, 0)
    exif = exif[:link] + struct.pack(">I", len(exif) - 6) + exif[link + 4 :]
    write_photo(millrace.folder / "in.jpg", exif + thumbnail + b"\xff\xd8stale!")
    convert(millrace, "in.jpg", "out.jpg", {"crop": 2})
    written = Image.open(millrace.folder / "out.jpg").info["exif"]
    assert written.index(NOTE) == exif.index(NOTE)
    assert b"stale" not in written


@pytest.mark.parametrize(
    ("name", "kept"), [*itertools.product(["a.jpg", "a.png", "a.webp", "a.tif"], ["icc", "none"])]
)
def test_the_metadata_key_leaves_the_rest_out(millrace, name, kept):
    write_photo(millrace.folder / "in.jpg")
    assert convert(millrace, "in.jpg", name, metadata=kept) == ""
    result = Image.open(millrace.folder / name)
    assert result.info.get("icc_profile") == (PROFILE if kept == "icc" else None)
    assert not {MAKE, PHOTO, GPS, XMP, 282} & set(result.getexif())
    assert b"xmpmeta" not in (millrace.folder / name).read_bytes()


@pytest.mark.parametrize("place", ["after the pixels", "as text"])
def test_exif_is_found_wherever_a_png_has_it(millrace, place):
    path = millrace.folder / "in.png"
    exif = camera_exif()
    text = PngImagePlugin.PngInfo()
    if place == "as text":
        text.add_text("Raw profile type exif", f"\nexif\n{len(exif):8}\n{exif.hex()}\n", zip=True)
    Image.fromarray(PIXELS).save(path, pnginfo=text)
    if place == "after the pixels":
        png = path.read_bytes()
        path.write_bytes(png[:-12] + png_chunk(b"eXIf", exif[6:]) + png[-12:])
    convert(millrace, "in.png", "out.png")
    result = Image.open(millrace.folder / "out.png")
    assert result.getexif()[MAKE] == "Acme"
    assert (np.asarray(result) == np.rot90(PIXELS, -1)).all()


@pytest.mark.parametrize("exif", [camera_exif()[:60], b"Exif\0\0nonsense", b"Exif\0\0II"])
def test_damaged_exif_is_named_and_the_pixels_are_read(millrace, exif):
    write_photo(millrace.folder / "in.jpg", exif)
    assert "damaged EXIF" in convert(millrace, "in.jpg", "out.png")


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg", "a.webp"])
def test_pixel_size_is_a_resolution_in_centimetres(millrace, name):
    per_cm = (10_000_000, 499)
    tifffile.imwrite(
        millrace.folder / "in.tif", PIXELS, resolution=(per_cm, per_cm), resolutionunit=3
    )
    convert(millrace, "in.tif", name, HALF)
    convert(millrace, name, "out.tif")
    tags = tifffile.TiffFile(millrace.folder / "out.tif").pages[0].tags
    pixels, centimetres = tags["XResolution"].value
    assert tags["ResolutionUnit"].value == 3
    within = Tolerance("Each format stores a resolution as integers.", relative=1e-6)
    assert_close(10_000 * centimetres / pixels, 0.998, within)


@pytest.mark.parametrize(
    ("description", "is_kept"),
    [("A plain one", True), ("ImageJ=1.54\nunit=micron\n", False), ('{"shape": [40, 60]}', False)],
)
@pytest.mark.parametrize("options", [{"byteorder": ">"}, {"bigtiff": True}], ids=str)
def test_a_description_of_the_old_layout_is_dropped(millrace, description, is_kept, options):
    artist = (ARTIST, "s", 0, "A. Scanner")
    options = dict(options, description=description, metadata=None, extratags=[artist])
    tifffile.imwrite(millrace.folder / "in.tif", PIXELS[..., 0], **options)
    convert(millrace, "in.tif", "out.tif", HALF)
    page = tifffile.TiffFile(millrace.folder / "out.tif").pages[0]
    assert (page.description == description) == is_kept
    assert page.tags[ARTIST].value == "A. Scanner"


def test_a_long_profile_fits_a_jpeg_and_long_xmp_that_is_not_xml_is_named(millrace):
    profile = PROFILE + bytes(150_000)
    tags = [(34675, 7, len(profile), profile), (XMP, "B", 70_000, b" " * 70_000)]
    tifffile.imwrite(millrace.folder / "in.tif", PIXELS, extratags=tags)
    assert "XMP of 68" in convert(millrace, "in.tif", "out.jpg")
    assert Image.open(millrace.folder / "out.jpg").info["icc_profile"] == profile


def test_what_a_format_cannot_hold_is_named(millrace):
    write_raster(millrace.folder / "in.tif", edit=lambda d: d.GetRasterBand(1).SetNoDataValue(0))
    warnings = convert(millrace, "in.tif", "out.png")
    assert all(word in warnings for word in ["out.png", "georeferencing", "nodata"])


@pytest.mark.parametrize("name", ["out.png", "out.tif"])
def test_a_palette_is_kept_while_indices_only_move(millrace, name):
    classes = Image.fromarray(PIXELS[..., 0] % 5, "P")
    colours = list(range(100, 115))
    classes.putpalette(colours)
    classes.save(millrace.folder / "in.png", bits=4)
    index = {"palette": "index"}
    convert(millrace, "in.png", name, {"crop": 1}, reading=index)
    result = Image.open(millrace.folder / name)
    assert (np.asarray(result) == np.asarray(classes)[1:-1, 1:-1]).all()
    assert result.getpalette()[:15] == colours
    convert(millrace, "in.png", name, {"gaussian_blur": 1}, reading=index)
    assert Image.open(millrace.folder / name).mode == "L"
