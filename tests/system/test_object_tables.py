"""Tables against scikit-image's measurements, and outlines against GDAL's rasteriser."""

import json

import numpy as np
import pytest
import tifffile
from osgeo import gdal, ogr, osr
from scipy import ndimage
from skimage.measure import regionprops_table

from harness import EXAMPLE_PLACE, FAILED, WRONG_JOB
from objects import SHAPE, blobs, checkerboard, read_table, spiral
from reference.image import Tolerance
from stacks import assert_equal, chain, volume, write
from tolerances import assert_close

SUMS = Tolerance("Sums of float64 are added in another order.", relative=1e-11, absolute=1e-11)
SHAPE_COLUMNS = ["label", "area", "centroid_x", "centroid_y", "min_x", "min_y", "max_x", "max_y"]
STATISTICS = ["mean", "std", "min", "max", "sum"]


def job(millrace, stages=(), path="out.csv", inputs=None, **keys):
    return millrace.job(
        stages,
        inputs=inputs or {"input": "in.tif"},
        output={"path": path, "compression": None, **keys},
    )


def table(millrace, stages=(), *flags, **keys):
    millrace.run(job(millrace, stages, **keys), *flags)
    return read_table(millrace.folder / "out.csv")


def assert_shapes(columns, labels):
    expected = regionprops_table(labels, properties=("label", "area", "centroid", "bbox"))
    assert_equal(columns["label"], expected["label"])
    assert_equal(columns["area"], expected["area"])
    for index, axis in enumerate("zyx"[-labels.ndim :]):
        assert_close(columns[f"centroid_{axis}"], expected[f"centroid-{index}"], SUMS)
        assert_equal(columns[f"min_{axis}"], expected[f"bbox-{index}"])
        assert_equal(columns[f"max_{axis}"], expected[f"bbox-{index + labels.ndim}"] - 1)


def assert_statistics(columns, labels, samples, suffix=""):
    functions = (np.mean, np.std, np.min, np.max, np.sum)
    for name, function in zip(STATISTICS, functions, strict=True):
        expected = ndimage.labeled_comprehension(
            np.float64(samples), labels, np.int64(columns["label"]), function, float, np.nan
        )
        assert_close(columns[name + suffix], expected, SUMS, name)


@pytest.mark.parametrize("shape", [SHAPE, (5, 140, 270)])
def test_measurements_are_scikit_images_in_any_chunks(millrace, shape):
    mask, samples = blobs(shape), np.float32(volume(shape, np.float32) / 7 + 1e6)
    write(millrace, mask, "ZYX"[-len(shape) :])
    write(millrace, samples, "ZYX"[-len(shape) :], "light.tif")
    keys = {"inputs": {"input": "in.tif", "light": "light.tif"}, "intensity": "light"}
    columns = table(millrace, ["label"], **keys)
    labels = ndimage.label(mask)[0]
    assert_shapes(columns, labels)
    assert_statistics(columns, labels, samples)
    if len(shape) == 2:
        assert list(columns) == SHAPE_COLUMNS + STATISTICS
    text = (millrace.folder / "out.csv").read_text()
    table(millrace, ["label"], "--chunk", "100x52", "--host-memory", "24MiB", **keys)
    assert (millrace.folder / "out.csv").read_text() == text


def test_a_table_larger_than_the_budget_is_spooled(millrace):
    mask = checkerboard()
    write(millrace, mask, "YX")
    columns = table(millrace, ["label"], "--host-memory", "24MiB", intensity="input")
    assert millrace.report()["memory"]["host_peak_bytes"] <= 24 * 2**20
    assert_equal(columns["label"], np.arange(mask.sum()) + 1)
    assert_equal([columns["centroid_y"], columns["centroid_x"]], np.nonzero(mask))


def test_an_image_with_no_object_gives_a_heading_alone(millrace):
    write(millrace, np.zeros((30, 40), np.uint8), "YX")
    table(millrace, ["label"])
    assert (millrace.folder / "out.csv").read_text() == ",".join(SHAPE_COLUMNS) + "\n"
    millrace.run(job(millrace, ["label"], "out.geojson"))
    assert json.loads((millrace.folder / "out.geojson").read_text())["features"] == []


def test_zonal_statistics_skip_nodata_and_count_class_0(millrace):
    classes = np.int16(volume((300, 400)) % 5) - 1
    samples = volume((300, 400), seed=1) % 50
    samples[classes == 2] = 0
    write(millrace, classes, "YX", extratags=[(42113, "s", 0, "3")])
    write(millrace, samples, "YX", "light.tif", extratags=[(42113, "s", 0, "0")])
    light = {"path": "light.tif", "scale": 0.5, "offset": 1}
    columns = table(millrace, inputs={"input": "in.tif", "light": light}, intensity="light")
    assert_equal(columns["label"], [-1, 0, 1, 2])
    assert_equal(columns["area"], np.bincount(classes.ravel() + 1)[:4])
    means = [samples[(classes == zone) & (samples > 0)].mean() / 2 + 1 for zone in (-1, 0, 1)]
    assert_close(columns["mean"], [*means, np.nan], SUMS)


