"""The reference agrees with the libraries that define the stages, and comparisons are strict."""

from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

from pictures import noise, row
from reference import stages
from reference.image import Image, Tolerance, mismatch
from tolerances import FLOAT_ROUNDING, LAST_BITS, STEP_OFF_NODATA, assert_close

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
    assert_close(ours.pixels[..., 0], theirs, Tolerance("Pillow stores float32.", absolute=1e-6))


@pytest.mark.parametrize("edge", stages.NDIMAGE_MODES)
@pytest.mark.parametrize("sample_type", ["uint8", "float32"])
@pytest.mark.parametrize("radius", [1, 9])
def test_median_is_scipys(edge, sample_type, radius):
    samples = noise(sample_type=sample_type)
    side = 2 * radius + 1
    theirs = ndimage.median_filter(samples, (side, side, 1), mode=stages.NDIMAGE_MODES[edge])
    assert np.array_equal(stages.median(Image.of(samples), radius, edge=edge).pixels, theirs)


@pytest.mark.parametrize(
    ("sample_type", "value", "within", "right", "wrong"),
    [
        ("uint8", 100.5, None, 100, 101),
        ("float32", 100.1, None, 100.1, 100.10001),
        ("uint8", 100.495, FLOAT_ROUNDING, 101, 99),
        ("uint8", 100.4, FLOAT_ROUNDING, 100, 101),
        ("uint8", 100.5, STEP_OFF_NODATA, 101, 102),
        ("uint16", 60000, FLOAT_ROUNDING, 60001, 60002),
        ("float32", 100, FLOAT_ROUNDING, 100.009, 100.011),
        ("float32", 100, LAST_BITS, 100.00009, 100.00011),
    ],
)
def test_a_comparison_is_exact_unless_it_has_a_tolerance(sample_type, value, within, right, wrong):
    expected = Image.of(row([0, value], "float64")).with_type(sample_type)
    assert mismatch(Image.of(row([0, right], sample_type)), expected, within) is None
    assert "x=1 y=0" in mismatch(Image.of(row([0, wrong], sample_type)), expected, within)


@pytest.mark.parametrize("within", [None, FLOAT_ROUNDING])
@pytest.mark.parametrize("sample_type", ["uint8", "float32"])
def test_nodata_matches_only_nodata(sample_type, within):
    whole = Image.of(row([0, 100], sample_type))
    holed = replace(whole, pixels=row([np.nan, 100], "float64"))
    assert mismatch(holed, holed, within) is None
    assert "is nan instead of 0" in mismatch(holed, whole, within)
    assert "is 0.0 instead of nan" in mismatch(whole, holed, within)


@pytest.mark.parametrize("reason", ["", " ", "float", 1])
def test_a_tolerance_needs_a_reason(reason):
    with pytest.raises(ValueError, match="reason"):
        Tolerance(reason, absolute=1)
