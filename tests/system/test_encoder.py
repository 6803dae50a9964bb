"""Deflate on the device, as other programs read it."""

import subprocess
import zlib

import numpy as np
import pytest
import tifffile

from pictures import Picture, noise

TYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64"]
TILE = 64


def mixed_tiles(sample_type):
    """Columns of flat, noisy, skewed and smooth tiles, with partial ones at two edges."""
    samples = noise(4 * TILE + 23, 2 * TILE + 5, 3, sample_type)
    samples[:, :TILE] = samples[0, 0]
    steps = np.random.default_rng(3).geometric(0.5, samples[:, :TILE].shape) - 1
    samples[:, 2 * TILE : 3 * TILE] = steps.cumsum(axis=1).astype(sample_type)
    samples[:, 3 * TILE : 4 * TILE] = np.arange(TILE).reshape(1, -1, 1)
    return samples


def convert(millrace, picture, *flags, **output):
    """Returns the report, and the stream of each tile."""
    millrace.write(picture)
    report = millrace.run(millrace.job(output={"compression": "deflate", **output}), *flags)
    path = millrace.folder / "out.tif"
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        extents = zip(page.dataoffsets, page.databytecounts, strict=True)
    data = path.read_bytes()
    return report, [data[offset : offset + size] for offset, size in extents]


@pytest.mark.parametrize("sample_type", TYPES)
def test_zlib_libtiff_and_gdal_read_every_tile(millrace, sample_type):
    picture = Picture(mixed_tiles(sample_type))
    _, by_host = convert(millrace, picture, encoder="host", tile=TILE)
    report, streams = convert(millrace, picture, "--chunk", "128x64", encoder="device", tile=TILE)
    assert report["busy_s"]["deflate"] > 0
    assert list(map(zlib.decompress, streams)) == list(map(zlib.decompress, by_host))

    for command in (["tiffcp", "-c", "none"], ["gdal_translate", "-q"]):
        reader = subprocess.run(
            [*command, "out.tif", "plain.tif"], cwd=millrace.folder, capture_output=True, text=True
        )
        assert (reader.returncode, reader.stderr) == (0, "")
        assert millrace.read("plain.tif").samples.tobytes() == picture.samples.tobytes()


@pytest.mark.parametrize(
    ("flags", "output", "words"),
    [
        ([], {"tile": 0}, "tiles of a TIFF"),
        ([], {"compression_level": 6}, "level 1"),
        (["--chunk", "50x50"], {"tile": 32}, "whole tiles"),
    ],
)
def test_what_the_device_cannot_deflate_goes_to_the_host_with_a_warning(
    millrace, flags, output, words
):
    picture = Picture(noise(200, 100))
    report, _ = convert(millrace, picture, *flags, encoder="device", **output)
    [warning] = report["warnings"]
    assert words in warning
    assert report["busy_s"]["deflate"] == 0
    assert np.array_equal(millrace.read().samples, picture.samples)


@pytest.mark.parametrize("cap_kib", [230, 300])
def test_the_encoders_own_buffers_keep_to_max_alloc(millrace, cap_kib):
    picture = Picture(noise(2048, 1024, 1))
    report, _ = convert(millrace, picture, "--max-alloc", f"{cap_kib}K", encoder="device", tile=16)
    assert report["busy_s"]["deflate"] > 0
    assert report["memory"]["largest_buffer_bytes"] <= cap_kib * 1024


def test_a_small_image_is_still_deflated_where_the_job_says(millrace):
    report, _ = convert(millrace, Picture(noise(17, 300, 1)), encoder="device", tile=48)
    assert report["warnings"] == []


def test_auto_takes_the_device_only_on_a_gpu(millrace):
    report, _ = convert(millrace, Picture(noise(200, 100)))
    assert (report["busy_s"]["deflate"] > 0) == (report["devices"][0]["type"] == "gpu")
    assert report["warnings"] == []
