"""Georeferencing and GDAL's items follow the pixels, as GDAL sees them."""

import numpy as np
import pytest
import tifffile

from geo import NORTH_UP, crs, gdal, open_raster, write_raster
from harness import WRONG_JOB
from reference.image import Tolerance
from tolerances import assert_close

BLUR = {"gaussian_blur": 1}
# Column c and row r of the result are the input's 6 + 2c and 4 + 3r.
MOVES = [
    {"crop": {"x": 6, "y": 4, "width": 40, "height": 30}},
    {"resize": {"width": 20, "height": 10, "fit": "stretch"}},
]


def result_of(millrace, stages, **keys):
    millrace.run(millrace.job(stages, **keys))
    return open_raster(millrace.folder / "out.tif")


def as_points(dataset):
    dataset.SetMetadataItem("AREA_OR_POINT", "Point")


@pytest.mark.parametrize("edit", [None, as_points])
@pytest.mark.parametrize(
    "transform",
    [NORTH_UP, (500_000, 10, 0, 4_100_000, 0, 10), (500_000, 8, 6, 4_100_000, 3, -4)],
    ids=["north up", "south up", "rotated"],
)
def test_the_transform_follows_blur_crop_and_resize(millrace, transform, edit):
    write_raster(millrace.folder / "in.tif", transform=transform, edit=edit)
    result = result_of(millrace, [BLUR, *MOVES])
    for column, row in [(0, 0), (20, 0), (0, 10)]:
        place = gdal.ApplyGeoTransform(result.GetGeoTransform(), column, row)
        assert place == gdal.ApplyGeoTransform(transform, 6 + 2 * column, 4 + 3 * row)
    assert result.GetSpatialRef().GetAuthorityCode(None) == "32618"
    assert result.GetMetadataItem("AREA_OR_POINT") == ("Point" if edit else "Area")


def test_a_resize_that_covers_moves_the_origin_too(millrace):
    write_raster(millrace.folder / "in.tif")
    result = result_of(millrace, [{"resize": {"width": 20, "height": 20, "fit": "cover"}}])
    assert result.GetGeoTransform() == (500_100, 20, 0, 4_100_000, 0, -20)


@pytest.mark.parametrize(
    "projection",
    ["EPSG:4326", "EPSG:2193+7839", "+proj=lcc +lat_1=33 +lat_2=45.5 +lon_0=-97 +ellps=clrk66"],
)
def test_the_crs_is_kept(millrace, projection):
    write_raster(millrace.folder / "in.tif", projection=projection)
    original = open_raster(millrace.folder / "in.tif")
    assert result_of(millrace, []).GetProjection() == original.GetProjection()


@pytest.mark.parametrize("counts_from_centres", [False, True])
def test_control_points_move(millrace, counts_from_centres):
    def points_of(dataset):
        return np.array(
            [(p.GCPPixel, p.GCPLine, p.GCPX, p.GCPY, p.GCPZ) for p in dataset.GetGCPs()]
        )

    def edit(dataset):
        points = [gdal.GCP(7, 50, 3, 6, 4), gdal.GCP(8, 50, 0, 46, 4), gdal.GCP(7, 49, 0, 0, 40)]
        dataset.SetGCPs(points, crs("EPSG:4326"))
        if counts_from_centres:
            as_points(dataset)

    write_raster(millrace.folder / "in.tif", transform=None, projection=None, edit=edit)
    result = result_of(millrace, MOVES)
    stated = points_of(open_raster(millrace.folder / "in.tif"))
    within = Tolerance("A third is not exact in float64.", absolute=1e-9)
    assert_close(points_of(result), (stated - [6, 4, 0, 0, 0]) / [2, 3, 1, 1, 1], within)
    assert result.GetGCPSpatialRef().GetAuthorityCode(None) == "4326"


