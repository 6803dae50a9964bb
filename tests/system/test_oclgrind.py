"""Every kernel in Oclgrind, which sees the races and stray accesses that real devices hide."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from harness import EXAMPLE_PLACE, PROGRAM, assert_matches, reference, write_example_field
from objects import blobs
from pictures import Picture, noise, with_alpha, with_holes
from reference.stages import mandelbrot
from tolerances import ESCAPE_COUNT, FLOAT_ROUNDING

pytestmark = [
    pytest.mark.oclgrind,
    pytest.mark.skipif(not shutil.which("oclgrind"), reason="oclgrind is not installed"),
]

WIDTH, HEIGHT = 21, 18
CHUNKS = ["--chunk", "16x16"]

PICTURES = {
    "uint8": Picture(noise(WIDTH, HEIGHT, 3)),
    "alpha": with_alpha(noise(WIDTH, HEIGHT, 2, "uint16"), clear_block=False),
    "nodata": with_holes(noise(WIDTH, HEIGHT, 1, "int16"), -32767),
    "float64": with_holes(noise(WIDTH, HEIGHT, 1, "float64"), np.nan),
}
BRANCHES = {
    "points": [{"gamma": 2}, {"linearize": {}}, {"crop": 1}],
    "blurs": [{"gaussian_blur": {"sigma": 1, "edge": "mirror"}}, {"unsharp": 0.7}],
    "masks": [
        {"convolve": {"mask": [[1, 2, 3, 4, 5]], "edge": "zero"}},
        {"convolve": [[0, -1, 0], [-1, 6, -1], [0, -1, 0]]},
    ],
    "medians": [{"median": 1}, {"median": {"radius": 2, "edge": "mirror"}}],
    "resizes": [
        {"resize": {"scale": 0.6, "filter": "cubic"}},
        {"resize": {"scale": 2, "filter": "nearest"}},
    ],
}
TYPED_BRANCHES = {
    "stored": [{"flip": "x"}, {"rotate": 90}, {"pad": 3}, {"rotate": 30}, {"resize": 0.6}],
    "narrow": [{"erode": 2}, {"dilate": {"radius": 3, "shape": "disk"}}, {"box_blur": 2}],
    "integer sums": [{"box_blur": 9}, {"local_std": 2}],
    "tables": [{"gamma": 2}, {"linearize": {}}],
}


@pytest.fixture
def simulated(millrace):
    """The program on Oclgrind's device. Oclgrind exits with 0 whatever it finds."""
    log = millrace.folder / "oclgrind.log"
    millrace.device = "0"
    millrace.launcher = ["oclgrind", "--data-races", "--check-api", "--log", log]
    yield millrace
    assert "Oclgrind" in millrace.report()["devices"][0]["name"]
    assert log.read_text() == ""


def test_statistics_of_floats(simulated):
    picture = Picture(noise(WIDTH, HEIGHT, 3, "float32"))
    simulated.check_branches(
        picture, [{"stretch": {}}, {"threshold": "otsu"}], *CHUNKS, tile=16, within=FLOAT_ROUNDING
    )


@pytest.mark.parametrize("picture", PICTURES)
@pytest.mark.parametrize("stages", BRANCHES)
def test_stages(simulated, picture, stages):
    simulated.check_branches(
        PICTURES[picture], BRANCHES[stages], *CHUNKS, tile=16, within=FLOAT_ROUNDING
    )
    assert simulated.report()["items"][0]["chunks"] > 1


@pytest.mark.parametrize("picture", ["uint8", "nodata", "float64"])
def test_a_large_median(simulated, picture):
    simulated.check_chain(PICTURES[picture], [{"crop": 7}, {"median": 8}])


@pytest.mark.parametrize("picture", ["uint8", "float64"])
def test_a_wide_blur(simulated, picture):
    blur = {"gaussian_blur": {"sigma": 11, "edge": "mirror"}}
    simulated.check_chain(
        PICTURES[picture], [blur, {"crop": 1}], "--chunk", "19x9", within=FLOAT_ROUNDING
    )


@pytest.mark.parametrize(("sample_type", "bands"), [("uint8", 3), ("int16", 1)])
@pytest.mark.parametrize("stages", TYPED_BRANCHES)
def test_samples_in_their_own_type(simulated, stages, sample_type, bands):
    picture = Picture(noise(WIDTH, HEIGHT, bands, sample_type))
    simulated.check_branches(
        picture, TYPED_BRANCHES[stages], *CHUNKS, tile=16, within=FLOAT_ROUNDING
    )


