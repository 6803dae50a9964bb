"""Previews, extended XMP, a PNG's text, XMP's orientation, and the kinds that `metadata` names."""

import base64
import hashlib
import io
import re
import struct
import subprocess
import zlib
from xml.etree import ElementTree

import brotli
import numpy as np
import pytest
import tifffile
from PIL import Image

from chunks import add_png_chunks, jpeg_segment, jpeg_segments, png_chunk, png_chunks
from pictures import noise

PHOTO, GPS, MAKE, ORIENTATION, ARTIST, XMP, MAKER_NOTE = 0x8769, 0x8825, 271, 274, 315, 700, 0x927C
STANDARD, EXTENDED = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "img": "http://ns.adobe.com/xap/1.0/g/img/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "GImage": "http://ns.google.com/photos/1.0/image/",
    "t": "http://ns.adobe.com/tiff/1.0/",
    "other": "http://example.org/other/",
}
PIXELS = noise(60, 40)


def encoded(form, seed):
    stream = io.BytesIO()
    Image.fromarray(noise(16, 16, seed=seed)).save(stream, form)
    return stream.getvalue()


def packet(attributes="", elements=""):
    spaces = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMESPACES.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        f'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" {spaces}>'
        f'<rdf:Description rdf:about="" {attributes}>{elements}</rdf:Description>'
        "</rdf:RDF></x:xmpmeta>"
    ).encode()


def xmp_segments(attributes="", elements="", extended=b""):
    """The pieces of the extended packet come last first."""
    digest = hashlib.md5(extended).hexdigest().upper()
    link = f' xmpNote:HasExtendedXMP="{digest}"' if extended else ""
    segments = [STANDARD + packet(attributes + link, elements)]
    for offset in reversed(range(0, len(extended), 60_000)):
        header = EXTENDED + digest.encode() + struct.pack(">II", len(extended), offset)
        segments.append(header + extended[offset : offset + 60_000])
    return b"".join(jpeg_segment(1, segment) for segment in segments)


def iptc_segment(datasets):
    records = b"".join(
        struct.pack(">BBBH", 0x1C, 2, number, len(value)) + value for number, value in datasets
    )
    resource = b"8BIM\x04\x04\0\0" + struct.pack(">I", len(records)) + records
    return jpeg_segment(13, b"Photoshop 3.0\0" + resource)


def write_jpeg(millrace, segments, tags=None):
    exif = Image.Exif()
    exif.update(tags or {})
    path = millrace.folder / "in.jpg"
    Image.fromarray(PIXELS).save(path, **({"exif": exif} if tags else {}))
    jpeg = path.read_bytes()
    path.write_bytes(jpeg[:20] + segments + jpeg[20:])


def convert(millrace, source, target, *flags):
    millrace.run("-i", source, "-o", target, *flags)
    return (millrace.folder / target).read_bytes()


def packets_of(jpeg):
    """The standard packet and the extended one, which the first must name by its digest."""
    segments = jpeg_segments(jpeg)
    [standard] = [each.removeprefix(STANDARD) for each in segments if each.startswith(STANDARD)]
    pieces = [each.removeprefix(EXTENDED) for each in segments if each.startswith(EXTENDED)]
    extended = b"".join(piece[40:] for piece in pieces)
    digest = hashlib.md5(extended).hexdigest().upper().encode()
    assert {piece[:36] for piece in pieces} <= {digest + struct.pack(">I", len(extended))}
    assert (digest in standard) == (b"HasExtendedXMP" in standard) == bool(extended)
    ElementTree.fromstring(standard)
    return standard, extended


