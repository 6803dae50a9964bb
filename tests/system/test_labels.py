"""Stages on labels, which gain no new value, and the `mode` filter."""

import numpy as np
import pytest

from geo import gdal, open_raster, write_raster
from harness import reference
from pictures import Picture, noise, with_alpha, with_holes

COLOURS = {10: (0, 100, 0, 255), 80: (0, 100, 200, 255)}


def write_classes(millrace, name="in.tif", nodata=None, seed=1):
    """A land-cover map with a palette. Returns its codes."""
    values = [*COLOURS] if nodata is None else [*COLOURS, nodata]
    codes = np.random.default_rng(seed).choice(values, (1, 40, 60)).astype("uint8")
    palette = gdal.ColorTable()
    for code, colour in COLOURS.items():
        palette.SetColorEntry(code, colour)
    path = millrace.folder / name
    write_raster(path, codes)
    dataset = gdal.Open(str(path), gdal.GA_Update)
    dataset.GetRasterBand(1).SetColorTable(palette)
    if nodata is not None:
        dataset.GetRasterBand(1).SetNoDataValue(nodata)
    return codes[0]


def classes_in(path):
    """The codes of the valid pixels, and the palette's colour for 80, or None if there is none."""
    dataset = open_raster(path)
    band = dataset.GetRasterBand(1)
    palette = band.GetColorTable()
    valid = band.ReadAsArray()[band.GetMaskBand().ReadAsArray() > 0]
    return set(valid.tolist()), palette and palette.GetColorEntry(80)


def run_each(millrace, stages, **keys):
    """The path of each stage's result."""
    steps = [{**stage, "from": "input", "as": f"r{index}"} for index, stage in enumerate(stages)]
    outputs = [{"from": step["as"], "path": step["as"] + ".tif"} for step in steps]
    millrace.run(millrace.job(steps, outputs=outputs, **keys))
    return [millrace.folder / output["path"] for output in outputs]


@pytest.mark.parametrize("nodata", [None, 255])
def test_labels_keep_their_values_and_palette(millrace, nodata):
    write_classes(millrace, nodata=nodata)
    write_classes(millrace, "other.tif", nodata, seed=2)
    stages = [
        {"resize": 0.37},
        {"resize": 1.7},
        {"resize": {"scale": 0.3, "filter": "mode"}},
        {"rotate": 30},
        {"rotate": 90},
        {"crop": 3},
        {"flip": "x"},
        {"pad": {"margin": 4, "edge": "nodata"}},
        {"bands": 0},
        *({"median": radius} for radius in (1, 2, 7)),
        {"erode": 1},
        {"reduce": {"op": "median", "images": ["input", "other"]}},
    ]
    paths = run_each(millrace, stages, inputs={"input": "in.tif", "other": "other.tif"})
    for stage, path in zip(stages, paths, strict=True):
        assert classes_in(path) == ({10, 80}, COLOURS[80]), stage


def test_computing_on_labels_gives_a_measurement(millrace):
    codes = write_classes(millrace)
    linear = {"resize": {"scale": 0.5, "filter": "lanczos3"}}
    found, *mixed = run_each(millrace, [{"expr": "v == 80"}, {"gaussian_blur": 1}, linear])
    assert np.array_equal(open_raster(found).ReadAsArray(), codes == 80)
    for path in mixed:
        values, colour = classes_in(path)
        assert 45 in values
        assert colour is None
    millrace.run(millrace.job([{"expr": "v"}, {"resize": 0.5}]))
    assert len(np.unique(millrace.read().samples)) > 2


def test_resuming_tells_the_default_filter_from_a_given_one(millrace):
    write_classes(millrace)
    millrace.run(millrace.job([{"resize": 0.5}]), "--resume")
    assert classes_in(millrace.folder / "out.tif")[0] == {10, 80}
    millrace.run(millrace.job([{"resize": {"scale": 0.5, "filter": "lanczos3"}}]), "--resume")
    assert 45 in classes_in(millrace.folder / "out.tif")[0]


def test_a_background_colour_goes_under_the_palettes_colours(millrace):
    codes = write_classes(millrace, nodata=255)
    millrace.run(millrace.job([{"background": "white"}]))
    colours = np.full((256, 3), 255)
    colours[[*COLOURS]] = [colour[:3] for colour in COLOURS.values()]
    assert np.array_equal(millrace.read().samples, colours[codes])


MODE_PICTURES = {
    "ids": with_holes(noise(bands=1, sample_type="uint32") % 4 + np.uint32(2**32 - 5), 0),
    "fractions": Picture(np.round(noise(bands=2, sample_type="float32"), 1)),
    "alpha": with_alpha(noise(bands=2) % 3, clear_block=True),
}


@pytest.mark.parametrize("name", MODE_PICTURES)
def test_mode_is_the_commonest_valid_sample(millrace, name):
    picture = MODE_PICTURES[name]
    sizes = [(30, 18), (6, 5), (100, 20), (1, 1)]
    stages = [
        {"resize": {"width": width, "height": height, "fit": "stretch", "filter": "mode"}}
        for width, height in sizes
    ]
    results = millrace.branches(picture, stages, "--chunk", "16x16", tile=16)
    for stage, result in zip(stages, results, strict=True):
        assert result.samples.dtype == picture.samples.dtype
        np.testing.assert_array_equal(result.image.pixels, reference(picture.image, stage).pixels)


def test_of_equally_common_values_mode_takes_the_smallest(millrace):
    picture = Picture(np.array([[9, 3, 0, 0, 0, 0], [3, 9, 7, 0, 0, 0]], "uint8")[..., None], 0)
    result = millrace.chain(picture, [{"resize": {"scale": 0.5, "filter": "mode"}}])
    assert result.samples.ravel().tolist() == [3, 7, 0]
