"""Stages that read along z or t, against SciPy and NumPy on whole volumes."""

import json
import warnings

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from harness import WRONG_JOB, names_in
from sharding import on_every_shard, step
from stacks import MODES, assert_close, assert_equal, branches, chain, read, volume, write

BLUR = {"gaussian_blur": {"sigma": 1.5, "sigma_z": 1}}
FLOATS = {"type": "float32"}
DEPTHS = [1, 2, 7]


def blurred(samples, sigmas=(1, 1.5, 1.5), mode="nearest"):
    return ndimage.gaussian_filter(np.float64(samples), sigmas, mode=mode, truncate=3)


def rings_of(millrace, *flags):
    plan = millrace.succeed("plan", "job.yaml", "--device", millrace.device, "--json", *flags)
    return json.loads(plan)["rings"]


@pytest.mark.parametrize("edge", MODES)
@pytest.mark.parametrize("depth", DEPTHS)
def test_averages_are_scipys(millrace, depth, edge):
    samples = volume((depth, 23, 37))
    write(millrace, samples)
    stages = [
        {"gaussian_blur": {"sigma": 1.5, "sigma_z": 3, "edge": edge}},
        {"gaussian_blur": {"sigma": 0, "sigma_z": 1, "edge": edge}},
        {"box_blur": {"radius": 2, "radius_z": 9, "edge": edge}},
    ]
    both, along_z, box = branches(millrace, stages, **FLOATS)
    assert_close(both, blurred(samples, (3, 1.5, 1.5), MODES[edge]))
    assert_close(along_z, blurred(samples, (1, 0, 0), MODES[edge]))
    assert_close(box, ndimage.uniform_filter(np.float64(samples), (19, 5, 5), mode=MODES[edge]))


