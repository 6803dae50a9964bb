"""Stages along t and z, with the shapes and slices that NumPy gives."""

import re

import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage

import millrace as mr
from harness import ROOT

STACK = np.random.default_rng(0).integers(0, 4000, (3, 7, 20, 30), np.uint16)


def assert_is(image, expected):
    assert image.shape == expected.shape
    np.testing.assert_array_equal(image.numpy(), expected)


def test_projections_drop_their_axis():
    image = mr.asarray(STACK, "TZYX")
    assert image.project().axes == "TYX"
    assert_is(image.project(), STACK.max(1))
    assert_is(image.project("min", along="t").project(), STACK.min(0).max(0))
    assert_is(image - image.project("min"), STACK - STACK.min(1, keepdims=True))
    assert_is(image[1:2].project(), STACK[1:2].max(1))
    assert image.resize(scale_z=2).shape == (3, 14, 20, 30)
    assert mr.asarray(STACK[0, 0]).resize(scale_z=2).shape == (2, 20, 30)


@pytest.mark.parametrize("key", [1, np.s_[:, 3], np.s_[2, 1:4, 5:], np.s_[1:2, -1], np.s_[:, 2:3]])
def test_a_slice_of_a_filtered_stack_is_that_of_the_whole(key):
    image = mr.asarray(STACK, "TZYX").dilate(1, radius_z=2)
    whole = ndimage.maximum_filter(STACK, (1, 5, 3, 3), mode="nearest")
    assert_is(image[key], whole[key])
    assert_is(image[key][0], whole[key][0])


def test_a_filtered_stack_goes_through_functions_dask_and_notebooks():
    image = mr.asarray(STACK[0], "ZYX").map_tiles(lambda tile: tile + 1, 16).erode(0, radius_z=1)
    whole = ndimage.minimum_filter(STACK[0] + 1, (3, 1, 1), mode="nearest")
    assert_is(image, whole)
    assert_is(image.map_tiles(lambda tile: tile + 1, 16).project(), whole.max(0) + 1)
    np.testing.assert_array_equal(image.to_dask(16).compute(), whole)
    assert "<img" in image._repr_html_()


def test_channels_have_names():
    mr.asarray(np.moveaxis(STACK[:, 0], 0, -1)).save("a.ome.tif", band_names=["a", "GFP", "488"])
    image = mr.open("a.ome.tif")
    assert_is(image.bands(["GFP", 0]), np.moveaxis(STACK[[1, 0], 0], 0, -1))
    assert_is(image.expr('v["a"] - a["488"]', a=image), np.float32(STACK[0, 0]) - STACK[2, 0])


def test_the_guide():
    raw = np.random.default_rng(1).poisson(900, (16, 2, 600, 640)).astype(np.uint16)
    flat = np.float32(np.linspace(0.5, 1.5, 640) * np.ones((600, 1)))
    sizes = {"PhysicalSizeX": 0.4, "PhysicalSizeY": 0.4, "PhysicalSizeZ": 2}
    metadata = {"axes": "ZCYX", "Channel": {"Name": ["DAPI", "GFP"]}, **sizes}
    tifffile.imwrite("raw.ome.tif", np.uint16(raw * flat), metadata=metadata)
    tifffile.imwrite("flat.tif", flat)
    text = (ROOT / "docs/guides/stacks.md").read_text()
    exec("\n".join(re.findall(r"^```python\n(.*?)^```$", text, re.M | re.S)), {})

    store = zarr.open_group("clean.ome.zarr", mode="r")
    clean = store["0"][:]
    assert (clean.shape, store["1"].shape) == ((2, 16, 600, 640), (2, 16, 300, 320))
    assert clean.std() < 10
    assert abs(clean.mean() - 900) < 5
    np.testing.assert_array_equal(mr.open("nuclei.tif").numpy(), clean[0].max(0))