def test_a_formula_of_two_images(simulated):
    picture = PICTURES["nodata"]
    blur = {"gaussian_blur": 1}
    stages = [blur, {"expr": "where(x > y, input - v, sqrt(abs(input)))"}]
    result = simulated.chain(picture, stages, *CHUNKS, tile=16)
    source, blurred = picture.image.pixels, reference(picture.image, blur).pixels
    y, x, _ = np.indices(source.shape)
    expected = np.where(x > y, source - blurred, np.sqrt(np.abs(source)))
    assert_matches(
        result, picture.image.with_pixels(expected).with_type("float32"), within=FLOAT_ROUNDING
    )


@pytest.mark.parametrize("levels_filter", ["mean", "nearest"])
@pytest.mark.parametrize("picture", ["alpha", "nodata"])
def test_levels(simulated, picture, levels_filter):
    output = {"layout": "pyramid", "tile": 16, "levels_filter": levels_filter}
    result = simulated.chain(PICTURES[picture], [], *CHUNKS, **output)
    assert_matches(result, PICTURES[picture].image)
    assert tifffile.imread(simulated.folder / "out.tif", key=1).shape[:2] == (9, 11)


def test_a_mask_and_a_scale(simulated):
    samples = PICTURES["uint8"].samples[..., 0]
    scale = '<GDALMetadata><Item name="SCALE" sample="0" role="scale">2</Item></GDALMetadata>'
    with tifffile.TiffWriter(simulated.folder / "in.tif") as tiff:
        tiff.write(samples, extratags=[(42112, "s", 0, scale)], metadata=None)
        tiff.write(samples > 99, photometric="mask", subfiletype=4, metadata=None)
    simulated.run(simulated.job([{"gamma": 1}], output={"tile": 16, "layout": "pyramid"}), *CHUNKS)
    assert np.array_equal(tifffile.imread(simulated.folder / "out.tif", key=1), samples > 99)
    simulated.run(simulated.job(input={"path": "in.tif", "unscale": True}), *CHUNKS)
    expected = np.where(samples > 99, 2.0 * samples, np.nan)
    np.testing.assert_array_equal(tifffile.imread(simulated.folder / "out.tif"), expected)


def test_a_generator(simulated):
    parameters = {"width": WIDTH, "height": HEIGHT, "iterations": 12}
    job = simulated.job([{"mandelbrot": parameters}], input=None, output={"tile": 16})
    simulated.run(job, *CHUNKS)
    assert_matches(simulated.read(), mandelbrot(**parameters), within=ESCAPE_COUNT)


def declared_examples():
    stages = json.loads(subprocess.check_output([PROGRAM, "stages", "--json"]))
    return [
        pytest.param(stage, example, id=f"{stage['name']}-{number}")
        for stage in stages
        for number, example in enumerate(stage["examples"])
    ]


@pytest.mark.parametrize(("stage", "example"), declared_examples())
def test_a_declared_example(simulated, stage, example):
    simulated.write(with_holes(noise(WIDTH, HEIGHT, 3), 200))
    simulated.write(Picture(noise(WIDTH, HEIGHT, 1)), "grey.tif")
    write_example_field(simulated.folder)
    inputs = {
        "input": {"path": "in.tif", **EXAMPLE_PLACE},
        "grey": {"path": "grey.tif", **EXAMPLE_PLACE},
    }
    job = simulated.job(inputs=inputs, output={"tile": 16})
    step = f"{stage['name']}: {example}" + ("\nfrom: grey" if stage["one_band"] else "")
    simulated.run(job, "-s", step, *CHUNKS)


def test_objects(simulated):
    mask = blobs((HEIGHT, WIDTH), 1)
    simulated.write(Picture(mask[..., None]))
    stages = [
        {"label": {}, "as": "labels"},
        {"watershed": {"markers": "labels", "mask": "input"}, "from": "input"},
    ]
    simulated.run(simulated.job(stages, output={"tile": 16}), *CHUNKS)
    assert np.array_equal(tifffile.imread(simulated.folder / "out.tif"), ndimage.label(mask)[0])
