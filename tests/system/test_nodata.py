"""Which samples are missing, and how an output says so."""

import numpy as np
import pytest
import tifffile

from gdal_oracle import gdal_levels, gdal_masks
from geo import open_raster
from pictures import Picture, noise, row
from tolerances import LAST_BITS, assert_close

LOWEST = float(np.finfo(np.float32).min)


@pytest.mark.parametrize("stages", [[], [{"flip": "vertical"}], [{"expr": "v * 1"}]])
@pytest.mark.parametrize("sample_type", ["uint16", "int32", "float32"])
def test_an_outputs_nodata_names_the_fill_that_is_there(millrace, sample_type, stages):
    picture = Picture(row([0, 0, 1500], sample_type))
    written = millrace.chain(picture, stages, nodata=0, type=sample_type)
    assert (written.samples.ravel().tolist(), written.nodata) == ([0, 0, 1500], 0)


def test_that_fill_enters_no_level(millrace):
    samples = np.tile(row([0, 1500, 0, 0], "uint16"), (32, 8, 1))
    millrace.chain(Picture(samples), [], nodata=0, layout="cog", tile=16)
    assert gdal_levels(millrace.folder / "out.tif")[1][0, :2, 0].tolist() == [1500, 0]


def test_a_valid_value_moves_off_nodata_where_the_image_knows_what_is_missing(millrace):
    written = millrace.chain(Picture(row([0, 9, 1500], "uint16"), nodata=9), [], nodata=0)
    assert written.samples.ravel().tolist() == [1, 0, 1500]
    stages = [{"expr": "where(v == 9, nodata, v)"}]
    written = millrace.chain(Picture(row([0, 9, 1500], "uint16")), stages, nodata=0, type="uint16")
    assert written.samples.ravel().tolist() == [1, 0, 1500]


def test_nan_becomes_the_declared_value_too(millrace):
    written = millrace.chain(Picture(row([np.nan, -9, 2], "float32")), [], nodata=-9)
    assert written.samples.ravel().tolist() == [-9, -9, 2]


@pytest.mark.parametrize("stage", [{"resize": 0.5}, {"gaussian_blur": 1}, {"flip": "vertical"}])
@pytest.mark.parametrize(("sample_type", "opaque"), [("uint8", 255), ("uint16", 65535)])
def test_opaque_alpha_is_not_nodata(millrace, stage, sample_type, opaque):
    colour = [200, 100, 50, opaque]
    picture = Picture(np.full((70, 70, 4), colour, sample_type), opaque, "unassalpha")
    millrace.chain(picture, [stage], layout="cog", tile=16)
    for level in gdal_levels(millrace.folder / "out.tif"):
        assert np.unique(level.reshape(-1, 4), axis=0).tolist() == [colour]


@pytest.mark.parametrize(
    ("sample_type", "fill", "tag"),
    [
        ("float32", LOWEST, "-3.40282e+38"),
        ("float32", -3.40282e38, "-3.40282e+38"),
        ("float32", LOWEST, "-3.4e38"),
        ("float32", -LOWEST, "3.403e38"),
        ("float32", LOWEST, "-1.79769e+308"),
        ("float64", LOWEST, "-3.40282e+38"),
        ("float64", float(np.finfo(np.float64).min), "-1.79769e+308"),
        ("float64", 9.969209968386869e36, "9.96921e+36"),
    ],
)
def test_a_huge_fill_is_nodata_though_its_tag_is_rounded(millrace, sample_type, fill, tag):
    plain = np.full((20, 20, 1), 100, sample_type)
    plain[8:12, 8:12] = fill
    blurred = millrace.chain(Picture(plain, nodata=tag), [{"gaussian_blur": 2}])
    assert_close(blurred.samples[plain == 100], 100, LAST_BITS)
    dataset = open_raster(millrace.folder / "out.tif")
    valid = dataset.GetRasterBand(1).GetMaskBand().ReadAsArray() > 0
    np.testing.assert_array_equal(valid, plain[..., 0] == 100)


def scene_with_a_hole(bands):
    samples = np.maximum(noise(96, 64, bands), 1)
    valid = np.ones((64, 96), bool)
    valid[10:41, 20:53] = False
    return samples * valid[..., None], valid


@pytest.mark.parametrize("declared_by", ["input", "output"])
@pytest.mark.parametrize("layout", ["plain", "cog"])
def test_jpeg_compression_turns_nodata_into_a_mask(millrace, layout, declared_by):
    samples, valid = scene_with_a_hole(3)
    millrace.write(Picture(samples, nodata=0 if declared_by == "input" else None))
    keys = {"compression": "jpeg", "layout": layout, "tile": 32}
    report = millrace.run(millrace.job(output=keys), *["-Onodata=0"] * (declared_by == "output"))
    assert report["warnings"] == []
    np.testing.assert_array_equal(gdal_masks(millrace.folder / "out.tif")[0], valid)
    dataset = open_raster(millrace.folder / "out.tif")
    assert dataset.GetRasterBand(1).GetNoDataValue() is None


@pytest.mark.parametrize("bands", [1, 2, 3])
def test_an_ome_output_keeps_a_mask(millrace, bands):
    samples, valid = scene_with_a_hole(bands)
    with tifffile.TiffWriter(millrace.folder / "in.tif") as tiff:
        for page in (samples, samples[::-1]):
            colour = "rgb" if bands == 3 else "minisblack"
            layout = "contig" if bands > 1 else None
            tiff.write(page.squeeze(), photometric=colour, planarconfig=layout, metadata=None)
            tiff.write(page[..., 0] > 0, photometric="mask", subfiletype=4, metadata=None)
    assert millrace.run("-i", "in.tif", "-o", "out.ome.tif", "-O", "tile=32")["warnings"] == []
    with tifffile.TiffFile(millrace.folder / "out.ome.tif") as tiff:
        [series] = tiff.series
        assert (series.kind, len(series.levels)) == ("ome", 3)
        stack = np.moveaxis(series.asarray(), 1, -1) if bands == 2 else series.asarray()
        np.testing.assert_array_equal(stack, np.array([samples, samples[::-1]]).squeeze())
    for level, step in ((0, 1), (1, 2)):
        millrace.run("-i", "out.ome.tif", "-Ipage=1", f"-Ilevel={level}", "-o", "back.tif")
        covered = valid[::-1].reshape(64 // step, step, 96 // step, step).any(axis=(1, 3))
        np.testing.assert_array_equal(gdal_masks(millrace.folder / "back.tif")[0], covered)