def test_channels_keep_their_names_as_text(millrace):
    samples = volume((3, 40, 50))
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "Channel": {"Name": ["DAPI", "odd", "x"]}}
    write(millrace, samples, "CYX", "in.ome.tif", sizes)
    # Only some releases of tifffile would escape the name.
    path = millrace.folder / "in.ome.tif"
    escaped = '"=1+1;&quot;a&quot;,&#10;&amp;"'
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('"odd"', escaped).encode())
    stages = [{"bands": "DAPI"}, {"threshold": 40_000}, "label"]
    columns = table(millrace, stages, inputs={"input": "in.ome.tif"}, intensity="input")
    labels = ndimage.label(samples[0] > 40_000)[0]
    assert_shapes(columns, labels)
    assert not any(name.startswith("=") for name in columns)
    for band, suffix in enumerate(["_DAPI", '_=1+1;"a",\n&', "_band_x"]):
        assert_statistics(columns, labels, samples[band], suffix)
    assert_equal(columns["area_um2"], columns["area"] / 8)
    assert_equal(columns["centroid_y_um"], columns["centroid_y"] / 4)


@pytest.mark.parametrize("axes", ["TZYX", "ZTYX", None])
def test_each_time_point_or_page_has_its_own_rows(millrace, axes):
    mask = blobs((2, 3, 40, 50), 1) if axes else blobs((2, 40, 50), 1)
    write(millrace, mask.swapaxes(0, 1) if axes == "ZTYX" else mask, axes)
    columns = table(millrace, ["label"])
    key = columns.pop("t" if axes else "page")
    assert_equal(key, np.sort(key))
    for index, each in enumerate(mask):
        assert_shapes(
            {name: column[key == index] for name, column in columns.items()}, ndimage.label(each)[0]
        )


def rasterised(path, like):
    """Burns each feature's label into the grid of a GDAL dataset, and checks that it is valid."""
    source = ogr.Open(str(path))
    assert all(feature.GetGeometryRef().IsValid() for feature in source.GetLayer())
    target = gdal.GetDriverByName("MEM").CreateCopy("", like)
    target.GetRasterBand(1).Fill(0)
    gdal.RasterizeLayer(target, [1], source.GetLayer(), options=["ATTRIBUTE=label"])
    return target.ReadAsArray()


LABELS = {
    "blobs": lambda: ndimage.label(blobs((300, 530), cut=-0.1))[0],
    "corners": lambda: ndimage.label(blobs((140, 270), 0, 0.1), np.ones((3, 3)))[0],
    "classes": lambda: volume((60, 270)) % 3,
    "spiral": lambda: spiral((140, 270)),
}
PLACES = {
    "pixels": {},
    "utm": EXAMPLE_PLACE,
    "degrees": {"crs": "EPSG:4326", "transform": [10, 0.001, 0, 50, 0, -0.001]},
    "no code": {
        "crs": "+proj=laea +lat_0=40 +lon_0=7 +datum=WGS84",
        "transform": [5, 2, 1, 9, 1, 3],
    },
}


@pytest.mark.parametrize(("name", "place"), list(zip(LABELS, PLACES, strict=True)))
def test_outlines_give_the_labels_back(millrace, name, place):
    labels = np.uint32(LABELS[name]())
    write(millrace, labels, "YX")
    inputs = {"input": {"path": "in.tif", **PLACES[place]}}
    chain(millrace, [], inputs=inputs)
    millrace.run(job(millrace, [], "out.geojson", inputs))
    like = gdal.Open(str(millrace.folder / "out.tif"))
    assert_equal(rasterised(millrace.folder / "out.geojson", like), labels)

    columns = table(millrace, inputs=inputs)
    source = ogr.Open(str(millrace.folder / "out.geojson"))
    features = list(source.GetLayer())
    for key, column in columns.items():
        assert_equal([feature[key] for feature in features], column)
    if place != "pixels":
        crs = source.GetLayer().GetSpatialRef()
        assert crs.ExportToProj4() == like.GetSpatialRef().ExportToProj4()
        centres = [feature.GetGeometryRef().Centroid().GetPoint_2D() for feature in features]
        assert_close(np.transpose(centres), [columns["map_x"], columns["map_y"]], SUMS)
    if "map_area" in columns:
        assert_close([each.GetGeometryRef().Area() for each in features], columns["map_area"], SUMS)
    for feature in json.loads((millrace.folder / "out.geojson").read_text())["features"]:
        rings = feature["geometry"]["coordinates"]
        x, y = np.transpose(rings[0] if feature["geometry"]["type"] == "Polygon" else rings[0][0])
        assert np.dot(x[:-1] + x[1:] - 2 * x[0], np.diff(y)) > 0