def write_previews(millrace, tags=None):
    """Returns a stretch of each preview's bytes."""
    forms = ["JPEG", "JPEG", "PNG", "JPEG", "JPEG", "JPEG"]
    pictures = [encoded(form, seed) for seed, form in enumerate(forms)]
    thumbnail, original, unknown = (base64.b64encode(each).decode() for each in pictures[:3])
    note, iptc, appended = pictures[3:]
    thumbnails = f"<rdf:Alt><rdf:li><img:image>{thumbnail}</img:image></rdf:li></rdf:Alt>"
    segments = xmp_segments(
        f'other:Copy="{unknown}" xmp:Label="kept label"',
        f"<xmp:Thumbnails>{thumbnails}</xmp:Thumbnails>",
        packet(f'GImage:Data="{original}" other:Note="kept note"'),
    )
    segments += iptc_segment([(120, b"kept caption"), (202, iptc)])
    segments += jpeg_segment(2, b"MPF\0" + appended)
    write_jpeg(
        millrace, segments, {PHOTO: {MAKER_NOTE: b"lens" + note + b"serial"}, **(tags or {})}
    )
    previews = [thumbnail.encode(), original.encode(), unknown.encode(), note, iptc, appended]
    return [preview[-100:-40] for preview in previews]


@pytest.mark.parametrize(
    ("name", "stage"),
    [
        *((name, "crop: 5") for name in ["o.jpg", "o.tif", "o.png", "o.webp", "o.avif"]),
        *(("o.jpg", stage) for stage in ["gaussian_blur: 3", "rotate: 180", "bands: [0]"]),
    ],
)
def test_no_preview_outlives_a_change_of_the_pixels(millrace, name, stage):
    previews = write_previews(millrace)
    written = convert(millrace, "in.jpg", name, "-s", stage)
    assert [preview in written for preview in previews] == [False] * len(previews)
    assert all(text in written for text in [b"kept label", b"kept note", b"lens\0\0", b"\0serial"])
    if name == "o.jpg":
        assert b"kept note" in packets_of(written)[1]
        assert b"kept caption" in written


@pytest.mark.parametrize(("orientation", "are_kept"), [(1, True), (6, False)])
def test_a_plain_copy_keeps_previews_unless_it_is_reoriented(millrace, orientation, are_kept):
    *previews, _appended = write_previews(millrace, {ORIENTATION: orientation})
    written = convert(millrace, "in.jpg", "out.jpg")
    assert [preview in written for preview in previews] == [are_kept] * len(previews)
    assert b"kept note" in packets_of(written)[1]


def test_extended_xmp_is_kept_and_comes_back_from_a_tiff(millrace):
    history = "é and so on, ".encode() * 12_000
    extended = packet(elements=f"<other:History>{history.decode()}</other:History>")
    write_jpeg(millrace, xmp_segments('xmp:Label="short"', extended=extended))
    assert packets_of(convert(millrace, "in.jpg", "out.jpg", "-s", "crop: 5"))[1] == extended
    convert(millrace, "in.jpg", "out.tif")
    whole = ElementTree.fromstring(Image.open(millrace.folder / "out.tif").getexif()[XMP])
    assert whole.find(".//other:History", NAMESPACES).text.encode() == history
    standard, extended = packets_of(convert(millrace, "out.tif", "back.jpg"))
    assert b"short" in standard
    assert history in extended


def test_compressed_xmp_of_a_jpeg_xl_is_read(millrace):
    Image.fromarray(PIXELS).save(millrace.folder / "in.png")
    command = ["cjxl", "--container=1", "in.png", "in.jxl"]
    subprocess.run(command, cwd=millrace.folder, check=True, capture_output=True)
    xmp = packet('xmp:Label="compressed"')
    content = b"brobxml " + brotli.compress(xmp)
    with (millrace.folder / "in.jxl").open("ab") as file:
        file.write(struct.pack(">I", len(content) + 4) + content)
    assert xmp in convert(millrace, "in.jxl", "out.png")


def test_a_png_keeps_its_text(millrace):
    path = millrace.folder / "in.png"
    Image.fromarray(PIXELS).save(path)
    author = (b"tEXt", b"Author\0J\xf6rg")
    texts = [
        author,
        (b"zTXt", b"Comment\0\0" + zlib.compress(b"long " * 99)),
        (b"iTXt", "Title\0\0\0ja\0題名\0湖".encode()),
    ]
    add_png_chunks(path, *texts[:2], (b"tEXt", b"Raw profile type 8bim\0\n8bim\n2\nffd8\n"))
    png = path.read_bytes()
    path.write_bytes(png[:-12] + png_chunk(*texts[2]) + png[-12:])
    for kept, expected in {"all": texts, "[copyright]": [author], "none": []}.items():
        written = convert(millrace, "in.png", "out.png", "-s", "crop: 5", "-O", f"metadata={kept}")
        assert [chunk for chunk in png_chunks(written) if chunk[0].endswith(b"Xt")] == expected