def padded_filter(function, samples, footprint, edge):
    """SciPy's own mirror is wrong where a footprint is several times as deep as the array."""
    margins = [(side // 2, side // 2) for side in footprint.shape]
    mode = {"clamp": "edge", "mirror": "symmetric", "zero": "constant"}[edge]
    result = function(np.pad(samples, margins, mode), footprint=footprint)
    return result[tuple(slice(margin, -margin or None) for margin, _ in margins)]


@pytest.mark.parametrize("edge", MODES)
@pytest.mark.parametrize("depth", DEPTHS)
def test_medians_and_extremes_are_scipys(millrace, depth, edge):
    samples = volume((depth, 19, 21))
    write(millrace, samples)
    z, y, x = np.ogrid[-3:4, -2:3, -2:3]
    ellipsoid = 4 * z * z + 9 * (x * x + y * y) <= 36
    cases = [
        ("median", {"radius": 1, "radius_z": 3}, ndimage.median_filter, np.ones((7, 3, 3))),
        ("erode", {"radius": 2, "radius_z": 1}, ndimage.minimum_filter, np.ones((3, 5, 5))),
        ("dilate", {"radius": 0, "radius_z": 8}, ndimage.maximum_filter, np.ones((17, 1, 1))),
        (
            "dilate",
            {"radius": 2, "radius_z": 3, "shape": "disk"},
            ndimage.maximum_filter,
            ellipsoid,
        ),
    ]
    results = branches(millrace, [{name: {**keys, "edge": edge}} for name, keys, *_ in cases])
    for result, (*_, function, footprint) in zip(results, cases, strict=True):
        assert result.dtype == samples.dtype
        assert_equal(result, padded_filter(function, samples, footprint, edge))


def test_stages_of_two_steps_are_scipys(millrace):
    samples = volume((11, 19, 21), np.uint8)
    write(millrace, samples)
    stages = [{name: {"radius": 1, "radius_z": 2}} for name in ("open", "close", "top_hat")]
    functions = ndimage.grey_opening, ndimage.grey_closing, ndimage.white_tophat
    for result, function in zip(branches(millrace, stages), functions, strict=True):
        assert_equal(result, function(samples, (5, 3, 3), mode="nearest"))


@pytest.mark.parametrize("bands", [3, 5])
def test_each_band_is_filtered_alone(millrace, bands):
    samples = volume((5, 19, 37, bands))
    write(millrace, samples, "ZYXS")
    stages = [BLUR, {"median": {"radius": 1, "radius_z": 1}}, {"project": "std"}]
    blur, median, deviation = branches(millrace, stages, **FLOATS)
    assert_close(blur, blurred(samples, (1, 1.5, 1.5, 0)))
    assert_equal(median, ndimage.median_filter(samples, (3, 3, 3, 1), mode="nearest"))
    assert_close(deviation, samples.std(0))


@pytest.mark.parametrize("order", ["TZYX", "ZTYX"])
def test_each_time_point_is_filtered_alone(millrace, order):
    samples = volume((5, 6, 19, 21))
    write(millrace, samples, order)
    sigmas = [1 if axis == "Z" else 0 for axis in order[:2]]
    assert_close(chain(millrace, [BLUR], output=FLOATS), blurred(samples, (*sigmas, 1.5, 1.5)))


def test_nodata_is_skipped_along_z(millrace):
    samples = volume((5, 19, 21), np.float32)
    is_missing = volume(samples.shape, seed=1) < 9000
    samples[is_missing] = np.nan
    write(millrace, samples)
    stages = [BLUR, *({name: {"radius": 1, "radius_z": 1}} for name in ("median", "erode"))]
    blur, median, least = branches(millrace, stages)
    mean = blurred(np.nan_to_num(samples)) / blurred(~is_missing)
    assert_close(blur, np.where(is_missing, np.nan, mean))
    for result, function in (median, np.nanmedian), (least, np.nanmin):
        expected = ndimage.generic_filter(samples, function, 3, mode="nearest")
        assert_close(result, np.where(is_missing, np.nan, expected), 0.004)


OPS = ["max", "min", "mean", "sum", "median", "std"]


@pytest.mark.parametrize("depth", [1, 2, 13])
def test_projections_are_numpys(millrace, depth):
    samples = volume((depth, 23, 37))
    write(millrace, samples)
    results = branches(millrace, [{"project": op} for op in OPS])
    for op, result in zip(OPS, results, strict=True):
        assert result.dtype == (np.float32 if op in ("sum", "std") else np.uint16)
        within = {"mean": 0.5, "median": 0.5, "std": 0.02}.get(op, 0)
        assert_close(result, getattr(np, op)(samples, axis=0), within)


def test_projections_skip_nodata(millrace):
    samples = volume((6, 19, 21), np.float32)
    samples[volume(samples.shape, seed=1) < 30_000] = np.nan
    samples[:, 0, 0] = np.nan
    write(millrace, samples)
    is_empty = np.isnan(samples).all(0)
    for op, result in zip(OPS, branches(millrace, [{"project": op} for op in OPS]), strict=True):
        with warnings.catch_warnings(action="ignore"):
            expected = getattr(np, f"nan{op}")(np.float64(samples), axis=0)
        assert_close(result, np.where(is_empty, np.nan, expected))


def test_a_long_sum_keeps_every_digit(millrace):
    samples = volume((601, 3, 5))
    write(millrace, samples)
    assert_equal(chain(millrace, [{"project": "sum"}]), samples.sum(0))


@pytest.mark.parametrize("order", ["TZYX", "ZTYX"])
def test_outputs_may_have_different_axes(millrace, order):
    samples = volume((3, 5, 19, 21))
    write(millrace, samples, order)
    cases = [(op, along) for op in ("max", "median") for along in "zt"]
    stages = [{"project": {"op": op, "along": along}} for op, along in cases]
    *results, flipped = branches(millrace, [*stages, {"flip": "horizontal"}])
    assert_equal(flipped, samples[..., ::-1])
    for (op, along), result in zip(cases, results, strict=True):
        assert_equal(result, getattr(np, op)(samples, axis=order.index(along.upper())))


@pytest.mark.parametrize("along", "zt")
@pytest.mark.parametrize("op", ["min", "median"])
def test_a_projection_is_broadcast(millrace, op, along):
    samples = volume((3, 5, 19, 21))
    write(millrace, samples, "TZYX")
    stages = [
        {"project": {"op": op, "along": along}, "as": "background"},
        {"expr": "input - background", "from": "input"},
    ]
    background = getattr(np, op)(samples, axis="tz".index(along), keepdims=True)
    assert_equal(chain(millrace, stages, output=FLOATS), samples - np.float64(background))


def test_crop_takes_planes(millrace):
    samples = volume((4, 7, 19, 21))
    write(millrace, samples, "TZYX")
    crops = [{"z": 2, "depth": 3, "x": 4}, {"t": 3}, {"z": 6, "duration": 2}]
    results = branches(millrace, [{"crop": crop} for crop in crops])
    expected = samples[:, 2:5, :, 4:], samples[3], samples[:2, 6]
    for result, part in zip(results, expected, strict=True):
        assert_equal(result, part)
    millrace.refuse([millrace.job([{"crop": {"z": 5, "depth": 3}}])], WRONG_JOB, "the last is 6")


def test_a_crop_computes_only_the_planes_that_it_needs(millrace):
    samples = volume((40, 64, 64))
    write(millrace, samples)
    result = chain(millrace, [BLUR, {"crop": {"z": 20, "depth": 1}}], output=FLOATS)
    assert_close(result, blurred(samples)[20])
    assert millrace.report()["decoded_bytes"] == samples[17:24].nbytes


@pytest.mark.parametrize("depth", [4, 29])
def test_resize_along_z_is_pillows(millrace, depth):
    samples = volume((13, 5, 7), np.float32)
    write(millrace, samples)
    filters = {"lanczos3": Image.LANCZOS, "linear": Image.BILINEAR, "nearest": Image.NEAREST}
    stages = [{"resize": {"scale_z": depth / 13, "filter": name}} for name in filters]
    for result, method in zip(branches(millrace, stages), filters.values(), strict=True):
        expected = Image.fromarray(samples.reshape(13, -1)).resize((35, depth), method)
        assert_close(result, np.asarray(expected).reshape(depth, 5, 7))


def test_physical_sizes_follow(millrace):
    steps = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2, "TimeIncrement": 30}
    write(millrace, volume((3, 8, 16, 16)), "TZYX", "in.ome.tif", steps)
    stages = [{"resize": {"scale": 0.5, "scale_z": 0.25}}, {"crop": {"t": 1}}]
    millrace.run(millrace.job(stages, input="in.ome.tif", output={"path": "out.ome.tif"}))
    with tifffile.TiffFile(millrace.folder / "out.ome.tif") as tiff:
        assert tiff.series[0].shape == (2, 2, 8, 8)
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [pixels[key] for key in steps] == [1, 1, 8, 30]


def test_a_kernel_reads_along_z(millrace):
    samples = volume((5, 19, 21))
    write(millrace, samples)
    code = """void pixel(Pixel p) {
        put(p, 0, get3(p, 1, 0, -2, 0) - get(p, 0, -1, 0) + p.z * p.depth);
    }"""
    kernel = {"code": code, "radius": 1, "radius_z": 2}
    padded = np.pad(np.float64(samples), [(2, 2), (1, 1), (1, 1)], "edge")
    expected = padded[:-4, 1:-1, 2:] - padded[2:-2, :-2, 1:-1] + 5 * np.arange(5)[:, None, None]
    assert_equal(chain(millrace, [{"kernel": kernel}]), expected)
    too_far = millrace.job([{"kernel": {**kernel, "radius_z": 1, "check": True}}])
    millrace.refuse([too_far], WRONG_JOB, "get3() reaches -2 along z, but radius_z is 1")


CHAIN = [
    {"median": {"radius": 1, "radius_z": 1}, "as": "clean"},
    {**BLUR, "as": "wide"},
    {"expr": "clean - wide"},
    {"stretch": {"percentiles": [1, 99], "type": "uint16"}},
    {"erode": {"radius": 1, "radius_z": 2}},
]


def test_the_bits_depend_on_no_chunk_or_budget(millrace):
    samples = volume((11, 300, 340))
    write(millrace, samples, tile=(64, 64))
    whole = chain(millrace, CHAIN)
    assert {ring["in"] for ring in rings_of(millrace)} == {"device"}
    assert "file" in {ring["in"] for ring in rings_of(millrace, "--device-memory", "3MiB")}
    for flags in ["--chunk", "97x31"], ["--device-memory", "3MiB"]:
        assert_equal(chain(millrace, CHAIN, *flags), whole)

    clean = ndimage.median_filter(samples, 3, mode="nearest")
    detail = clean - blurred(clean)
    least, most = np.percentile(detail, [1, 99])
    stretched = np.clip(65535 * (detail - least) / (most - least), 0, 65535)
    assert_close(whole, ndimage.minimum_filter(stretched, (5, 3, 3), mode="nearest"), 16)


@pytest.mark.parametrize("memory", ["64MiB", "1MiB"])
def test_each_block_is_decoded_once(millrace, memory):
    write(millrace, volume((13, 256, 256)), tile=(128, 128), compression="zlib")
    stages = [BLUR, {"erode": {"radius": 1, "radius_z": 2}}]
    report = millrace.run(millrace.job(stages), "--device-memory", memory)
    assert report["decoded_bytes"] == 13 * 256 * 256 * 2


def test_shards_give_the_same_bits(millrace):
    write(millrace, volume((5, 300, 340)), tile=(64, 64))
    whole = chain(millrace, CHAIN)
    job = [millrace.job(CHAIN, output={"tile": 64})]
    for command in "measure", "measure", "run":
        on_every_shard(millrace, command, job, 3)
    step(millrace, "merge", job)
    assert_equal(read(millrace), whole)


def test_a_path_may_have_t_and_z(millrace):
    samples = volume((2, 3, 19, 21))
    write(millrace, samples, "TZYX")
    outputs = [{"path": "out/z{z}.tif"}, {"path": "out/t{t}-z{z}.tif"}]
    millrace.run(millrace.job([{"crop": {"z": 1}}], outputs=outputs))
    assert len(names_in(millrace.folder / "out")) == 6
    assert_equal(read(millrace, "out/z1.tif"), samples[:, 2])
    assert_equal(read(millrace, "out/t1-z0.tif"), samples[1, 1])


def test_plain_pages_are_slices(millrace):
    samples = volume((5, 19, 21))
    write(millrace, samples, None)
    assert_equal(chain(millrace, ["project"]), samples.max(0))


def test_slices_may_be_stored_differently(millrace):
    samples = volume((3, 40, 48))
    for z, options in enumerate([{}, {"tile": (16, 16)}, {"compression": "zlib"}]):
        write(millrace, samples[z], None, f"slice_{z}.tif", **options)
    stack = {"each": "slice_*.tif", "along": "z"}
    assert_close(chain(millrace, [BLUR], input=stack, output=FLOATS), blurred(samples))


def test_pages_of_different_sizes_are_no_stack(millrace):
    for side in 16, 20:
        write(millrace, volume((side, side)), None, append=True)
    millrace.refuse([millrace.job(["project"])], WRONG_JOB, "differ")


def test_a_ring_in_a_file_makes_the_outputs_folder(millrace):
    samples = volume((41, 128, 128))
    write(millrace, samples)
    job = millrace.job([{"project": "median"}], output={"path": "new/out.tif"})
    millrace.run(job, "--device-memory", "2MiB")
    assert_equal(read(millrace, "new/out.tif"), np.median(samples, 0))


def test_a_projected_input_may_have_another_length(millrace):
    frames, dark = volume((2, 3, 19, 21)), volume((5, 19, 21), seed=1)
    write(millrace, frames, "TZYX")
    write(millrace, dark, "TYX", "dark.tif")
    keys = {"inputs": {"input": "in.tif", "dark": "dark.tif"}, "output": FLOATS}
    floor = {"project": {"op": "min", "along": "t"}, "from": "dark", "as": "floor"}
    result = chain(millrace, [floor, {"expr": "input - floor", "from": "input"}], **keys)
    assert_equal(result, np.float32(frames) - dark.min(0))
    unprojected = millrace.job([floor, {"expr": "input - dark", "from": "input"}], **keys)
    millrace.refuse([unprojected], WRONG_JOB, "dark.tif has 5 planes")
