"""The layouts with reduced levels, as GDAL and tifffile read them."""

import itertools
import json

import numpy as np
import pytest
import tifffile
from PIL import Image

from gdal_oracle import (
    assert_valid_cog,
    gdal,
    gdal_levels,
    gdal_masks,
    level_drift,
    square_means,
    square_sums,
)
from harness import WRONG_JOB
from pictures import Picture, noise, with_alpha, with_holes
from reference.image import Tolerance
from sharding import assert_same, on_every_shard, step
from tolerances import LAST_BITS, STEP_OFF_NODATA, assert_close

NEAR_TIE = "The weights are not powers of two, so a mean near a tie may round either way."
LAYOUTS = ["cog", "pyramid", "ome"]
# In tiles of 16 it has seven levels, which take two passes.
WIDTH, HEIGHT = 531, 277


def levels_of(millrace, picture, *flags, stages=(), **output):
    millrace.write(picture)
    millrace.run(millrace.job(stages, output={"layout": "cog", "tile": 16, **output}), *flags)
    return gdal_levels(millrace.folder / "out.tif")


def assert_rounded(below, means, above):
    if all(side % 2 == 0 for side in above.shape[:2]):
        np.testing.assert_array_equal(below, np.rint(means))
    else:
        assert_close(below, means, Tolerance(NEAR_TIE, absolute=0.51))


def assert_plain_means(levels):
    for above, below in itertools.pairwise(levels):
        means = square_means(above, np.ones(1))
        if above.dtype.kind == "f":
            assert_close(below, means, LAST_BITS)
        else:
            assert_rounded(below, means, above)


