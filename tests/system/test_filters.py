"""The neighbourhood filters against their references, on every pixel."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.filters import threshold_sauvola

from harness import WRONG_JOB, assert_all_match, assert_matches, reference
from pictures import Picture, noise, with_alpha, with_holes
from reference import filters
from reference.image import Image, Tolerance
from reference.stages import NDIMAGE_MODES
from tolerances import FLOAT_ROUNDING, assert_close

EDGES = ["clamp", "mirror", "zero"]
SMALL_SEARCH = {"patch_radius": 1, "search_radius": 2}


def one_of_each(white, **more):
    """A stage for each method."""
    stages = [
        ("box_blur", {"radius": 2}),
        ("local_std", {"radius": 2}),
        ("top_hat", {"radius": 4, "shape": "disk"}),
        ("sobel", {}),
        ("bilateral", {"sigma": 1, "range_sigma": white / 5}),
        ("nl_means", {"strength": white / 3, **SMALL_SEARCH}),
    ]
    return [{name: {**parameters, **more}} for name, parameters in stages]


def check_sauvola(millrace, picture, cases):
    """Either answer is right for a sample that is within float32's rounding of its threshold."""
    results = millrace.branches(picture, [{"sauvola": case} for case in cases])
    image = picture.image
    for case, result in zip(cases, results, strict=True):
        threshold = filters.sauvola_threshold(image, **case)
        tied = np.abs(image.pixels - threshold) < 1e-7 * image.white
        expected = filters.sauvola(image, **case)
        assert tied.mean() < 0.002
        assert 0.05 < np.mean(expected.pixels == 0) < 0.95
        settled = np.where(tied, result.image.pixels, expected.pixels)
        assert_all_match([(case, result, expected.with_pixels(settled))])
    return results


@pytest.mark.parametrize("edge", EDGES)
def test_the_references_are_scipys(edge):
    image = Image.of(noise(31, 23, 1, "int16"))
    plane, mode = image.pixels[..., 0], NDIMAGE_MODES[edge]
    y, x = np.mgrid[-5:6, -5:6]
    cases = [
        (filters.box_blur(image, 5, edge=edge), ndimage.uniform_filter(plane, 11, mode=mode)),
        (
            filters.local_std(image, 2, edge=edge),
            ndimage.generic_filter(plane, np.std, 5, mode=mode),
        ),
        (
            filters.sobel(image, edge=edge),
            np.hypot(ndimage.sobel(plane, 0, mode=mode), ndimage.sobel(plane, 1, mode=mode)),
        ),
    ]
    for ours, theirs in [
        (filters.erode, ndimage.grey_erosion),
        (filters.dilate, ndimage.grey_dilation),
        (filters.open, ndimage.grey_opening),
        (filters.close, ndimage.grey_closing),
        (filters.top_hat, ndimage.white_tophat),
    ]:
        for shape, footprint in [("square", x < 6), ("disk", x * x + y * y <= 25)]:
            expected = theirs(plane, footprint=footprint, mode=mode)
            cases.append((ours(image, 5, shape=shape, edge=edge), expected))
    within = Tolerance("SciPy adds in another order.", absolute=1e-6)
    for ours, theirs in cases:
        assert_close(ours.pixels[..., 0], theirs, within)


def test_edges(millrace):
    stages = [stage for edge in EDGES for stage in one_of_each(65535, edge=edge)]
    millrace.check_branches(
        Picture(noise(bands=1, sample_type="int16")), stages, type="float32", within=FLOAT_ROUNDING
    )


def test_nodata(millrace):
    stages = [stage for edge in ("clamp", "zero") for stage in one_of_each(255, edge=edge)]
    millrace.check_branches(
        with_holes(noise(bands=2), 200), stages, type="float32", within=FLOAT_ROUNDING
    )


