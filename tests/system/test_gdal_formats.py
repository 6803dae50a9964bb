"""The formats that are read through GDAL, against GDAL's own reading of them."""

import json
import os

import numpy as np
import pytest
import tifffile
from scipy.io import netcdf_file

from geo import NORTH_UP, crs, gdal, open_raster, write_raster
from harness import FAILED, WRONG_JOB
from tolerances import SAME_GRID, assert_close

PIXELS = np.random.default_rng(1).integers(1, 200, (1, 700, 1100)).astype(np.uint8)


def translated(millrace, name, driver, pixels=PIXELS, edit=None, **options):
    write_raster(millrace.folder / "in.tif", pixels, edit=edit)
    gdal.Translate(
        str(millrace.folder / name), str(millrace.folder / "in.tif"), format=driver, **options
    )
    return name


def copy_of(millrace, source, *flags):
    millrace.run(millrace.job(input=source), *flags)
    return open_raster(millrace.folder / "out.tif")


@pytest.mark.parametrize(
    ("driver", "name", "sample_type"),
    [
        ("VRT", "a.vrt", "uint16"),
        ("netCDF", "a.nc", "int16"),
        ("HFA", "a.img", "float64"),
        ("ENVI", "a.dat", "uint32"),
        ("EHdr", "a.bil", "float32"),
        ("GPKG", "a.gpkg", "int16"),
        ("AAIGrid", "a.asc", "int32"),
        ("FITS", "a.fits", "float32"),
        ("GRIB", "a.grb2", "float64"),
        ("NITF", "a.ntf", "uint8"),
        ("HDF4Image", "a.hdf", "int16"),
    ],
)
def test_a_format_gives_gdals_pixels_and_place(millrace, driver, name, sample_type):
    translated(millrace, name, driver, PIXELS.astype(sample_type))
    expected, result = open_raster(millrace.folder / name), copy_of(millrace, name)
    assert result.ReadAsArray().dtype == expected.ReadAsArray().dtype
    assert np.array_equal(result.ReadAsArray(), PIXELS[0])
    assert result.GetGeoTransform() == expected.GetGeoTransform()
    assert result.GetSpatialRef().ExportToProj4() == expected.GetSpatialRef().ExportToProj4()


