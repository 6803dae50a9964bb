"""Deflate on the device, as other programs read it."""

import subprocess
import zlib

import numpy as np
import PIL.Image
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
        ([], {"tile": 0}, "TIFF tiles"),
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


def photograph(bands):
    y, x, band = np.ogrid[:203, :301, :bands]
    grain = np.random.default_rng(2).integers(0, 20, (203, 301, bands))
    return (110 + 100 * np.sin(x / 9 + band) * np.cos(y / 13) + grain).astype(np.uint8)


@pytest.mark.parametrize(("bands", "quality"), [(1, 75), (3, 10), (3, 75), (3, 95), (4, 90)])
def test_gdal_reads_the_same_pixels_from_the_devices_jpeg_tiles(millrace, bands, quality):
    millrace.write(Picture(photograph(bands)))
    sizes, pixels = [], []
    for encoder in ("host", "device"):
        output = {"compression": "jpeg", "quality": quality, "tile": 96, "encoder": encoder}
        report = millrace.run(millrace.job(output=output))
        assert report["items"][0]["encoders"] == [encoder]
        command = ["gdal_translate", "-q", "out.tif", "plain.tif"]
        reader = subprocess.run(command, cwd=millrace.folder, capture_output=True, text=True)
        assert (reader.returncode, reader.stderr) == (0, "")
        pixels.append(millrace.read("plain.tif").samples)
        sizes.append((millrace.folder / "out.tif").stat().st_size)
    assert np.array_equal(*pixels)
    assert sizes[1] <= 1.01 * sizes[0]


def test_openslide_reads_a_jpeg_pyramid_from_the_device(millrace):
    millrace.write(Picture(photograph(3)))
    levels = []
    for encoder in ("host", "device"):
        output = {"compression": "jpeg", "layout": "pyramid", "tile": 64, "encoder": encoder}
        assert millrace.run(millrace.job(output=output))["items"][0]["encoders"] == [encoder]
        for level in (0, 1):
            command = ["vips", "openslideload", "out.tif", "slide.png", f"--level={level}"]
            subprocess.run(command, cwd=millrace.folder, check=True)
            levels.append(np.asarray(PIL.Image.open(millrace.folder / "slide.png")))
    assert np.abs(levels[2][..., :3] - photograph(3).astype(int)).mean() < 5
    assert all(map(np.array_equal, levels[:2], levels[2:]))


@pytest.mark.parametrize("encoder", ["host", "device"])
@pytest.mark.parametrize(("bands", "quality"), [(1, 75), (3, 75), (3, 90)])
def test_a_jpeg_file_of_many_blocks_has_libjpegs_pixels(millrace, encoder, bands, quality):
    samples = np.tile(photograph(bands), (6, 10, 1))[:-4, :-1].squeeze()
    PIL.Image.fromarray(samples).save(millrace.folder / "in.png", compress_level=0)
    flags = ["-O", f"quality={quality}", "-O", f"encoder={encoder}"]
    report = millrace.run("-i", "in.png", "-o", "out.jpg", *flags)
    assert report["items"][0]["encoders"] == [encoder]
    written, expected = millrace.folder / "out.jpg", millrace.folder / "libjpeg.jpg"
    subsampling = "4:2:0" if bands == 3 and quality < 90 else "4:4:4"
    PIL.Image.fromarray(samples).save(expected, quality=quality, subsampling=subsampling)
    assert np.array_equal(*(np.asarray(PIL.Image.open(path)) for path in (written, expected)))
    assert written.stat().st_size <= 1.01 * expected.stat().st_size
