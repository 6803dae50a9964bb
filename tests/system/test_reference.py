"""The reference is only a judge if it agrees with the libraries that define the stages."""

from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

from pictures import noise, row
from reference import stages
from reference.image import Image, mismatch

PILLOW_FILTERS = {
    "nearest": PIL.Image.Resampling.NEAREST,
    "box": PIL.Image.Resampling.BOX,
    "linear": PIL.Image.Resampling.BILINEAR,
    "cubic": PIL.Image.Resampling.BICUBIC,
    "lanczos3": PIL.Image.Resampling.LANCZOS,
}


@pytest.mark.parametrize("name", PILLOW_FILTERS)
@pytest.mark.parametrize(("width", "height"), [(20, 30), (150, 101), (1, 1), (67, 9)])
def test_resize_is_pillows(name, width, height):
    samples = noise(bands=1, sample_type="float32")
    ours = stages.resize(Image.of(samples), width=width, height=height, fit="stretch", filter=name)
    theirs = PIL.Image.fromarray(samples[..., 0]).resize((width, height), PILLOW_FILTERS[name])
    np.testing.assert_allclose(ours.pixels[..., 0], theirs, atol=1e-6)


@pytest.mark.parametrize("edge", stages.NDIMAGE_MODES)
@pytest.mark.parametrize("sample_type", ["uint8", "float32"])
@pytest.mark.parametrize("radius", [1, 9])
def test_median_is_scipys(edge, sample_type, radius):
    samples = noise(sample_type=sample_type)
    side = 2 * radius + 1
    theirs = ndimage.median_filter(samples, (side, side, 1), mode=stages.NDIMAGE_MODES[edge])
    assert np.array_equal(stages.median(Image.of(samples), radius, edge=edge).pixels, theirs)


@pytest.mark.parametrize(
    ("sample_type", "near", "far"), [("uint8", 101, 102), ("float32", 100.009, 100.011)]
)
def test_comparison_keeps_to_the_tolerance(sample_type, near, far):
    expected = Image.of(row([0, 100], sample_type))
    assert mismatch(Image.of(row([0, near], sample_type)), expected) is None
    assert "x=1 y=0" in mismatch(Image.of(row([0, far], sample_type)), expected)
    hole = replace(expected, pixels=row([np.nan, 100], "float64"))
    assert "is nan instead of 0" in mismatch(hole, expected)
    assert "is 0.0 instead of nan" in mismatch(expected, hole)
