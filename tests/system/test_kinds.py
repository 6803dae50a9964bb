"""A TIFF is a picture, a measurement or labels, and is read, reduced and written as one."""

import json

import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from fault_injection import build_driver
from gdal_oracle import gdal_levels, gdal_masks
from geo import NORTH_UP, crs, gdal, open_raster, write_raster
from harness import FAILED, WRONG_JOB
from pictures import Picture, noise
from tolerances import assert_close, jpeg_loss

COLOURS = {10: (0, 100, 0, 255), 80: (0, 0, 200, 255)}
GREEN = np.zeros((3, 256), np.uint16)
GREEN[1] = np.arange(256) * 257


def kind_of(millrace, name):
    return json.loads(millrace.succeed("info", name, "--json"))["kind"]


def write_geotiff(path, pixels, *options, edit=None):
    """One band, with GDAL's creation options."""
    type_code = gdal.GDT_Byte if pixels.dtype == np.uint8 else gdal.GDT_UInt16
    driver = gdal.GetDriverByName("GTiff")
    dataset = driver.Create(str(path), *pixels.shape[::-1], 1, type_code, list(options))
    dataset.SetGeoTransform(NORTH_UP)
    dataset.SetSpatialRef(crs("EPSG:32618"))
    if edit:
        edit(dataset.GetRasterBand(1))
    dataset.GetRasterBand(1).WriteArray(pixels)


def write_land_cover(millrace, sample_type="uint8", nodata=None):
    classes = np.random.default_rng(1).choice(list(COLOURS), (70, 90)).astype(sample_type)

    def describe(band):
        table = gdal.ColorTable()
        for code, colour in COLOURS.items():
            table.SetColorEntry(code, colour)
        band.SetColorTable(table)
        if nodata is not None:
            band.SetNoDataValue(nodata)

    write_geotiff(millrace.folder / "in.tif", classes, edit=describe)
    return classes


def assert_has_class_colours(path):
    dataset = open_raster(path)
    table = dataset.GetRasterBand(1).GetColorTable()
    assert {code: table.GetColorEntry(code) for code in COLOURS} == COLOURS


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"metadata": None}, "picture"),
        ({"metadata": None, "colormap": GREEN}, "picture"),
        ({}, "measurement"),
        ({"ome": True}, "measurement"),
        ({"imagej": True, "colormap": GREEN}, "measurement"),
        ({"metadata": None, "extratags": [(42113, "s", 0, "0")]}, "measurement"),
    ],
)
def test_the_file_implies_the_kind(millrace, options, kind):
    tifffile.imwrite(millrace.folder / "in.tif", noise(bands=1)[..., 0], **options)
    assert kind_of(millrace, "in.tif") == kind
    assert f"kind         {kind}" in millrace.succeed("info", "in.tif")


@pytest.mark.parametrize(("item", "value"), [("LAYER_TYPE", "thematic"), ("flag_meanings", "a b")])
def test_class_names_make_labels(millrace, item, value):
    write_raster(millrace.folder / "plain.tif")
    write_raster(
        millrace.folder / "in.tif",
        edit=lambda dataset: dataset.GetRasterBand(1).SetMetadataItem(item, value),
    )
    assert [kind_of(millrace, name) for name in ("plain.tif", "in.tif")] == [
        "measurement",
        "labels",
    ]
    millrace.run("-i", "in.tif", "-s", "gaussian_blur: 1", "-o", "out.tif")
    assert kind_of(millrace, "out.tif") == "measurement"


@pytest.mark.parametrize("sample_type", ["uint8", "uint16"])
def test_a_class_map_keeps_its_codes_and_palette_in_every_level(millrace, sample_type):
    classes = write_land_cover(millrace, sample_type)
    millrace.run("-i", "in.tif", "-o", "out.tif", "-O", "layout=cog", "-O", "tile=16")
    full, *levels = gdal_levels(millrace.folder / "out.tif")
    np.testing.assert_array_equal(full[..., 0], classes, strict=True)
    commonest = np.where((classes == 80).reshape(35, 2, 45, 2).sum(axis=(1, 3)) > 2, 80, 10)
    np.testing.assert_array_equal(levels[0][..., 0], commonest)
    assert all(set(np.unique(level)) <= {10, 80} for level in levels)
    assert_has_class_colours(millrace.folder / "out.tif")
    assert kind_of(millrace, "out.tif") == "labels"


def test_a_formula_finds_a_class(millrace):
    classes = write_land_cover(millrace)
    millrace.run(millrace.job([{"expr": "v == 80"}]))
    np.testing.assert_array_equal(millrace.read().samples[..., 0], classes == 80)


def test_a_resized_class_map_has_no_new_class(millrace):
    write_land_cover(millrace)
    millrace.run(millrace.job([{"resize": 0.7}]))
    assert np.unique(millrace.read().samples).tolist() == [10, 80]
    assert_has_class_colours(millrace.folder / "out.tif")


