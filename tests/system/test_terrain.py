"""Hillshade, slope and aspect, against gdaldem and against the reference."""

import numpy as np
import pytest
from scipy import ndimage

from geo import crs, gdal, open_raster, osr, write_raster
from harness import WRONG_JOB, assert_all_match, assert_matches
from pictures import Picture, noise, with_holes
from reference import terrain
from reference.image import Image, Tolerance
from tolerances import FLOAT_ROUNDING, assert_close

ARC_TANGENT = Tolerance("Each device has its own atan2, in float32.", absolute=1e-4)
STAGES = ["hillshade", "slope", "aspect"]
US_FOOT_M = 1200 / 3937


def hills():
    """Whole metres, with a lake."""
    smooth = ndimage.gaussian_filter(noise(bands=1, sample_type="float64"), (2, 2, 0))
    return np.maximum(np.rint(smooth * 900), 420).astype("float32")


def write_hills(millrace, heights=None, name="in.tif", **options):
    heights = hills() if heights is None else heights
    write_raster(millrace.folder / name, np.moveaxis(heights, 2, 0).copy(), **options)


def relief(millrace, parameters=None):
    """The results of STAGES, and what the run warned of."""
    steps = [{name: (parameters or {}).get(name), "from": "input", "as": name} for name in STAGES]
    outputs = [{"from": name, "path": f"{name}.tif"} for name in STAGES]
    process = millrace.attempt(millrace.job(steps, outputs=outputs))
    assert process.returncode == 0, process.stderr
    return [millrace.read(f"{name}.tif") for name in STAGES], process.stderr


def between_files(stage):
    """The tolerance between two stored results of a stage."""
    both_rounded = Tolerance("Both shades are rounded, and a tie may go either way.", absolute=1)
    return both_rounded if stage == "hillshade" else FLOAT_ROUNDING


def check_relief(millrace, pixel):
    expected = [getattr(terrain, name)(Image.of(hills()), pixel=pixel) for name in STAGES]
    assert_all_match(zip(STAGES, relief(millrace)[0], expected, strict=True), within=FLOAT_ROUNDING)


def test_the_inside_is_gdaldems(millrace):
    grid = (500_000, 12, 0, 4_100_000, 0, -7)
    write_hills(
        millrace,
        with_holes(hills(), -9999).samples,
        transform=grid,
        edit=lambda dataset: dataset.GetRasterBand(1).SetNoDataValue(-9999),
    )
    light = {"azimuth": 100, "altitude": 25}
    results, warnings = relief(millrace, {"hillshade": {**light, "z_factor": 2.5}})
    assert warnings == ""
    # gdaldem's aspect takes these pixels for squares.
    for name, result in zip(STAGES[:2], results, strict=False):
        options = {**light, "zFactor": 2.5} if name == "hillshade" else {}
        paths = [str(millrace.folder / file) for file in ("gdal.tif", "in.tif")]
        gdal.DEMProcessing(*paths, name, computeEdges=True, **options)
        by_gdal = millrace.read("gdal.tif").image
        inside = Picture(result.samples[1:-1, 1:-1], result.nodata)
        assert_matches(
            inside, by_gdal.with_pixels(by_gdal.pixels[1:-1, 1:-1]), within=between_files(name)
        )
        assert open_raster(millrace.folder / f"{name}.tif").GetGeoTransform() == grid
    assert results[0].nodata == 0


def test_edges_and_nodata_with_no_georeferencing(millrace):
    stages = [
        {"hillshade": {"z_factor": 0.1}},
        {"hillshade": {"azimuth": 20, "z_factor": -0.2, "edge": "zero"}},
        {"slope": {"edge": "mirror"}},
        {"aspect": {}},
    ]
    millrace.check_branches(with_holes(hills().astype("int32"), -1), stages, within=FLOAT_ROUNDING)


