"""Each stage against its reference, on every pixel."""

import numpy as np
import pytest

from harness import WRONG_JOB, assert_matches, reference
from pictures import Picture, noise, row, with_holes
from reference import stages
from tolerances import ESCAPE_COUNT, FLOAT_ROUNDING

EDGES = ["clamp", "mirror", "zero"]
LOPSIDED_MASK = [[1, 2, 0, 0, 5], [0, 3, 1, 0, 0], [4, 0, 0, 1, 1]]


def test_gamma(millrace):
    every_value = Picture(row(range(256), "uint8"))
    millrace.check_branches(
        every_value, [{"gamma": 2.2}, {"gamma": 0.4}], type="float32", within=FLOAT_ROUNDING
    )


def test_gamma_takes_negative_values_to_zero(millrace):
    millrace.check_chain(
        Picture(noise(sample_type="int16")), [{"gamma": 1.8}], within=FLOAT_ROUNDING
    )


def test_gamma_brightens_cmyk(millrace):
    ink = Picture(noise(bands=4), cmyk=True)
    result = millrace.check_chain(ink, [{"gamma": 2}], within=FLOAT_ROUNDING)
    assert result.cmyk
    assert result.samples.mean() < ink.samples.mean()


@pytest.mark.parametrize("sample_type", ["uint8", "uint16", "float32"])
def test_linearize(millrace, sample_type):
    millrace.check_chain(
        Picture(noise(sample_type=sample_type)), ["linearize"], within=FLOAT_ROUNDING
    )


def test_linearize_refuses_cmyk(millrace):
    millrace.write(Picture(noise(bands=4), cmyk=True))
    millrace.refuse([millrace.job(["linearize"])], WRONG_JOB, "linearize", "CMYK", "`icc`")


def test_crop(millrace):
    crops = [
        {"crop": 7},
        {"crop": {"x": 3, "y": 11, "width": 50, "height": 21}},
        {"crop": {"x": 66, "y": 44, "width": 1, "height": 1}},
    ]
    millrace.check_branches(Picture(noise()), crops)


@pytest.mark.parametrize("crop", [23, {"x": 60, "y": 0, "width": 8, "height": 8}])
def test_crop_refuses_what_the_image_does_not_have(millrace, crop):
    millrace.write(Picture(noise()))
    millrace.refuse([millrace.job([{"crop": crop}])], WRONG_JOB, "crop", "67")


@pytest.mark.parametrize("name", ["lanczos3", "cubic", "linear", "box", "nearest"])
def test_resize_filter(millrace, name):
    resizes = [{"resize": {"scale": scale, "filter": name}} for scale in (0.37, 2.3)]
    millrace.check_branches(Picture(noise(bands=1)), resizes, type="float32", within=FLOAT_ROUNDING)


def test_resize_fit(millrace):
    sizes = [
        ({"width": 30}, (15, 30)),
        ({"height": 30}, (30, 60)),
        ({"width": 30, "height": 30}, (15, 30)),
        ({"width": 30, "height": 30, "fit": "cover"}, (30, 30)),
        ({"width": 30, "height": 90, "fit": "stretch"}, (90, 30)),
        ({"width": 500, "enlarge": False}, (60, 120)),
    ]
    resizes = [{"resize": parameters} for parameters, _ in sizes]
    results = millrace.check_branches(Picture(noise(120, 60, 1)), resizes, within=FLOAT_ROUNDING)
    assert [result.samples.shape[:2] for result in results] == [shape for _, shape in sizes]


def test_resize_like_another_image(millrace):
    small = Picture(noise(20, 31, 1))
    millrace.write(small, "small.tif")
    millrace.write(Picture(noise()), "large.tif")
    inputs = {"small": "small.tif", "large": "large.tif"}
    millrace.run(millrace.job([{"resize": {"like": "large"}}], inputs=inputs))
    assert_matches(
        millrace.read(),
        stages.resize(small.image, width=67, height=45, fit="stretch"),
        within=FLOAT_ROUNDING,
    )


def test_convolve(millrace):
    masks = [
        {"convolve": {"mask": LOPSIDED_MASK, "divisor": 7, "offset": -20.5}},
        {"convolve": [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]},
        {"convolve": [[0.25], [-1.5], [3]]},
    ]
    picture = Picture(noise(bands=1))
    results = millrace.check_branches(picture, masks, type="float32", within=FLOAT_ROUNDING)
    # This mask has only integers, and no divisor.
    assert_matches(results[1], reference(picture.image, masks[1]).with_type("float32"))


def test_gaussian_blur(millrace):
    # 3 x 0.1 rounds to a radius of 0, and 3 x 1.5 rounds up to 5.
    blurs = [{"gaussian_blur": sigma} for sigma in (0.1, 1.5, 10.9, 11)]
    millrace.check_branches(Picture(noise(bands=1)), blurs, type="float32", within=FLOAT_ROUNDING)


@pytest.mark.parametrize("sigma", [25, 200])
def test_a_wide_blur_of_hard_content(millrace, sigma):
    def check(samples):
        return millrace.check_chain(
            Picture(samples), [{"gaussian_blur": sigma}], within=FLOAT_ROUNDING
        ).samples

    def flat(level):
        return np.full((40, 8 * sigma, 1), level, np.float32)

    def with_spots(level, *values):
        samples = flat(level)
        samples[17, 5 : 5 + 2 * len(values) * sigma : 2 * sigma, 0] = values
        return samples

    check(noise(8 * sigma, 40, 1, "float32"))
    check(with_spots(7, np.inf, -np.inf))
    check(np.where(np.indices(flat(0).shape)[1] < 4 * sigma + 3, flat(3e38), flat(-3e38)))
    assert np.all(check(flat(0.1)) == np.float32(0.1))
    # The cut is exact, however large the sample that lies just beyond it.
    beyond = check(with_spots(0, 1e30))[0, :, 0] == 0
    assert np.array_equal(np.flatnonzero(~beyond), np.arange(5 + 3 * sigma + 1))


