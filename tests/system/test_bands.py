"""The stages that pick, join and combine bands."""

import numpy as np
import pytest

from geo import NORTH_UP, gdal, open_raster, write_raster
from harness import WRONG_JOB, assert_all_match, assert_matches
from pictures import Picture, noise, with_alpha, with_holes
from profiles import embedding, profile_of, rgb_profile
from reference import bands
from reference.image import Tolerance
from tolerances import FLOAT_ROUNDING, STEP_OFF_NODATA, assert_close


def combine(millrace, pictures, stages, *flags, **output):
    """The result of each stage on its own. The pictures are the inputs by name."""
    for name, picture in pictures.items():
        millrace.write(picture, f"{name}.tif")
    names = [f"result{index}" for index in range(len(stages))]
    first = next(iter(pictures))
    steps = [{"from": first, **stage, "as": n} for stage, n in zip(stages, names, strict=True)]
    outputs = [{"from": name, "path": f"{name}.tif", **output} for name in names]
    millrace.run(millrace.job(steps, inputs=files(*pictures), outputs=outputs), *flags)
    return [millrace.read(f"{name}.tif") for name in names]


def files(*names):
    return {name: f"{name}.tif" for name in names}


def naming(*names):
    """Gives each band a name, and the scale 2, 3 and so on."""

    def edit(dataset):
        for number, name in enumerate(names, 1):
            dataset.GetRasterBand(number).SetDescription(name)
            dataset.GetRasterBand(number).SetScale(number + 1)

    return edit


def names_and_scales(path):
    dataset = open_raster(path)
    each = [dataset.GetRasterBand(number + 1) for number in range(dataset.RasterCount)]
    return [(band.GetDescription(), band.GetScale()) for band in each]


def test_bands_moves_wide_samples_exactly(millrace):
    picture = with_holes(noise(bands=9, sample_type="uint32"), 7)
    picks = [4, [8, 0, 3], [7, 7, 1, 2, 6, 0]]
    stages = [{"bands": pick} for pick in picks]
    results = millrace.check_branches(picture, stages, "--precision", "float32")
    for pick, result in zip(picks, results, strict=True):
        assert np.array_equal(result.samples, picture.samples[..., np.atleast_1d(pick)])
        assert result.nodata == 7


def test_bands_keeps_the_alpha_and_the_profile_that_stay_true(millrace):
    profile = rgb_profile()
    millrace.write(with_alpha(noise(bands=4), clear_block=True), **embedding(profile))
    cases = [([0, 1, 2], None, profile), ([2, 1, 0, 3], "unassalpha", None), (3, None, None)]
    for select, last_band, kept in cases:
        millrace.run(millrace.job([{"bands": select}]))
        assert millrace.read().last_band == last_band
        assert profile_of(millrace.folder / "out.tif") == kept


def test_names_and_scales_follow_their_bands(millrace):
    write_raster(millrace.folder / "a.tif", np.ones((2, 9, 9), "uint16"), edit=naming("r", "g"))
    write_raster(millrace.folder / "b.tif", np.ones((1, 9, 9), "uint16"), edit=naming("nir"))
    millrace.write(Picture(noise(9, 9, 1)), "plain.tif")
    stages = [{"stack": ["plain", "a", "b"]}, {"bands": [3, 2, 0]}]
    millrace.run(millrace.job(stages, inputs=files("plain", "a", "b")))
    out = millrace.folder / "out.tif"
    assert names_and_scales(out)[:2] == [("nir", 2), ("g", 3)]
    assert names_and_scales(out)[2] in [("", None), ("", 1)]
    assert open_raster(out).GetGeoTransform() == NORTH_UP
    assert open_raster(out).GetRasterBand(1).GetColorInterpretation() == gdal.GCI_RedBand


def test_stack_takes_a_type_that_holds_all(millrace):
    pictures = {
        "a": Picture(noise()),
        "b": Picture(noise(bands=1, sample_type="int8")),
        "c": with_holes(noise(bands=2, sample_type="int32"), -5),
        "d": with_holes(noise(bands=1, sample_type="float32"), -9999),
    }
    lists = [["a", "b"], ["d", "c", "a", "d"]]
    results = combine(millrace, pictures, [{"stack": names} for names in lists])
    assert [result.samples.dtype for result in results] == ["int16", "float64"]
    for names, result in zip(lists, results, strict=True):
        expected = bands.stack([pictures[name].image for name in names])
        np.testing.assert_array_equal(result.image.pixels, expected.pixels)