def test_south_up_and_rotated_files_show_the_same_ground(millrace):
    write_hills(millrace)
    upright, _ = relief(millrace)
    for turn, grid in [
        (np.flipud, (500_000, 10, 0, 4_100_000, 0, 10)),
        (np.rot90, (500_000, 0, -10, 4_100_000, -10, 0)),
    ]:
        write_hills(millrace, turn(hills()), transform=grid)
        expected = [each.image.with_pixels(turn(each.image.pixels)) for each in upright]
        assert_all_match(
            zip(STAGES, relief(millrace)[0], expected, strict=True), within=between_files
        )


def test_degrees_become_metres_at_each_latitude(millrace):
    top, width, height = 80, 0.001, 0.5
    write_hills(millrace, transform=(10, width, 0, top, 0, -height), projection="EPSG:4326")
    to_space = osr.CoordinateTransformation(crs("EPSG:4979"), crs("EPSG:4978"))

    def metres(latitude, north, east):
        ends = [(latitude + side * north / 2, 10 + side * east / 2, 0) for side in (-1, 1)]
        return np.linalg.norm(np.subtract(*to_space.TransformPoints(ends)))

    latitudes = top - height * (np.arange(len(hills())) + 0.5)
    across = [metres(latitude, 0, width) for latitude in latitudes]
    check_relief(millrace, (across, [-metres(latitude, height, 0) for latitude in latitudes]))


@pytest.mark.parametrize(
    ("projection", "unit", "pixel"),
    [
        ("EPSG:2263", "", 10),
        ("EPSG:2263", "metre", 10 * US_FOOT_M),
        ("EPSG:32618", "ft", 10 / 0.3048),
    ],
)
def test_heights_are_in_the_unit_of_the_pixels_unless_they_say(millrace, projection, unit, pixel):
    write_hills(
        millrace,
        projection=projection,
        edit=lambda dataset: dataset.GetRasterBand(1).SetUnitType(unit),
    )
    check_relief(millrace, (pixel, -pixel))


def test_a_vertical_crs_gives_the_unit_of_the_heights(millrace):
    write_hills(millrace, name="plain.tif")
    options = {"outputSRS": "EPSG:32618+6360", "creationOptions": ["GEOTIFF_VERSION=1.0"]}
    gdal.Translate(str(millrace.folder / "in.tif"), str(millrace.folder / "plain.tif"), **options)
    check_relief(millrace, (10 / US_FOOT_M, -10 / US_FOOT_M))


def test_each_file_of_a_batch_has_its_own_pixel_size(millrace):
    for size in (3, 30):
        write_hills(millrace, name=f"in{size}.tif", transform=(0, size, 0, 0, 0, -size))
    millrace.run(millrace.job(["slope"], input="in*.tif", output={"path": "out/"}))
    for size in (3, 30):
        expected = terrain.slope(Image.of(hills()), pixel=(size, -size))
        assert_matches(millrace.read(f"out/in{size}.tif"), expected, within=FLOAT_ROUNDING)


def test_aspect_is_the_true_bearing_where_pixels_are_not_square(millrace):
    y, x, _ = np.indices((9, 9, 1))
    falling_north_east = (7 * y - 12 * x).astype("float32")
    write_hills(millrace, falling_north_east, transform=(500_000, 12, 0, 4_100_000, 0, -7))
    assert_close(relief(millrace)[0][2].samples[1:-1, 1:-1], 45, ARC_TANGENT)
    millrace.write(Picture(falling_north_east), resolution=(7, 12), resolutionunit="centimeter")
    assert_close(relief(millrace)[0][2].samples[1:-1, 1:-1], 45, ARC_TANGENT)


def test_control_points_give_no_pixel_size(millrace):
    points = [gdal.GCP(30 * x, -30 * y, 0, x, y) for x, y in [(0, 0), (9, 0), (0, 9)]]
    write_hills(
        millrace,
        transform=None,
        projection=None,
        edit=lambda dataset: dataset.SetGCPs(points, crs("EPSG:32618")),
    )
    millrace.refuse([millrace.job(["slope"])], WRONG_JOB, "no pixel size", "warp stage")


def test_several_bands_are_refused(millrace):
    millrace.write(Picture(noise()))
    millrace.refuse([millrace.job(["hillshade"])], WRONG_JOB, "hillshade", "'bands: 0'")
