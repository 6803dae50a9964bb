"""map_tiles() and tiles()."""

import contextlib
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import millrace as mr
from harness import HANG_S, names_in
from helpers import MIB, Recording, assert_same, capped, write_tiled
from pictures import noise


def convolution_model():
    """Two layers that reach 3 pixels. Whole-number weights make each sum exact in any order."""
    onnx, runtime = map(pytest.importorskip, ["onnx", "onnxruntime"])
    random = np.random.default_rng(1)
    weights = [
        onnx.numpy_helper.from_array(random.integers(-3, 4, shape).astype(np.float32), name)
        for name, shape in {"first": (2, 3, 5, 5), "second": (1, 2, 3, 3)}.items()
    ]
    nodes = [
        onnx.helper.make_node("Conv", ["in", "first"], ["sums"], pads=[2] * 4),
        onnx.helper.make_node("Relu", ["sums"], ["active"]),
        onnx.helper.make_node("Conv", ["active", "second"], ["out"], pads=[1] * 4),
    ]
    ends = [
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", bands, "h", "w"])]
        for name, bands in (("in", 3), ("out", 1))
    ]
    graph = onnx.helper.make_graph(nodes, "model", *ends, weights)
    operators = [onnx.helper.make_opsetid("", 17)]
    model = onnx.helper.make_model(graph, opset_imports=operators, ir_version=8)
    session = runtime.InferenceSession(model.SerializeToString())
    return lambda tiles: session.run(None, {"in": np.float32(tiles).transpose(0, 3, 1, 2)})[0][:, 0]


def test_a_model_on_ten_times_the_caps_is_the_model_on_the_whole_image():
    model = convolution_model()
    samples = noise(5300, 5300)
    assert samples.nbytes > 10 * (4 + 4) * MIB
    tifffile.imwrite("in.tif", samples, tile=(128, 128))
    with capped(4):
        found = mr.open("in.tif").map_tiles(model, 128, halo=3, batch=2, dtype="float32", bands=1)
        memory = found.save("out.tif", compression="none", tile=128)["memory"]
    assert max(memory["device_peak_bytes"], memory["host_peak_bytes"]) <= 4 * MIB
    whole = model(np.pad(samples, [(3, 3), (3, 3), (0, 0)], "symmetric")[None])[0, 3:-3, 3:-3]
    assert_same(tifffile.imread("out.tif"), whole)


@pytest.mark.parametrize(
    ("width", "height", "tile", "halo"),
    [(100, 70, 32, 5), (64, 33, 32, 0), (3, 1, 16, 40), (97, 65, 7, 9), (5, 4, 1, 1)],
)
@pytest.mark.parametrize("chunk", ["auto", "50x43"])
def test_the_function_gets_each_tile_once_with_its_mirrored_halo(width, height, tile, halo, chunk):
    samples = noise(width, height)
    seen = []
    with capped(64, chunk=chunk):
        result = mr.asarray(samples).map_tiles(lambda t: seen.append(t) or 255 - t, tile, halo=halo)
        assert_same(result, 255 - samples)
    padded = np.pad(samples, [(halo, halo + tile), (halo, halo + tile), (0, 0)], "symmetric")
    corners = itertools.product(range(0, height, tile), range(0, width, tile))
    expected = [padded[y:, x:][: tile + 2 * halo, : tile + 2 * halo] for y, x in corners]
    assert sorted(map(np.ndarray.tobytes, seen)) == sorted(map(np.ndarray.tobytes, expected))