def test_rpcs_move(millrace):
    def terms(*first):
        return " ".join(map(str, [*first] + [0] * (20 - len(first))))

    def pixel_of_place(dataset):
        return gdal.Transformer(dataset, None, ["METHOD=RPC"]).TransformPoint(1, 7.03, 50.02)[1]

    model = {"LINE_OFF": 20, "SAMP_OFF": 30, "LAT_OFF": 50, "LONG_OFF": 7, "HEIGHT_OFF": 100}
    model |= {
        "LINE_SCALE": 21,
        "SAMP_SCALE": 31,
        "LAT_SCALE": 0.1,
        "LONG_SCALE": 0.2,
        "HEIGHT_SCALE": 500,
    }
    model |= {"LINE_NUM_COEFF": terms(0, 0.1, -1), "LINE_DEN_COEFF": terms(1, 0.01)}
    model |= {"SAMP_NUM_COEFF": terms(0, 1, 0.2, 0.1), "SAMP_DEN_COEFF": terms(1, 0, 0.02)}
    items = {key: str(value) for key, value in model.items()}
    path = millrace.folder / "in.tif"
    write_raster(path, None, None, None, lambda dataset: dataset.SetMetadata(items, "RPC"))
    column, row, _ = pixel_of_place(open_raster(path))
    moved = pixel_of_place(result_of(millrace, MOVES))
    within = Tolerance("The scaled coefficients are rounded to float64.", relative=1e-9)
    assert_close(moved[:2], ((column - 6) / 2, (row - 4) / 3), within)


def describe_bands(dataset):
    dataset.SetMetadataItem("NOTE", 'a < b & "c" &amp; é')
    dataset.SetMetadataItem("CLOUDCOVER", "3", "IMAGERY")
    for number, name in enumerate(["red <edge>", "nir & more"], 1):
        band = dataset.GetRasterBand(number)
        band.SetDescription(name)
        band.SetScale(0.0001 * number)
        band.SetOffset(-0.1)
        band.SetUnitType("W/m²")
        band.SetNoDataValue(7)
        band.SetColorInterpretation([gdal.GCI_RedBand, gdal.GCI_BlueBand][number - 1])
        band.SetMetadataItem("WAVELENGTH", str(700 * number))
        band.ComputeStatistics(False)


@pytest.fixture
def described(millrace):
    pixels = np.arange(2 * 40 * 60, dtype=np.uint16).reshape(2, 40, 60)
    write_raster(millrace.folder / "in.tif", pixels, edit=describe_bands)
    return open_raster(millrace.folder / "in.tif")


def quantity(band):
    return band.GetScale(), band.GetOffset(), band.GetUnitType()


def test_a_conversion_keeps_every_item(millrace, described):
    def facts(band):
        role = band.GetColorInterpretation()
        return quantity(band), band.GetDescription(), band.GetMetadata(), role

    result = result_of(millrace, [])
    assert result.GetMetadata() == described.GetMetadata()
    assert result.GetMetadata("IMAGERY") == {"CLOUDCOVER": "3"}
    for number in (1, 2):
        assert facts(result.GetRasterBand(number)) == facts(described.GetRasterBand(number))


@pytest.mark.parametrize(
    ("stage", "keeps_quantity"),
    [
        (BLUR, True),
        ({"crop": 2}, True),
        ({"convolve": {"mask": [[-1, 0, 1]]}}, False),
        ({"gamma": 2}, False),
        ({"expr": "v * 2"}, False),
        ("linearize", False),
    ],
    ids=str,
)
def test_a_stage_drops_only_what_it_makes_false(millrace, described, stage, keeps_quantity):
    result = result_of(millrace, [stage])
    band = result.GetRasterBand(2)
    assert quantity(band) == ((0.0002, -0.1, "W/m²") if keeps_quantity else (None, None, ""))
    assert band.GetDescription() == "nir & more"
    assert band.GetMetadata() == {"WAVELENGTH": "1400"}
    assert result.GetProjection() == described.GetProjection()


def test_another_nodata_value_drops_the_statistics(millrace, described):
    for keys in [{"output": {"nodata": 9}}, {"input": {"path": "in.tif", "nodata": "none"}}]:
        result = result_of(millrace, [], **keys)
        assert result.GetRasterBand(1).GetMetadata() == {"WAVELENGTH": "700"}


def test_a_formula_keeps_the_name_of_the_one_band_that_it_reads(millrace, described):
    result = result_of(millrace, [{"expr": ["v[1] * 2", "v[0] - v[1]", "v[0]"]}])
    names = [result.GetRasterBand(number).GetDescription() for number in (1, 2, 3)]
    assert names == ["nir & more", "", "red <edge>"]


def test_unscale_applies_each_bands_scale_and_offset(millrace, described):
    result = result_of(millrace, [], input={"path": "in.tif", "unscale": True})
    stored = described.ReadAsArray()
    expected = np.where(stored == 7, np.nan, stored * np.array([1e-4, 2e-4])[:, None, None] - 0.1)
    assert result.ReadAsArray().dtype == np.float32
    within = Tolerance("The scale and the offset are applied in float32.", absolute=1e-6)
    assert_close(result.ReadAsArray(), expected, within)
    assert quantity(result.GetRasterBand(1)) == (None, None, "W/m²")


