"""Pixels that a format cannot hold as they are, and formats that libvips cannot write."""

import subprocess

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from harness import FAILED, WRONG_JOB
from pictures import Picture, noise
from reference.image import Tolerance
from tolerances import assert_close

LOSSY = Tolerance("The format is lossy.", absolute=3)


def read_with_libvips(millrace, name):
    subprocess.run(["vips", "copy", name, "read.tif"], cwd=millrace.folder, check=True)
    return tifffile.imread(millrace.folder / "read.tif")


@pytest.mark.parametrize(("bands", "sample_type"), [(4, "uint8"), (2, "uint8"), (4, "uint16")])
def test_associated_alpha_is_divided_out_for_a_png(millrace, bands, sample_type):
    samples = np.sort(noise(301, 703, bands, sample_type))
    samples[0, 0] = 0
    millrace.write(Picture(samples, last_band="assocalpha"))
    millrace.run("-i", "in.tif", "-o", "out.png")
    alpha = samples[..., -1:]
    colour = samples[..., :-1] * float(np.iinfo(sample_type).max) / np.maximum(alpha, 1)
    expected = np.dstack([np.floor(colour + 0.5), alpha])
    assert np.array_equal(read_with_libvips(millrace, "out.png"), expected)


@pytest.mark.parametrize("name", ["out.webp", "out.avif", "out.heic", "out.jxl"])
def test_associated_alpha_is_divided_out_for_lossy_formats(millrace, name):
    millrace.write(Picture(np.full((64, 64, 4), (100, 50, 25, 128), "u1"), last_band="assocalpha"))
    millrace.run("-i", "in.tif", "-o", name)
    assert_close(read_with_libvips(millrace, name), [199, 100, 50, 128], LOSSY)


def test_the_refusal_of_alpha_advises_a_background(millrace):
    millrace.write(Picture(noise(bands=4), last_band="unassalpha"))
    message = millrace.refuse(["-i", "in.tif", "-o", "out.jpg"], WRONG_JOB, "`background: white`")
    assert "`bands`" not in message
    millrace.run("-i", "in.tif", "-s", "background: white", "-o", "out.jpg")


@pytest.mark.parametrize(
    ("name", "sample_type", "is_lossy"),
    [
        ("out.ppm", "uint8", False),
        ("out.jp2", "uint8", False),
        ("out.png", "uint16", False),
        ("out.jpg", "uint8", True),
        ("out.webp", "uint8", True),
    ],
)
def test_a_format_that_cannot_keep_a_palette_gets_its_colours(
    millrace, name, sample_type, is_lossy
):
    code = np.iinfo(sample_type).max - 5
    colormap = np.zeros((3, code + 6), np.uint16)
    colormap[:, code] = [200 * 257, 100 * 257, 50 * 257]
    codes = np.full((40, 40), code, sample_type)
    tifffile.imwrite(millrace.folder / "in.tif", codes, colormap=colormap, metadata=None)
    report = millrace.run("-i", "in.tif", "-I", "palette=index", "-o", name)
    assert "palette" not in str(report["warnings"])
    colours = read_with_libvips(millrace, name)[..., :3]
    if is_lossy:
        assert_close(colours, [200, 100, 50], LOSSY)
    else:
        assert np.all(colours == [200, 100, 50])


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], [65535, 16]),
        (["-I", "kind=measurement"], [4095, 1]),
        (["-O", "type=uint16"], [4095, 1]),
    ],
)
def test_a_12_bit_picture_is_as_bright_in_a_png(millrace, flags, expected):
    (millrace.folder / "in.pgm").write_bytes(b"P5\n2 1\n4095\n\x0f\xff\0\1")
    millrace.run("-i", "in.pgm", "-o", "out.png", *flags)
    assert cv2.imread(str(millrace.folder / "out.png"), cv2.IMREAD_UNCHANGED).tolist() == [expected]


def test_a_saver_that_libvips_will_not_run_is_refused_when_planning(millrace):
    millrace.write(Picture(noise()))
    millrace.environment["VIPS_BLOCK_UNTRUSTED"] = "1"
    arguments = ["-i", "in.tif", "-o", "out.jxl"]
    message = millrace.refuse(arguments, WRONG_JOB, "the installed libvips cannot write JPEG XL")
    assert "no reason" not in message


def test_a_missing_module_of_libvips_is_named(millrace):
    millrace.write(Picture(noise()))
    millrace.run("-i", "in.tif", "-o", "in.avif")
    millrace.environment["VIPSHOME"] = str(millrace.folder)
    millrace.refuse(["-i", "in.tif", "-o", "out.avif"], WRONG_JOB, "cannot write AVIF", "heifsave")
    millrace.refuse(["-i", "in.avif", "-o", "out.tif"], FAILED, "cannot read HEIF", "heifload")


def test_jpeg_xl_warns_of_exif_only_if_it_is_lost(millrace):
    exif = Image.Exif()
    exif[315] = "A. Photographer"
    Image.fromarray(noise()).save(millrace.folder / "in.jpg", exif=exif)
    warnings = str(millrace.run("-i", "in.jpg", "-o", "out.jxl")["warnings"])
    is_kept = b"A. Photographer" in (millrace.folder / "out.jxl").read_bytes()
    assert ("EXIF" in warnings) != is_kept
