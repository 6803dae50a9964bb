"""Objects and their tables, from arrays."""

import json

import numpy as np
import pytest
from scipy import ndimage

import millrace as mr

SAMPLES = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(4, 70, 600)), 1.5)


def test_a_slice_of_labels_is_that_of_the_whole_volume():
    labels = mr.asarray(SAMPLES > 0.05, "ZYX").label()
    expected = ndimage.label(SAMPLES > 0.05)[0]
    assert (labels.shape, labels.dtype) == (SAMPLES.shape, np.uint32)
    np.testing.assert_array_equal(labels[2, 9:, 500:].numpy(), expected[2, 9:, 500:])


def test_a_models_mask_becomes_objects():
    mask = mr.asarray(SAMPLES[0]).map_tiles(lambda tile: tile > 0.05, 64, dtype=bool)
    expected = ndimage.label(ndimage.binary_fill_holes(SAMPLES[0] > 0.05))[0]
    np.testing.assert_array_equal(mask.fill_holes().label().numpy(), expected)


def test_a_model_takes_labels():
    labels = mr.asarray(SAMPLES[0] > 0).label().map_tiles(lambda tile: tile * 2, 64)
    np.testing.assert_array_equal(labels.numpy(), ndimage.label(SAMPLES[0] > 0)[0] * 2)


@pytest.mark.parametrize("as_image", [mr.asarray, np.asarray])
def test_measure_gives_columns(as_image):
    expected, count = ndimage.label(SAMPLES[0] > 0.05)
    light = np.dstack([SAMPLES[1], np.where(expected == 2, np.nan, SAMPLES[2])])
    columns = (mr.asarray(SAMPLES[0]) > 0.05).label().measure(intensity=as_image(light))
    numbers = np.arange(count) + 1
    np.testing.assert_array_equal(columns["label"], numbers, strict=True)
    np.testing.assert_array_equal(columns["area"], np.bincount(expected.ravel())[1:], strict=True)
    highest = ndimage.maximum(SAMPLES[2], expected, numbers)
    np.testing.assert_array_equal(columns["max_1"], np.where(numbers == 2, np.nan, highest))


def test_measure_takes_the_image_that_the_labels_come_from():
    image = mr.asarray(SAMPLES[0])
    assert (image > 0.05).label().measure(image)["min"].min() == SAMPLES[0][SAMPLES[0] > 0.05].min()
    nothing = (image > 9).label().measure(image)
    assert [column.shape for column in nothing.values()] == [(0,)] * 13


def test_outlines_are_saved_with_a_report(tmp_path):
    image = mr.asarray(SAMPLES[0])
    report = (image > 0.05).label().save(tmp_path / "out.geojson", intensity=image)
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert report["items"][0]["findings"][0]["values"] == [len(features)]
    assert features[0]["properties"]["min"] > 0.05


def test_the_chunks_of_a_dask_array_share_one_labelling():
    calls = []

    def model(tile):
        calls.append(tile.shape)
        return tile > 0.05

    labels = mr.asarray(SAMPLES[0]).map_tiles(model, 100, dtype=bool).label()
    chunked = labels.to_dask(chunks=(35, 150)).compute()
    np.testing.assert_array_equal(chunked, ndimage.label(SAMPLES[0] > 0.05)[0])
    assert len(calls) == 6


def test_the_inverse_of_a_mask_is_a_mask():
    mask = SAMPLES > 0.05
    plane, stack = mr.asarray(mask[0]), mr.asarray(mask, "ZYX")
    model = mr.asarray(SAMPLES[0]).map_tiles(lambda tile: tile > 0.05, 64, dtype=bool)
    for image in (plane.fill_holes(), plane.sieve(9), model, stack.project("max")):
        np.testing.assert_array_equal((~image).numpy(), image.numpy() == 0)
    white = mr.asarray(SAMPLES[0]).threshold(0.05)
    np.testing.assert_array_equal((~white).numpy(), ~white.numpy())


@pytest.mark.parametrize("axes", ["ZYX", "TYX"])
def test_an_array_takes_the_axes_of_the_labels(axes):
    cube = SAMPLES[:, :4, :4]
    columns = mr.asarray(np.ones(cube.shape, np.uint8), axes).measure(cube)
    expected = cube.max(axis=(1, 2)) if axes == "TYX" else [cube.max()]
    np.testing.assert_array_equal(columns["max"], expected)
