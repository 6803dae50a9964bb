"""The tone and colour stages."""

import io

import numpy as np
import pytest
from PIL import ImageCms
from skimage import color

from geo import gdal, open_raster, write_raster
from harness import FAILED, WRONG_JOB, assert_all_match, assert_matches, reference
from pictures import Picture, noise, row, with_alpha, with_holes
from profiles import cmyk_profile, embedding, grey_profile, profile_of, rgb_profile
from reference import colour
from reference.image import Tolerance
from tolerances import FLOAT_ROUNDING, assert_close

LITTLE_CMS = Tolerance("Little CMS and the device interpolate in different tables.", absolute=1)
MATPLOTLIB_TABLE = Tolerance("Matplotlib rounds a map to a table of 256 colours.", absolute=1)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
S_CURVE = [[20, 10], [64, 40], [128, 100], [128, 150], [230, 255]]
SEPIA = {"matrix": [[0.39, 0.77, 0.19], [0.35, 0.69, 0.17], [0, 0.8, 0]], "offset": [5, 0, -9]}
TONE_STAGES = [
    {"rescale": {"type": "uint16", "in_range": [30, 200], "out_range": [60000, 1000]}},
    {"curve": S_CURVE},
    {"color_matrix": SEPIA},
    {"color_matrix": [[0.5, -0.25, 1]]},
    {"colorspace": "gray"},
    {"colorspace": "linear"},
    {"colorspace": "lab"},
    {"colorspace": "hsv"},
    {"separate_stains": "hed"},
]


def colours(band_count=3):
    """Noise, with rows of greys and of colours whose bands tie."""
    samples = noise(bands=band_count)
    samples[0, :, :3] = np.linspace(0, 255, samples.shape[1])[:, np.newaxis]
    samples[1, :27, :3] = np.indices((3, 3, 3)).reshape(3, -1).T * 127.5
    return samples


def test_tone_stages_leave_alpha_alone(millrace):
    results = millrace.check_branches(
        with_alpha(colours(4), clear_block=True), TONE_STAGES, within=FLOAT_ROUNDING
    )
    assert {result.last_band for result in results} == {"unassalpha"}


def test_tone_stages_with_nodata_in_float64(millrace):
    picture = with_holes(colours(), 200)
    millrace.check_branches(
        picture, TONE_STAGES, "--precision", "float64", type="float32", within=FLOAT_ROUNDING
    )


def test_tone_stages_see_through_associated_alpha(millrace):
    straight = with_alpha(noise(bands=4, sample_type="float32"), clear_block=True)

    def associated(samples):
        return np.dstack([samples[..., :-1] * samples[..., -1:], samples[..., -1]])

    stages = [
        {"rescale": {"out_range": [0.2, 0.9]}},
        {"curve": [[0, 0.3], [0.5, 0.4], [1, 1]]},
        {"color_matrix": {"matrix": [[1, 0.5, 0]], "offset": [0.1]}},
        {"colorspace": "lab"},
        {"separate_stains": "hdx"},
    ]
    results = millrace.branches(Picture(associated(straight.samples), None, "assocalpha"), stages)
    expected = [reference(straight.image, stage) for stage in stages]
    expected = [image.with_pixels(associated(image.pixels)) for image in expected]
    assert_all_match(zip(stages, results, expected, strict=True), within=FLOAT_ROUNDING)
    assert {result.last_band for result in results} == {"assocalpha"}


def test_tone_stages_of_many_bands(millrace):
    random = np.random.default_rng(3)
    long_curve = np.column_stack([np.sort(random.integers(9, 250, 77)), random.random(77) * 255])
    stages = [
        {"rescale": "float32"},
        {"curve": long_curve.tolist()},
        {"color_matrix": (random.random((7, 40)) / 20).tolist()},
    ]
    millrace.check_branches(Picture(noise(bands=40)), stages, within=FLOAT_ROUNDING)