@pytest.mark.parametrize("sample_type", ["uint16", "uint32"])
def test_a_wide_blur_is_within_one_over_the_whole_range(millrace, sample_type):
    steps = np.zeros((90, 200, 1), sample_type)
    steps[31:, 77:] = np.iinfo(sample_type).max
    millrace.check_chain(Picture(steps), [{"gaussian_blur": 22}], within=FLOAT_ROUNDING)


def test_a_wide_blur_keeps_the_colour_of_its_faintest_fringe(millrace):
    samples = np.zeros((90, 200, 2), np.uint16)
    samples[5, 30] = (0, 65535)
    samples[7, 159] = (65535, 65535)
    millrace.check_chain(
        Picture(samples, last_band="unassalpha"), [{"gaussian_blur": 22}], within=FLOAT_ROUNDING
    )


def test_a_wide_blur_is_the_same_through_a_spool(millrace):
    picture, blur = Picture(noise(530, 400, 1)), [{"gaussian_blur": 50}]
    whole = millrace.chain(picture, blur, type="float32")
    budget = ["--device-memory", "128KiB"]
    spooled = millrace.chain(picture, blur, *budget, type="float32")
    assert "Pass 2" in millrace.succeed("plan", "job.yaml", "--device", millrace.device, *budget)
    assert np.array_equal(spooled.samples, whole.samples)


@pytest.mark.parametrize("bands", [2, 4, 5])
def test_bands_keep_their_places(millrace, bands):
    picture = Picture(noise(bands=bands))
    result = millrace.chain(picture, [{"expr": "v + 1000 * band"}])
    assert np.array_equal(result.samples, picture.samples + 1000 * np.arange(bands))


def test_unsharp(millrace):
    masks = [{"unsharp": 1.5}, {"unsharp": {"sigma": 1.5, "amount": 2.5, "threshold": 40}}]
    millrace.check_branches(Picture(noise(bands=1)), masks, type="float32", within=FLOAT_ROUNDING)


@pytest.mark.parametrize(
    ("sample_type", "radius"),
    [
        ("float32", 1),
        ("uint8", 4),
        ("uint16", 2),
        ("int16", 3),
        ("float32", 2),
        ("uint8", 50),
        ("int8", 8),
        ("uint16", 8),
        ("float32", 8),
    ],
)
def test_median_picks_the_very_sample(millrace, sample_type, radius):
    picture = Picture(noise(33, 21, 1, sample_type))
    result = millrace.chain(picture, [{"median": radius}])
    assert np.array_equal(result.samples, stages.median(picture.image, radius).pixels)


@pytest.mark.parametrize("radius", [2, 8])
def test_median_over_steps_and_holes(millrace, radius):
    samples = noise(19, 150, 1, "int16") // 64
    samples[40:70] = 32767
    samples[70:100, 9:] = -32768
    picture = with_holes(samples, 30000)
    result = millrace.chain(picture, [{"median": radius}], type="float32")
    expected = stages.median(picture.image, radius).pixels
    assert np.array_equal(result.image.pixels, expected, equal_nan=True)


def test_strips_fit_the_stack_in_the_largest_work_group(millrace):
    picture = Picture(noise(33, 21, 1, "uint16"))
    chain = [{"median": 8}, {"gaussian_blur": 200}]
    millrace.check_chain(picture, chain, "--work-group", "64x64", within=FLOAT_ROUNDING)


@pytest.mark.parametrize("edge", EDGES)
def test_edge(millrace, edge):
    filters = [
        {"convolve": {"mask": LOPSIDED_MASK, "edge": edge}},
        {"gaussian_blur": {"sigma": 1.5, "edge": edge}},
        {"gaussian_blur": {"sigma": 25, "edge": edge}},
        {"unsharp": {"sigma": 1.5, "edge": edge}},
        {"median": {"radius": 2, "edge": edge}},
    ]
    millrace.check_branches(Picture(noise(bands=1)), filters, within=FLOAT_ROUNDING)


def test_an_edge_is_that_of_the_stages_own_input(millrace):
    chain = [
        {"gaussian_blur": {"sigma": 1.5, "edge": "zero"}},
        {"crop": 2},
        {"convolve": {"mask": LOPSIDED_MASK, "edge": "mirror"}},
    ]
    millrace.check_chain(Picture(noise(bands=1)), chain, within=FLOAT_ROUNDING)


@pytest.mark.parametrize(
    ("parameters", "precision"),
    [
        ({"width": 93, "height": 61}, "float64"),
        # Long orbits are chaotic, so float32 can only be held to short ones.
        ({"width": 64, "height": 50, "center": [-1, 0], "span": 1.5, "iterations": 20}, "auto"),
    ],
)
def test_mandelbrot(millrace, parameters, precision):
    millrace.run(millrace.job([{"mandelbrot": parameters}], input=None), "--precision", precision)
    result, expected = millrace.read(), stages.mandelbrot(**parameters)
    assert_matches(result, expected, within=ESCAPE_COUNT)
    assert np.mean(result.samples == expected.pixels) > 0.99
