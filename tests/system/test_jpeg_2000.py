"""JPEG 2000 of every layout, depth and meaning of its bands, as OpenJPEG's encoder writes it."""

import json
import struct
import subprocess

import numpy as np
import pytest
import tifffile

from geo import gdal, write_raster
from harness import FAILED
from pictures import noise
from profiles import profile_of, rgb_profile
from reference.image import Tolerance
from tolerances import assert_close


def encode(millrace, planes, *options, bits=8):
    """Returns a lossless codestream. Later planes may be half the size of the first."""
    height, width = planes[0].shape
    steps = ":".join("1x1" if plane.shape == (height, width) else "2x2" for plane in planes)
    sign = "s" if planes[0].dtype.kind == "i" else "u"
    (millrace.folder / "in.rawl").write_bytes(b"".join(plane.tobytes() for plane in planes))
    form = f"{width},{height},{len(planes)},{bits},{sign}@{steps}"
    command = ["opj_compress", "-i", "in.rawl", "-o", "in.j2k", "-F", form, "-n", "3", "-mct", "0"]
    subprocess.run([*command, *options], cwd=millrace.folder, check=True, capture_output=True)
    return (millrace.folder / "in.j2k").read_bytes()


def planes_of(samples):
    return list(np.moveaxis(samples, 2, 0))


def box(kind, content):
    return struct.pack(">I4s", len(content) + 8, kind) + content


def named_colours(number):
    return box(b"colr", struct.pack(">B2xI", 1, number))


def jp2_of(codestream, *header):
    start = box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
    return start + box(b"jp2h", b"".join(header)) + box(b"jp2c", codestream)


def read(millrace, contents, **keys):
    (millrace.folder / "in.jp2").write_bytes(contents)
    millrace.run(millrace.job(input={"path": "in.jp2", **keys}))
    return millrace.read()


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-d 23,19",
        "-d 23,19 -t 32,32",
        "-d 700,901 -t 48,100 -T 690,870",
        "-t 64,1100",
        "-t 32,32 -TP R -p RPCL",
    ],
)
def test_any_origin_and_tiling_gives_the_same_pixels(millrace, options):
    samples = noise(70, 1300)
    codestream = encode(millrace, planes_of(samples), *options.split())
    assert np.array_equal(read(millrace, codestream).samples, samples)


def tile_parts(codestream):
    """The main header, and the parts."""
    first = at = codestream.index(b"\xff\x90\0\x0a")
    parts = []
    while codestream[at : at + 2] == b"\xff\x90":
        parts.append(codestream[at : at + int.from_bytes(codestream[at + 6 : at + 10], "big")])
        at += len(parts[-1])
    return codestream[:first], parts


def test_parts_of_tiles_may_interleave_and_leave_their_count_out(millrace):
    samples = noise(70, 1100)
    header, parts = tile_parts(encode(millrace, planes_of(samples), "-t", "32,64", "-TP", "R"))
    parts = [part[:11] + b"\0" + part[12:] for part in sorted(parts, key=lambda part: part[10])]
    assert np.array_equal(read(millrace, header + b"".join(parts) + b"\xff\xd9").samples, samples)
    (millrace.folder / "in.jp2").write_bytes(header + b"".join(parts[:-5]))
    millrace.refuse([millrace.job(input="in.jp2")], FAILED, "cut off")


def test_a_file_cut_between_tiles_is_refused(millrace):
    header, parts = tile_parts(encode(millrace, planes_of(noise()), "-t", "32,32"))
    (millrace.folder / "in.jp2").write_bytes(header + b"".join(parts[:-1]))
    millrace.refuse([millrace.job(input="in.jp2")], FAILED, "cut off")