def test_rescale_rounds_every_value_of_16_bits_to_the_nearest(millrace):
    ramp = np.arange(65536, dtype=np.uint16).reshape(256, 256, 1)
    result = millrace.chain(Picture(ramp), [{"rescale": "uint8"}])
    assert np.array_equal(result.samples, np.rint(ramp / 257))


def test_rescale_sets_the_white_of_later_stages(millrace):
    millrace.check_chain(
        Picture(noise()), [{"rescale": "uint16"}, {"gamma": 2}], within=FLOAT_ROUNDING
    )


def test_rescale_drops_a_scale_and_asks_for_nodata_that_fits(millrace):
    def edit(dataset):
        dataset.GetRasterBand(1).SetScale(0.5)
        dataset.GetRasterBand(1).SetNoDataValue(300)

    write_raster(millrace.folder / "in.tif", edit=edit)
    millrace.refuse([millrace.job([{"rescale": "uint8"}])], WRONG_JOB, "nodata value 300")
    millrace.run(millrace.job([{"rescale": "uint8"}], output={"nodata": 255}))
    assert np.flatnonzero(millrace.read().samples == 255).tolist() == [300]
    dataset = open_raster(millrace.folder / "out.tif")
    assert dataset.GetRasterBand(1).GetScale() is None


def test_colorspace_comes_back_from_each_space(millrace):
    picture = with_alpha(colours(4), clear_block=True)
    spaces = ["lab", "hsv", "linear", "lab", "linear", "hsv", "lab", "srgb"]
    stages = ["linearize", *({"colorspace": space} for space in spaces)]
    assert np.array_equal(millrace.chain(picture, stages).samples, picture.samples)


@pytest.mark.parametrize("space", ["lab", "hsv"])
def test_the_space_survives_splitting_and_joining(millrace, space):
    picture = Picture(colours())
    stages = [
        {"colorspace": space, "as": "whole"},
        {"bands": [1, 2], "as": "rest"},
        {"expr": "whole[0] * 0.7", "as": "first"},
        {"stack": ["first", "rest"]},
        {"colorspace": "srgb"},
    ]
    changed = colour.colorspace(picture.image, space)
    changed.pixels[..., 0] *= 0.7
    assert_matches(
        millrace.chain(picture, stages),
        colour.colorspace(changed, "srgb", space=space),
        within=FLOAT_ROUNDING,
    )


def test_colorspace_of_grey(millrace):
    stages = [{"colorspace": space} for space in ("gray", "srgb", "lab")]
    millrace.check_branches(
        Picture(noise(bands=1, sample_type="uint16")), stages, within=FLOAT_ROUNDING
    )


@pytest.mark.parametrize("stage", [{"colorspace": "gray"}, {"colorspace": "lab"}, "linearize"])
def test_a_stage_that_needs_srgb_converts_another_profile(millrace, stage):
    millrace.write(Picture(noise()), **embedding(rgb_profile()))
    millrace.run(millrace.job(["icc", stage]))
    converted = millrace.read().samples
    millrace.run(millrace.job([stage]))
    assert np.array_equal(millrace.read().samples, converted)
    assert profile_of(millrace.folder / "out.tif") is None


def test_icc_with_a_profile_of_another_colour_space(millrace):
    def converted(samples, profile):
        millrace.write(Picture(samples), **embedding(profile))
        millrace.run(millrace.job(["icc"]))
        return millrace.read()

    grey = noise(bands=1)
    for profile in (grey_profile(1.8), cmyk_profile()):
        assert np.array_equal(converted(noise(), profile).samples, noise())
    assert_matches(converted(grey, cmyk_profile()), Picture(grey.repeat(3, 2)).image)
    assert_matches(
        converted(grey, rgb_profile(1.8)),
        converted(grey, grey_profile(1.8)).image,
        within=LITTLE_CMS,
    )


