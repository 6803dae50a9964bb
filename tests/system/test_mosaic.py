"""`mosaic` and `each` inputs, against NumPy on one grid and against a known scene across grids."""

import resource
import warnings

import numpy as np
import pytest
import tifffile
from PIL import Image

from geo import (
    assert_same_bits_however_split,
    crs,
    gdal,
    open_raster,
    places_of,
    valid_in,
    write_raster,
)
from harness import FAILED, WRONG_JOB
from tolerances import LAST_BITS, assert_close

EACH = {"each": "tiles/*.tif"}
PLACES = [(0, 0, 90, 70), (60, 10, 80, 90), (20, 50, 70, 75), (150, 100, 33, 21), (30, 30, 50, 50)]
"""The column, row, width and height of each file. They overlap up to four deep, and leave gaps."""
OVERLAPS = ["last", "first", "mean", "min", "max", "median"]


@pytest.fixture(autouse=True)
def tiles(millrace):
    (millrace.folder / "tiles").mkdir()
    return millrace.folder / "tiles"


def write_tile(path, pixels, x, y, nodata=None):
    def edit(dataset):
        for band in range(len(pixels) * (nodata is not None)):
            dataset.GetRasterBand(band + 1).SetNoDataValue(nodata)

    transform = (500_000 + 10 * x, 10, 0, 4_100_000 - 10 * y, 0, -10)
    write_raster(path, pixels, transform, edit=edit)


def write_places(tiles, sample_type, nodata_of=lambda _: None):
    """Returns each file's samples on the whole canvas, with NaN where it has none."""
    canvases = np.full((len(PLACES), 2, 125, 183), np.nan)
    for index, (x, y, width, height) in enumerate(PLACES):
        values = np.random.default_rng(index).integers(10, 250, (2, height, width)).astype(float)
        nodata = nodata_of(index)
        if nodata is not None:
            values[:, 5:-5, 10:25] = np.nan
        stored = np.where(np.isnan(values), nodata or 0, values).astype(sample_type)
        write_tile(tiles / f"{index + 8}.tif", stored, x, y, nodata)
        canvases[index, :, y : y + height, x : x + width] = values
    return canvases


def joined(canvases, overlap):
    if overlap in ("first", "last"):
        ordered = canvases if overlap == "first" else canvases[::-1]
        return np.take_along_axis(ordered, np.argmax(~np.isnan(ordered), 0)[None], 0)[0]
    with warnings.catch_warnings(action="ignore"):
        return getattr(np, f"nan{overlap}")(canvases, 0)


def mosaic(millrace, *flags, source=EACH, output=None, **arguments):
    millrace.run(millrace.job([{"mosaic": arguments}], input=source, output=output or {}), *flags)
    return open_raster(millrace.folder / "out.tif")


def values_of(dataset):
    return np.where(valid_in(dataset), dataset.ReadAsArray(), np.nan)


@pytest.mark.parametrize("overlap", OVERLAPS)
@pytest.mark.parametrize(
    ("sample_type", "nodata_of"),
    [("uint8", lambda _: None), ("int16", lambda _: -9), ("uint16", int), ("float32", int)],
    ids=["no nodata", "one nodata", "own nodata", "own nodata of floats"],
)
def test_files_on_one_grid(millrace, tiles, overlap, sample_type, nodata_of):
    expected = joined(write_places(tiles, sample_type, nodata_of), overlap)
    result = mosaic(millrace, "--chunk", "50x37", overlap=overlap, output={"type": "float32"})
    assert result.GetGeoTransform() == (500_000, 10, 0, 4_100_000, 0, -10)
    assert result.GetSpatialRef().IsSame(crs("EPSG:32618"))
    assert_close(values_of(result), expected, LAST_BITS)


@pytest.mark.parametrize("overlap", [*OVERLAPS, "feather"])
def test_named_images_give_what_each_gives(millrace, tiles, overlap):
    write_places(tiles, "float32", lambda _: -1)
    expected = values_of(mosaic(millrace, overlap=overlap))
    inputs = {
        "a": "tiles/8.tif",
        "b": {"each": ["tiles/9.tif", "tiles/1[01].tif"]},
        "c": "tiles/12.tif",
    }
    stage = {"mosaic": {"images": list(inputs), "overlap": overlap}}
    millrace.run(millrace.job([stage], inputs=inputs))
    assert_close(values_of(open_raster(millrace.folder / "out.tif")), expected, LAST_BITS)


