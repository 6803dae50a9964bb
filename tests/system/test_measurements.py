"""Stages on measurements: physical values, every digit of wide samples, and channels by name."""

import numpy as np
import pytest
import tifffile

from geo import open_raster, write_raster
from harness import assert_matches
from pictures import Picture, noise, row
from tolerances import FLOAT_ROUNDING

STORED = noise(bands=1, sample_type="uint16")[..., 0] // 64
COPY = {"kernel": {"code": "void pixel(Pixel p) { put(p, 0, get(p, 0, 0, 0)); }"}}


def scaled(scale, offset):
    def edit(dataset):
        dataset.GetRasterBand(1).SetScale(scale)
        dataset.GetRasterBand(1).SetOffset(offset)

    return edit


def write_channels(path, channels, **metadata):
    """An OME-TIFF from a map of names to planes."""
    metadata = {"axes": "CYX", "Channel": {"Name": [*channels]}, **metadata}
    planes = np.array([*channels.values()])
    tifffile.imwrite(path, planes, ome=True, photometric="minisblack", metadata=metadata)


@pytest.mark.parametrize(
    "stage",
    [
        {"expr": "v * 2"},
        COPY,
        {"slope": {}},
        {"hillshade": {}},
        {"aspect": {}},
        {"sobel": {}},
        {"threshold": -100},
        {"colormap": {"range": [-250, 10]}},
        {"color_matrix": [[2]]},
        {"convolve": [[1, 0, -1]]},
        {"reduce": {"op": "max", "images": ["a", "b"]}},
        {"flat_field": "b"},
        {"pansharpen": "b"},
    ],
    ids=lambda stage: next(iter(stage)),
)
def test_a_stage_uses_physical_values(millrace, stage):
    results = []
    for is_scaled in (True, False):
        for name, stored, factors in [("a", STORED, (-0.25, 8)), ("b", STORED[::-1], (0.5, 1))]:
            path = millrace.folder / f"{name}.tif"
            if is_scaled:
                write_raster(path, stored[None].copy(), edit=scaled(*factors))
            else:
                write_raster(path, (stored[None] * factors[0] + factors[1]).astype("float32"))
        process = millrace.attempt(millrace.job([stage], inputs={"a": "a.tif", "b": "b.tif"}))
        assert (process.returncode, process.stderr) == (0, "")
        results.append(millrace.read().samples[..., 0])
        assert open_raster(millrace.folder / "out.tif").GetRasterBand(1).GetScale() in (None, 1)
    np.testing.assert_array_equal(*results)


def test_unscale_false_keeps_stored_values(millrace):
    write_raster(millrace.folder / "in.tif", STORED[None], edit=scaled(0.5, 1))
    millrace.run(millrace.job([{"expr": "v"}], input={"path": "in.tif", "unscale": False}))
    assert np.array_equal(millrace.read().samples[..., 0], STORED)


@pytest.mark.parametrize("sample_type", ["uint32", "int32", "float64"])
def test_wide_samples_keep_every_digit(millrace, sample_type):
    picture = Picture(row([16777217, 2**31 - 1, 3], sample_type))
    code = "void pixel(Pixel p) { put(p, 0, clamp(fmax(get(p, 0, 0, 0), 0.0f), 1.0f, p.most)); }"
    mixing = {"kernel": {"code": code, "params": {"most": 2**31 - 1}}}
    for result in millrace.branches(picture, [{"expr": "v"}, COPY, mixing]):
        assert result.samples.dtype == "float64"
        assert np.array_equal(result.samples, picture.samples)


@pytest.mark.parametrize(("sample_type", "precision"), [("u1", "float64"), ("u4", "float32")])
def test_a_formulas_type_is_the_jobs_precision(millrace, sample_type, precision):
    picture = Picture(row([1], sample_type))
    result = millrace.chain(picture, [{"expr": "v + 16777216"}], "--precision", precision)
    assert result.samples.dtype == precision
    assert result.samples.item() == np.array(16777217, precision)


