"""World files, .aux.xml and the other files in which GIS programs keep an image's metadata."""

import numpy as np
import pytest
from PIL import Image

from geo import NORTH_UP, crs, gdal, open_raster, write_raster
from harness import WRONG_JOB, names_in
from tolerances import LAST_BITS, SAME_GRID, assert_close

PIXELS = (np.arange(40 * 60).reshape(40, 60) % 251).astype(np.uint8)
WORLD = "10\n0\n0\n-10\n500005\n4099995\n"
MAPINFO = """!table
!version 300
Definition Table
  File "in.tif"
  Type "RASTER"
  (500000,4100000) (0,0) Label "Pt 1",
  (500600,4100000) (60,0) Label "Pt 2",
  (500600,4099600) (60,40) Label "Pt 3"
  CoordSys Earth Projection 8, 104, "m", -75, 0, 0.9996, 500000, 0
"""


def beside(millrace, image, **sidecars):
    """Writes an image that states nothing, and a file for each ending."""
    Image.fromarray(PIXELS).save(millrace.folder / image)
    for ending, text in sidecars.items():
        name = f"{image}.aux.xml" if ending == "xml" else f"in.{ending}"
        (millrace.folder / name).write_text(text)
    return image


def result_of(millrace, source, *stages):
    process = millrace.attempt(millrace.job(stages, input=source))
    assert (process.returncode, process.stderr) == (0, "")
    return open_raster(millrace.folder / "out.tif")


@pytest.mark.parametrize(
    ("image", "ending", "text"),
    [
        ("in.tif", "tfw", WORLD),
        ("in.tif", "tifw", WORLD),
        ("in.png", "PGW", WORLD),
        ("in.jpg", "jgw", WORLD),
        ("in.bmp", "wld", WORLD),
        ("in.tif", "tab", MAPINFO),
        (
            "in.png",
            "xml",
            f"<PAMDataset><GeoTransform>{str(NORTH_UP)[1:-1]}</GeoTransform></PAMDataset>",
        ),
    ],
    ids=lambda value: value[:6],
)
def test_a_transform(millrace, image, ending, text):
    result = result_of(millrace, beside(millrace, image, **{ending: text}))
    assert_close(result.GetGeoTransform(), NORTH_UP, SAME_GRID)


def test_a_slope_is_in_the_units_of_the_world_file(millrace):
    heights = 30 * np.indices((1, 40, 60))[2].astype(np.float32)
    write_raster(millrace.folder / "in.tif", heights, transform=None, projection=None)
    (millrace.folder / "in.tfw").write_text(WORLD.replace("10\n", "30\n"))
    assert_close(result_of(millrace, "in.tif", "slope").ReadAsArray()[20, 30], 45, LAST_BITS)


def test_a_prj_file_gives_the_crs(millrace):
    esri = crs("EPSG:32618").ExportToWkt(["FORMAT=WKT1_ESRI"])
    result = result_of(millrace, beside(millrace, "in.png", pgw=WORLD, prj=esri))
    assert result.GetSpatialRef().IsSame(crs("EPSG:32618"))


def test_what_an_aux_xml_states_wins_as_in_gdal(millrace):
    write_raster(millrace.folder / "in.tif", PIXELS[None])
    (millrace.folder / "in.tif.aux.xml").write_text(
        """<PAMDataset><SRS>EPSG:32619</SRS><PAMRasterBand band="1">
        <NoDataValue>7</NoDataValue><Scale>0.5</Scale><Description>rain</Description>
        </PAMRasterBand></PAMDataset>"""
    )
    result = result_of(millrace, "in.tif")
    band = result.GetRasterBand(1)
    assert (band.GetNoDataValue(), band.GetScale(), band.GetDescription()) == (7, 0.5, "rain")
    assert result.GetSpatialRef().IsSame(crs("EPSG:32619"))
    assert result.GetGeoTransform() == NORTH_UP


def test_a_viewers_statistics_change_nothing(millrace):
    result_of(millrace, beside(millrace, "in.png"))
    plain = (millrace.folder / "out.tif").read_bytes()
    gdal.Info(str(millrace.folder / "in.png"), stats=True)
    assert "in.png.aux.xml" in names_in(millrace.folder)
    result_of(millrace, "in.png")
    assert (millrace.folder / "out.tif").read_bytes() == plain


def test_a_mask_file(millrace):
    write_raster(millrace.folder / "in.tif", PIXELS[None])
    source = open_raster(millrace.folder / "in.tif")
    source.CreateMaskBand(gdal.GMF_PER_DATASET)
    source.GetRasterBand(1).GetMaskBand().WriteArray(255 * np.uint8(PIXELS > 50))
    del source
    assert "in.tif.msk" in names_in(millrace.folder)
    result = result_of(millrace, "in.tif", {"box_blur": 1})
    assert np.array_equal(result.GetRasterBand(1).GetMaskBand().ReadAsArray() > 0, PIXELS > 50)


def test_an_overview_file_gives_levels(millrace):
    write_raster(millrace.folder / "in.tif", PIXELS[None])
    open_raster(millrace.folder / "in.tif").BuildOverviews("AVERAGE", [2, 4])
    result = result_of(millrace, {"path": "in.tif", "level": 2})
    source = open_raster(millrace.folder / "in.tif")
    assert np.array_equal(
        result.ReadAsArray(), source.GetRasterBand(1).GetOverview(1).ReadAsArray()
    )
    assert result.GetGeoTransform()[1] == 40


