"""JPEG pixels, against another user of libjpeg."""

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


def test_a_harmless_warning_hides_no_damage(millrace):
    path = millrace.folder / "in.jpg"
    as_pillow(noise(200, 200)).save(path)
    jpeg = path.read_bytes().replace(b"\xff\xdb", b"junk\xff\xdb", 1)
    path.write_bytes(jpeg[: len(jpeg) // 2] + jpeg[-100:])
    millrace.refuse(["-i", "in.jpg", "-o", "out.tif"], FAILED, "in.jpg", "Corrupt JPEG data")