@pytest.mark.parametrize("key", ["kind=picture", "palette=rgb"])
def test_a_class_map_can_be_read_as_its_colours(millrace, key):
    classes = write_land_cover(millrace)
    millrace.run(millrace.job(), "-I", key)
    expected = np.where(classes[..., None] == 80, COLOURS[80][:3], COLOURS[10][:3])
    np.testing.assert_array_equal(millrace.read().samples, expected)


def test_jpeg_compression_gets_a_class_maps_colours_and_a_mask(millrace):
    classes = write_land_cover(millrace, nodata=10)
    millrace.run("-i", "in.tif", "-o", "out.tif", "-O", "compression=jpeg", "-O", "quality=100")
    [colours], [valid] = (read(millrace.folder / "out.tif") for read in (gdal_levels, gdal_masks))
    np.testing.assert_array_equal(valid, classes == 80)
    assert_close(colours[valid], COLOURS[80][:3], jpeg_loss(4))


def test_labels_declared_by_the_job_stay_labels(millrace):
    millrace.write(Picture(noise(bands=1, sample_type="uint16") % 3 * 1000))
    millrace.run(millrace.job(output={"layout": "pyramid", "tile": 16}), "-I", "kind=labels")
    for level in gdal_levels(millrace.folder / "out.tif"):
        assert set(np.unique(level)) <= {0, 1000, 2000}
    assert kind_of(millrace, "out.tif") == "labels"


def test_class_names_in_a_sidecar_make_labels(millrace):
    write_raster(
        millrace.folder / "in.tif",
        edit=lambda dataset: dataset.GetRasterBand(1).SetCategoryNames(["water", "forest"]),
    )
    assert kind_of(millrace, "in.tif") == "labels"


@pytest.mark.parametrize(
    ("sample_type", "options"),
    [("<i8", {}), (">u8", {"compression": "zlib", "tile": (16, 16)})],
)
def test_64_bit_ids_are_read_as_labels_if_they_fit_uint32(millrace, sample_type, options):
    ids = noise(bands=1, sample_type="uint32")
    millrace.write(Picture(ids.astype(sample_type)), **options)
    job = millrace.job()
    millrace.refuse([job], FAILED, "64-bit", "-I kind=labels")
    millrace.run(job, "-I", "kind=labels")
    np.testing.assert_array_equal(millrace.read().samples, ids, strict=True)
    millrace.write(Picture(np.full((2, 2, 1), 2**32, sample_type)), **options)
    millrace.refuse([job, "-I", "kind=labels"], FAILED, "in.tif", "the id 4294967296")


def test_a_negative_nodata_id_becomes_the_highest(millrace):
    millrace.write(Picture(np.array([[[-1], [7]]], np.int64), nodata=-1))
    millrace.run(millrace.job(), "-I", "kind=labels")
    written = millrace.read()
    assert (written.samples.ravel().tolist(), written.nodata) == ([2**32 - 1, 7], 2**32 - 1)


def test_a_device_without_float64_rounds_wide_ids_only_if_the_job_says_so(millrace):
    millrace.write(Picture(np.full((4, 4, 1), 2**24 + 1, np.uint32)))
    millrace.environment["LD_PRELOAD"] = build_driver("float32_driver", millrace.folder)
    job = millrace.job([{"flip": "vertical"}])
    millrace.refuse([job], FAILED, "no float64", "--precision float32")
    millrace.run(job, "--precision", "float32")
    assert np.unique(millrace.read().samples).tolist() == [2**24]


@pytest.mark.parametrize("bits", [1, 2, 4, 7])
def test_a_geotiff_of_few_bits_keeps_its_values(millrace, bits):
    values = noise(bands=1)[..., 0] >> (8 - bits)
    write_geotiff(millrace.folder / "in.tif", values, f"NBITS={bits}")
    millrace.run(millrace.job())
    np.testing.assert_array_equal(millrace.read().samples[..., 0], values)
    millrace.run(millrace.job([{"rescale": "uint8"}]))
    assert millrace.read().samples.max() == 255


@pytest.mark.parametrize("sample_type", ["uint8", "uint16"])
def test_a_min_is_white_measurement_keeps_its_values(millrace, sample_type):
    values = noise(bands=1, sample_type=sample_type)[..., 0]
    write_geotiff(millrace.folder / "in.tif", values, "PHOTOMETRIC=MINISWHITE")
    millrace.run("-i", "in.tif", "-s", "gamma: 1", "-o", "first.tif")
    millrace.run(millrace.job(input="first.tif"))
    np.testing.assert_array_equal(millrace.read().samples[..., 0], values)
    with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
        assert tiff.pages.first.photometric == tifffile.PHOTOMETRIC.MINISWHITE
    millrace.run("-i", "out.tif", "-o", "out.png")
    np.testing.assert_array_equal(Image.open(millrace.folder / "out.png"), ~values)


