"""JPEG and G4 in a TIFF, as GDAL and libtiff read them."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from gdal_oracle import assert_valid_cog, gdal_levels, square_means
from harness import FAILED, WRONG_JOB
from pictures import Picture, noise
from reference.image import Tolerance
from tolerances import assert_close, jpeg_loss


def waves(bands, width=203, height=117):
    y, x, band = np.indices((height, width, bands))
    return (128 + 100 * np.sin(x / 23 + band) * np.cos(y / 17 - band)).astype(np.uint8)


def convert(millrace, picture, **output):
    millrace.write(picture)
    millrace.run(millrace.job(output=output))
    return gdal_levels(millrace.folder / "out.tif")


@pytest.mark.parametrize("tile", [0, 64])
@pytest.mark.parametrize(
    "picture", [Picture(waves(1)), Picture(waves(3)), Picture(waves(4), last_band="unassalpha")]
)
def test_jpeg_is_close_up_to_the_edges(millrace, picture, tile):
    [read] = convert(millrace, picture, compression="jpeg", tile=tile)
    assert_close(read, picture.samples, jpeg_loss(6))
    millrace.run("-i", "out.tif", "-o", "back.tif", "-O", "compression=none")
    within = Tolerance("Two JPEG decoders may round a sample differently.", absolute=1)
    assert_close(millrace.read("back.tif").samples, read, within)


@pytest.mark.parametrize(("quality", "subsampling"), [(75, (2, 2)), (90, (1, 1))])
@pytest.mark.parametrize("layout", ["cog", "ome"])
def test_jpeg_levels(millrace, layout, quality, subsampling):
    expected = waves(3)
    output = {"compression": "jpeg", "quality": quality, "layout": layout, "tile": 64}
    levels = convert(millrace, Picture(expected), **output)
    assert len(levels) == 3
    for level in levels:
        assert_close(np.abs(level - expected.astype(float)).mean(), 0, jpeg_loss(6))
        expected = square_means(expected, np.ones(1))
    with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
        assert tiff.pages.first.subsampling == subsampling
    if layout == "cog":
        assert_valid_cog(millrace.folder / "out.tif")


def test_jpeg_has_room_for_the_worst_noise(millrace):
    samples = (noise(256, 256, 4) > 127) * np.uint8(255)
    [read] = convert(
        millrace, Picture(samples, last_band="unspecified"), compression="jpeg", quality=100
    )
    assert_close(read, samples, jpeg_loss(3))


@pytest.mark.parametrize("output", [{"tile": 0}, {"tile": 48}, {"tile": 48, "layout": "pyramid"}])
def test_g4_is_exact(millrace, output):
    bits = noise(203, 117, 1) > 127
    levels = convert(millrace, Picture(bits * np.uint8(255)), compression="g4", **output)
    for index, level in enumerate(levels):
        np.testing.assert_array_equal(level, bits[:: 2**index, :: 2**index])
    with Image.open(millrace.folder / "out.tif") as image:
        assert (image.mode, image.info["compression"]) == ("1", "group4")
        np.testing.assert_array_equal(np.array(image), bits[..., 0])


def test_g4_refuses_grey(millrace):
    samples = np.zeros((40, 50, 1), np.uint8)
    samples[30, 20] = 7
    millrace.write(Picture(samples))
    job = millrace.job(output={"compression": "g4"})
    millrace.refuse([job], FAILED, "out.tif", "20,30 is 7", "threshold")


@pytest.mark.parametrize(
    ("compression", "samples", "words"),
    [
        ("jpeg", noise(sample_type="uint16"), "rescale: uint8"),
        ("jpeg", noise(bands=5), "at most 4"),
        ("g4", noise(bands=3), "at most 1"),
    ],
)
def test_what_they_cannot_hold(millrace, compression, samples, words):
    millrace.write(Picture(samples))
    millrace.refuse([millrace.job(output={"compression": compression})], WRONG_JOB, words)
