"""TIFFs as GDAL, tifffile and libtiff's tools write them give the pixels that those read."""

import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from osgeo import gdal, gdal_array

from harness import FAILED
from pictures import noise

gdal.UseExceptions()

CONVERT = ("-i", "in.tif", "-o", "out.tif", "-O", "compression=none")


def write_with_gdal(millrace, samples, options):
    source = gdal_array.OpenArray(np.moveaxis(samples, 2, 0))
    gdal.Translate(str(millrace.folder / "in.tif"), source, creationOptions=options.split())


def read_with_gdal(path, options):
    """Left to itself, GDAL turns CMYK into RGBA."""
    bands = gdal.Open(f"GTIFF_RAW:{path}" if "CMYK" in options else str(path)).ReadAsArray()
    return np.moveaxis(bands.reshape(-1, *bands.shape[-2:]), 0, 2)


def converted(millrace, *flags):
    millrace.run(*CONVERT, *flags)
    return millrace.read().samples


def info(millrace):
    return json.loads(millrace.succeed("info", "in.tif", "--json"))


@pytest.mark.parametrize(
    ("bands", "sample_type", "options"),
    [
        (3, "uint8", "COMPRESS=JPEG PHOTOMETRIC=YCBCR TILED=YES BLOCKXSIZE=32 BLOCKYSIZE=32"),
        (3, "uint8", "COMPRESS=JPEG PHOTOMETRIC=YCBCR BLOCKYSIZE=16"),
        (3, "uint8", "COMPRESS=JPEG INTERLEAVE=BAND"),
        (4, "uint8", "COMPRESS=JPEG PHOTOMETRIC=CMYK"),
        (3, "uint8", "COMPRESS=WEBP BLOCKYSIZE=16"),
        (1, "float32", "COMPRESS=LERC_ZSTD MAX_Z_ERROR=0.01 TILED=YES"),
        (2, "int16", "COMPRESS=LZMA ENDIANNESS=BIG INTERLEAVE=BAND"),
        (3, "uint16", "NBITS=12 COMPRESS=LZW TILED=YES BLOCKXSIZE=16 BLOCKYSIZE=16"),
        (2, "uint32", "NBITS=24 ENDIANNESS=BIG"),
        (1, "uint32", "NBITS=24 COMPRESS=LZMA"),
        (2, "uint32", "NBITS=17 INTERLEAVE=BAND"),
        (2, "float32", "NBITS=16 COMPRESS=DEFLATE PREDICTOR=3"),
        (300, "uint16", "COMPRESS=ZSTD INTERLEAVE=BAND TILED=YES BLOCKXSIZE=32 BLOCKYSIZE=32"),
    ],
)
def test_as_gdal_reads_it(millrace, bands, sample_type, options):
    samples = noise(bands=bands, sample_type=sample_type)
    if "NBITS" in options and samples.dtype.kind == "u":
        samples >>= 8 * samples.itemsize - int(options.split()[0].removeprefix("NBITS="))
    write_with_gdal(millrace, samples, options)
    expected = read_with_gdal(millrace.folder / "in.tif", options)
    np.testing.assert_array_equal(converted(millrace), expected, strict=True)


@pytest.mark.parametrize("compression", ["CCITTRLE", "CCITTFAX3", "CCITTFAX4 TILED=YES"])
def test_fax(millrace, compression):
    bits = noise(bands=1) // 128
    write_with_gdal(millrace, bits, f"NBITS=1 COMPRESS={compression}")
    np.testing.assert_array_equal(converted(millrace), 255 * bits)


def test_ome_channels_in_a_pyramid(millrace):
    samples = noise(bands=5, sample_type="uint16")
    channels = np.moveaxis(samples, 2, 0)
    options = {"tile": (16, 16), "photometric": "minisblack", "compression": "zlib"}
    with tifffile.TiffWriter(millrace.folder / "in.tif", ome=True) as tiff:
        tiff.write(channels, subifds=1, metadata={"axes": "CYX"}, **options)
        tiff.write(channels[:, ::2, ::2], subfiletype=1, **options)
    np.testing.assert_array_equal(converted(millrace), samples)


@pytest.mark.parametrize("imagej", [True, False])
def test_a_stack_behind_one_directory(millrace, imagej):
    samples = noise(bands=5, sample_type="uint16")
    path = millrace.folder / "in.tif"
    channels = np.moveaxis(samples, 2, 0)
    tifffile.imwrite(path, channels, imagej=imagej, truncate=True, metadata={"axes": "CYX"})
    converted(millrace)
    np.testing.assert_array_equal(tifffile.imread(millrace.folder / "out.tif"), channels)

    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    millrace.refuse(CONVERT, FAILED, "in.tif", "cut off", "3 of its 5 planes")


def test_a_strip_larger_than_the_budget(large):
    samples = np.tile(noise(4000, 100), (30, 1, 1))
    write_with_gdal(large, samples, "COMPRESS=LZW BLOCKYSIZE=3000")
    np.testing.assert_array_equal(converted(large, "--host-memory", "24MiB"), samples)


@pytest.mark.parametrize(
    ("feature", "samples", "options"),
    [
        ("64-bit integer", np.ones((8, 8), "int64"), {}),
        ("complex", np.ones((8, 8), "complex64"), {}),
        ("ITU Lab", noise(), {"photometric": "itulab"}),
        ("inks", noise(bands=4), {"photometric": "separated", "extratags": [(332, "H", 1, 2)]}),
        ("a volume", np.ones((2, 16, 16), "uint8"), {"volumetric": True, "tile": (16, 16)}),
    ],
)
def test_a_refusal_names_a_command_that_converts_the_file(millrace, feature, samples, options):
    tifffile.imwrite(millrace.folder / "odd.tif", samples, **options)
    message = millrace.refuse(["-i", "odd.tif", "-o", "out.tif"], FAILED, "odd.tif", feature)
    command = message.split("`")[1].replace("OUT.tif", "in.tif").replace("python3", sys.executable)
    subprocess.run(
        shlex.split(re.sub(r"\bIN\b", "odd.tif", command)), cwd=millrace.folder, check=True
    )
    assert info(millrace)["width"] == samples.shape[1]