def test_a_georeferenced_fax_stays_the_same_fax(millrace):
    ink = noise(bands=1)[..., 0] >> 7
    options = ["NBITS=1", "PHOTOMETRIC=MINISWHITE", "COMPRESS=CCITTFAX4"]
    write_geotiff(millrace.folder / "in.tif", ink, *options)
    millrace.run("-i", "in.tif", "-o", "out.tif", "-O", "compression=g4", "-O", "tile=0")
    np.testing.assert_array_equal(open_raster(millrace.folder / "out.tif").ReadAsArray(), ink)
    np.testing.assert_array_equal(Image.open(millrace.folder / "out.tif"), ink == 0)


@pytest.mark.parametrize("planes", [1, 3])
@pytest.mark.parametrize("output", ["out.tif", "out.ome.tif"])
def test_an_imagej_stack_keeps_its_values_and_its_lut(millrace, planes, output):
    stack = np.full((planes, 20, 30), 200, np.uint8)
    metadata = {"axes": "ZYX"}
    tifffile.imwrite(
        millrace.folder / "in.tif", stack, imagej=True, colormap=GREEN, metadata=metadata
    )
    millrace.run("-i", "in.tif", "-o", "first.tif")
    millrace.run("-i", "first.tif", "-o", output)
    with tifffile.TiffFile(millrace.folder / output) as tiff:
        np.testing.assert_array_equal(tiff.asarray(), stack.squeeze())
        np.testing.assert_array_equal(tiff.pages.first.colormap, GREEN)


@pytest.mark.parametrize("byteorder", ["<", ">"])
def test_the_luts_of_an_imagej_composite_become_channel_colours(millrace, byteorder):
    green = (GREEN >> 8).astype(np.uint8)
    metadata = {"axes": "CYX", "Labels": ["a", "b"], "LUTs": [green, green[[1, 0, 1]]]}
    stack = np.zeros((2, 20, 30), np.uint16)
    tifffile.imwrite(
        millrace.folder / "in.tif", stack, imagej=True, metadata=metadata, byteorder=byteorder
    )
    millrace.run("-i", "in.tif", "-o", "out.ome.tif")
    ome = tifffile.xml2dict(tifffile.tiffcomment(millrace.folder / "out.ome.tif"))
    colours = [channel["Color"] % 2**32 for channel in ome["OME"]["Image"]["Pixels"]["Channel"]]
    assert colours == [0x00FF00FF, 0xFF00FFFF]


def test_true_in_a_boolean_array_is_1(millrace):
    mask = noise(bands=1)[..., 0] > 200
    tifffile.imwrite(millrace.folder / "in.tif", mask)
    millrace.run(millrace.job())
    np.testing.assert_array_equal(
        millrace.read().samples[..., 0], mask.astype(np.uint8), strict=True
    )


@pytest.mark.parametrize(("bits", "sample_type"), [(12, "uint16"), (10, "uint16"), (20, "uint32")])
@pytest.mark.parametrize("copy", ["copy.ome.tif", "copy.tif"])
def test_omes_significant_bits_are_white_and_are_kept(millrace, bits, sample_type, copy):
    values = np.array([[0, 2**bits - 1]], sample_type)
    tifffile.imwrite(millrace.folder / "in.ome.tif", values, metadata={"SignificantBits": bits})
    millrace.run("-i", "in.ome.tif", "-o", copy)
    millrace.run(millrace.job([{"rescale": "uint8"}], input=copy))
    assert millrace.read().samples.ravel().tolist() == [0, 255]


def test_few_bits_are_not_black_where_they_are_meant_to_be_seen(millrace):
    mask = np.zeros((16, 32), bool)
    mask[:, 16:] = True
    tifffile.imwrite(millrace.folder / "in.tif", mask)
    millrace.run("-i", "in.tif", "-o", "out.jpg")
    np.testing.assert_array_equal(Image.open(millrace.folder / "out.jpg"), mask * 255)
    millrace.run(millrace.job(["stretch"]))
    np.testing.assert_array_equal(millrace.read().samples[..., 0], mask * 255)


def test_a_plain_copy_of_an_array_is_still_a_measurement(millrace):
    tifffile.imwrite(millrace.folder / "in.tif", noise(sample_type="uint16"))
    millrace.run(millrace.job())
    assert kind_of(millrace, "out.tif") == "measurement"
    np.testing.assert_array_equal(
        tifffile.imread(millrace.folder / "out.tif"), noise(sample_type="uint16")
    )