@pytest.mark.parametrize("compression", ["deflate", "none", "zstd", "lzw"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_level_is_the_mean_of_the_one_above(millrace, layout, compression):
    picture = Picture(noise(WIDTH, HEIGHT))
    levels = levels_of(millrace, picture, layout=layout, compression=compression)
    assert [level.shape[1] for level in levels] == [531, 266, 133, 67, 34, 17, 9]
    np.testing.assert_array_equal(levels[0], picture.samples)
    assert_plain_means(levels)
    assert millrace.report()["items"][0]["decoded_ratio"] == 1
    if layout == "cog":
        assert_valid_cog(millrace.folder / "out.tif")


@pytest.mark.parametrize("sample_type", ["int16", "uint32", "float32", "float64"])
def test_other_types(millrace, sample_type):
    picture = Picture(noise(150, 99, 1, sample_type))
    levels = levels_of(millrace, picture, compression="lzw")
    np.testing.assert_array_equal(levels[0], picture.samples)
    assert_plain_means(levels)


def test_levels_follow_the_rounded_and_saturated_result(millrace):
    stages = [{"unsharp": {"sigma": 1, "amount": 3}}]
    assert_plain_means(levels_of(millrace, Picture(noise(150, 99)), stages=stages))


@pytest.mark.parametrize(
    ("flags", "output"),
    [
        (["--chunk", "8x8"], {}),
        (["--chunk", "50x27", "--buffers", "1"], {}),
        (["--chunk", "64x64"], {"encoder": "device"}),
        (["--chunk", "32x32"], {"encoder": "device"}),
        (["--device-memory", "200K", "--host-memory", "4M"], {}),
    ],
)
def test_no_level_depends_on_the_chunk(millrace, flags, output):
    picture = Picture(noise(WIDTH // 2, HEIGHT // 2))
    stages = [{"gaussian_blur": 1}]
    expected = levels_of(millrace, picture, stages=stages)
    actual = levels_of(millrace, picture, *flags, stages=stages, compression="deflate", **output)
    assert [level.tobytes() for level in actual] == [level.tobytes() for level in expected]


@pytest.mark.parametrize(("sample_type", "nodata"), [("int16", -32767), ("float32", np.nan)])
def test_nodata_enters_no_level(millrace, sample_type, nodata):
    levels = levels_of(millrace, with_holes(noise(WIDTH, HEIGHT, 2, sample_type), nodata))
    for above, below in itertools.pairwise(levels):
        means = square_means(above, (above != nodata) & ~np.isnan(above))
        in_float32 = Tolerance("The mean is computed in float32.", absolute=1e-6)
        within = STEP_OFF_NODATA if sample_type == "int16" else in_float32
        assert_close(below, np.nan_to_num(means, nan=nodata), within)
    assert np.any((levels[3] == nodata) | np.isnan(levels[3]))


def test_colour_is_weighted_by_alpha(millrace):
    picture = with_alpha(noise(150, 99, 4), clear_block=True)
    levels = levels_of(millrace, picture)
    for above, below in itertools.pairwise(levels):
        plain = square_means(above, np.ones(1))
        weighted = square_means(above[..., :3], above[..., 3:])
        colour = np.where(np.isnan(weighted), plain[..., :3], weighted)
        assert_close(below, np.dstack([colour, plain[..., 3]]), Tolerance(NEAR_TIE, absolute=0.501))


def coordinates(width, height):
    rows, columns = np.indices((height, width), np.float32) + 0.5
    return Picture(np.dstack([columns, rows]))


@pytest.mark.parametrize("layout", ["cog", "pyramid"])
@pytest.mark.parametrize(("width", "height"), [(512, 256), (513, 257), (1098, 90), (3, 1025)])
def test_levels_lie_where_gdal_draws_them(millrace, layout, width, height):
    levels_of(millrace, coordinates(width, height), layout=layout)
    assert level_drift(millrace.folder / "out.tif") < 0.01


@pytest.mark.parametrize(("width", "height", "shards"), [(513, 257, 2), (530, 278, 5)])
def test_levels_lie_there_through_shards_too(millrace, width, height, shards):
    millrace.write(coordinates(width, height), tile=(16, 16))
    job = [millrace.job(output={"layout": "cog", "tile": 16})]
    on_every_shard(millrace, "run", job, shards)
    step(millrace, "merge", job)
    assert level_drift(millrace.folder / "out.tif") < 0.01
    millrace.run(*job, "-o", "one.tif")
    assert_same(millrace, "out.tif", "one.tif")


@pytest.mark.parametrize("value", [0.1, float(np.finfo(np.float32).max)])
def test_a_flat_image_of_odd_sides_stays_flat(millrace, value):
    for level in levels_of(millrace, Picture(np.full((99, 151, 1), value, np.float32))):
        assert np.unique(level).tolist() == [np.float32(value)]


@pytest.mark.parametrize(("sample_type", "first"), [("uint8", 1), ("uint32", 2**32 - 5)])
def test_mode_takes_the_commonest_valid_value_and_of_equals_the_smallest(
    millrace, sample_type, first
):
    classes = np.arange(first, first + 4, dtype=sample_type)
    samples = np.random.default_rng(1).choice(classes, (100, 153, 1))
    levels = levels_of(millrace, with_holes(samples, 0), levels_filter="mode")
    assert len(levels) == 5
    for above, below in itertools.pairwise(levels):
        votes = np.array([square_sums(above == value, centre_bonus=0) for value in classes])
        np.testing.assert_array_equal(below, classes[votes.argmax(axis=0)] * votes.any(axis=0))


def test_nearest_keeps_classes(millrace):
    picture = Picture(noise(WIDTH, HEIGHT, 1))
    for index, level in enumerate(levels_of(millrace, picture, levels_filter="nearest")):
        np.testing.assert_array_equal(level, picture.samples[:: 2**index, :: 2**index])


@pytest.mark.parametrize(("width", "height", "count"), [(1, 1, 1), (512, 512, 1), (1025, 3, 3)])
def test_sides_halve_until_one_tile_holds_a_level(millrace, width, height, count):
    levels = levels_of(millrace, Picture(noise(width, height)), tile=512)
    assert len(levels) == count
    assert_plain_means(levels)
    assert_valid_cog(millrace.folder / "out.tif")


def test_several_outputs_share_the_read(millrace):
    millrace.write(Picture(noise(WIDTH, HEIGHT)))
    outputs = [
        {"path": "a.tif", "layout": "cog", "tile": 16},
        {"path": "b.tif", "layout": "pyramid", "tile": 48},
        {"path": "c.tif", "tile": 0},
    ]
    report = millrace.run(millrace.job(outputs=outputs), "--chunk", "64x40")
    assert report["items"][0]["decoded_ratio"] == 1
    first, second, third = (gdal_levels(millrace.folder / output["path"]) for output in outputs)
    assert (len(first), len(second), len(third)) == (7, 5, 1)
    for one, other in [*zip(first, second, strict=False), (first[0], third[0])]:
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_level_lies_at_the_right_coordinates(millrace, layout):
    millrace.write(Picture(noise(128, 64)), "bare.tif")
    gdal.Translate(
        str(millrace.folder / "in.tif"),
        str(millrace.folder / "bare.tif"),
        outputSRS="EPSG:32618",
        outputBounds=[500_000, 4_000_000, 503_840, 3_998_080],
    )
    millrace.run(millrace.job(output={"layout": layout, "tile": 32}))
    for level, side in [("NONE", 30), ("0", 60), ("1", 120)]:
        path = str(millrace.folder / "out.tif")
        dataset = gdal.OpenEx(path, open_options=[f"OVERVIEW_LEVEL={level}"])
        assert dataset.GetGeoTransform() == (500_000, side, 0, 4_000_000, 0, -side)
        assert dataset.GetSpatialRef().GetAuthorityCode(None) == "32618"


def test_a_cog_in_memory_is_ordered_by_several_threads(in_memory):
    picture = Picture(noise(3400, 3400))
    levels = levels_of(in_memory, picture, "--threads", "4", tile=256)
    np.testing.assert_array_equal(levels[0], picture.samples)
    assert_plain_means(levels)
    assert_valid_cog(in_memory.folder / "out.tif")


def write_masked(millrace):
    """Returns the samples, and where they are valid."""
    samples = noise(WIDTH, HEIGHT)
    valid = noise(WIDTH, HEIGHT, 1, seed=4)[..., 0] > 30
    valid[50:200, 100:300] = False
    millrace.write(Picture(samples))
    gdal.SetConfigOption("GDAL_TIFF_INTERNAL_MASK", "YES")
    dataset = gdal.Open(str(millrace.folder / "in.tif"), gdal.GA_Update)
    dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
    dataset.GetRasterBand(1).GetMaskBand().WriteArray(valid * np.uint8(255))
    return samples, valid


@pytest.mark.parametrize("layout", ["plain", "cog", "pyramid"])
def test_a_mask_is_kept_with_what_lies_under_it(millrace, layout):
    samples, valid = write_masked(millrace)
    millrace.run(millrace.job([{"crop": 3}], output={"layout": layout, "tile": 16}))
    path = millrace.folder / "out.tif"
    levels, masks = gdal_levels(path), gdal_masks(path)
    np.testing.assert_array_equal(levels[0], samples[3:-3, 3:-3])
    np.testing.assert_array_equal(masks[0], valid[3:-3, 3:-3])
    for index in range(1, len(levels)):
        np.testing.assert_array_equal(masks[index], square_sums(masks[index - 1]) > 0)
        means = square_means(levels[index - 1], masks[index - 1][..., None])
        assert_rounded(levels[index], np.nan_to_num(means), levels[index - 1])
    if layout == "cog":
        assert_valid_cog(path)


def test_masked_pixels_are_nodata_to_a_stage(millrace):
    samples, valid = write_masked(millrace)
    millrace.run(millrace.job([{"gaussian_blur": 2}], output={"type": "float32"}))
    blurred = millrace.read().samples
    np.testing.assert_array_equal(gdal_masks(millrace.folder / "out.tif")[0], valid)

    holed = np.where(valid[..., None], samples, np.nan).astype(np.float32)
    expected = millrace.chain(Picture(holed), [{"gaussian_blur": 2}])
    np.testing.assert_array_equal(blurred, expected.samples)


def test_a_nodata_value_replaces_the_mask(millrace):
    samples, valid = write_masked(millrace)
    millrace.run(millrace.job(output={"nodata": 0}))
    np.testing.assert_array_equal(
        millrace.read().samples, np.maximum(samples, 1) * valid[..., None]
    )
    with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
        assert len(tiff.pages) == 1


def test_a_format_without_a_mask_shows_nothing_that_lay_under_it(millrace):
    samples, valid = write_masked(millrace)
    hidden = samples * valid[..., None]
    assert millrace.run("-i", "in.tif", "-o", "out.png")["warnings"] == []
    np.testing.assert_array_equal(
        Image.open(millrace.folder / "out.png"), np.dstack([hidden, valid * 255])
    )
    assert "mask" in millrace.run("-i", "in.tif", "-o", "out.ppm")["warnings"][0]
    np.testing.assert_array_equal(Image.open(millrace.folder / "out.ppm"), hidden)


def test_the_plan_shows_the_levels(millrace):
    millrace.write(Picture(noise(WIDTH, HEIGHT)))
    job = millrace.job(output={"layout": "cog", "tile": 32})
    first, second = json.loads(millrace.succeed("plan", job, "--json"))["passes"]
    assert first["writes"] == [
        "out.tif",
        "level 1 of out.tif",
        "level 2 of out.tif",
        *second["reads"],
    ]
    assert second["writes"] == [f"level {level} of out.tif" for level in (3, 4, 5)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "a.png", "-O", "layout=cog"], "only a TIFF"),
        (["-o", "a.tif", "-O", "layout=cog", "-O", "tile=0"], "needs tiles"),
    ],
)
def test_a_layout_that_cannot_be_met(millrace, arguments, words):
    millrace.write(Picture(noise()))
    millrace.refuse(["-i", "in.tif", *arguments], WRONG_JOB, words)