@pytest.mark.parametrize("name", ["in.jpg", "in.png", "in.webp", "in.tif"])
@pytest.mark.parametrize("is_element", [False, True])
def test_the_orientation_in_xmp_is_applied_once(millrace, name, is_element):
    path = millrace.folder / name
    parts = ("", "<t:Orientation> 6 </t:Orientation>") if is_element else ("t:Orientation='6'",)
    xmp = packet(*parts)
    if name == "in.jpg":
        write_jpeg(millrace, xmp_segments(*parts), {MAKE: "Acme"} if is_element else None)
    elif name == "in.tif":
        tifffile.imwrite(path, PIXELS, extratags=[(XMP, "B", len(xmp), xmp)], metadata=None)
    else:
        Image.fromarray(PIXELS).save(path, lossless=True, xmp=xmp)
    if name == "in.png":
        add_png_chunks(path, (b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp))
    upright = np.rot90(Image.open(path) if name == "in.jpg" else PIXELS, -1)
    written = convert(millrace, name, "out.png")
    assert np.array_equal(Image.open(millrace.folder / "out.png"), upright)
    assert xmp.replace(b" 6 ", b" 1 ").replace(b"'6'", b"'1'") in written


def test_exif_outranks_xmp_and_an_ingredients_orientation_is_not_the_images(millrace):
    ingredient = '<other:Parts><rdf:Description t:Orientation="6"/></other:Parts>'
    for segments, tags in [
        (xmp_segments('t:Orientation="6"'), {ORIENTATION: 1}),
        (xmp_segments(elements=ingredient), None),
    ]:
        write_jpeg(millrace, segments, tags)
        convert(millrace, "in.jpg", "out.png")
        assert Image.open(millrace.folder / "out.png").size == (60, 40)


@pytest.mark.parametrize("name", ["out.jpg", "out.tif"])
@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ("[copyright]", "exif-artist xmp-creator xmp-rights iptc-notice"),
        ("[exif]", "exif-artist exif-make"),
        ("[gps]", "exif-gps xmp-gps extended-gps"),
        ("[xmp]", "xmp-creator xmp-rights xmp-label xmp-city"),
        ("[iptc]", "iptc-notice iptc-caption"),
        (
            "[xmp, gps]",
            "exif-gps xmp-creator xmp-rights xmp-label xmp-city xmp-gps nested-gps extended-gps",
        ),
        ("[icc]", ""),
    ],
)
def test_an_output_keeps_only_the_kinds_that_it_names(millrace, name, kinds, expected):
    segments = xmp_segments(
        'xmp:Label="xmp-label" exif:GPSLatitude="xmp-gps"',
        "<dc:creator><rdf:Seq><rdf:li>xmp-creator</rdf:li></rdf:Seq></dc:creator>"
        "<dc:rights>xmp-rights</dc:rights>"
        '<other:Place other:City="xmp-city"><exif:GPSLongitude>nested-gps</exif:GPSLongitude>'
        "</other:Place>",
        packet('other:AbsoluteAltitude="extended-gps"'),
    )
    segments += iptc_segment([(116, b"iptc-notice"), (120, b"iptc-caption")])
    write_jpeg(
        millrace, segments, {MAKE: "exif-make", ARTIST: "exif-artist", GPS: {18: "exif-gps"}}
    )
    source = (millrace.folder / "in.jpg").read_bytes()
    marks = set(re.findall(rb"(?:exif|xmp|iptc|nested|extended)-[a-z]+", source))
    assert len(marks) == 12
    written = convert(millrace, "in.jpg", name, "-O", f"metadata={kinds}")
    assert {mark.decode() for mark in marks if mark in written} == set(expected.split())