def test_stack_keeps_a_valid_sample_that_is_another_images_nodata(millrace):
    pictures = {"a": with_holes(noise(bands=1), 0), "b": Picture(noise(bands=1) % 2)}
    [result] = combine(millrace, pictures, [{"stack": ["a", "b"]}])
    expected = bands.stack([picture.image for picture in pictures.values()])
    np.testing.assert_array_equal(result.image.pixels, expected.pixels)


def test_pansharpen_takes_the_type_of_a_deeper_pan_band(millrace):
    pictures = {"a": Picture(noise()), "pan": Picture(noise(bands=1, sample_type="uint16") // 4)}
    [result] = combine(millrace, pictures, [{"pansharpen": "pan"}])
    expected = bands.pansharpen(*(picture.image for picture in pictures.values()))
    assert_matches(result, expected.with_type("uint16"), within=FLOAT_ROUNDING)


def test_blend_refuses_two_colour_spaces(millrace):
    millrace.write(Picture(noise()))
    job = millrace.job(["linearize", {"blend": "input"}])
    millrace.refuse([job], WRONG_JOB, "different colour spaces")


@pytest.mark.parametrize(("count", "band_count", "sample_type"), [(6, 3, "uint16"), (21, 1, "f8")])
def test_reduce(millrace, count, band_count, sample_type):
    pictures = {}
    for index in range(count):
        samples = noise(bands=band_count, sample_type=sample_type, seed=index)
        samples[np.random.default_rng(100 + index).random(samples.shape) < 0.4] = 0
        pictures[f"day{index}"] = with_holes(samples, 0)
    ops = ["median", "mean", "min", "max"]
    results = combine(
        millrace, pictures, [{"reduce": {"op": op, "images": [*pictures]}} for op in ops]
    )
    expected = [bands.reduce([each.image for each in pictures.values()], op) for op in ops]
    assert_all_match(
        zip(ops, results, expected, strict=True),
        within=lambda op: FLOAT_ROUNDING if op == "mean" else None,
    )


def test_blend_modes(millrace):
    below = with_alpha(noise(bands=4), clear_block=True)
    above = Picture(noise(bands=4, sample_type="uint16", seed=5), last_band="unassalpha")
    above.samples[:20, :30, 3] = 0
    modes = ["over", "multiply", "screen", "overlay"]
    stages = [{"blend": {"with": "above", "mode": mode, "opacity": 0.7}} for mode in modes]
    results = combine(millrace, {"below": below, "above": above}, stages)
    expected = [bands.blend(below.image, above.image, mode, 0.7) for mode in modes]
    assert_all_match(zip(modes, results, expected, strict=True), within=FLOAT_ROUNDING)
    assert results[0].last_band == "unassalpha"


def test_blend_of_unlike_images(millrace):
    pictures = {
        "rgb": Picture(noise()),
        "grey": with_holes(noise(bands=1, seed=3), 0),
        "rgba": with_alpha(noise(bands=4, seed=4), clear_block=True),
        "ink": Picture(noise(bands=4, seed=5), cmyk=True),
    }
    pairs = [("rgb", "grey"), ("grey", "rgba"), ("ink", "ink"), ("rgba", "grey")]
    stages = [{"blend": {"with": top, "mode": "multiply"}, "from": under} for under, top in pairs]
    results = combine(millrace, pictures, stages)
    expected = [bands.blend(pictures[a].image, pictures[b].image, "multiply") for a, b in pairs]
    # With alpha and no nodata of its own, an image becomes clear under the other's nodata.
    expected[-1].pixels[np.isnan(pictures["grey"].image.pixels[..., 0])] = 0
    assert_all_match(zip(pairs, results, expected, strict=True), within=STEP_OFF_NODATA)
    assert [result.nodata for result in results] == [0, 0, None, None]


def test_blend_keeps_associated_alpha_associated(millrace):
    straight = with_alpha(noise(bands=4, sample_type="float32"), clear_block=True)
    top = with_alpha(noise(bands=4, sample_type="float32", seed=2), clear_block=False)

    def associated(samples):
        return np.dstack([samples[..., :3] * samples[..., 3:], samples[..., 3]])

    pictures = {
        name: Picture(associated(picture.samples), last_band="assocalpha")
        for name, picture in {"a": straight, "b": top}.items()
    }
    [result] = combine(millrace, pictures, [{"blend": {"with": "b", "mode": "overlay"}}])
    expected = bands.blend(straight.image, top.image, "overlay")
    assert_matches(result, expected.with_pixels(associated(expected.pixels)), within=FLOAT_ROUNDING)
    assert result.last_band == "assocalpha"


def bright(width, height, band_count, seed=1):
    return noise(width, height, band_count, "uint16", seed) // 8 + 8000


def test_pansharpen(millrace):
    pictures = {
        "colour": with_holes(bright(23, 16, 5), 0),
        "covered": with_alpha(bright(30, 21, 4), clear_block=False),
        "pan": with_holes(bright(92, 64, 1, seed=2), 0),
    }
    weights = [0.2, 0.4, 0.1, 0.5, 0]
    stages = [
        {"pansharpen": {"pan": "pan", "weights": weights}},
        {"pansharpen": "pan", "from": "covered"},
    ]
    weighted, covered = combine(millrace, pictures, stages)
    pan = pictures["pan"].image
    assert_matches(
        weighted, bands.pansharpen(pictures["colour"].image, pan, weights), within=FLOAT_ROUNDING
    )
    assert_matches(covered, bands.pansharpen(pictures["covered"].image, pan), within=FLOAT_ROUNDING)


def test_pansharpen_follows_a_shifted_grid(millrace):
    """As in Landsat, the corner pixels of the two grids have the same centres."""

    def ramps(rows, columns):
        y, x = np.meshgrid(rows, columns, indexing="ij")
        return np.array([100 + 5 * x, 100 + 7 * y], "float32")

    fine = ramps(np.arange(39) / 2, np.arange(59) / 2)
    grid = (500_002.5, 5, 0, 4_099_997.5, 0, -5)
    write_raster(millrace.folder / "colour.tif", ramps(np.arange(20), np.arange(30)))
    write_raster(millrace.folder / "pan.tif", fine.mean(axis=0, keepdims=True), grid)
    millrace.run(millrace.job([{"pansharpen": "pan"}], inputs=files("colour", "pan")))
    result = open_raster(millrace.folder / "out.tif")
    assert result.GetGeoTransform() == grid
    # A cubic filter is exact on a ramp, away from the edges.
    within = Tolerance("The filter and the ratio are computed in float32.", relative=1e-5)
    assert_close(result.ReadAsArray()[:, 3:-3, 3:-3], fine[:, 3:-3, 3:-3], within)


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        ({"bands": [0, 3]}, "no band 3; it has 3"),
        ({"stack": ["rgb", "small"]}, "resize or crop"),
        ({"stack": ["rgb", "moved"]}, "different grids"),
        ({"reduce": {"images": ["rgb", "pair"]}}, '"pair" has 2'),
        ({"reduce": {"images": ["rgb"] * 1400}}, "at most 4096 samples"),
        ({"blend": "pair"}, "pick as many, or one"),
        ({"blend": "small"}, "resize or crop"),
        ({"blend": "ink"}, "`icc`"),
        ({"pansharpen": "pair"}, "pan takes one"),
        ({"pansharpen": "moved"}, "must lie within the image"),
        ({"pansharpen": "elsewhere"}, "EPSG:32619"),
        ({"pansharpen": {"pan": "small", "weights": [1, 1]}}, "each of the 3 bands"),
        ({"pansharpen": {"pan": "small", "weights": [0, 0, 0]}}, "every weight is 0"),
    ],
)
def test_refusals(millrace, stage, words):
    folder = millrace.folder
    write_raster(folder / "rgb.tif", np.ones((3, 40, 60), "uint16"))
    write_raster(folder / "pair.tif", np.ones((2, 40, 60), "uint16"))
    write_raster(folder / "moved.tif", transform=(500_030, *NORTH_UP[1:]))
    write_raster(folder / "elsewhere.tif", projection="EPSG:32619")
    millrace.write(Picture(noise(9, 9, 1)), "small.tif")
    millrace.write(Picture(noise(60, 40, 4), cmyk=True), "ink.tif")
    inputs = files("rgb", "pair", "moved", "elsewhere", "small", "ink")
    millrace.refuse([millrace.job([stage], inputs=inputs)], WRONG_JOB, *stage, words)