@pytest.mark.parametrize(
    "formula", [["200 + 0 * v[0]", "100", "50"], ["input[0]", "input[1]", "input[2]"]]
)
def test_a_formula_makes_colours_from_stains(millrace, formula):
    picture = Picture(np.full((4, 5, 3), [200, 100, 50], "uint8"))
    stages = ["separate_stains", {"expr": formula}, {"colorspace": "srgb"}]
    assert np.array_equal(millrace.chain(picture, stages).samples, picture.samples)
    dataset = open_raster(millrace.folder / "out.tif")
    assert dataset.GetRasterBand(1).GetColorInterpretation() == gdal.GCI_RedBand


def test_separate_stains_by_vectors(millrace):
    vectors = [[0.6, 0.7, 0.3], [0.1, 0.9, 0.2], [0.3, 0.5, 0.8]]
    stages = [{"separate_stains": stains} for stains in ("hdx", vectors, vectors[:2])]
    millrace.check_branches(Picture(colours()), stages, within=FLOAT_ROUNDING)
    dataset = open_raster(millrace.folder / "result0.tif")
    assert dataset.GetRasterBand(2).GetDescription() == "DAB"


def test_named_maps(millrace):
    names = ["viridis", "magma", "inferno", "plasma", "gray", "terrain", "turbo", "rdylgn", "rdbu"]
    every_value = Picture(row(range(256), "uint8"))
    millrace.check_branches(
        every_value, [{"colormap": name} for name in names], within=MATPLOTLIB_TABLE
    )


def test_colormap_makes_nodata_clear(millrace):
    stops = [[-20000, 0, 0, 128], [0, 0, 200, 255], [0, 10, 90, 0], [30000, 255, 255, 255]]
    stages = [
        {"colormap": {"range": [16384, -16384]}},
        {"colormap": {"stops": stops}},
        {"colormap": {"stops": stops, "range": [9000.5, -100]}},
    ]
    results = millrace.check_branches(
        with_holes(noise(bands=1, sample_type="int16"), -7), stages, within=FLOAT_ROUNDING
    )
    assert {(result.last_band, result.nodata) for result in results} == {("unassalpha", None)}


def lab_of(image, profile):
    shown = image if profile == SRGB else colour.icc(image, profile, SRGB)
    return color.rgb2lab(shown.pixels[..., :3] / 255)


@pytest.mark.parametrize(
    ("source", "target", "intent"),
    [
        pytest.param(rgb_profile(), SRGB, "perceptual", id="wide"),
        pytest.param(rgb_profile(gamma=1), SRGB, "relative", id="linear"),
        pytest.param(grey_profile(1.8), SRGB, "perceptual", id="grey"),
        pytest.param(cmyk_profile(), SRGB, "perceptual", id="cmyk"),
        pytest.param(cmyk_profile(), SRGB, "relative", id="cmyk-relative"),
        pytest.param(SRGB, rgb_profile(), "perceptual", id="to-wide"),
        pytest.param(SRGB, cmyk_profile(), "perceptual", id="to-cmyk"),
        pytest.param(SRGB, grey_profile(2.2), "perceptual", id="to-grey"),
    ],
)
def test_icc(millrace, source, target, intent):
    band_count = {b"GRAY": 1, b"RGB ": 3, b"CMYK": 4}[source[16:20]]
    samples = noise(bands=band_count)
    samples[:15] //= 16
    picture = Picture(samples, cmyk=band_count == 4)
    millrace.write(picture, **({} if source == SRGB else embedding(source)))
    (millrace.folder / "target.icc").write_bytes(target)
    to = "srgb" if target == SRGB else "target.icc"
    millrace.run(millrace.job([{"icc": {"to": to, "intent": intent}}]))

    expected = colour.icc(picture.image, source, target, ["perceptual", "relative"].index(intent))
    errors = color.deltaE_cie76(lab_of(millrace.read().image, target), lab_of(expected, target))
    # The conversion interpolates in a table of colours, and the reference does not.
    assert errors.mean() < 0.5
    assert errors.max() < 5
    assert millrace.read().cmyk == expected.cmyk
    carried = profile_of(millrace.folder / "out.tif")
    if target == SRGB:
        assert "sRGB" in ImageCms.getProfileDescription(io.BytesIO(carried))
        # The profile's date is fixed, so that it does not depend on the time of the run.
        assert carried[24:36] == np.array([2000, 1, 1, 0, 0, 0], ">u2").tobytes()
    else:
        assert carried == target