def test_metadata_none_leaves_only_nodata(millrace, described):
    result = result_of(millrace, [], output={"metadata": "none"})
    assert result.GetGeoTransform(can_return_null=True) is None
    assert result.GetMetadata() == {}
    assert result.GetRasterBand(1).GetNoDataValue() == 7


DIFFERENCE = {"stages": [{"expr": "a - b"}], "inputs": {"a": "a.tif", "b": "b.tif"}}


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"pixels": np.zeros((1, 20, 30), np.uint8)}, ["60x40", "30x20"]),
        ({"projection": "EPSG:32619"}, ["CRS", "EPSG:32618", "EPSG:32619"]),
        ({"projection": "EPSG:4326"}, ["CRS", "EPSG:4326"]),
        ({"transform": (500_005, 10, 0, 4_100_000, 0, -10)}, ["grids", "500000", "500005"]),
        ({"transform": (500_000, 20, 0, 4_100_000, 0, -20)}, ["grids", "10 by -10", "20 by -20"]),
    ],
)
def test_images_that_differ_are_not_combined(millrace, other, words):
    write_raster(millrace.folder / "a.tif")
    write_raster(millrace.folder / "b.tif", **other)
    millrace.refuse([millrace.job(**DIFFERENCE)], WRONG_JOB, '"a"', '"b"', *words)


@pytest.mark.parametrize(
    "other",
    [
        {"transform": (500_000.0001, 10.0000001, 0, 4_100_000, 0, -10)},
        {"edit": as_points},
        {"transform": None, "projection": None},
    ],
    ids=["rounded", "from centres", "not georeferenced"],
)
def test_images_on_one_grid_are_combined(millrace, other):
    write_raster(millrace.folder / "a.tif", **other)
    write_raster(millrace.folder / "b.tif")
    grid = result_of(millrace, **DIFFERENCE).GetGeoTransform()
    assert grid == (other.get("transform") or NORTH_UP)


def test_a_coarse_band_resized_like_a_fine_one_is_on_its_grid(millrace):
    write_raster(millrace.folder / "a.tif")
    coarse = (500_000, 20, 0, 4_100_000, 0, -20)
    write_raster(millrace.folder / "b.tif", np.ones((1, 20, 30), np.uint16), coarse)
    stages = [{"resize": {"like": "a"}, "from": "b"}, {"expr": "v + a"}]
    assert result_of(millrace, stages, inputs=DIFFERENCE["inputs"]).GetGeoTransform() == NORTH_UP


@pytest.mark.parametrize(
    ("tag", "words"),
    [
        ((34735, "H", 8, (1, 1, 0, 9, 1024, 0, 1, 1)), "damaged georeferencing"),
        ((34735, "H", 8, (1, 1, 0, 1, 3078, 34736, 5, 60_000)), "damaged georeferencing"),
        ((50844, "d", 2, (1, 2)), "damaged georeferencing"),
        ((42112, "s", 0, "<GDALMetadata><Item"), "damaged GDAL metadata"),
    ],
)
def test_damaged_metadata_is_named_and_the_pixels_are_read(millrace, tag, words):
    pixels = np.arange(12, dtype=np.uint8).reshape(3, 4)
    tifffile.imwrite(millrace.folder / "in.tif", pixels, extratags=[tag])
    process = millrace.attempt(millrace.job())
    assert words in process.stderr
    assert (tifffile.imread(millrace.folder / "out.tif") == pixels).all()


def test_each_channel_of_an_ome_tiff_keeps_its_scale(millrace, described):
    millrace.run("-i", "in.tif", "-o", "channels.ome.tif")
    result = result_of(millrace, [], input="channels.ome.tif")
    assert quantity(result.GetRasterBand(2)) == quantity(described.GetRasterBand(2))


def test_a_nodata_colour_is_a_mask(millrace):
    pixels = np.full((3, 40, 60), 100, np.uint8)
    pixels[:, 10:20, 10:20] = 0
    pixels[0] = 0
    write_raster(
        millrace.folder / "in.tif",
        pixels,
        edit=lambda d: d.SetMetadataItem("NODATA_VALUES", "0 0 0"),
    )
    result = result_of(millrace, [BLUR])
    np.testing.assert_array_equal(result.ReadAsArray(), pixels)
    np.testing.assert_array_equal(
        result.GetRasterBand(1).GetMaskBand().ReadAsArray() > 0, pixels[1] > 0
    )