def test_alpha(millrace):
    picture = with_alpha(noise(bands=2), clear_block=True)
    stages = one_of_each(255, edge="zero")
    results = millrace.check_branches(picture, stages, type="float32", within=FLOAT_ROUNDING)
    assert all(result.last_band == "unassalpha" for result in results)

    clear = picture.samples[..., 1] == 0
    picture.samples[clear, 0] = 255 - picture.samples[clear, 0]
    again = millrace.branches(picture, stages, type="float32")
    for stage, one, other in zip(stages, results, again, strict=True):
        if stage.keys() & {"box_blur", "bilateral", "nl_means"}:
            assert np.array_equal(one.samples, other.samples), stage


def test_many_bands_in_float64(millrace):
    picture = with_holes(noise(21, 19, 5, "float64") + 1e9, np.nan)
    millrace.check_branches(picture, one_of_each(1), within=FLOAT_ROUNDING)


def test_an_image_of_one_pixel(millrace):
    stages = one_of_each(65535, edge="zero")
    millrace.check_branches(
        Picture(noise(1, 1, 1, "int16")), stages, type="float32", within=FLOAT_ROUNDING
    )


@pytest.mark.parametrize("name", ["box_blur", "local_std"])
def test_windows_from_one_pixel_to_wider_than_the_image(millrace, name):
    stages = [{name: {"radius": r, "edge": edge}} for r in (0, 7, 25, 80) for edge in EDGES]
    millrace.check_branches(Picture(noise(bands=1)), stages, type="float32", within=FLOAT_ROUNDING)


@pytest.mark.parametrize(
    ("sample_type", "radius"),
    [("uint8", 127), ("int8", 127), ("uint8", 128), ("uint16", 90), ("uint16", 91), ("int16", 127)],
)
def test_integer_sums_at_their_limits(millrace, sample_type, radius):
    limits = np.iinfo(sample_type)
    samples = noise(67, 45, 5, sample_type)
    samples[..., 0], samples[..., 1], samples[..., 2] = limits.min, limits.max, limits.max
    samples[:, ::2, 2] = limits.min
    stages = [{name: {"radius": radius, "edge": "mirror"}} for name in ("box_blur", "local_std")]
    mean, deviation = millrace.check_branches(
        Picture(samples), stages, "--chunk", "37x19", type="float32", within=FLOAT_ROUNDING
    )
    assert np.array_equal(mean.samples[..., :2], samples[..., :2])
    assert np.all(deviation.samples[..., :2] == 0)


def test_the_largest_window(millrace):
    picture = Picture(noise(9, 7, 1, "uint16"))
    stages = [{"box_blur": {"radius": 2000, "edge": "mirror"}}, {"box_blur": 2000}]
    millrace.check_branches(picture, stages, within=FLOAT_ROUNDING)


