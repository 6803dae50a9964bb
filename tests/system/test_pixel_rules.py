"""The rules that every stage shares: types, rounding, precision, nodata and alpha."""

import numpy as np
import pytest

from harness import WRONG_JOB, assert_all_match, assert_matches, reference
from pictures import Picture, noise, row, with_alpha, with_holes
from tolerances import FLOAT_ROUNDING

TYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64"]
SOFTEN = {"convolve": [[1, 2, 1], [2, 4, 2], [1, 2, 1]]}
SHARPEN = {"convolve": [[0, -1, 0], [-1, 6, -1], [0, -1, 0]]}


def values(picture):
    return picture.samples.ravel().tolist()


@pytest.mark.parametrize("sample_type", TYPES)
def test_a_filter_keeps_the_type_and_a_crop_is_exact(millrace, sample_type):
    picture = Picture(noise(bands=1, sample_type=sample_type))
    _, cropped = millrace.check_branches(picture, [SOFTEN, {"crop": 3}], within=FLOAT_ROUNDING)
    assert np.array_equal(cropped.samples, picture.samples[3:-3, 3:-3])


def test_moves_are_exact_whatever_the_precision(millrace):
    picture = Picture(noise(bands=1, sample_type="uint32"))
    moves = [{"crop": 3}, {"resize": {"scale": 2, "filter": "nearest"}}]
    result = millrace.chain(picture, moves, "--precision", "float32")
    assert np.array_equal(result.samples, reference(picture.image, *moves).pixels)


def test_a_conversion_keeps_special_floats(millrace):
    special = row([np.inf, -np.inf, np.nan, -0.0, 1e-42, 3.4e38], "float32")
    assert millrace.chain(Picture(special), []).samples.tobytes() == special.tobytes()


def test_rounding_is_to_even_and_saturates(millrace):
    millrace.write(Picture(row([0.5, 1.5, 2.5, 2.51, -0.5, -1.5, 254.5, 1e20, -1e20], "float32")))
    integers = TYPES[:6]
    millrace.run(millrace.job(outputs=[{"path": f"{t}.tif", "type": t} for t in integers]))
    for name in integers:
        limits = np.iinfo(name)
        expected = [min(max(value, limits.min), limits.max) for value in (0, 2, 2, 3, 0, -2, 254)]
        assert values(millrace.read(f"{name}.tif")) == [*expected, limits.max, limits.min]


def test_values_are_neither_rounded_nor_clamped_between_stages(millrace):
    there = {"convolve": {"mask": [[1]], "divisor": 64, "offset": 1000}}
    back = {"convolve": {"mask": [[64]], "divisor": 1, "offset": -64000}}
    result = millrace.chain(Picture(row(range(256), "uint8")), [there, back])
    assert (result.samples.dtype, values(result)) == ("uint8", list(range(256)))


def test_a_narrower_type_needs_clip_and_never_rescales(millrace):
    picture = Picture(row([0, 200, 255, 256, 65535], "uint16"))
    millrace.write(picture)
    millrace.refuse([millrace.job(output={"type": "uint8"})], WRONG_JOB, "rescale: uint8")
    assert values(millrace.chain(picture, [], type="uint8", clip=True)) == [0, 200, 255, 255, 255]


@pytest.mark.parametrize(
    ("sample_type", "precision", "expected"),
    [
        ("uint16", "auto", 0),
        ("uint16", "float64", 1),
        ("int32", "auto", 1),
        ("int32", "float32", 0),
    ],
)
def test_precision(millrace, sample_type, precision, expected):
    lost_in_float32 = {"expr": "(v + 2 ** 26) - 2 ** 26"}
    picture = Picture(row([1], sample_type))
    result = millrace.chain(picture, [lost_in_float32], "--precision", precision)
    assert values(result) == [expected]


@pytest.mark.parametrize(("sample_type", "nodata"), [("int16", -32767), ("float32", np.nan)])
@pytest.mark.parametrize(
    "stages",
    [
        pytest.param(
            [{"gaussian_blur": 1.5}, {"unsharp": {"sigma": 1, "edge": "zero"}}], id="blur"
        ),
        pytest.param([SOFTEN, SHARPEN, {"gamma": 2}], id="convolve and gamma"),
        pytest.param([{"median": 1}, {"median": {"radius": 3, "edge": "zero"}}], id="median"),
        pytest.param([{"resize": 0.37}, {"resize": {"scale": 2, "filter": "linear"}}], id="resize"),
    ],
)
def test_nodata_never_enters_a_result(millrace, sample_type, nodata, stages):
    samples = noise(bands=2, sample_type=sample_type)
    millrace.check_branches(with_holes(samples, nodata), stages, within=FLOAT_ROUNDING)


