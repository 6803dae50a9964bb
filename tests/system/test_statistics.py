"""The stages that measure the whole image first, and `info --stats`."""

import json

import numpy as np
import pytest

from harness import WRONG_JOB, assert_matches, reference
from pictures import Picture, noise, with_alpha, with_holes
from reference import statistics
from reference.image import Image, Tolerance, mismatch
from tolerances import FLOAT_ROUNDING, assert_close

OPENCV_TIES = Tolerance("OpenCV gives rounded values, and a tie may go either way.", absolute=1)
SMALL_CHUNKS = ["--chunk", "48x32"]


def two_peaks(sample_type, bands=2, width=150, height=101):
    """Bands of different ranges, each darker on the left."""
    random = np.random.default_rng(3)
    shares = random.normal(0.3, 0.06, (height, width, bands))
    shares[:, width // 3 :] += 0.35
    shares = shares.clip(0, 1) / np.arange(1, bands + 1)
    if np.dtype(sample_type).kind == "f":
        return (2000 * shares - 700).astype(sample_type)
    limits = np.iinfo(sample_type)
    return (limits.min + shares * (float(limits.max) - limits.min)).astype(sample_type)


def statistics_of(millrace, *flags):
    text = millrace.succeed(
        "info", "in.tif", "--stats", "--json", "--device", millrace.device, *flags
    )
    return json.loads(text)["statistics"]


@pytest.mark.parametrize(
    ("sample_type", "nodata"), [("uint8", 255), ("int16", 9), ("float32", np.nan)]
)
def test_otsu_and_stretch_measure_all_valid_samples(millrace, sample_type, nodata):
    picture = with_holes(two_peaks(sample_type), nodata)
    stages = [{"threshold": "otsu"}, {"threshold": 60.5}]
    results = millrace.check_branches(picture, stages, *SMALL_CHUNKS)
    assert results[0].nodata == 1
    assert set(np.unique(results[0].samples)) == {0, 1, 255}
    stages = [
        {"stretch": {"type": "float32"}},
        {"stretch": {"percentiles": [0, 100], "type": "float32"}},
    ]
    millrace.check_branches(picture, stages, *SMALL_CHUNKS, within=FLOAT_ROUNDING)


@pytest.mark.parametrize("sample_type", ["uint16", "int32"])
def test_stretch_changes_the_type(millrace, sample_type):
    stages = [{"stretch": {"percentiles": [0.5, 91], "type": "uint8"}}, {"stretch": {}}]
    millrace.check_branches(
        Picture(two_peaks(sample_type)), stages, *SMALL_CHUNKS, within=FLOAT_ROUNDING
    )


def test_alpha_is_only_scaled(millrace):
    picture = with_alpha(two_peaks("uint16"), clear_block=False)
    stages = [
        {"stretch": {"type": "uint8"}},
        {"threshold": "otsu"},
    ]
    millrace.check_branches(picture, stages, within=FLOAT_ROUNDING)
    millrace.check_chain(picture, [{"clahe": {"clip": 3, "grid": 2}}], within=OPENCV_TIES)


def test_each_stage_measures_the_result_before_it(millrace):
    stages = [{"gaussian_blur": 1.5}, {"stretch": [5, 95]}, {"flip": "y"}, {"stretch": [30, 90]}]
    millrace.check_chain(Picture(two_peaks("uint8")), stages, *SMALL_CHUNKS, within=FLOAT_ROUNDING)


def test_an_image_of_one_value_or_of_none(millrace):
    samples = np.dstack([np.full((9, 20), 7), np.full((9, 20), np.nan)]).astype(np.float32)
    for result in millrace.branches(Picture(samples), [{"stretch": {}}, {"threshold": "otsu"}]):
        assert (result.image.pixels[..., 0] == 0).all()
        assert np.isnan(result.image.pixels[..., 1]).all()
    assert [band["mean"] for band in statistics_of(millrace)] == [7, None]


@pytest.mark.parametrize(
    ("sample_type", "size"), [("uint8", (150, 101)), ("uint8", (120, 96)), ("uint16", (150, 96))]
)
def test_clahe_is_opencvs(millrace, sample_type, size):
    stages = [
        {"clahe": {}},
        {"clahe": {"clip": 2, "grid": [4, 3]}},
        {"clahe": {"clip": 0, "grid": 1}},
    ]
    millrace.check_branches(
        Picture(two_peaks(sample_type, 2, *size)), stages, *SMALL_CHUNKS, within=OPENCV_TIES
    )


def test_clahe_counts_no_nodata(millrace):
    samples = two_peaks("uint8", 1, 120, 96).clip(1)
    holed = np.vstack([samples, np.zeros_like(samples)])
    stage = {"clahe": {"clip": 3, "grid": 1}}
    result = millrace.chain(Picture(holed, nodata=0), [stage]).image
    assert np.isnan(result.pixels[96:]).all()
    top = result.with_pixels(result.pixels[:96])
    assert mismatch(top, reference(Image.of(samples), stage), OPENCV_TIES) is None


@pytest.mark.parametrize(("frame_bands", "has_dark"), [(3, True), (1, False)])
def test_flat_field(millrace, frame_bands, has_dark):
    picture = with_holes(noise(sample_type="uint16") // 4 + 300, 0)
    flat = Picture(noise(bands=frame_bands, sample_type="uint16", seed=2) // 4 + 20000)
    dark = Picture(noise(bands=frame_bands, sample_type="uint16", seed=3) // 256)
    flat.samples[5, 6] = dark.samples[5, 6] if has_dark else 0
    for name, each in {"in": picture, "flat": flat, "dark": dark}.items():
        millrace.write(each, f"{name}.tif")
    stage = {"flat": "flat", "dark": "dark"} if has_dark else "flat"
    inputs = {"image": "in.tif", "flat": "flat.tif", "dark": "dark.tif"}
    millrace.run(millrace.job([{"flat_field": stage}], inputs=inputs), *SMALL_CHUNKS)
    expected = statistics.flat_field(picture.image, flat.image, dark.image if has_dark else None)
    assert np.isnan(expected.pixels[5, 6]).all()
    # The nodata tag makes the image a measurement.
    assert_matches(millrace.read(), expected.with_type("float32"), within=FLOAT_ROUNDING)


def test_a_batch_measures_its_flat_once_and_each_file_for_itself(millrace):
    flat = Picture(noise(seed=9) // 2 + 100)
    millrace.write(flat, "flat.tif")
    pictures = [Picture(noise(seed=index) // (index + 1)) for index in range(20)]
    for index, picture in enumerate(pictures):
        millrace.write(picture, f"in{index:02}.tif")
    inputs = {"image": "in*.tif", "flat": "flat.tif"}
    job = millrace.job([{"flat_field": "flat"}, "stretch"], inputs=inputs, output={"path": "out/"})
    chunks = [item["chunks"] for item in millrace.run(job)["items"]]
    assert sorted(chunks) == [min(chunks)] * 19 + [min(chunks) + 1]
    for index, picture in enumerate(pictures):
        expected = statistics.stretch(statistics.flat_field(picture.image, flat.image))
        assert_matches(millrace.read(f"out/in{index:02}.tif"), expected, within=FLOAT_ROUNDING)


@pytest.mark.parametrize(
    ("sample_type", "nodata"), [("uint8", 255), ("int16", 9), ("uint32", 0), ("float32", np.nan)]
)
def test_info_stats(millrace, sample_type, nodata):
    picture = with_holes(two_peaks(sample_type), nodata)
    millrace.write(picture)
    bands = statistics_of(millrace)
    assert bands == statistics_of(millrace, *SMALL_CHUNKS)
    for band, plane in zip(bands, np.moveaxis(picture.image.pixels, 2, 0), strict=True):
        valid = plane[~np.isnan(plane)]
        assert (band["count"], band["min"], band["max"]) == (valid.size, valid.min(), valid.max())
        within = Tolerance("NumPy rounds its sums, and in another order.", relative=1e-9)
        assert_close((band["mean"], band["deviation"]), (valid.mean(), valid.std()), within)
        histogram = band["histogram"]
        assert sum(histogram["counts"]) == valid.size
        edges = histogram["first_centre"] + histogram["bin_width"] * (
            np.arange(len(histogram["counts"]) + 1) - 0.5
        )
        counts, _ = np.histogram(valid, edges)
        if picture.samples.itemsize <= 2:
            assert histogram["counts"] == counts.tolist()
        else:
            within = Tolerance("A sample on the edge of two bins may be in either.", absolute=2)
            assert_close(histogram["counts"], counts, within)
    assert f"{bands[0]['count']} valid" in millrace.succeed(
        "info", "in.tif", "--stats", "--device", millrace.device
    )


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        ({"threshold": "mean"}, "otsu or a number"),
        ({"stretch": [98, 2]}, "the first must be the lower"),
        ({"clahe": {"grid": [1, 2, 3]}}, "grid has 3 numbers"),
        ({"clahe": {"grid": 1024}}, "use a smaller grid"),
    ],
)
def test_mistakes(millrace, stage, words):
    millrace.write(Picture(noise()))
    millrace.refuse([millrace.job([stage])], WRONG_JOB, words)