def test_the_result_is_gdals_vrt(millrace, tiles):
    write_places(tiles, "int16", lambda _: -9)
    expected = gdal.BuildVRT("", [str(tiles / f"{index + 8}.tif") for index in range(len(PLACES))])
    millrace.run("-I", "each=tiles", "-s", "mosaic", "-o", "out.tif")
    result = open_raster(millrace.folder / "out.tif")
    assert np.array_equal(result.ReadAsArray(), expected.ReadAsArray())
    assert result.GetRasterBand(1).GetNoDataValue() == -9


def test_alpha_and_masks_never_win(millrace, tiles):
    for index in range(2):
        pixels = np.full((4, 40, 60), 100 + index, np.uint8)
        pixels[3], pixels[3, :, :10] = 255, 0
        write_tile(tiles / f"{index}.tif", pixels, 30 * index, 0)
    expected = np.repeat([0, 100, 101], [10, 30, 50])
    for overlap in "last", "max":
        result = mosaic(millrace, overlap=overlap).ReadAsArray()
        assert np.array_equal(result[0, 7], expected)
        assert np.array_equal(result[3, 7], 255 * (expected > 0))
    for index in range(2):
        path = str(tiles / f"{index}.tif")
        gdal.Translate(f"{path}f", path, format="GTiff", bandList=[1], maskBand=4)
    assert np.array_equal(
        np.nan_to_num(values_of(mosaic(millrace, source={"each": "tiles/*.tiff"}))[7]), expected
    )


def test_a_feather_fades_from_one_file_to_the_next(millrace, tiles):
    write_tile(tiles / "a.tif", np.zeros((1, 50, 100), np.float32), 0, 0)
    write_tile(tiles / "b.tif", np.full((1, 50, 100), 40, np.float32), 60, 0)
    ramp = np.clip(np.arange(160) - 59.5, 0, 40)
    assert_close(mosaic(millrace, overlap="feather").ReadAsArray(), ramp, LAST_BITS)


@pytest.mark.parametrize("overlap", ["last", "mean"])
def test_files_that_leave_no_gap_need_no_mask(millrace, tiles, overlap):
    for x in 0, 50:
        write_tile(tiles / f"{x}.tif", np.ones((1, 40, 60), np.uint8), x, 0)
    result = mosaic(millrace, overlap=overlap)
    assert result.GetRasterBand(1).GetMaskFlags() == gdal.GMF_ALL_VALID
    assert np.array_equal(result.ReadAsArray(), np.ones((40, 110)))


def test_tiles_of_one_grid_are_warped_as_one_image(millrace, tiles):
    pixels = np.random.default_rng(1).integers(0, 255, (1, 200, 300)).astype(np.uint8)
    write_tile(millrace.folder / "whole.tif", pixels, 0, 0)
    for y, x in np.ndindex(2, 3):
        write_tile(
            tiles / f"{y}{x}.tif", pixels[:, 100 * y :, 100 * x :][:, :100, :100], 100 * x, 100 * y
        )
    grid = {"crs": "EPSG:3857", "resolution": 17, "bounds": [-8349200, 4442700, -8345000, 4445700]}
    result = values_of(mosaic(millrace, **grid, filter="cubic"))
    millrace.run(millrace.job([{"warp": {**grid, "filter": "cubic"}}], input="whole.tif"))
    expected = values_of(open_raster(millrace.folder / "out.tif"))
    assert 0.1 < np.mean(np.isnan(expected)) < 0.7
    assert np.mean(np.abs(np.nan_to_num(result - expected)) > 1) == 0
    assert np.array_equal(np.isnan(result), np.isnan(expected))


def ground(longitude, latitude):
    return 100 * np.sin(40 * longitude) + 100 * np.cos(50 * latitude)


@pytest.fixture
def scenes(tiles):
    """Files of the same ground in two UTM zones and in degrees, at three resolutions."""
    for name, projection, transform in [
        ("a", "EPSG:32632", (690_003, 50, 0, 5_560_007, 0, -50)),
        ("b", "EPSG:32633", (285_000, 120, 0, 5_552_000, 0, -120)),
        ("c", "EPSG:4326", (11.7, 0.001, 0, 50.08, 0, -0.0006)),
    ]:
        write_raster(
            tiles / f"{name}.tif", np.zeros((1, 250, 300), np.float32), transform, projection
        )
        values = ground(*places_of(open_raster(tiles / f"{name}.tif"), "EPSG:4326"))
        write_raster(tiles / f"{name}.tif", np.float32(values)[None], transform, projection)
    return sorted(map(str, tiles.iterdir()))


