"""Clear pixels, alpha that is a mask, and the stages that make or replace missing pixels."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from geo import gdal, open_raster, write_raster
from harness import WRONG_JOB, assert_matches, reference
from pictures import Picture, noise, with_alpha, with_holes
from reference import bands
from reference.image import Tolerance
from tolerances import FLOAT_ROUNDING, assert_close, unless_exact


def rgba(*pixels):
    """A picture of one row."""
    return Picture(np.array([pixels], "uint8"), last_band="unassalpha")


def write_scene(millrace, samples, name="in.tif"):
    """A georeferenced file whose fourth band is tagged alpha. Returns its reference image."""
    path = millrace.folder / name
    write_raster(path, np.moveaxis(samples, 2, 0).copy())
    dataset = gdal.Open(str(path), gdal.GA_Update)
    dataset.GetRasterBand(4).SetColorInterpretation(gdal.GCI_AlphaBand)
    return replace(Picture(samples, last_band="unassalpha").image, alpha_is_mask=True)


def infrared_scene():
    samples = noise(bands=4).clip(1)
    samples[10:25, 20:41, 3] = 0
    return samples


def result_of(millrace, *stages, **keys):
    millrace.run(millrace.job(stages, **keys))
    return millrace.read()


@pytest.mark.parametrize(
    ("infrared", "expected"), [((240, 10), [120, 125]), ((240, 0), [40, 240]), ((0, 0), [0, 0])]
)
def test_the_valid_pixels_of_an_alpha_mask_weigh_alike(millrace, infrared, expected):
    write_scene(millrace, rgba([40, 0, 0, infrared[0]], [200, 0, 0, infrared[1]]).samples)
    result = result_of(millrace, {"resize": {"scale": 0.5, "filter": "box"}})
    assert result.samples[0, 0, [0, 3]].tolist() == expected


def test_lanczos_neither_loses_nor_invents_valid_pixels(millrace):
    image = write_scene(millrace, infrared_scene())
    stage = {"resize": 1.6}
    result, expected = result_of(millrace, stage), reference(image, stage)
    assert_matches(result, expected, within=FLOAT_ROUNDING)
    assert np.array_equal(result.samples[..., 3] == 0, expected.pixels[..., 3] == 0)


@pytest.mark.parametrize(
    "stage",
    [
        {"gaussian_blur": 1.5},
        {"box_blur": 2},
        {"unsharp": 1},
        {"convolve": [[0, -1, 0], [-1, 6, -1], [0, -1, 0]]},
        {"median": 1},
        {"erode": 2},
        {"bilateral": {"sigma": 1, "range_sigma": 90}},
        {"nl_means": {"strength": 90, "patch_radius": 1, "search_radius": 2}},
        {"sobel": {}},
        {"top_hat": 2},
    ],
    ids=lambda stage: next(iter(stage)),
)
def test_filters_treat_masked_pixels_as_nodata(millrace, stage):
    samples = infrared_scene()
    image = write_scene(millrace, samples)
    expected = reference(image.without_clear(), stage)
    if stage.keys() & {"sobel", "top_hat"}:
        expected.pixels[..., 3] = samples[..., 3]
    is_missing = samples[..., 3] == 0
    expected.pixels[..., 3] = np.where(is_missing, 0, expected.pixels[..., 3].clip(1))
    if expected.type.kind != "f":
        expected.pixels[is_missing] = 0
    result = result_of(millrace, stage)
    assert_matches(result, expected, within=unless_exact(FLOAT_ROUNDING, stage))
    assert np.array_equal(result.samples[..., 3] == 0, is_missing)


def test_a_free_rotation_does_not_weigh_by_the_mask(millrace):
    samples = noise(bands=4).clip(1)
    write_scene(millrace, samples)
    assert_matches(
        result_of(millrace, {"rotate": 25}),
        reference(Picture(samples).image, {"rotate": 25}),
        within=FLOAT_ROUNDING,
    )


def test_a_formula_sees_masked_pixels_as_nodata_and_the_mask_itself(millrace):
    write_scene(millrace, rgba([40, 0, 0, 120], [200, 0, 0, 0]).samples)
    result = result_of(millrace, {"expr": ["(v[3] - v[0]) / (v[3] + v[0])", "v[3]"]})
    np.testing.assert_array_equal(result.samples[0], [[0.5, 120], [np.nan, 0]])
    assert result_of(millrace, {"expr": "v"}).samples[0, :, 3].tolist() == [120, 0]


def test_arithmetic_on_an_alpha_mask_hides_no_valid_pixel(millrace):
    write_scene(millrace, rgba([40, 0, 0, 255], [200, 0, 0, 0]).samples)
    inverted = result_of(millrace, {"expr": "255 - v"})
    np.testing.assert_array_equal(inverted.samples[0], [[215, 255, 255, 0], [np.nan] * 4])
    assert inverted.last_band == "unspecified"
    millrace.run("-i", "in.tif", "-s", "expr: v / 5", "-o", "out.png", "-O", "type=uint8")
    assert np.array(Image.open(millrace.folder / "out.png"))[0].tolist() == [[8, 0, 0, 51], [0] * 4]


def test_a_new_white_leaves_masked_pixels_as_they_were(millrace):
    write_scene(millrace, np.array([[[9, 9, 9, 20], [9, 9, 9, 0], [9, 9, 9, 2570]]], "uint16"))
    assert result_of(millrace, {"rescale": "uint8"}).samples[0, :, 3].tolist() == [1, 0, 10]


def test_a_mask_covers_all_or_nothing(millrace):
    write_scene(millrace, rgba([1, 2, 3, 10], [4, 5, 6, 20], [7, 8, 9, 0]).samples)
    write_scene(millrace, rgba([50, 60, 70, 3], [9, 9, 9, 0], [9, 9, 9, 0]).samples, "top.tif")
    blended = result_of(millrace, {"blend": "top"}, inputs={"a": "in.tif", "top": "top.tif"})
    assert blended.samples[0].tolist() == [[50, 60, 70, 10], [4, 5, 6, 20], [0, 0, 0, 0]]
    laid = result_of(millrace, "background")
    assert laid.samples[0].tolist() == [[1, 2, 3], [4, 5, 6], [255, 255, 255]]


@pytest.mark.parametrize("op", ["median", "mean", "min", "max"])
def test_reduce_skips_clear_pixels(millrace, op):
    first = rgba([0, 0, 0, 0], [250, 250, 250, 0], [9, 9, 9, 0])
    second = rgba([150, 150, 150, 255], [150, 150, 150, 255], [7, 7, 7, 0])
    millrace.write(first, "a.tif")
    millrace.write(second, "b.tif")
    stage = {"reduce": {"op": op, "images": ["a", "b"]}}
    result = result_of(millrace, stage, inputs={"a": "a.tif", "b": "b.tif"})
    assert result.samples[0].tolist() == [[150, 150, 150, 255]] * 2 + [[0, 0, 0, 0]]
    assert_matches(result, bands.reduce([first.image, second.image], op))


@pytest.mark.parametrize("sample_type", ["uint8", "float32"])
def test_statistics_leave_clear_pixels_out(millrace, sample_type):
    shown = with_alpha(noise(bands=2, sample_type=sample_type), clear_block=False)
    stages = [{"stretch": {}}, {"threshold": "otsu"}, {"clahe": {"clip": 3, "grid": 1}}]
    alone = millrace.branches(shown, stages)
    whole = replace(shown, samples=np.vstack([shown.samples, np.zeros_like(shown.samples)]))
    for stage, result, wanted in zip(stages, millrace.branches(whole, stages), alone, strict=True):
        top = result.samples[: len(shown.samples)]
        if "clahe" in stage:
            within = Tolerance(
                "The size of a cell changes the last bit of a weight.", relative=1e-6
            )
            assert_close(top, wanted.samples, within)
        else:
            np.testing.assert_array_equal(top, wanted.samples, err_msg=str(stage))
    text = millrace.succeed("info", "in.tif", "--stats", "--json", "--device", millrace.device)
    grey = json.loads(text)["statistics"][0]
    assert grey["count"] == shown.samples[..., 0].size
    within = Tolerance("NumPy rounds its sum, and in another order.", relative=1e-9)
    assert_close(grey["mean"], shown.image.pixels[..., 0].mean(), within)


@pytest.mark.parametrize(
    "picture",
    [
        with_alpha(noise(bands=4), clear_block=True),
        with_alpha(noise(bands=2, sample_type="uint16"), clear_block=True),
        with_holes(noise(sample_type="float32"), np.nan),
    ],
    ids=["rgba", "grey", "nodata"],
)
def test_background(millrace, picture):
    stages = [{"background": color} for color in ("white", "black", 1, [0, 1, 200])]
    for result in millrace.check_branches(picture, stages, within=FLOAT_ROUNDING):
        assert (result.last_band, result.nodata) == (None, None)


def test_background_under_associated_alpha_and_under_ink(millrace):
    associated = Picture(np.array([[[20, 40, 0, 51]]], "uint8"), last_band="assocalpha")
    assert millrace.chain(associated, ["background"]).samples.ravel().tolist() == [224, 244, 204]
    ink = Picture(np.array([[[9, 9, 9, 9, 0]]], "uint8"), last_band="unassalpha", cmyk=True)
    white, black = millrace.branches(ink, [{"background": "white"}, {"background": "black"}])
    assert white.samples.ravel().tolist() == [0, 0, 0, 0]
    assert black.samples.ravel().tolist() == [0, 0, 0, 255]


@pytest.mark.parametrize(
    ("color", "words"),
    [([1, 2], "has 3 bands"), ([1, 2, 300], "no uint8 sample"), ("pink", "white, black or")],
)
def test_a_wrong_background_is_refused(millrace, color, words):
    millrace.write(rgba([1, 2, 3, 4]))
    millrace.refuse([millrace.job([{"background": color}])], WRONG_JOB, words)


@pytest.mark.parametrize(
    "picture",
    [
        Picture(noise(bands=1, sample_type="int16").clip(0), nodata=-9999),
        Picture(noise(bands=1, sample_type="float32")),
        Picture(noise(bands=1) % 2),
        with_alpha(noise(bands=4), clear_block=False),
    ],
    ids=["nodata", "float", "mask", "alpha"],
)
def test_pad_with_a_missing_border(millrace, picture):
    result = millrace.chain(picture, [{"pad": {"margin": 3, "edge": "nodata"}}])
    assert np.array_equal(result.samples[3:-3, 3:-3], picture.samples)
    dataset = open_raster(millrace.folder / "out.tif")
    valid = dataset.GetRasterBand(1).GetMaskBand().ReadAsArray() > 0
    assert np.array_equal(valid, np.pad(np.ones(picture.samples.shape[:2], bool), 3))
