"""Faults that users of other tools have met, each at the smallest size that can show it.

tests/slow repeats at full size those that take gigabytes. These are tested with their features:

| Fault                               | Test                                                       |
|-------------------------------------|------------------------------------------------------------|
| Planes are dropped                  | test_planes.py, `an_ome_stack_keeps_its_axes`              |
| 15-bit values are doubled           | test_formats.py, `jpeg_2000_keeps_15_bit_values`           |
| A launch fails for lack of memory   | tests/run/recovery_test.cpp, "memory that is refused"      |
| A full disk or a signal looks fine  | test_failures.py, `a_full_disk` and `a_signal`             |
| A file outgrows 4 GiB               | tests/formats, "BigTIFF is chosen"                         |
"""

import json
import os
import subprocess
import zlib
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageCms
import pytest
import tifffile

from harness import FAILED, WRONG_JOB, assert_matches, reference
from pictures import GDAL_NODATA, Picture, noise
from reference.image import Tolerance
from tolerances import FLOAT_ROUNDING, LAST_BITS, assert_close, jpeg_loss, unless_exact

MIB = 2**20
SMALL_BUDGET = ["--device-memory", "16MiB", "--host-memory", "16MiB"]
ORIENTATION = 274


def assert_within_small_budget(report):
    assert 0 < report["memory"]["device_peak_bytes"] <= 16 * MIB
    assert report["memory"]["host_peak_bytes"] <= 16 * MIB


def test_no_seams(millrace):
    picture = Picture(noise(1031, 769, 1))
    stages = [
        {"median": 1},
        {"gaussian_blur": 1.5},
        {"convolve": [[0, -1, 0], [-1, 6, -1], [0, -1, 0]]},
    ]
    millrace.write(picture)
    job = millrace.job(stages, output={"type": "float32", "tile": 16})
    results, chunk_counts = set(), set()
    for flags in (
        ["--chunk", "2048x2048"],
        ["--chunk", "64x48"],
        ["--chunk", "1031x16", "--buffers", "1"],
        ["--chunk", "80x769", "--threads", "1"],
        ["--device-memory", "2MiB"],
    ):
        chunk_counts.add(millrace.run(job, *flags)["items"][0]["chunks"])
        results.add(millrace.read().samples.tobytes())
    assert len(chunk_counts) >= 4
    assert len(results) == 1
    assert_matches(
        millrace.read(),
        reference(picture.image, *stages).with_type("float32"),
        within=FLOAT_ROUNDING,
    )


@pytest.mark.parametrize("edge", ["clamp", "mirror", "zero"])
def test_a_halo_wider_than_the_chunk(millrace, edge):
    blur = [{"gaussian_blur": {"sigma": 80 / 3, "edge": edge}}]
    picture = Picture(noise(129, 129, 1, "float32"))
    [whole] = millrace.check_branches(picture, blur, tile=16, within=FLOAT_ROUNDING)
    [chunked] = millrace.branches(picture, blur, "--chunk", "64x64", tile=16)
    assert millrace.report()["items"][0]["chunks"] == 9
    assert np.array_equal(chunked.samples, whole.samples)


@pytest.mark.parametrize("edge", ["clamp", "mirror", "zero"])
def test_a_halo_wider_than_the_image(millrace, edge):
    stages = [
        {"median": {"radius": 3, "edge": edge}},
        {"gaussian_blur": {"sigma": 1, "edge": edge}},
    ]
    for width, height in [(1, 1), (5, 2)]:
        millrace.check_branches(Picture(noise(width, height, 1)), stages, within=FLOAT_ROUNDING)


def test_a_wide_halo_still_streams(large):
    # One chunk with its halo is larger than the budget.
    picture = Picture(noise(1400, 1300, 1, "float32"))
    large.check_chain(
        picture, [{"gaussian_blur": 200}], "--device-memory", "4MiB", within=FLOAT_ROUNDING
    )
    assert large.report()["memory"]["device_peak_bytes"] <= 4 * MIB


