"""The faults of tests/system/test_faults.py that show only in gigabytes, at their full sizes."""

import json
import zlib

import numpy as np
import PIL.Image
import pytest
import tifffile

from benchmark.checking import Level, check_all, identical
from examples.catalogue import CONFIGS
from harness import assert_matches, reference
from measured import MIB
from patterns import Pattern, repeated, summed, summed_after
from pictures import Picture, noise
from reference.image import Tolerance
from tolerances import FLOAT_ROUNDING

GIB = 2**30
NEAR_TIE = Tolerance("The result is rounded, and one near a tie may go either way.", absolute=0.51)
LONGEST_LAUNCH_MS = 2 * 250
"""Twice the default of max_launch_ms."""


def large_noise(side_px):
    """Noise with prime periods, so that no two tiles are alike and no codec finds a repeat."""
    return repeated(noise(1031, 1021), side_px, side_px)


def row_and_column(width, height, bands, sample_type, step_px):
    """Steps of random heights, whose sums fit the type even where a filter overshoots."""

    def steps(length_px, seed):
        heights = noise(length_px // step_px + 1, 1, bands, sample_type, seed)
        heights = (heights.max() / 2 + heights) / 4
        return heights.astype(sample_type).repeat(step_px, axis=1)[:, :length_px]

    return steps(width, seed=1), steps(height, seed=2).swapaxes(0, 1)


def assert_is_bigtiff_of_need(path):
    assert path.stat().st_size > 4 * GIB
    with tifffile.TiffFile(path) as tiff:
        assert tiff.is_bigtiff


def test_a_wide_halo_still_streams(millrace):
    row, column = row_and_column(16000, 16000, 1, "float32", step_px=700)
    summed(row, column).write_tiles(millrace.folder / "in.tif")
    blur = {"gaussian_blur": 200}
    millrace.run_in_budget(millrace.job([blur]))
    summed_after(row, blur, column, blur).assert_stored_in(millrace.folder / "out.tif", 1e-4)


def test_a_thumbnail_does_not_need_the_whole_image(millrace):
    row, column = row_and_column(16507, 21244, 3, "uint8", step_px=190)
    summed(row, column).write_tiles(millrace.folder / "in.tif")
    millrace.run_in_budget(millrace.job([{"resize": {"width": 200}}]))
    across = {"resize": {"width": 200, "height": 1, "fit": "stretch"}}
    down = {"resize": {"width": 1, "height": 257, "fit": "stretch"}}
    summed_after(row, across, column, down).assert_stored_in(millrace.folder / "out.tif", NEAR_TIE)


def test_counts_have_more_than_32_bits(millrace):
    side, tile = 65537, 1024
    blank, marked = (zlib.compress(first + bytes(tile * tile - 1)) for first in (b"\0", b"\x2a"))
    tifffile.imwrite(
        millrace.folder / "in.tif",
        iter([blank] * (65 * 65 - 1) + [marked]),
        shape=(side, side),
        dtype="uint8",
        tile=(tile, tile),
        compression="zlib",
    )
    output = {"type": "uint8", "compression": "deflate"}
    millrace.run_in_budget(millrace.job([{"expr": "v + 1"}], output=output))

    def expected(rows, columns):
        is_marker = np.outer(rows == side - 1, columns == side - 1)
        return np.atleast_3d(is_marker * np.uint8(42) + np.uint8(1))

    Pattern(side, side, expected).assert_stored_in(millrace.folder / "out.tif")

    printed = millrace.succeed("info", "in.tif", "--stats", "--json", "--device", millrace.device)
    [band] = json.JSONDecoder().raw_decode(printed)[0]["statistics"]
    assert band["histogram"]["counts"] == [side * side - 1, *[0] * 41, 1]


def test_a_png_through_flip_rotate_and_stretch(millrace):
    samples = large_noise(6000).part(0, 0, 6000, 6000) // 2
    PIL.Image.fromarray(samples).save(millrace.folder / "in.png", compress_level=1)
    stages = [{"flip": "vertical"}, {"rotate": 90}, {"stretch": {}}]
    millrace.run_in_budget(millrace.job(stages, input="in.png"))
    assert_matches(
        millrace.read(), reference(Picture(samples).image, *stages), within=FLOAT_ROUNDING
    )


def test_photons_take_short_launches_where_one_corner_is_dear(millrace):
    rows = np.full((1024, 2048, 1), 9, np.uint8)
    rows[-200:, -200:] = 4
    millrace.write(Picture(rows))
    job = [CONFIGS / "photons.yaml", "-i", "in.tif", "-o", "out.tif", "-O", "compression=none"]
    millrace.run_in_budget(*job)
    assert 0 < millrace.report()["longest_launch_ms"] <= LONGEST_LAUNCH_MS
    assert np.array_equal(millrace.read().samples > 0, rows == 4)


def test_noise_past_four_gibibytes_is_a_bigtiff(millrace):
    image, output = large_noise(38000), millrace.folder / "out.tif"
    image.write_tiles(millrace.folder / "in.tif")
    millrace.run_in_budget("-i", "in.tif", "-o", output)
    assert_is_bigtiff_of_need(output)
    image.assert_stored_in(output)


def test_levels_count_towards_four_gibibytes(millrace):
    image, source, output = (
        large_noise(36000),
        *(millrace.folder / n for n in ("in.tif", "out.tif")),
    )
    image.write_tiles(source)
    assert source.stat().st_size < 4 * GIB
    millrace.run_in_budget(millrace.job(output={"layout": "pyramid"}))
    assert_is_bigtiff_of_need(output)
    image.assert_stored_in(output)
    with tifffile.TiffFile(output) as tiff:
        sides = [page.imagewidth for page in tiff.pages]
    assert sides == [36000, 18000, 9000, 4500, 2250, 1125, 563, 282]
    for index in range(1, len(sides)):
        assert check_all(Level(source, output, index), identical) is None


def test_one_huge_strip(millrace):
    image, source = large_noise(20000), millrace.folder / "in.tif"
    # tifffile alone cannot write LZW.
    PIL.Image.fromarray(image.part(0, 0, image.width, image.height)).save(
        source, compression="tiff_lzw", strip_size=3 * image.width * image.height
    )
    with tifffile.TiffFile(source) as tiff:
        assert len(tiff.pages.first.dataoffsets) == 1
    millrace.run_in_budget(millrace.job())
    image.assert_stored_in(millrace.folder / "out.tif")


@pytest.mark.parametrize(
    ("width", "height", "strip_rows"), [(5_000_000, 300, 1), (300, 5_000_000, 27)]
)
def test_very_long_images(millrace, width, height, strip_rows):
    row, column = row_and_column(width, height, 1, "uint8", step_px=3)
    summed(row, column).write_strips(millrace.folder / "in.tif", strip_rows)
    blur = {"gaussian_blur": 1.5}
    millrace.run_in_budget(millrace.job([blur]))
    summed_after(row, blur, column, blur).assert_stored_in(millrace.folder / "out.tif", NEAR_TIE)


def test_a_wide_median_takes_short_launches(millrace):
    side, radius, period = 8192, 25, 83
    samples = noise(period, period, 1)
    repeated(samples, side, side).write_tiles(millrace.folder / "in.tif")
    millrace.run_in_budget(millrace.job([{"median": radius}]))
    assert 0 < millrace.report()["longest_launch_ms"] <= LONGEST_LAUNCH_MS

    # Away from its edges the result repeats too, so an image with fewer periods shows all of it.
    small_side = 2 * period + side % period
    small = Picture(repeated(samples, small_side, small_side).part(0, 0, small_side, small_side))
    result = reference(small.image, {"median": radius}).pixels
    places = np.arange(side)
    places[radius:-radius] = radius + (places[radius:-radius] - radius) % period
    places[-radius:] -= side - small_side
    expected = Pattern(side, side, lambda rows, columns: result[places[rows]][:, places[columns]])
    expected.assert_stored_in(millrace.folder / "out.tif")


def run_batch(millrace, count):
    """Over small files of many sizes. Checks every output, and returns the process's peaks."""
    originals, results = millrace.folder / f"in{count}", millrace.folder / f"out{count}"
    originals.mkdir()
    images = [noise(40 + index % 23, 30 + index % 19, seed=index) for index in range(count)]
    for index, samples in enumerate(images):
        Picture(samples).write(originals / f"{index}.tif")
    job = ["-s", "expr: 255 - v", "-O", "type=uint8", "-O", "tile=64"]
    peaks = millrace.run_in_budget("-i", originals / "*.tif", *job, "-o", f"{results}/")
    assert len(list(results.iterdir())) == count
    for index, samples in enumerate(images):
        assert np.array_equal(tifffile.imread(results / f"{index}.tif"), 255 - samples)
    return peaks


def test_ten_thousand_files_take_no_more_than_a_hundred(millrace):
    # Compiling the kernel takes more memory than any batch, and would hide their difference.
    run_batch(millrace, 1)
    few, many = run_batch(millrace, 100), run_batch(millrace, 10_000)
    # The report has an entry for each file, and a short run is seldom seen at its busiest.
    assert many.resident_bytes <= few.resident_bytes + 10 * MIB
    assert 0 < many.descriptors <= few.descriptors + 16