def test_stages_before_and_after_and_beside_the_function():
    image = mr.asarray(noise(300, 200))
    before = image.median(1).stretch()
    calls = []

    def halve(tile):
        calls.append(threading.current_thread())
        return tile // 2

    def finish(halved):
        return halved.median(1).stretch() - before

    twice = before.map_tiles(halve, 100).map_tiles(halve, 150, halo=1)
    assert_same(finish(twice), finish(mr.asarray(before.numpy() // 4)).numpy())
    assert calls == [threading.current_thread()] * (6 + 4)


def test_a_slice_calls_only_for_its_tiles_on_the_images_grid():
    rows = np.tile(np.arange(200, dtype=np.uint8)[:, None], (1, 300))
    corners = []

    def first_row(tile):
        corners.append(tile[0, 0])
        return np.full_like(tile, tile[0, 0])

    assert_same(
        mr.asarray(rows).map_tiles(first_row, 50)[90:110, 60:70], rows[90:110, :10] // 50 * 50
    )
    assert sorted(corners) == [50, 100]


def test_batches_of_a_stack():
    stack = noise(40, 60, 1).reshape(2, 30, 40)
    shapes = []

    def function(tiles):
        shapes.append(tiles.shape)
        return np.stack([tiles, tiles * 0.5], axis=-1)

    result = mr.asarray(stack, "ZYX").map_tiles(function, 16, batch=4, dtype=np.float32, bands=2)
    assert_same(result, np.float32(np.stack([stack, stack * 0.5], axis=-1)))
    assert sorted(shapes) == [(2, 16, 16)] * 2 + [(4, 16, 16)] * 2


@pytest.mark.parametrize("name", ["in.png", "in.tif"])
def test_a_file_is_decoded_about_once_and_its_output_may_be_sequential(name):
    samples = noise(700, 1100)
    Image.fromarray(samples).save(name)
    report = mr.open(name).map_tiles(np.copy, 256, halo=16).save("out.png")
    assert report["items"][0]["decoded_ratio"] == 1
    assert_same(Image.open("out.png"), samples)


def test_decoding_and_encoding_overlap_with_the_function():
    """The function waits until the input is read ahead of it, and the output written behind it."""
    array = Recording(noise(512, 40 * 512, 1)[..., 0])
    count = itertools.count(1)

    def output_bytes():
        sizes = [0]
        for descriptor in Path("/proc/self/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if "/out/" in str(descriptor.readlink()):
                    sizes.append(descriptor.stat().st_blocks * 512)
        return sum(sizes)

    def wait_until(condition):
        deadline = time.monotonic() + HANG_S
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def function(tile):
        nth = next(count)
        if nth == 1:
            wait_until(lambda: len(array.keys) > 2)
            assert len(array.keys) < 40
        if nth == 30:
            # The spool has the results of 29 calls at most, and the rest is the output.
            wait_until(lambda: output_bytes() > (29 + 10) * tile.nbytes)
        return tile

    Path("out").mkdir()
    with capped(16):
        mr.asarray(array).map_tiles(function).save("out/out.tif")
    assert_same(tifffile.imread("out/out.tif"), array.samples)


def test_missing_pixels_stay_missing_and_classes_stay_classes():
    samples = noise(bands=1)[..., 0] % 4
    scene = mr.asarray(samples, nodata=0)
    scores = scene.map_tiles(lambda tile: tile + 0.5, 32, dtype="float32")
    assert_same(scores, np.float32(np.where(samples == 0, np.nan, samples + 0.5)))
    classes = scene.map_tiles(lambda tile: (tile > 1) * 200, 32, labels=True)
    assert (classes.metadata["kind"], classes.metadata["nodata"]) == ("labels", None)
    assert_same(classes.numpy(nodata=9), np.uint8(np.where(samples == 0, 9, (samples > 1) * 200)))


def test_wide_integers_keep_every_digit():
    result = mr.asarray(noise(bands=1)).map_tiles(
        lambda t: np.uint32(t) + 2**31, 32, dtype="uint32"
    )
    assert_same(result + 0, np.float64(noise(bands=1)[..., 0]) + 2**31)


@pytest.mark.parametrize(
    "failure", [ZeroDivisionError("model"), StopIteration(), KeyboardInterrupt()]
)
def test_the_functions_exception_passes_through_and_nothing_is_left(failure):
    calls = itertools.count()

    def function(tile):
        if next(calls) == 5:
            raise failure
        return tile

    with pytest.raises(type(failure)) as caught:
        mr.asarray(noise(300, 200)).map_tiles(function, 32).save("out.tif")
    assert caught.value is failure
    assert next(calls) == 6
    assert names_in(Path()) == []


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (
            lambda tile: tile[1:-1, 1:-1],
            r"\(32, 32, 3\), but with bands=3 it must return \(34, 34, 3\)",
        ),
        (lambda tile: None, "shape"),
        (lambda tile: tile / 255, "float64 values that dtype='uint8'"),
        (lambda tile: np.int64(tile) + 1, "int64 values that dtype='uint8'"),
    ],
)
def test_a_wrong_result_is_named(function, words):
    with pytest.raises(mr.JobError, match=words):
        mr.asarray(noise()).map_tiles(function, 32, halo=1).numpy()


def test_a_function_cannot_be_in_a_job_file_or_be_resumed():
    image = mr.open(write_tiled("in.tif", noise())).map_tiles(np.copy)
    for call in (image.to_job, lambda: image.save("out.tif", resume=True)):
        with pytest.raises(mr.JobError, match="function"):
            call()


def test_a_run_inside_a_function_or_a_loop_does_not_wait_for_the_outer_one():
    samples = noise(1500, 1000)
    median = mr.asarray(samples).median(1)
    expected = median.numpy()
    with capped(4):
        inside = median.map_tiles(lambda tile: (median[:700].numpy(), tile)[1], 384)
        assert_same(inside[:384], expected[:384])
        for (x, y, one), (_, _, other) in zip(median.tiles(400), median.tiles(400), strict=True):
            assert_same(one, other)
            assert_same(median[y : y + 400, x : x + 400], one)


@pytest.mark.parametrize("tile", [7, 100, 256, 5000])
def test_tiles_come_row_by_row(tile):
    samples = noise(600, 530)
    with capped(8):
        patches = list(mr.open(write_tiled("in.tif", samples)).tiles(tile))
    corners = itertools.product(range(0, 530, tile), range(0, 600, tile))
    assert [(y, x) for x, y, _ in patches] == list(corners)
    assert all(np.array_equal(patch, samples[y:, x:][:tile, :tile]) for x, y, patch in patches)


@pytest.mark.parametrize("mask_shape", [(7, 5), (90, 120), (1100, 1300)])
@pytest.mark.parametrize("min_cover", [0, 0.5, 1])
def test_a_mask_of_any_size_chooses_tiles_by_area(mask_shape, min_cover):
    rows, columns = np.indices(mask_shape)
    mask = np.hypot(rows / mask_shape[0] - 0.4, columns / mask_shape[1] - 0.6) < 0.35

    def overlaps(size, count):
        """The length that each tile shares with each pixel of the mask, in whole units."""
        tiles, pixels = (
            np.minimum(np.arange(0, size + 16, 16), size) * count,
            np.arange(count + 1) * size,
        )
        shared = np.minimum.outer(tiles[1:], pixels[1:]) - np.maximum.outer(tiles[:-1], pixels[:-1])
        return shared.clip(0).astype(float)

    down, across = overlaps(90, mask_shape[0]), overlaps(120, mask_shape[1])
    cover = down @ mask @ across.T / np.outer(down.sum(1), across.sum(1))
    expected = [(16 * x, 16 * y) for y, x in np.argwhere((cover > 0) & (cover >= min_cover))]
    assert 0 < len(expected) < cover.size
    patches = mr.asarray(noise(120, 90)).tiles(16, mask=mask, min_cover=min_cover)
    assert [(x, y) for x, y, _ in patches] == expected


def test_tiles_outside_the_mask_are_not_read():
    array = Recording(noise(4096, 4096, 1)[..., 0])
    patches = list(mr.asarray(array).tiles(512, mask=mr.asarray(np.eye(8)[::-1]) > 0))
    assert [(x, y) for x, y, _ in patches] == [(3584 - y, y) for y in range(0, 4096, 512)]
    assert array.samples_read == 8 * 512 * 512
    assert list(mr.asarray(array).tiles(512, mask=np.zeros((3, 3)))) == []
    assert array.samples_read == 8 * 512 * 512


def test_tiles_are_read_ahead_but_not_to_the_end():
    array = Recording(noise(512, 200 * 512, 1)[..., 0])
    with capped(16):
        patches = mr.asarray(array).tiles(512)
        next(patches)
        deadline = time.monotonic() + HANG_S
        while len(array.keys) < 4:
            assert time.monotonic() < deadline
        patches.close()
    assert len(array.keys) < 100


def test_a_class_that_equals_the_inputs_nodata_is_not_lost():
    samples = noise(bands=1)[..., 0] % 4
    mr.asarray(samples, nodata=0).map_tiles(lambda tile: tile > 2, 32).save("classes.tif")
    assert_same(mr.open("classes.tif") + 0, np.float32(np.where(samples == 0, np.nan, samples > 2)))


def test_a_filter_keeps_nodata_band_by_band():
    heights = np.int16(noise() % 4) * 100 - 200
    result = mr.asarray(heights, nodata=-200).map_tiles(lambda tile: tile + 1, 32)
    assert result.metadata["nodata"] == -200
    assert_same(result, np.where(heights == -200, heights, heights + 1))


def test_missing_and_clear_pixels_of_a_mask_are_outside():
    values = np.uint8([[255, 1, 0, 1]])
    masks = [
        mr.asarray(values * np.uint8([1, 1, 1, 0]), nodata=255),
        np.ma.array(values, mask=[[1, 0, 0, 1]]),
        mr.asarray(np.dstack([values, np.uint8([[0, 255, 255, 0]])]), kind="picture"),
    ]
    for mask in masks:
        assert [x for x, _, _ in mr.asarray(noise(64, 16)).tiles(16, mask=mask)] == [16]


def test_a_function_may_hand_a_run_to_another_thread():
    def function(tile):
        return pool.submit((mr.asarray(tile) + 1).numpy).result(HANG_S)

    samples = np.ones((4000, 2000), np.uint8)
    with capped(16), ThreadPoolExecutor(1) as pool:
        assert_same(
            mr.asarray(samples).map_tiles(function, 1000, dtype="f4"), samples + np.float32(1)
        )


def test_runs_inside_a_loop_share_one_allowance():
    """Each inner run takes most of the caps, so their functions cannot be under way together."""
    image = mr.asarray(np.ones((2048, 1024), np.uint8))
    order = []

    def inner(name):
        image.map_tiles(lambda tile: order.append(name) or time.sleep(0.02) or tile).numpy()

    with capped(2), ThreadPoolExecutor(3) as pool:
        patches = image.tiles(64)
        next(patches)
        list(pool.map(inner, "abc"))
    assert len(list(itertools.groupby(order))) == 3
