"""Clipping, cropping and resizing by the map, and the units and dates of georeferenced images."""

import json

import numpy as np
import pytest

from geo import NORTH_UP, gdal, open_raster, valid_in, write_raster
from harness import FAILED, WRONG_JOB
from tolerances import LAST_BITS, SAME_GRID, assert_close

PIXELS = np.random.default_rng(1).integers(1, 255, (1, 600, 700)).astype(np.uint8)
OUTER = [[-74.995, 37.04], [-74.93, 37.05], [-74.9, 37.01], [-74.98, 36.98], [-74.995, 37.04]]
HOLE = [[-74.97, 37.03], [-74.95, 37.03], [-74.96, 37.01], [-74.97, 37.03]]
OVERLAPPING = [[-74.965, 37.025], [-74.99, 37.0], [-74.93, 37.0], [-74.965, 37.025]]


@pytest.fixture(autouse=True)
def scene(millrace):
    write_raster(millrace.folder / "in.tif", PIXELS)


def write_polygons(millrace, *polygons):
    features = [
        {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": rings}}
        for rings in polygons
    ]
    collection = {"type": "FeatureCollection", "features": features}
    (millrace.folder / "field.geojson").write_text(json.dumps(collection))


def result_of(millrace, stages, *flags, **keys):
    millrace.run(millrace.job(stages, **keys), *flags)
    return open_raster(millrace.folder / "out.tif")


@pytest.mark.parametrize("name", ["field.shp", "field.gpkg", "field.fgb"])
def test_clip_keeps_the_pixels_that_gdal_burns(millrace, name):
    write_polygons(millrace, [OUTER, HOLE], [OVERLAPPING])
    path = str(millrace.folder / name)
    gdal.VectorTranslate(path, str(millrace.folder / "field.geojson"), dstSRS="EPSG:32618")
    burnt = gdal.Translate("", str(millrace.folder / "in.tif"), format="MEM")
    gdal.Rasterize(burnt, path, burnValues=[0])
    inside = burnt.ReadAsArray() == 0
    result = result_of(millrace, [{"clip": name}], "--chunk", "100x37")
    assert np.array_equal(valid_in(result), inside)
    assert np.array_equal(result.ReadAsArray()[inside], PIXELS[0][inside])

    cropped = result_of(millrace, [{"clip": {"polygons": name, "crop": True}}])
    assert np.array_equal(valid_in(cropped), inside[inside.any(1)][:, inside.any(0)])


def test_the_sides_of_a_polygon_are_straight_on_its_own_map(millrace):
    write_raster(millrace.folder / "in.tif", PIXELS, (200_000, 1000, 0, 7_000_000, 0, -1000))
    write_polygons(millrace, [[[-170, -60], [170, -60], [170, 61], [-170, 61], [-170, -60]]])
    y = np.float32(90 - (np.indices((1, 3000, 10))[1] + 0.5) / 100)
    write_raster(millrace.folder / "lat.tif", y, (-100, 5, 0, 90, 0, -0.01), "EPSG:4326")
    latitudes = gdal.Warp(
        "",
        str(millrace.folder / "lat.tif"),
        options="-of MEM -et 0 -t_srs EPSG:32618 -te 200000 6400000 900000 7000000 -tr 1000 1000",
    ).ReadAsArray()
    wrong = valid_in(result_of(millrace, [{"clip": "field.geojson"}])) != (latitudes < 61)
    assert wrong.sum() < 50


def test_clip_takes_pixels_for_an_image_with_no_place(millrace):
    write_raster(millrace.folder / "in.tif", PIXELS, None, None)
    write_polygons(millrace, [[[10, 20], [50, 20], [50, 45], [10, 45], [10, 20]]])
    result = result_of(millrace, [{"clip": {"polygons": "field.geojson", "crop": True}}])
    assert np.array_equal(result.ReadAsArray(), PIXELS[0, 20:45, 10:50])


@pytest.mark.parametrize("projection", ["EPSG:4326", None])
def test_a_polygon_across_the_seam_of_a_global_grid(millrace, projection):
    write_raster(
        millrace.folder / "in.tif", PIXELS[:, :180, :360], (0, 1, 0, 90, 0, -1), projection
    )
    write_polygons(millrace, [[[-10, 0], [30, 0], [30, 6], [-10, 6], [-10, 0]]])
    kept = valid_in(result_of(millrace, [{"clip": "field.geojson"}]))
    assert list(np.flatnonzero(kept[86])) == [*range(30), *range(350, 360)]


def test_polygons_that_are_elsewhere_or_absent(millrace):
    job = millrace.job([{"clip": "field.geojson"}])
    millrace.refuse([job], WRONG_JOB, "field.geojson", "No such file")
    write_polygons(millrace, [[[1, 1], [2, 1], [2, 2], [1, 1]]])
    millrace.refuse([job], WRONG_JOB, "field.geojson", "cover no pixel")
    write_polygons(millrace)
    millrace.refuse([job], FAILED, "field.geojson", "no polygon")


@pytest.mark.parametrize(
    ("bounds", "rows", "columns"),
    [
        ([500_100, 4_099_000, 500_500, 4_099_700], (30, 100), (10, 50)),
        ([500_104, 4_098_999, 500_491, 4_099_695], (30, 101), (10, 50)),
        ([0, 4_099_000, 500_500, 9e6], (0, 100), (0, 50)),
    ],
)
def test_a_crop_keeps_the_pixels_that_its_bounds_touch(millrace, bounds, rows, columns):
    result = result_of(millrace, [{"crop": {"bounds": bounds}}])
    assert np.array_equal(result.ReadAsArray(), PIXELS[0, slice(*rows), slice(*columns)])
    assert result.GetGeoTransform()[::3] == (500_000 + 10 * columns[0], 4_100_000 - 10 * rows[0])


def test_a_crop_by_bounds_in_another_crs(millrace):
    west, south, east, north = -74.99, 37.0, -74.95, 37.03
    result = result_of(
        millrace, [{"crop": {"bounds": [west, south, east, north], "crs": "EPSG:4326"}}]
    )
    expected = gdal.Translate(
        "",
        str(millrace.folder / "in.tif"),
        format="MEM",
        projWin=[west, north, east, south],
        projWinSRS="EPSG:4326",
    )
    # GDAL rounds each side to the nearest pixel.
    assert np.abs(np.subtract(result.GetGeoTransform(), expected.GetGeoTransform())).max() <= 10
    assert np.abs(np.subtract(result.ReadAsArray().shape, expected.ReadAsArray().shape)).max() <= 2
    everywhere = {"bounds": [-180, -90, 180, 90], "crs": "EPSG:4326"}
    assert np.array_equal(result_of(millrace, [{"crop": everywhere}]).ReadAsArray(), PIXELS[0])


def test_a_crop_whose_bounds_miss(millrace):
    job = millrace.job([{"crop": {"bounds": [-75, 37, -74, 38]}}])
    millrace.refuse([job], WRONG_JOB, "miss the image", "[500000, 4094000, 507000, 4100000]")


@pytest.mark.parametrize("resolution", [30, 7, [20, 45]])
def test_a_resize_gives_exactly_its_resolution(millrace, resolution):
    _, y, x = np.indices(PIXELS.shape)
    write_raster(millrace.folder / "in.tif", np.float32(10 * (x + 0.5) + 3 * 10 * (y + 0.5)))
    result = result_of(millrace, [{"resize": {"resolution": resolution, "filter": "linear"}}])
    width, height = np.broadcast_to(resolution, 2)
    assert_close(result.GetGeoTransform(), (500_000, width, 0, 4_100_000, 0, -height), SAME_GRID)
    y, x = np.indices(result.ReadAsArray().shape) + 0.5
    assert np.abs(result.ReadAsArray() - (width * x + 3 * height * y))[2:-2, 2:-2].max() < 0.5


def test_a_resize_to_other_ground_is_refused(millrace):
    write_raster(millrace.folder / "a.tif", transform=(500_020, *NORTH_UP[1:]))
    job = millrace.job(
        [{"resize": {"like": "a"}, "from": "input"}], inputs={"input": "in.tif", "a": "a.tif"}
    )
    millrace.refuse([job], WRONG_JOB, "other ground", "warp: {like: a}")


@pytest.mark.parametrize(
    ("projection", "rise"),
    [("EPSG:2227+5703", 10 * 1200 / 3937), ("EPSG:26910+6360", 10 * 3937 / 1200)],
)
def test_a_slope_in_a_compound_crs(millrace, projection, rise):
    heights = np.float32(rise * np.indices((1, 40, 60))[2])
    write_raster(millrace.folder / "in.tif", heights, projection=projection)
    assert_close(result_of(millrace, ["slope"]).ReadAsArray()[20, 1], 45, LAST_BITS)


def test_a_composite_keeps_only_what_all_dates_share(millrace):
    for name, date in ("a", "2024:05:01 10:00:00"), ("b", "2024:06:01 10:00:00"):
        items = {"TIFFTAG_DATETIME": date, "DATE": date, "TIFFTAG_ARTIST": "Survey", "TILE": "33U"}
        write_raster(millrace.folder / f"{name}.tif", edit=lambda d, i=items: d.SetMetadata(i))
    result = result_of(
        millrace, [{"reduce": {"images": ["a", "b"]}}], inputs={"a": "a.tif", "b": "b.tif"}
    )
    assert result.GetMetadata() == {
        "AREA_OR_POINT": "Area",
        "TIFFTAG_ARTIST": "Survey",
        "TILE": "33U",
    }