def test_a_thumbnail_does_not_need_the_whole_image(large):
    y, x = np.ogrid[:4000, :5000]
    picture = Picture((x // 9 + y // 7).astype(np.uint8)[..., np.newaxis])
    large.check_chain(picture, [{"resize": {"width": 20}}], *SMALL_BUDGET, within=FLOAT_ROUNDING)
    assert_within_small_budget(large.report())


@pytest.mark.parametrize(("width", "height"), [(400_000, 5), (5, 400_000)])
def test_very_long_images(large, width, height):
    picture = Picture(noise(width, height, 1))
    large.write(picture)
    stage = {"gaussian_blur": 1.5}
    large.run(large.job([stage], output={"tile": 16}), *SMALL_BUDGET)
    assert_within_small_budget(large.report())
    assert_matches(large.read(), reference(picture.image, stage), within=FLOAT_ROUNDING)


def test_a_crop_across_tiles(millrace):
    samples = noise(700, 500)
    millrace.write(Picture(samples), tile=(240, 240), compression="zlib")
    report = millrace.run(millrace.job([{"crop": {"x": 10, "y": 0, "width": 240, "height": 240}}]))
    assert np.array_equal(millrace.read().samples, samples[:240, 10:250])
    assert report["items"][0]["decoded_ratio"] <= 1.1


def test_a_marker_past_four_gigapixels_is_found(millrace):
    side, tile = 65537, 1024
    blank = zlib.compress(bytes(tile * tile))
    marked = zlib.compress(b"\x2a" + bytes(tile * tile - 1))
    tifffile.imwrite(
        millrace.folder / "in.tif",
        iter([blank] * (65 * 65 - 1) + [marked]),
        shape=(side, side),
        dtype="uint8",
        tile=(tile, tile),
        compression="zlib",
    )
    millrace.run(millrace.job([{"crop": {"x": side - 2, "y": side - 2, "width": 2, "height": 2}}]))
    assert millrace.read().samples.ravel().tolist() == [0, 0, 0, 42]


@pytest.mark.parametrize(
    "stage", [{"flip": "vertical"}, {"rotate": 90}, {"rotate": 30}, {"stretch": {}}], ids=str
)
def test_a_png_may_be_read_out_of_order(millrace, stage):
    picture = Picture(noise(2000, 1500, 1) // 2)
    PIL.Image.fromarray(picture.samples[..., 0]).save(millrace.folder / "in.png", compress_level=1)
    budget = ["--device-memory", "2MiB", "--host-memory", "16MiB"]  # Less than the image.
    report = millrace.run(millrace.job([stage], input="in.png"), *budget)
    assert_within_small_budget(report)
    assert report["items"][0]["chunks"] > 4
    assert_matches(
        millrace.read(), reference(picture.image, stage), within=unless_exact(FLOAT_ROUNDING, stage)
    )


@pytest.mark.parametrize("cap_mib", [4, 6, 64])
def test_a_head_start_keeps_to_the_cap(millrace, cap_mib):
    picture = Picture(noise(2000, 1500))
    millrace.write(picture, tile=(256, 256), compression="zlib")
    millrace.device = "auto"
    report = millrace.run(millrace.job(), "--host-memory", cap_mib * MIB)
    assert (
        report["memory"]["host_peak_bytes"]
        <= report["memory"]["host_budget_bytes"]
        == cap_mib * MIB
    )
    assert np.array_equal(millrace.read().samples, picture.samples)


def test_one_strip_holds_the_whole_image(millrace):
    samples = noise(900, 1100, 1)
    PIL.Image.fromarray(samples[..., 0]).save(
        millrace.folder / "in.tif", compression="tiff_lzw", strip_size=samples.size
    )
    report = millrace.run(millrace.job(), "--chunk", "512x512")
    assert np.array_equal(millrace.read().samples, samples)
    assert report["items"][0]["decoded_ratio"] <= 1.1


@pytest.mark.parametrize("name", ["in.jpg", "in.tif"])
def test_every_orientation_ends_the_same_way_up(millrace, name):
    # Flat blocks of 8 x 8 come through JPEG unchanged.
    upright = noise(5, 3, 1)[..., 0].repeat(8, axis=0).repeat(8, axis=1)
    stored_forms = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    stored_forms += [upright.T, upright.T[::-1], upright.T[::-1, ::-1], upright.T[:, ::-1]]
    for orientation, stored in enumerate(stored_forms, start=1):
        exif = PIL.Image.Exif()
        exif[ORIENTATION] = orientation
        quality = {"quality": 100} if name == "in.jpg" else {}
        PIL.Image.fromarray(stored).save(millrace.folder / name, exif=exif, **quality)
        millrace.run("-i", name, "-o", "out.png")
        with PIL.Image.open(millrace.folder / "out.png") as result:
            assert np.array_equal(result, upright), orientation
            assert result.getexif().get(ORIENTATION, 1) == 1


def test_absent_tiles_are_nodata(millrace):
    tile = noise(16, 16) | 1
    tifffile.imwrite(
        millrace.folder / "in.tif",
        iter([tile, None, None, tile]),
        shape=(32, 32, 3),
        dtype="uint8",
        tile=(16, 16),
        compression="zlib",
        extratags=[(GDAL_NODATA, "s", 0, "200")],
    )
    millrace.run(millrace.job())
    expected = np.full((32, 32, 3), 200)
    expected[:16, :16] = expected[16:, 16:] = tile
    assert np.array_equal(millrace.read().samples, expected)
    assert millrace.read().nodata == 200


def test_georeferencing_is_not_lost(millrace):
    gdal = pytest.importorskip("osgeo.gdal")
    millrace.write(Picture(noise(60, 40)), "plain.tif")
    place = "-a_srs EPSG:32618 -a_ullr 1000 9000 1600 8600 -a_nodata 0"
    gdal.Translate(
        *(str(millrace.folder / name) for name in ("in.tif", "plain.tif")), options=place
    )
    millrace.run(millrace.job([{"gaussian_blur": 1.5}, {"crop": 4}, {"resize": 0.5}]))
    result = gdal.Open(str(millrace.folder / "out.tif"))
    assert result.GetSpatialRef().GetAuthorityCode(None) == "32618"
    assert result.GetRasterBand(1).GetNoDataValue() == 0
    assert result.GetGeoTransform() == (1040, 20, 0, 8960, 0, -20)


def test_a_slides_pixel_size_is_not_lost(millrace):
    description = "Aperio Image Library v11\r\n480x240 (240x240)|AppMag = 20|MPP = 0.4990"
    millrace.write(Picture(noise(480, 240)), "in.svs", tile=(240, 240), description=description)
    millrace.run(millrace.job([{"resize": 0.5}], input="in.svs"))
    with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
        tags = tiff.pages.first.tags
        assert tags["ResolutionUnit"].value == tifffile.RESUNIT.CENTIMETER
        for pixels, centimetres in (tags["XResolution"].value, tags["YResolution"].value):
            within = Tolerance("TIFF stores a resolution as a fraction.", relative=1e-6)
            assert_close(10_000 * centimetres / pixels, 0.998, within)


@pytest.mark.parametrize("name", ["out.tif", "out.png"])
def test_the_profile_is_not_lost(millrace, name):
    profile = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
    PIL.Image.fromarray(noise()).save(millrace.folder / "in.png", icc_profile=profile)
    millrace.run("-i", "in.png", "-s", "unsharp: 1", "-o", name)
    with PIL.Image.open(millrace.folder / name) as result:
        assert result.info["icc_profile"] == profile


@pytest.mark.parametrize("layout", ["pyramid", "cog", "ome"])
def test_every_level_has_the_tags_of_its_codec(millrace, layout):
    gdal = pytest.importorskip("osgeo.gdal")
    millrace.write(Picture(np.tile(np.arange(0, 512, 2, np.uint16), (32, 1))[..., np.newaxis]))
    millrace.run(millrace.job(output={"layout": layout, "compression": "lzw", "tile": 32}))
    result = gdal.Open(str(millrace.folder / "out.tif"))
    assert result.GetMetadataItem("PREDICTOR", "IMAGE_STRUCTURE") == "2"
    for index, scale in enumerate([2, 4, 8]):
        level = result.GetRasterBand(1).GetOverview(index).ReadAsArray()
        assert (level == np.arange(scale - 1, 512, 2 * scale)).all()


def test_a_wide_median_is_planned_in_short_launches(millrace):
    stages = [{"mandelbrot": {"width": 8192, "height": 8192}}, {"median": 25}]
    job = millrace.job(stages, input=None)
    [planned] = json.loads(millrace.succeed("plan", job, "--device", millrace.device, "--json"))[
        "passes"
    ]
    ceilings = {ceiling["limit"]: ceiling["chunk"] for ceiling in planned["ceilings"]}
    assert np.prod(planned["chunk"]) <= np.prod(ceilings["max_launch_ms"]) < 8192**2


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png", "cut.tif"])
def test_a_cut_off_file_does_not_turn_black(millrace, name):
    path = millrace.folder / name
    if path.suffix == ".tif":
        millrace.write(Picture(noise(600, 600)), name, tile=(64, 64), compression="zlib")
    else:
        PIL.Image.fromarray(noise(600, 600)).save(path)
    os.truncate(path, path.stat().st_size // 2)
    millrace.refuse([millrace.job(input=name)], FAILED, name)


def test_no_dark_fringes(millrace):
    y, x = np.mgrid[:64, :64]
    disc = np.hypot(x - 32, y - 32) < 15
    picture = Picture(np.dstack([disc * np.uint8(255)] * 4), last_band="unassalpha")
    for result in millrace.branches(picture, [{"gaussian_blur": 1.5}, {"resize": 0.6}]):
        alpha = result.samples[..., 3]
        assert ((alpha > 0) & (alpha < 255)).any()
        assert (result.samples[alpha > 0][:, :3] == 255).all()


def test_infrared_is_not_taken_for_alpha(millrace):
    samples = noise(bands=4)
    samples[:, :30, 3] = 0
    picture = Picture(samples, last_band="unspecified")
    assert (
        millrace.check_chain(picture, [{"gaussian_blur": 1.5}], within=FLOAT_ROUNDING).last_band
        == "unspecified"
    )


def test_sixteen_bits_are_not_cut_to_eight(millrace):
    ramp = np.arange(65536, dtype=np.uint16).reshape(256, 256)
    millrace.write(Picture(ramp[..., np.newaxis]))
    millrace.run("-i", "in.tif", "-o", "out.png")
    assert np.array_equal(PIL.Image.open(millrace.folder / "out.png"), ramp)
    millrace.refuse(["-i", "in.tif", "-o", "out.jpg"], WRONG_JOB, "uint16", "`rescale: uint8`")
    millrace.run("-i", "in.tif", "-s", "rescale: uint8", "-o", "out.jpg")
    written = np.asarray(PIL.Image.open(millrace.folder / "out.jpg"))
    assert_close(written, ramp / 257, jpeg_loss(1.999))


@pytest.mark.parametrize(("sample_type", "nodata"), [("int16", -32767), ("float32", np.nan)])
def test_nodata_stays_out_of_the_sums(millrace, sample_type, nodata):
    plain = np.full((64, 64, 1), 100, sample_type)
    plain[20:40, 20:40] = nodata
    picture = Picture(plain, nodata=None if np.isnan(nodata) else nodata)
    results = millrace.branches(picture, [{"gaussian_blur": 1.5}, {"resize": 0.5}])
    for result, hole in zip(results, [slice(20, 40), slice(10, 20)], strict=True):
        expected = np.full(result.samples.shape, 100.0)
        expected[hole, hole] = np.nan
        within = Tolerance("The weights are summed in float32.", relative=1e-5)
        assert_close(result.image.pixels, expected, within)


def test_integers_do_not_wrap(millrace):
    millrace.write(Picture(np.full((4, 4, 1), 60000, np.uint16)), "red.tif")
    millrace.write(Picture(np.full((4, 4, 1), 20000, np.uint16)), "nir.tif")
    inputs = {"red": "red.tif", "nir": "nir.tif"}
    millrace.run(millrace.job([{"expr": "(nir - red) / (nir + red)"}], inputs=inputs))
    assert_close(millrace.read().samples, -0.5, LAST_BITS)


def test_a_locale_with_a_decimal_comma(millrace, tmp_path_factory):
    if not Path("/usr/share/i18n/locales/de_DE").exists():
        pytest.skip("needs the locales package")
    locales = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", locales / "de_DE.UTF-8"], check=True)
    picture, stages = Picture(noise(bands=1)), [{"gaussian_blur": 1.5}, {"expr": "v * 1.500"}]
    plain = millrace.chain(picture, stages)
    millrace.environment |= {"LOCPATH": str(locales), "LC_ALL": "de_DE.UTF-8"}
    assert np.array_equal(millrace.chain(picture, stages).samples, plain.samples)


@pytest.mark.parametrize("link", [None, os.symlink, os.link], ids=["path", "symbolic", "hard"])
def test_the_output_may_not_be_the_input(millrace, link):
    millrace.write(Picture(noise()))
    name = "link.tif" if link else "in.tif"
    if link:
        link(millrace.folder / "in.tif", millrace.folder / name)
    millrace.refuse(["-i", "in.tif", "-o", name], WRONG_JOB, name, "input")