def test_an_overview_keeps_the_crs_of_a_prj_file(millrace):
    beside(millrace, "in.tif", tfw=WORLD, prj=crs("EPSG:32618").ExportToWkt())
    open_raster(millrace.folder / "in.tif").BuildOverviews("AVERAGE", [2])
    result = result_of(millrace, {"path": "in.tif", "level": 1})
    assert result.GetSpatialRef().IsSame(crs("EPSG:32618"))


def test_an_rpc_file(millrace):
    terms = ["LINE_NUM", "LINE_DEN", "SAMP_NUM", "SAMP_DEN"]
    lines = [f"{name}_COEFF_{n}: {n}" for name in terms for n in range(1, 21)]
    for name in "LINE", "SAMP", "LAT", "LONG", "HEIGHT":
        lines += [f"{name}_OFF: 12", f"{name}_SCALE: 34"]
    beside(millrace, "in.tif")
    (millrace.folder / "in_RPC.TXT").write_text("\n".join(lines))
    assert float(result_of(millrace, "in.tif").GetMetadata("RPC")["LINE_OFF"]) == 12


def test_the_gml_of_a_jpeg_2000(millrace):
    write_raster(millrace.folder / "in.tif", PIXELS[None])
    options = ["GeoJP2=NO", "REVERSIBLE=YES", "QUALITY=100"]
    gdal.Translate(
        str(millrace.folder / "in.jp2"), str(millrace.folder / "in.tif"), creationOptions=options
    )
    (millrace.folder / "in.jp2.aux.xml").unlink(missing_ok=True)
    result = result_of(millrace, "in.jp2")
    assert result.GetGeoTransform() == NORTH_UP
    assert result.GetSpatialRef().IsSame(crs("EPSG:32618"))


def test_a_world_file_describes_the_stored_pixels_of_a_turned_photograph(millrace):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(PIXELS).save(millrace.folder / "in.jpg", exif=exif)
    (millrace.folder / "in.jgw").write_text(WORLD)
    result = result_of(millrace, "in.jpg", {"warp": {"filter": "nearest"}})
    assert result.GetGeoTransform() == NORTH_UP
    assert np.array_equal(
        result.ReadAsArray(), open_raster(millrace.folder / "in.jpg").ReadAsArray()
    )


def test_resuming_notices_a_new_world_file(millrace):
    job = millrace.job(input=beside(millrace, "in.png", pgw=WORLD))
    millrace.run(job, "--resume")
    (millrace.folder / "in.pgw").write_text(WORLD.replace("10\n", "20\n"))
    millrace.run(job, "--resume")
    assert open_raster(millrace.folder / "out.tif").GetGeoTransform()[1] == 20


def test_without_gdal_a_sidecar_is_named(millrace):
    millrace.environment["MILLRACE_GDAL"] = "libabsent.so"
    process = millrace.attempt(millrace.job(input=beside(millrace, "in.png", pgw=WORLD)))
    assert process.returncode == 0
    assert "in.pgw (GDAL is not installed)" in process.stderr


@pytest.mark.parametrize(("name", "world_file"), [("out.png", "out.pgw"), ("out.jpg", "out.jgw")])
def test_an_output_with_a_world_file(millrace, name, world_file):
    turned = (500_000, 9, 2, 4_100_000, 1, -9)
    write_raster(millrace.folder / "in.tif", PIXELS[None], turned)
    process = millrace.attempt("-i", "in.tif", "-o", name, "-O", "world_file=true")
    assert (process.returncode, process.stderr) == (0, "")
    assert world_file in names_in(millrace.folder)
    result = open_raster(millrace.folder / name)
    assert result.GetGeoTransform() == turned
    assert result.GetSpatialRef().IsSame(crs("EPSG:32618"))


def test_a_world_file_follows_its_image(millrace):
    write_raster(millrace.folder / "in.tif", PIXELS[None])
    arguments = ["-i", "in.tif", "-o", "out.png"]
    for _ in range(2):
        millrace.run(*arguments, "-O", "world_file=true", "--resume")
        (millrace.folder / "out.pgw").rename(millrace.folder / "older")
    (millrace.folder / "older").rename(millrace.folder / "out.pgw")
    millrace.run(*arguments, "-s", "resize: 0.5")
    assert open_raster(millrace.folder / "out.png").GetGeoTransform()[1] == 20


def test_the_world_file_of_an_input_is_not_replaced(millrace):
    arguments = ["-i", beside(millrace, "in.jpg", jgw=WORLD), "-s", "resize: 0.5", "-o", "in.jpeg"]
    millrace.refuse(arguments, WRONG_JOB, "in.jgw", "an input reads")


def test_a_world_file_needs_a_transform(millrace):
    arguments = ["-i", beside(millrace, "in.tif"), "-o", "out.png", "-O", "world_file=true"]
    millrace.refuse(arguments, WRONG_JOB, "out.png", "no transform")


def test_an_input_is_given_its_place(millrace):
    source = {"path": beside(millrace, "in.png"), "crs": "EPSG:32618", "transform": NORTH_UP}
    result = result_of(millrace, source)
    assert result.GetGeoTransform() == NORTH_UP
    assert result.GetSpatialRef().IsSame(crs("EPSG:32618"))