@pytest.mark.parametrize("overlap", ["last", "median", "feather"])
@pytest.mark.parametrize(
    "grid", [{}, {"crs": "EPSG:3857", "resolution": 150}], ids=["own", "other"]
)
def test_files_of_any_crs_and_resolution(millrace, scenes, overlap, grid):
    result = mosaic(millrace, overlap=overlap, filter="cubic", tolerance=0, **grid)
    west, pixel, _, north, _, _ = result.GetGeoTransform()
    assert pixel == grid.get("resolution", 50)
    width, height = result.RasterXSize, result.RasterYSize
    covered = gdal.Warp(
        "",
        scenes,
        format="MEM",
        dstSRS=result.GetSpatialRef(),
        outputBounds=(west, north - pixel * height, west + pixel * width, north),
        width=width,
        height=height,
        errorThreshold=0,
        dstAlpha=True,
    ).ReadAsArray()[1]
    assert all(side.any() for side in (covered[:2], covered[-2:], covered[:, :2], covered[:, -2:]))
    assert np.mean(valid_in(result) != (covered > 0)) < 1e-3
    errors = np.abs(values_of(result) - ground(*places_of(result, "EPSG:4326")))
    # The ground changes by up to 7 from one pixel to the next, and a file's rim is extrapolated.
    # A cubic filter that is stretched by a fraction has a ripple, which is 0.12 in gdalwarp here.
    assert np.nanquantile(errors, 0.95) < (0.12 if grid else 0.05)
    assert np.nanmax(errors) < 5


@pytest.mark.usefixtures("scenes")
@pytest.mark.parametrize("overlap", ["last", "feather"])
def test_the_same_bits_for_any_chunk_budget_and_shards(millrace, overlap):
    job = millrace.job([{"mosaic": {"overlap": overlap}}], input=EACH, output={"tile": 64})
    assert_same_bits_however_split(millrace, job, "137x59", "16MiB", "24MiB")


@pytest.mark.parametrize("west", [-180, 0])
def test_global_files_of_several_resolutions(millrace, tiles, west):
    for name, value, shape, transform in [
        ("a", 1, (90, 180), (west, 2, 0, 90, 0, -2)),
        ("b", 2, (10, 20), (-180, 1, 0, 10, 0, -1)),
        ("c", 3, (10, 10), (160, 2, 0, 10, 0, -1)),
    ]:
        write_raster(
            tiles / f"{name}.tif", np.full((1, *shape), value, np.uint8), transform, "EPSG:4326"
        )
    expected = np.ones((180, 360))
    expected[80:90, :20], expected[80:90, -20:] = 2, 3
    assert np.array_equal(values_of(mosaic(millrace, bounds=[-180, -90, 180, 90])), expected)


def test_scenes_on_both_sides_of_the_antimeridian(millrace, tiles):
    for zone, west in (32760, 790_000), (32701, 170_000):
        transform = (west, 500, 0, 8_100_000, 0, -500)
        write_raster(
            tiles / f"{zone}.tif", np.ones((1, 80, 80), np.uint8), transform, f"EPSG:{zone}"
        )
    result = mosaic(millrace, crs="EPSG:4326")
    assert 179.5 < result.GetGeoTransform()[0] < 180
    assert result.RasterXSize < 150
    assert valid_in(result)[40, 5:-5].all()


def test_bands_in_another_order_are_refused(millrace, tiles):
    for name, order in ("a", ["red", "nir"]), ("b", ["nir", "red"]):

        def edit(dataset, order=order):
            for number, band in enumerate(order, 1):
                dataset.GetRasterBand(number).SetDescription(band)

        write_raster(tiles / f"{name}.tif", np.ones((2, 9, 9), np.uint8), edit=edit)
    millrace.refuse([millrace.job(["mosaic"], input=EACH)], WRONG_JOB, "b.tif", "order of bands")


def test_ten_thousand_files_under_a_limit_of_256_descriptors(millrace, tiles):
    whole = np.random.default_rng(1).integers(0, 255, (1600, 1600)).astype(np.uint8)
    for row, column in np.ndindex(100, 100):
        tile = Image.fromarray(whole[16 * row :, 16 * column :][:16, :16])
        tile.save(tiles / f"{100 * row + column}.tif")
    millrace.launcher = ["prlimit", f"--nofile=256:{resource.getrlimit(resource.RLIMIT_NOFILE)[1]}"]
    assert np.array_equal(mosaic(millrace, "--threads", 16, grid=[100, 100]).ReadAsArray(), whole)