def test_morphology_picks_the_very_sample(millrace):
    stages = [
        {name: {"radius": radius, "edge": edge}}
        for name in ("erode", "dilate")
        for radius, edge in [(0, "clamp"), (1, "zero"), (8, "mirror"), (25, "zero"), (130, "clamp")]
    ]
    stages += [{"open": 3}, {"close": 3}, {"top_hat": 3}, {"top_hat": 0}]
    y, x, _ = np.indices((150, 170, 1))
    slope = (150 * (x - y)).astype(np.int16)
    millrace.check_branches(Picture(slope + noise(170, 150, 1, "int16") // 16), stages)


@pytest.mark.parametrize("radius", [1, 2, 7, 25, 140])
def test_a_disk_is_exact(millrace, radius):
    y, x, _ = np.indices((2 * radius + 5, 2 * radius + 5, 1)) - (radius + 2)
    spot = Picture(np.uint8((x == 0) & (y == 0)))
    result = millrace.chain(spot, [{"dilate": {"radius": radius, "shape": "disk"}}])
    assert np.array_equal(result.samples, x * x + y * y <= radius * radius)


def test_a_disk_wider_than_an_image_with_holes(millrace):
    stages = [{"erode": {"radius": 30, "shape": "disk", "edge": edge}} for edge in EDGES]
    millrace.check_branches(with_holes(noise(70, 21, 1, "int16"), -32768), stages)


@pytest.mark.parametrize(
    ("sample_type", "level", "deviation"), [("uint16", 60000, 2), ("float32", 4000, 0.01)]
)
def test_a_small_deviation_at_a_high_level(millrace, sample_type, level, deviation):
    samples = np.random.default_rng(3).normal(level, deviation, (45, 67, 1)).astype(sample_type)
    samples[:12, :12] = samples[0, 0]
    picture = Picture(samples)
    small, _ = millrace.check_branches(
        picture, [{"local_std": 3}, {"local_std": 25}], within=FLOAT_ROUNDING
    )
    assert np.all(small.samples[:9, :9] == 0)
    [result] = millrace.branches(picture, [{"sauvola": {"radius": 3, "k": 0}}])
    assert_matches(result, filters.sauvola(picture.image, 3, k=0))


@pytest.mark.parametrize("value", [1e30, np.inf])
def test_a_huge_sample_changes_only_the_windows_that_hold_it(millrace, value):
    reaches = [
        ({"box_blur": 11}, 11),
        ({"local_std": 11}, 11),
        ({"sauvola": 11}, 11),
        ({"bilateral": {"sigma": 1, "range_sigma": 0.2}}, 3),
        ({"nl_means": {"strength": 0.3, **SMALL_SEARCH}}, 3),
    ]
    stages = [stage for stage, _ in reaches]
    samples = noise(bands=1, sample_type="float32")
    plain = millrace.branches(Picture(samples), stages)
    samples[20, 30] = value
    spiked = millrace.branches(Picture(samples), stages)
    y, x, _ = np.indices(samples.shape)
    distance = np.maximum(abs(x - 30), abs(y - 20))
    for (stage, reach), before, after in zip(reaches, plain, spiked, strict=True):
        assert np.array_equal(before.samples[distance > reach], after.samples[distance > reach])
        assert not np.isnan(after.image.pixels).any(), stage
    for stage, result in zip(stages[3:], spiked[3:], strict=True):
        expected = reference(Image.of(samples), stage).pixels
        within = Tolerance("The weights are exponentials in float32.", relative=1e-6, absolute=1e-5)
        assert_close(result.samples, expected, within)


def test_sobel_of_very_large_and_very_small_slopes(millrace):
    for scale in (1e30, 1e-30):
        samples = noise(bands=1, sample_type="float32") * np.float32(scale)
        millrace.check_chain(Picture(samples), ["sobel"], within=FLOAT_ROUNDING)


@pytest.mark.parametrize("sample_type", ["uint8", "int16", "float32"])
def test_sauvola_is_scikit_images(millrace, sample_type):
    samples = noise(bands=1, sample_type=sample_type)
    cases = [{"radius": radius, "k": 0.3, "edge": "reflect"} for radius in (4, 50)]
    for case in cases:
        theirs = threshold_sauvola(samples[..., 0], 2 * case["radius"] + 1, k=0.3)
        ours = filters.sauvola_threshold(Image.of(samples), **case)[..., 0]
        within = Tolerance("scikit-image may sum in float32.", relative=1e-5, absolute=1e-6)
        assert_close(ours, theirs, within)
    for result in check_sauvola(millrace, Picture(samples), cases):
        assert result.nodata == (1 if sample_type == "float32" else None)


def test_sauvola_with_nodata_and_alpha(millrace):
    holed = with_holes(noise(bands=2, sample_type="uint16"), 7)
    picture = Picture(holed.samples, nodata=7, last_band="unassalpha")
    # Keeps alpha clear of the nodata value, before and after.
    picture.samples[..., 1] |= 0x4000
    for result in check_sauvola(millrace, picture, [{"edge": edge} for edge in EDGES]):
        assert result.nodata == 1
        assert set(np.unique(result.samples[..., 0])) == {0, 1, 255}


def test_denoisers_of_rgb_at_their_usual_sizes(millrace):
    picture = Picture(30000 + noise(40, 37, 3, "uint16") // 8)
    stages = [{"nl_means": 3000}, {"bilateral": {"sigma": 8, "range_sigma": 3000}}]
    millrace.check_branches(picture, stages, within=FLOAT_ROUNDING)


def test_nl_means_with_the_smallest_and_largest_patches(millrace):
    stages = [
        {"nl_means": {"strength": 90, "patch_radius": r, "search_radius": 1}} for r in (0, 10)
    ]
    millrace.check_branches(Picture(noise(bands=1)), stages, type="float32", within=FLOAT_ROUNDING)


@pytest.mark.parametrize(
    "stage",
    [
        {"local_std": {"radius": 60, "edge": "mirror"}},
        {"sauvola": {"radius": 60, "edge": "reflect"}},
    ],
)
def test_a_wide_window_is_the_same_through_spools(millrace, stage):
    picture = Picture(noise(330, 300, 1, "uint16"))
    whole = millrace.chain(picture, [stage])
    budget = ["--device-memory", "256KiB"]
    spooled = millrace.chain(picture, [stage], *budget)
    assert "Pass 2" in millrace.succeed("plan", "job.yaml", "--device", millrace.device, *budget)
    assert np.array_equal(spooled.samples, whole.samples)


@pytest.mark.parametrize(
    ("sample_type", "nodata", "spool_type"),
    [("uint8", None, "uint8"), ("int16", None, "int16"), ("int8", 5, "int16")],
)
def test_integers_are_spooled_as_integers_with_no_loss(millrace, sample_type, nodata, spool_type):
    picture = Picture(noise(330, 300, 1, sample_type), nodata=nodata)
    stages = [{"flip": "vertical"}, {"erode": 60}]
    whole = millrace.chain(picture, stages)
    budget = ["--device-memory", "96KiB"]
    spooled = millrace.chain(picture, stages, *budget)
    planned = millrace.succeed("plan", "job.yaml", "--device", millrace.device, *budget)
    assert f"spool of flip as {spool_type}" in planned
    assert np.array_equal(spooled.samples, whole.samples)


def test_a_difference_keeps_its_scale_and_loses_its_offset(millrace):
    items = "".join(
        f'<Item name="{role.upper()}" sample="0" role="{role}">{value}</Item>'
        for role, value in [("scale", 0.5), ("offset", 100)]
    )
    tag = (42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")
    tifffile.imwrite(millrace.folder / "in.tif", noise(bands=1)[..., 0], extratags=[tag])
    for stage, scale, offset in [
        ("erode", True, True),
        ("top_hat", True, False),
        ("local_std", True, False),
        ("sauvola", False, False),
    ]:
        millrace.run(millrace.job([{stage: 3}]))
        with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
            written = str(tiff.pages.first.tags.valueof(42112))
        assert (">0.5<" in written, ">100<" in written) == (scale, offset), stage


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        ({"box_blur": 2001}, ["radius", "2000"]),
        ({"erode": {"radius": 2, "shape": "diamond"}}, ["diamond", "square", "disk"]),
        ({"open": 1.5}, ["radius", "1.5"]),
        ({"sauvola": 0}, ["radius", "1"]),
        ({"local_std": {"radius": 2, "edge": "reflect"}}, ["reflect", "mirror"]),
        ({"bilateral": 2}, ["range_sigma"]),
        ({"nl_means": 0}, ["strength"]),
        ({"nl_means": {"strength": 1, "patch_radius": 11}}, ["patch_radius", "10"]),
    ],
)
def test_refusals(millrace, stage, words):
    millrace.write(Picture(noise()))
    millrace.refuse([millrace.job([stage])], WRONG_JOB, *words)
