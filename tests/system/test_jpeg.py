"""JPEG pixels, against another user of libjpeg."""

import re

import cv2
import numpy as np
import PIL.Image
import pytest

from harness import FAILED
from pictures import Picture, noise

WIDTH, HEIGHT = 1203, 501
"""Several blocks of rows, and no whole number of JPEG's own."""


def as_pillow(samples):
    return PIL.Image.fromarray(samples.squeeze())


def decoded(path):
    with PIL.Image.open(path) as image:
        return np.atleast_3d(image)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("progressive", [False, True])
def test_reading_is_exact_from_any_row(millrace, bands, progressive):
    path = millrace.folder / "in.jpg"
    as_pillow(noise(WIDTH, HEIGHT, bands)).save(
        path, progressive=progressive, icc_profile=bytes(300_000)
    )
    crop = f"crop: {{x: 0, y: 450, width: {WIDTH}, height: 51}}"
    for stages, top in ([], 0), (["-s", crop], 450):
        millrace.run("-i", path, *stages, "-o", "out.tif", "-O", "metadata=none")
        assert np.array_equal(millrace.read().samples, decoded(path)[top:])


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(("quality", "subsampling"), [(90, "4:4:4"), (10, "4:2:0")])
def test_writing_keeps_all_chroma_from_quality_90(millrace, bands, quality, subsampling):
    samples = noise(WIDTH, HEIGHT, bands)
    millrace.write(Picture(samples))
    millrace.run("-i", "in.tif", "-o", "out.jpg", "-O", f"quality={quality}")
    expected = millrace.folder / "expected.jpg"
    as_pillow(samples).save(expected, quality=quality, subsampling=subsampling)
    assert np.array_equal(decoded(millrace.folder / "out.jpg"), decoded(expected))


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_harmless_warning_hides_no_damage(millrace, mode):
    path = millrace.folder / "in.jpg"
    as_pillow(noise(200, 200)).convert(mode).save(path)
    jpeg = path.read_bytes().replace(b"\xff\xdb", b"junk\xff\xdb", 1)
    path.write_bytes(jpeg[: len(jpeg) // 2] + jpeg[-100:])
    millrace.refuse(["-i", "in.jpg", "-o", "out.tif"], FAILED, "in.jpg", "Corrupt JPEG data")


def test_cmyk_is_read_exactly(millrace):
    PIL.Image.fromarray(noise(WIDTH, HEIGHT, 4), "CMYK").save(millrace.folder / "in.jpg")
    millrace.run(millrace.job(input="in.jpg"))
    assert millrace.read().cmyk
    assert np.array_equal(millrace.read().samples, decoded(millrace.folder / "in.jpg"))


def with_restarts(bands, progressive):
    options = [cv2.IMWRITE_JPEG_RST_INTERVAL, 3, cv2.IMWRITE_JPEG_PROGRESSIVE, int(progressive)]
    return cv2.imencode(".jpg", noise(WIDTH, HEIGHT, bands), options)[1].tobytes()


@pytest.mark.parametrize(
    ("bands", "progressive", "zeros"), [(3, False, 4), (1, False, 1), (3, True, 2), (1, False, 37)]
)
def test_zeros_before_restart_markers_are_padding(millrace, bands, progressive, zeros):
    jpeg = with_restarts(bands, progressive)
    (millrace.folder / "plain.jpg").write_bytes(jpeg)
    (millrace.folder / "in.jpg").write_bytes(re.sub(b"(?=\xff[\xd0-\xd7])", bytes(zeros), jpeg))
    millrace.run(millrace.job(input="in.jpg"))
    assert np.array_equal(millrace.read().samples, decoded(millrace.folder / "plain.jpg"))


def test_other_bytes_before_a_restart_marker_are_damage(millrace):
    jpeg = re.sub(b"(?=\xff[\xd0-\xd7])", bytes(4), with_restarts(3, progressive=False))
    at = jpeg.index(b"\0\0\0\0\xff\xd3", len(jpeg) // 2)
    (millrace.folder / "in.jpg").write_bytes(jpeg[:at] + b"left over from a misread" + jpeg[at:])
    millrace.refuse(["-i", "in.jpg", "-o", "out.tif"], FAILED, "damaged", "extraneous bytes")


@pytest.mark.parametrize(
    ("marker", "bits", "words"),
    [(0xC3, 8, "lossless"), (0xCB, 16, "lossless"), (0xF7, 8, "JPEG-LS"), (0xC1, 12, "12-bit")],
)
def test_other_coding_processes_are_refused_by_name(millrace, marker, bits, words):
    path = millrace.folder / "in.jpg"
    as_pillow(noise(bands=1)).save(path)
    frame = bytes([0xFF, 0xFF, marker, 0, 11, bits])
    path.write_bytes(path.read_bytes().replace(b"\xff\xc0\0\x0b\x08", frame))
    assert "damaged" not in millrace.refuse(["-i", "in.jpg", "-o", "out.tif"], FAILED, words)