@pytest.mark.parametrize(
    "stage",
    [
        {"expr": "a - b"},
        {"expr": ["a - b", "a + b", "a * b"]},
        {"flat_field": {"flat": "b", "dark": "c"}},
        {"reduce": {"op": "min", "images": ["a", "b"]}},
        {"blend": {"with": "b", "mode": "multiply"}},
    ],
    ids=["formula", "list", "flat_field", "reduce", "blend"],
)
def test_channels_pair_by_name(millrace, stage):
    names = ["DAPI", "GFP", "Cy5"]
    inputs = {name: f"{name}.ome.tif" for name in "abc"}
    results = []
    for orders in ([names] * 3, [names, names[1:] + names[:1], names[::-1]]):
        for seed, (path, order) in enumerate(zip(inputs.values(), orders, strict=True)):
            planes = np.moveaxis(noise(sample_type="uint16", seed=seed) >> 4 * seed, 2, 0)
            write_channels(millrace.folder / path, {n: planes[names.index(n)] for n in order})
        millrace.run(millrace.job([stage], inputs=inputs))
        results.append(millrace.read().samples)
    np.testing.assert_array_equal(*results)


def test_a_band_number_or_other_names_pair_by_position(millrace):
    one, two = np.full((2, 4, 5), [[[1]], [[2]]], "uint8")
    write_channels(millrace.folder / "a.tif", {"x": one, "y": two})
    write_channels(millrace.folder / "b.tif", {"y": two, "x": one})
    write_channels(millrace.folder / "c.tif", {"y": two, "z": one})
    inputs = {name: f"{name}.tif" for name in "abc"}
    millrace.run(millrace.job([{"expr": "a + 10 * b[0] + 100 * c"}], inputs=inputs))
    assert millrace.read().samples[0, 0].tolist() == [221, 122]


def test_significant_bits_set_the_white(millrace):
    plane = np.array([[0, 2048, 4095]], "uint16")
    write_channels(millrace.folder / "in.tif", {"a": plane, "b": plane}, SignificantBits=12)
    millrace.run(millrace.job([{"rescale": "uint8"}]))
    assert millrace.read().samples[0, :, 0].tolist() == [0, 128, 255]


def test_flat_field_of_a_measurement_does_not_saturate(millrace):
    for name, values in {"in": [60000, 60000, 5], "flat": [1000, 3500, 0]}.items():
        tifffile.imwrite(millrace.folder / f"{name}.tif", np.array([values], "uint16"))
    millrace.run(millrace.job([{"flat_field": "flat"}], inputs={"a": "in.tif", "flat": "flat.tif"}))
    result = millrace.read()
    assert np.isnan(result.nodata)
    assert_matches(
        result,
        Picture(row([90000, 60000 / 3500 * 1500, np.nan], "float32")).image,
        within=FLOAT_ROUNDING,
    )


def test_a_dead_flat_pixel_of_a_picture_takes_the_outputs_nodata(millrace):
    millrace.write(Picture(row([0, 60, 5], "uint8")))
    millrace.write(Picture(row([100, 200, 0], "uint8")), "flat.tif")
    inputs = {"a": "in.tif", "flat": "flat.tif"}
    millrace.run(millrace.job([{"flat_field": "flat"}], inputs=inputs, output={"nodata": 255}))
    assert millrace.read().samples.ravel().tolist() == [0, 30, 255]


@pytest.mark.parametrize(
    ("stage", "keeps"),
    [({"gaussian_blur": 2}, True), ({"resize": 0.7}, True), ({"gamma": 2}, False)],
)
def test_a_lut_lasts_while_the_quantity_does(millrace, stage, keeps):
    green = np.outer([0, 257, 0], np.arange(256)).astype("uint16")
    tifffile.imwrite(
        millrace.folder / "in.tif", noise(bands=1)[..., 0], imagej=True, colormap=green
    )
    millrace.run(millrace.job([stage]))
    with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
        assert tiff.pages.first.shape[2:] == ()
        assert np.array_equal(tiff.pages.first.colormap, green) == keeps