def test_the_bits_of_a_scaled_band_are_the_stored_ones(millrace):
    millrace.write(Picture(np.array([[[8], [7]]], np.uint16)))
    millrace.run(millrace.job([{"expr": "bit(v, 3) * 100 + v"}]), "-I", "scale=0.5")
    assert millrace.read().samples.ravel().tolist() == [104, 3.5]


@pytest.mark.parametrize(
    "arguments",
    [
        ["-o", "out.pgm"],
        ["-o", "out.pgm", "-Ometadata=none", "-Ikind=measurement"],
        ["-o", "out.pgm", "-Ometadata=none", "-s", "expr: v", "-Otype=uint16"],
    ],
)
def test_depths_with_a_linear_gamma_are_not_converted_to_srgb(millrace, arguments):
    depths = np.array([[0, 1000, 2000, 60000]], np.uint16)
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (100_000).to_bytes(4, "big"))
    Image.fromarray(depths).save(millrace.folder / "in.png", pnginfo=chunks)
    millrace.run("-i", "in.png", *arguments)
    np.testing.assert_array_equal(Image.open(millrace.folder / "out.pgm"), depths)


def write_infrared_as_alpha(millrace):
    """GDAL tags the fourth of four byte bands as alpha unless it is told not to."""
    pixels = np.zeros((4, 32, 32), np.uint8)
    pixels[0], pixels[3] = np.tile([40, 200], 16), np.tile([240, 10], 16)
    pixels[3, :2, 1] = 0
    dataset = gdal.GetDriverByName("GTiff").Create(str(millrace.folder / "in.tif"), 32, 32, 4)
    dataset.SetGeoTransform(NORTH_UP)
    dataset.WriteArray(pixels)


def test_in_levels_a_georeferenced_alpha_is_a_mask(millrace):
    write_infrared_as_alpha(millrace)
    millrace.run(millrace.job(output={"layout": "cog", "tile": 16}))
    level = gdal_levels(millrace.folder / "out.tif")[1]
    assert level[0, :2].tolist() == [[40, 0, 0, 240], [120, 0, 0, 125]]


def test_alpha_none_makes_it_an_ordinary_band(millrace):
    write_infrared_as_alpha(millrace)
    millrace.run(millrace.job([{"resize": {"scale": 0.5, "filter": "box"}}]), "-I", "alpha=none")
    written = millrace.read()
    assert written.samples[0, :2].tolist() == [[120, 0, 0, 120], [120, 0, 0, 125]]
    assert written.last_band == "unspecified"


def test_input_keys_go_to_the_first_input_or_a_named_one(millrace):
    millrace.write(Picture(np.full((4, 4, 2), 10, np.uint8)))
    job = millrace.job([{"expr": "a + b"}], inputs={"a": "in.tif", "b": "in.tif"})
    keys = ["scale=[2, 3]", "b.offset=100", "unscale=true", "b.unscale=true"]
    millrace.run(job, *(f"-I{key}" for key in keys))
    assert millrace.read().samples[0, 0].tolist() == [130, 140]


def test_an_output_declares_its_scale_offset_and_band_names(millrace):
    picture = Picture(noise(bands=2))
    millrace.write(picture)
    keys = ["scale=0.5", "offset=[1, 2]", "band_names=[red, 'near <infrared>']"]
    millrace.run(millrace.job(), *(f"-O{key}" for key in keys))
    dataset = open_raster(millrace.folder / "out.tif")
    bands = [dataset.GetRasterBand(number) for number in (1, 2)]
    declared = [(band.GetScale(), band.GetOffset(), band.GetDescription()) for band in bands]
    assert declared == [(0.5, 1, "red"), (0.5, 2, "near <infrared>")]
    np.testing.assert_array_equal(millrace.read().samples, picture.samples)


@pytest.mark.parametrize("encoder", ["host", "device"])
def test_without_a_predictor_tifffile_alone_reads_floats(millrace, encoder):
    picture = Picture(noise(sample_type="float32"))
    written = millrace.chain(picture, [], compression="deflate", predictor=False, encoder=encoder)
    np.testing.assert_array_equal(written.samples, picture.samples)
    with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
        assert "Predictor" not in tiff.pages.first.tags


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("-Ikind=map", "picture, measurement"),
        ("-Ib.kind=labels", 'no input "b"'),
        ("-Ikinds=labels", 'no key "kinds"'),
        ("-Ikind", "NAME=VALUE"),
        ("-Iscale=0", "must not be 0"),
        ("-Iscale=[1, 2]", "scale lists 2, but the image has 3 bands"),
        ("-Oband_names=red", "band_names lists 1, but the image has 3 bands"),
        ("-Ometadata=[icc, all]", "a list such as [icc, copyright]"),
    ],
)
def test_a_wrong_key_is_named(millrace, flag, words):
    millrace.write(Picture(noise()))
    millrace.refuse(["-i", "in.tif", "-o", "out.tif", flag], WRONG_JOB, words)