def test_a_stack_has_outlines_for_each_slice(millrace):
    mask = blobs((3, 40, 50), 2)
    write(millrace, mask)
    millrace.run(job(millrace, ["label"], "out.geojson"))
    features = json.loads((millrace.folder / "out.geojson").read_text())["features"]
    found = [(each["properties"]["z"], each["properties"]["label"]) for each in features]
    labels = ndimage.label(mask)[0]
    assert found == [(z, label) for z in range(3) for label in np.unique(labels[z])[1:]]
    assert features[-1]["geometry"]["plane"]["z"] == 2


def write_fields(millrace, numbers):
    """Overlapping discs with holes, in another CRS than the image's."""
    utm, degrees = osr.SpatialReference(), osr.SpatialReference()
    utm.SetFromUserInput(EXAMPLE_PLACE["crs"])
    degrees.SetFromUserInput("OGC:CRS84")
    features = []
    for nth, number in enumerate(numbers):
        centre = ogr.CreateGeometryFromWkt(f"POINT ({600_333 + 811 * nth} {4_999_444 - 377 * nth})")
        field = centre.Buffer(700).Difference(centre.Buffer(150))
        field.Transform(osr.CoordinateTransformation(utm, degrees))
        geometry = json.loads(field.ExportToJson())
        features.append({"type": "Feature", "properties": {"code": number}, "geometry": geometry})
    text = json.dumps({"type": "FeatureCollection", "features": features})
    (millrace.folder / "fields.geojson").write_text(text)


def test_polygons_become_zones_as_in_gdal(millrace):
    numbers = [30, 4_000_000_001, 7, 30]
    write_fields(millrace, numbers)
    samples = volume((200, 300))
    write(millrace, samples, "YX")
    inputs = {"input": {"path": "in.tif", **EXAMPLE_PLACE}}
    stage = {"rasterize": {"polygons": "fields.geojson", "attribute": "code"}}
    zones = chain(millrace, [stage], "--chunk", "64x48", inputs=inputs)
    target = gdal.Translate("", str(millrace.folder / "out.tif"), format="MEM")
    target.GetRasterBand(1).Fill(0)
    gdal.Rasterize(target, str(millrace.folder / "fields.geojson"), attribute="code")
    assert_equal(zones, target.ReadAsArray())
    by_place = chain(millrace, [{"rasterize": "fields.geojson"}], inputs=inputs)
    assert_equal(np.take([0, *numbers], by_place), zones)
    columns = table(millrace, [{"rasterize": "fields.geojson"}], inputs=inputs, intensity="input")
    assert_statistics(columns, by_place, samples)

    write_fields(millrace, [1, "north"])
    millrace.refuse(
        [job(millrace, [stage], inputs=inputs)], FAILED, "fields.geojson", '2 is "north"'
    )
    stage["rasterize"]["attribute"] = "cod"
    millrace.refuse([job(millrace, [stage], inputs=inputs)], FAILED, "fields.geojson", '["code"]')


def test_no_output_replaces_a_file_that_the_job_reads(millrace):
    write(millrace, blobs((9, 9)), "YX")
    write_fields(millrace, [1])
    (millrace.folder / "list.csv").write_text("in.tif\n")
    (millrace.folder / "gains.csv").write_text("1,2\n")
    kernel = "kernel: {code: 'return 0;', tables: {gains: gains.csv}}"
    for flags in (
        ["-i", "in.tif", "-s", "rasterize: fields.geojson", "-o", "fields.geojson"],
        ["-i", "in.tif", "-s", kernel, "-o", "gains.csv"],
        ["-i", "@list.csv", "-o", "list.csv"],
    ):
        millrace.refuse(flags, WRONG_JOB, flags[-1], "same file as the input")


def test_a_job_with_a_table_is_tuned(millrace, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write(millrace, blobs(), "YX")
    arguments = job(millrace, ["label"], intensity="input")
    assert "sample" in millrace.succeed("tune", arguments, "--seconds", 0.5).lower()


@pytest.mark.parametrize(
    ("stages", "keys", "words"),
    [
        ([], {}, "one band"),
        ([{"bands": 0}, {"expr": "v / 7"}], {}, "whole numbers"),
        ([{"bands": 0}], {"type": "uint8"}, "none of the keys"),
        ([{"bands": 0}], {"compression": "zstd"}, "holds no pixels"),
        ([{"bands": 0}, {"resize": 2}], {"intensity": "input"}, "18x18"),
        ([], {"path": "out.tif", "intensity": "input"}, "only for a .csv"),
    ],
)
def test_mistakes_are_named(millrace, stages, keys, words):
    write(millrace, volume((9, 9, 3)), "YXS")
    millrace.refuse([job(millrace, stages, **keys)], WRONG_JOB, words)