def test_icc_keeps_16_bits_with_alpha_and_nodata(millrace):
    samples = with_holes(noise(bands=4, sample_type="uint16"), 7).samples
    picture = Picture(samples, nodata=7, last_band="unassalpha")
    expected = picture.image.pixels
    expected[np.isnan(expected[..., :3]).any(axis=2), :3] = np.nan
    (millrace.folder / "target.icc").write_bytes(SRGB)
    result = millrace.chain(picture, [{"icc": "target.icc"}], "--precision", "float64")
    within = Tolerance("The conversion interpolates in a table of colours.", absolute=16)
    assert_close(result.image.pixels, expected, within)
    assert np.array_equal(result.samples[..., 3], samples[..., 3])


def test_icc_gives_each_file_of_a_batch_its_own_table(millrace):
    picture = Picture(noise(bands=1))
    profiles = {"a": grey_profile(1.8), "b": grey_profile(2.6), "c": grey_profile(1.8)}
    for name, profile in profiles.items():
        millrace.write(picture, f"{name}.tif", **embedding(profile))
    millrace.run(millrace.job(["icc"], input="?.tif", output={"path": "out/"}))
    for name, profile in profiles.items():
        assert_matches(
            millrace.read(f"out/{name}.tif"),
            colour.icc(picture.image, profile, SRGB),
            within=LITTLE_CMS,
        )


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        pytest.param(rgb_profile()[:100], "cannot be read", id="cut"),
        pytest.param(rgb_profile().replace(b"gTRC", b"none"), "cannot be used", id="incomplete"),
    ],
)
def test_icc_fails_on_an_embedded_profile_of_no_use(millrace, profile, words):
    millrace.write(Picture(noise()), **embedding(profile))
    millrace.refuse([millrace.job(["icc"])], FAILED, words)


@pytest.mark.parametrize(
    ("band_count", "stages", "words"),
    [
        (1, [{"rescale": {"in_range": [5, 5]}}], "two different values"),
        (1, [{"curve": [[0, 1]]}], "rows of [in, out]"),
        (1, [{"curve": [[9, 1], [3, 2]]}], "3 follows 9"),
        (1, [{"colormap": {"name": "gray", "stops": [[0, 0, 0, 0]]}}], "just one of"),
        (1, [{"colormap": {"stops": [[0, 0, 0, 0], [1, 0, 256, 0]]}}], "from 0 to 255"),
        (1, [{"colormap": {"range": [1, 1]}}], "two different values"),
        (3, ["colormap"], "'bands: 0'"),
        (3, [{"color_matrix": [[1, 2]]}], "the image has 3 bands"),
        (3, [{"color_matrix": {"matrix": [[1, 2, 3]], "offset": [1, 2]}}], "offset has 2"),
        (4, [{"colorspace": "lab"}], "`icc`"),
        (5, [{"colorspace": "lab"}], "neither grey nor RGB"),
        (3, [{"colorspace": "hsv"}, "linearize"], "the image is HSV"),
        (1, ["separate_stains"], "it takes RGB"),
        (3, [{"separate_stains": [[1, 2, 3]]}], "2 or 3 rows"),
        (3, [{"separate_stains": [[1, 2, 3], [2, 4, 6]]}], "cannot be told apart"),
        (4, ["icc"], "has no CMYK profile"),
        (3, ["linearize", "icc"], "put `icc` first"),
        (3, [{"icc": "in.tif"}], "give srgb or an ICC profile"),
    ],
)
def test_refusals(millrace, band_count, stages, words):
    millrace.write(Picture(noise(bands=band_count), cmyk=band_count == 4))
    millrace.refuse([millrace.job(stages)], WRONG_JOB, words)