@pytest.mark.parametrize("extension", ["png", "tif"])
def test_photographs_on_a_grid_with_a_step(millrace, tiles, extension):
    whole = np.random.default_rng(1).integers(0, 255, (700, 1500, 3)).astype(np.uint8)
    for row, column in np.ndindex(2, 3):
        part = whole[300 * row :, 450 * column :][:400, :600]
        Image.fromarray(part).save(tiles / f"{row}-{column}.{extension}")
    mosaic(millrace, source={"each": "tiles"}, grid=[3, 2], step=[450, 300], overlap="feather")
    assert np.array_equal(tifffile.imread(millrace.folder / "out.tif"), whole)
    assert open_raster(millrace.folder / "out.tif").GetGeoTransform(can_return_null=True) is None


def test_a_microscopes_stage_positions(millrace, tiles):
    whole = np.random.default_rng(1).integers(0, 4000, (90, 110)).astype(np.uint16)
    for x, y in (50, 40), (0, 0), (50, 0), (0, 40):
        plane = {"PositionX": [1000 + x / 2], "PositionY": [y / 2 - 300]}
        metadata = {"axes": "YX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "Plane": plane}
        tifffile.imwrite(tiles / f"{x}-{y}.ome.tif", whole[y:, x:][:50, :60], metadata=metadata)
    mosaic(millrace)
    with tifffile.TiffFile(millrace.folder / "out.tif") as result:
        assert np.array_equal(result.asarray(), whole)
        assert result.pages[0].resolution == (20_000, 20_000)


@pytest.mark.parametrize("op", [*OVERLAPS, "count"])
def test_reduce_takes_each(millrace, tiles, op):
    values = np.random.default_rng(1).integers(0, 9, (12, 1, 40, 60)).astype(np.int16)
    for index, pixels in enumerate(values):
        write_tile(tiles / f"{index}.tif", pixels, 0, 0, nodata=0)
    stage = {"reduce": {"images": "input", "op": op}}
    millrace.run(millrace.job([stage], input=EACH, output={"type": "float32"}))
    canvases = np.where(values == 0, np.nan, values)
    expected = (values > 0).sum(0) if op == "count" else joined(canvases, op)
    assert_close(open_raster(millrace.folder / "out.tif").ReadAsArray(), expected[0], LAST_BITS)


def test_a_second_run_leaves_out_its_output_and_notices_a_new_file(millrace, tiles):
    write_places(tiles, "uint8")
    job = millrace.job(["mosaic"], input=EACH, output={"path": "tiles/all.tif"})
    millrace.run(job, "--resume")
    assert millrace.run(job, "--resume")["items"][0]["status"] == "skipped"
    write_tile(tiles / "99.tif", np.ones((2, 10, 10), np.uint8), 300, 0)
    millrace.run(job, "--resume")
    assert open_raster(tiles / "all.tif").RasterXSize == 310


@pytest.mark.parametrize(
    ("stages", "output", "words"),
    [
        (["sobel"], "out.tif", ["several files", "mosaic"]),
        ([], "out.tif", ["several files", "mosaic"]),
        (["mosaic"], "tiles/10.tif", ["same file as the input"]),
        ([{"reduce": {"images": "input"}}], "out.tif", ["8.tif", "9.tif", "different grids"]),
        ([{"mosaic": {"bounds": [0, 0, 900, 900]}}], "out.tif", ["miss the image"]),
        ([{"mosaic": {"grid": [2, 2]}}], "out.tif", ["4 cells", "5 images"]),
        ([{"mosaic": ["input", "input"]}], "out.tif", ["only one stage"]),
    ],
)
def test_a_mistake_is_named(millrace, tiles, stages, output, words):
    write_places(tiles, "uint8")
    millrace.refuse([millrace.job(stages, input=EACH, output={"path": output})], WRONG_JOB, *words)


def test_a_file_that_is_unlike_the_others_or_damaged_is_named(millrace, tiles):
    write_places(tiles, "uint8")
    job = millrace.job(["mosaic"], input=EACH)
    write_tile(tiles / "odd.tif", np.ones((2, 9, 9), np.uint16), 0, 0)
    millrace.refuse([job], WRONG_JOB, "8.tif and tiles/odd.tif", "sample type")
    write_raster(tiles / "odd.tif", np.ones((2, 9, 9), np.uint8), None, None)
    millrace.refuse([job], WRONG_JOB, "odd.tif has no transform")
    (tiles / "odd.tif").write_bytes((tiles / "8.tif").read_bytes()[:3000])
    millrace.refuse([job], FAILED, "odd.tif")