def test_an_input_can_declare_or_disown_nodata(millrace):
    millrace.write(Picture(row([1, 2, 3], "uint8"), nodata=1))
    inputs = {
        "tagged": "in.tif",
        "declared": {"path": "in.tif", "nodata": 2},
        "disowned": {"path": "in.tif", "nodata": "none"},
    }
    formulas = [f"valid({name})" for name in inputs]
    millrace.run(millrace.job([{"expr": formulas}], inputs=inputs))
    assert millrace.read().samples[0].T.tolist() == [[0, 1, 1], [1, 0, 1], [1, 1, 1]]


@pytest.mark.parametrize(("nodata", "steps"), [(0, {1}), (100, {99, 101}), (255, {254})])
def test_a_valid_result_steps_off_the_nodata_value(millrace, nodata, steps):
    picture = Picture(row([np.nan, nodata - 0.3, nodata, nodata + 0.3, 7], "float32"))
    result = millrace.chain(picture, [], type="uint8", nodata=nodata)
    hole, *near, far = values(result)
    assert (result.nodata, hole, far) == (nodata, nodata, 7)
    assert set(near) <= steps


def test_nan_in_an_integer_output(millrace):
    divide, as_bytes = [{"expr": "v / v"}], {"type": "uint8"}
    undeclared = millrace.chain(Picture(row([0, 5], "uint8")), divide, **as_bytes)
    assert (undeclared.nodata, values(undeclared)) == (None, [0, 1])

    millrace.write(Picture(row([0, 5], "uint8"), nodata=9))
    millrace.refuse([millrace.job(divide, output=as_bytes)], WRONG_JOB, "nodata")


@pytest.mark.parametrize(
    ("stages", "clear_block"),
    [
        pytest.param([{"gaussian_blur": 1.5}, {"unsharp": 1.5}], True, id="blur"),
        pytest.param([SOFTEN, SHARPEN, {"median": 1}], True, id="convolve and median"),
        pytest.param([{"resize": {"scale": 0.5, "filter": "linear"}}], True, id="linear"),
        pytest.param([{"resize": 1.7}], False, id="lanczos3"),
        pytest.param([{"gamma": 2}, {"linearize": {}}], True, id="tone"),
    ],
)
def test_alpha(millrace, stages, clear_block):
    picture = with_alpha(noise(64, 44, 4), clear_block=clear_block)
    results = millrace.check_branches(picture, stages, within=FLOAT_ROUNDING)
    assert {result.last_band for result in results} == {"unassalpha"}


def test_grey_with_alpha(millrace):
    picture = with_alpha(noise(bands=2, sample_type="uint16"), clear_block=True)
    millrace.check_chain(
        picture, [{"gaussian_blur": {"sigma": 1.5, "edge": "zero"}}], within=FLOAT_ROUNDING
    )


def test_associated_alpha_is_not_applied_twice(millrace):
    samples = noise(bands=4)
    samples[..., :3] = np.minimum(samples[..., :3], samples[..., 3:])
    result = millrace.check_chain(
        Picture(samples, last_band="assocalpha"), [SOFTEN], within=FLOAT_ROUNDING
    )
    assert result.last_band == "assocalpha"


def test_expr_sees_alpha_as_one_more_band(millrace):
    picture = with_alpha(noise(bands=4), clear_block=True)
    expected = picture.image.with_pixels(picture.image.pixels / 2).with_type("float32")
    assert_matches(millrace.chain(picture, [{"expr": "v / 2"}]), expected)


def test_white_carries_through_expr(millrace):
    picture = Picture(noise(bands=1, sample_type="uint16"))
    millrace.write(picture)
    stages = [
        {"expr": "v"},
        {"gamma": 2, "as": "kept"},
        {"expr": {"formula": "input / 65535", "white": 1}},
        {"gamma": 2},
    ]
    outputs = [{"from": "kept", "path": "kept.tif"}, {"path": "set.tif"}]
    millrace.run(millrace.job(stages, outputs=outputs))
    kept = reference(picture.image, {"gamma": 2}).with_type("float32")
    assert_all_match(
        [
            ("kept", millrace.read("kept.tif"), kept),
            ("set", millrace.read("set.tif"), kept.with_pixels(kept.pixels / 65535)),
        ],
        within=FLOAT_ROUNDING,
    )
