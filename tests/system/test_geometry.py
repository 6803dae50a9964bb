"""flip, rotate and pad."""

import numpy as np
import pytest

from geo import gdal, open_raster, write_raster
from harness import WRONG_JOB, reference
from pictures import Picture, noise, with_alpha, with_holes
from reference.image import Tolerance
from tolerances import FLOAT_ROUNDING, assert_close

EXACT = [
    {"flip": {}},
    {"flip": "vertical"},
    *({"rotate": degrees} for degrees in (0, 90, 180, -90, 450)),
    {"pad": 3},
    {"pad": {"left": 150, "bottom": 100, "edge": "mirror"}},
    {"pad": {"margin": 40, "top": 0, "edge": "zero"}},
]


@pytest.mark.parametrize(("sample_type", "size"), [("uint8", (67, 45)), ("int32", (1, 2))])
def test_moves_are_exact(millrace, sample_type, size):
    picture = Picture(noise(*size, 2, sample_type))
    results = millrace.branches(picture, EXACT, "--chunk", "32x16", tile=16)
    for stage, result in zip(EXACT, results, strict=True):
        assert np.array_equal(result.image.pixels, reference(picture.image, stage).pixels), stage


def test_rotate_is_clockwise(millrace):
    result = millrace.chain(Picture(np.uint8([[[1], [2]], [[3], [4]]])), [{"rotate": 90}])
    assert result.samples[..., 0].tolist() == [[3, 1], [4, 2]]


@pytest.mark.parametrize(
    "picture",
    [
        Picture(noise()),
        with_holes(noise(bands=2, sample_type="int16"), -9),
        with_alpha(noise(bands=4), clear_block=True),
    ],
    ids=["plain", "nodata", "alpha"],
)
def test_any_angle_is_bilinear(millrace, picture):
    millrace.check_branches(
        picture,
        [{"rotate": 17.3}, {"rotate": -128}],
        "--chunk",
        "32x16",
        tile=16,
        within=FLOAT_ROUNDING,
    )


@pytest.mark.parametrize(
    "stage", [{"flip": "x"}, {"flip": "y"}, {"rotate": 90}, {"rotate": 33}, {"pad": 7}]
)
def test_a_pixel_stays_where_it_is_on_the_ground(millrace, stage):
    pixels = np.zeros((1, 40, 60), np.float32)
    pixels[0, 10:13, 40:43] = 1
    write_raster(millrace.folder / "in.tif", pixels)
    millrace.run(millrace.job([stage]))

    def marker_on_ground(name):
        raster = open_raster(millrace.folder / name)
        weights = raster.ReadAsArray().astype(np.float64)
        y, x = ((axis * weights).sum() / weights.sum() + 0.5 for axis in np.indices(weights.shape))
        return gdal.ApplyGeoTransform(raster.GetGeoTransform(), x, y)

    within = Tolerance("A free rotation resamples the marker, and shifts its centre.", absolute=0.5)
    assert_close(marker_on_ground("out.tif"), marker_on_ground("in.tif"), within)


def test_pad_needs_a_side(millrace):
    millrace.write(Picture(noise()))
    millrace.refuse([millrace.job([{"pad": {"edge": "zero"}}])], WRONG_JOB, "give margin")