def test_the_bands_of_a_vrt_keep_their_metadata(millrace):
    def edit(dataset):
        for number in 1, 2, 3:
            band = dataset.GetRasterBand(number)
            band.SetNoDataValue(7)
            band.SetDescription(f"band {number}")
            band.SetScale(number / 2)
            band.SetColorInterpretation(gdal.GCI_RedBand + number - 1)

    pixels = np.concatenate([PIXELS, PIXELS // 2, PIXELS // 3])
    result = copy_of(millrace, translated(millrace, "a.vrt", "VRT", pixels, edit), "--threads", 4)
    assert np.array_equal(result.ReadAsArray(), pixels)
    band = result.GetRasterBand(3)
    assert (band.GetNoDataValue(), band.GetDescription(), band.GetScale()) == (7, "band 3", 1.5)
    assert band.GetColorInterpretation() == gdal.GCI_BlueBand


def test_bands_with_nodata_values_of_their_own(millrace):
    translated(millrace, "a.vrt", "VRT", np.concatenate([PIXELS, PIXELS]))
    vrt = gdal.Open(str(millrace.folder / "a.vrt"), gdal.GA_Update)
    vrt.GetRasterBand(1).SetNoDataValue(7)
    vrt.GetRasterBand(2).SetNoDataValue(9)
    del vrt
    result = copy_of(millrace, "a.vrt").ReadAsArray()
    expected = [np.where(PIXELS[0] == nodata, np.nan, PIXELS[0]) for nodata in (7, 9)]
    assert np.array_equal(result, expected, equal_nan=True)


def test_signed_bytes(millrace):
    tifffile.imwrite(millrace.folder / "in.tif", PIXELS[0].view(np.int8))
    gdal.Translate(str(millrace.folder / "a.vrt"), str(millrace.folder / "in.tif"))
    copy_of(millrace, "a.vrt")
    assert np.array_equal(tifffile.imread(millrace.folder / "out.tif"), PIXELS[0].view(np.int8))


def test_a_palette_is_kept_or_expanded(millrace):
    def edit(dataset):
        table = gdal.ColorTable()
        for index in range(256):
            table.SetColorEntry(index, (index, 255 - index, 5))
        dataset.GetRasterBand(1).SetColorTable(table)

    translated(millrace, "a.img", "HFA", edit=edit)
    kept = copy_of(millrace, "a.img")
    assert kept.GetRasterBand(1).GetColorTable().GetColorEntry(9) == (9, 246, 5, 255)
    colours = copy_of(millrace, {"path": "a.img", "palette": "rgb"}).ReadAsArray()
    assert np.array_equal(colours, [PIXELS[0], 255 - PIXELS[0], np.full_like(PIXELS[0], 5)])


def test_an_overview_is_a_level(millrace):
    translated(millrace, "a.img", "HFA")
    gdal.Open(str(millrace.folder / "a.img"), gdal.GA_Update).BuildOverviews("AVERAGE", [2])
    source = open_raster(millrace.folder / "a.img")
    result = copy_of(millrace, {"path": "a.img", "level": 1})
    assert np.array_equal(
        result.ReadAsArray(), source.GetRasterBand(1).GetOverview(0).ReadAsArray()
    )
    assert result.GetGeoTransform() == (NORTH_UP[0], 20, 0, NORTH_UP[3], 0, -20)


@pytest.fixture
def climate(millrace):
    """Writes climate.nc, and returns its temperatures by time, level, row and column."""
    values = np.random.default_rng(2).normal(280, 9, (3, 2, 18, 36)).astype(np.float32)
    axes = {
        "time": ([0, 1, 2], "days since 2000-01-01"),
        "level": ([850, 500], "hPa"),
        "lat": (np.arange(-85, 90, 10), "degrees_north"),
        "lon": (np.arange(5, 360, 10), "degrees_east"),
    }
    with netcdf_file(millrace.folder / "climate.nc", "w") as file:
        for name, (positions, units) in axes.items():
            file.createDimension(name, len(positions))
            coordinate = file.createVariable(name, "f8", (name,))
            coordinate[:], coordinate.units = positions, units
        file.createVariable("temperature", "f4", tuple(axes))[:] = values
        file.createVariable("land", "i2", ("lat", "lon"))[:] = 1
    return values[:, :, ::-1]


def test_the_dimensions_of_a_variable_are_axes(millrace, climate):
    source = {"path": "climate.nc", "variable": "temperature"}
    millrace.run(millrace.job(input=source, output={"path": "out.ome.tif", "layout": "ome"}))
    with tifffile.TiffFile(millrace.folder / "out.ome.tif") as tiff:
        assert tiff.series[0].axes == "TZYX"
        assert np.array_equal(tiff.asarray(), climate)
    result = copy_of(millrace, {**source, "t": 2, "z": 1})
    assert np.array_equal(result.ReadAsArray(), climate[2, 1])
    assert result.GetGeoTransform() == (0, 10, 0, 90, 0, -10)


@pytest.mark.usefixtures("climate")
@pytest.mark.parametrize(
    ("keys", "words"), [({}, "several rasters"), ({"variable": "wind"}, 'no variable "wind"')]
)
def test_a_container_lists_its_variables(millrace, keys, words):
    job = millrace.job(input={"path": "climate.nc", **keys})
    millrace.refuse([job], WRONG_JOB, "climate.nc", words, "land, temperature")


def test_a_tiff_has_no_variables(millrace):
    write_raster(millrace.folder / "in.tif")
    job = millrace.job(input={"path": "in.tif", "variable": "a"})
    millrace.refuse([job], WRONG_JOB, "in.tif", "no variables")


def test_a_missing_source_of_a_vrt_is_named(millrace):
    translated(millrace, "a.vrt", "VRT")
    (millrace.folder / "in.tif").unlink()
    millrace.refuse([millrace.job(input="a.vrt")], FAILED, "a.vrt", "in.tif", "No such file")


@pytest.mark.parametrize(
    ("driver", "name", "cut"),
    [("ENVI", "a.dat", "a.dat"), ("VRT", "a.vrt", "in.tif"), ("HFA", "a.img", "a.img")],
)
def test_a_file_that_is_cut_short_is_refused(millrace, driver, name, cut):
    translated(millrace, name, driver)
    os.truncate(millrace.folder / cut, PIXELS.size // 2)
    millrace.refuse([millrace.job(input=name)], FAILED, name)


def test_the_source_of_a_vrt_is_not_replaced(millrace):
    translated(millrace, "a.vrt", "VRT")
    millrace.refuse(["-i", "a.vrt", "-o", "in.tif"], WRONG_JOB, "in.tif", "an input reads")


def test_resuming_notices_a_new_source_of_a_vrt(millrace):
    job = millrace.job(input=translated(millrace, "a.vrt", "VRT"))
    millrace.run(job, "--resume")
    assert millrace.run(job, "--resume")["items"][0]["status"] == "skipped"
    write_raster(millrace.folder / "in.tif", PIXELS + 1)
    millrace.run(job, "--resume")
    assert np.array_equal(tifffile.imread(millrace.folder / "out.tif"), PIXELS[0] + 1)


def test_gdals_cache_stays_inside_the_cap(millrace):
    pixels = np.tile(PIXELS, (1, 12, 12))
    job = millrace.job(input=translated(millrace, "a.vrt", "VRT", pixels))
    millrace.run(job, "--host-memory", "32MiB")
    assert millrace.report()["memory"]["host_peak_bytes"] <= 32 << 20
    assert np.array_equal(tifffile.imread(millrace.folder / "out.tif"), pixels[0])


def test_only_the_jobs_that_need_gdal_miss_it(millrace):
    translated(millrace, "a.vrt", "VRT")
    millrace.environment["MILLRACE_GDAL"] = "libabsent.so"
    same_crs = [{"warp": {"resolution": 30}}, {"crop": {"bounds": [0, 0, 501_000, 5e6]}}, "slope"]
    millrace.run(millrace.job(same_crs))
    millrace.refuse([millrace.job(input="a.vrt")], FAILED, "a.vrt", "VRT needs GDAL", "apt install")
    millrace.refuse([millrace.job([{"warp": "EPSG:4326"}])], FAILED, "libabsent.so: cannot open")


def test_a_missing_database_of_proj_is_named(millrace):
    translated(millrace, "a.vrt", "VRT")
    millrace.environment["PROJ_DATA"] = str(millrace.folder)
    millrace.refuse([millrace.job(input="a.vrt")], FAILED, "a.vrt", "PROJ_DATA")


def test_an_ordinary_job_does_not_load_gdal(millrace):
    translated(millrace, "a.vrt", "VRT")
    millrace.environment["LD_DEBUG"] = "files"
    assert "libgdal" not in millrace.attempt(millrace.job()).stderr
    assert "libgdal" in millrace.attempt(millrace.job(input="a.vrt")).stderr


def test_info_names_gdals_driver(millrace):
    info = json.loads(millrace.succeed("info", translated(millrace, "a.img", "HFA"), "--json"))
    assert (info["format"], info["georeferencing"]["crs"]) == ("HFA", "EPSG:32618")


def test_a_crs_that_geotiff_cannot_state(millrace):
    turned_pole = "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +lon_0=10 +datum=WGS84"
    grid = [-5, 3.5, 6, -3.5]
    translated(millrace, "a.vrt", "VRT", outputSRS=crs(turned_pole), outputBounds=grid)
    assert "cannot state the image's CRS" in millrace.attempt(millrace.job(input="a.vrt")).stderr
    millrace.run(millrace.job([{"warp": "EPSG:4326"}], input="a.vrt"))
    expected = gdal.Warp("", str(millrace.folder / "a.vrt"), format="VRT", dstSRS="EPSG:4326")
    result = open_raster(millrace.folder / "out.tif")
    assert_close(result.GetGeoTransform(), expected.GetGeoTransform(), SAME_GRID)