@pytest.mark.parametrize(
    ("bands", "sample_type", "bits"),
    [(2, "uint8", 8), (4, "uint8", 8), (4, "uint16", 12), (13, "uint16", 16), (1, "int16", 16)],
)
def test_every_band_has_its_stored_values(millrace, bands, sample_type, bits):
    samples = noise(bands=bands, sample_type=sample_type) >> (-bits % 8)
    result = read(
        millrace, jp2_of(encode(millrace, planes_of(samples), bits=bits), named_colours(16))
    )
    np.testing.assert_array_equal(result.samples, samples, strict=True)
    assert result.last_band in (None, "unspecified")


def test_few_bits_stretch_in_a_picture_only(millrace):
    samples = noise(bands=1) >> 4
    codestream = encode(millrace, planes_of(samples), bits=4)
    assert np.array_equal(read(millrace, codestream).samples, 17 * samples)
    assert np.array_equal(read(millrace, codestream, kind="measurement").samples, samples)


def test_boxes_give_the_order_of_bands_alpha_a_profile_and_a_resolution(millrace):
    samples = noise(bands=4)
    roles = box(b"cdef", struct.pack(">13H", 4, 0, 1, 0, 1, 0, 3, 2, 0, 2, 3, 0, 1))
    profile = box(b"colr", b"\2\0\0" + rgb_profile())
    resolution = box(b"res ", box(b"resc", struct.pack(">4H2b", 2, 1, 4, 1, 6, 6)))
    contents = jp2_of(encode(millrace, planes_of(samples)), profile, roles, resolution)
    result = read(millrace, contents)
    assert np.array_equal(result.samples, samples[..., ::-1])
    assert result.last_band == "unassalpha"
    assert profile_of(millrace.folder / "out.tif") == rgb_profile()
    assert json.loads(millrace.succeed("info", "in.jp2", "--json"))["pixel_size_um"] == [0.25, 0.5]


def test_coarse_chroma_becomes_rgb(millrace):
    luma, blue, red = noise(64, 1100, 1)[..., 0], *planes_of(noise(32, 550, 2))
    result = read(millrace, jp2_of(encode(millrace, [luma, blue, red]), named_colours(18)))
    blue, red = (np.kron(plane - 128.0, np.ones((2, 2))) for plane in (blue, red))
    rgb = (
        np.dstack([1.402 * red, -0.344136 * blue - 0.714136 * red, 1.772 * blue]) + luma[..., None]
    )
    within = Tolerance("The result is rounded, and a tie may go either way.", absolute=0.5 + 1e-9)
    assert_close(result.samples, rgb.clip(0, 255), within)


@pytest.mark.parametrize("has_palette", [False, True])
@pytest.mark.parametrize("box_option", ["GMLJP2=NO", "GeoJP2=NO"])
def test_georeferencing_makes_a_measurement_or_labels(millrace, box_option, has_palette):
    colours = [(0, 0, 0), (200, 10, 30), (5, 150, 250)]

    def add_palette(dataset):
        table = gdal.ColorTable()
        for index, colour in enumerate(colours):
            table.SetColorEntry(index, colour)
        dataset.GetRasterBand(1).SetColorTable(table)

    codes = noise(bands=1)[..., 0] % 3
    write_raster(millrace.folder / "in.tif", codes[None], edit=add_palette if has_palette else None)
    paths = [str(millrace.folder / name) for name in ("in.jp2", "in.tif")]
    options = ["REVERSIBLE=YES", "QUALITY=100", box_option]
    gdal.Translate(*paths, format="JP2OpenJPEG", creationOptions=options)
    contents = (millrace.folder / "in.jp2").read_bytes()
    kind = json.loads(millrace.succeed("info", "in.jp2", "--json"))["kind"]
    assert kind == ("labels" if has_palette else "measurement")
    assert np.array_equal(read(millrace, contents).samples[..., 0], codes)
    if has_palette:
        with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
            assert np.array_equal(tiff.pages.first.colormap.T[:3] >> 8, colours)
        picture = read(millrace, contents, kind="picture")
        assert np.array_equal(picture.samples, np.array(colours)[codes])
