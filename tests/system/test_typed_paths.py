"""The paths on which a CPU keeps samples in their own type. Each must give the pixels of floats."""

import numpy as np
import pytest

from pictures import Picture, noise, row, with_alpha

ODD_CHUNKS = ["--chunk", "37x19"]
PIXEL_TYPES = [("uint8", 1), ("uint8", 3), ("int8", 2), ("uint16", 4), ("int16", 5)]


def from_a_crop(stage):
    """A crop gives the stage a window that is offset from the upload."""
    return [{"crop": {"x": 3, "y": 2, "width": 61, "height": 40}}, stage]


@pytest.mark.parametrize(("sample_type", "bands"), [*PIXEL_TYPES, ("float32", 3)])
def test_moves(millrace, sample_type, bands):
    moves = [
        {"flip": "horizontal"},
        {"flip": "vertical"},
        {"rotate": 90},
        {"pad": {"margin": 70, "edge": "mirror"}},
        {"pad": {"margin": 19, "edge": "zero"}},
    ]
    picture = Picture(noise(bands=bands, sample_type=sample_type))
    millrace.check_branches(picture, moves, *ODD_CHUNKS)


@pytest.mark.parametrize("move", [{"flip": "horizontal"}, {"pad": 20}])
def test_a_move_of_a_crop(millrace, move):
    millrace.check_chain(Picture(noise()), from_a_crop(move), *ODD_CHUNKS)


def test_a_flip_of_less_than_one_vector(millrace):
    millrace.check_chain(Picture(noise(5, 3)), [{"flip": "horizontal"}])


@pytest.mark.parametrize(("sample_type", "bands"), PIXEL_TYPES)
def test_morphology(millrace, sample_type, bands):
    stages = [
        {"erode": 9},
        {"dilate": {"radius": 2, "edge": "zero"}},
        {"close": {"radius": 5, "shape": "disk", "edge": "mirror"}},
    ]
    picture = Picture(noise(bands=bands, sample_type=sample_type))
    millrace.check_branches(picture, stages, *ODD_CHUNKS)


def test_narrow_buffers_between_stages(millrace):
    stages = [{"median": 1}, {"top_hat": 3}, {"rotate": 180}, {"dilate": 1}]
    millrace.check_chain(Picture(noise(sample_type="uint16")), stages, *ODD_CHUNKS)


@pytest.mark.parametrize(("sample_type", "bands"), [("uint8", 3), ("int16", 1), ("uint8", 5)])
def test_arithmetic_is_the_same_on_every_kind_of_buffer(millrace, sample_type, bands):
    stages = [
        {"rotate": 31},
        {"rotate": {"degrees": -100, "filter": "nearest"}},
        {"resize": 0.4},
        {"resize": {"scale": 0.7, "filter": "nearest"}},
    ]
    sums = [{"box_blur": 13}, {"local_std": 2}]
    picture = Picture(noise(bands=bands, sample_type=sample_type))

    def results(stages):
        branches = millrace.branches(picture, stages, *ODD_CHUNKS, type="float32")
        return [each.samples.tobytes() for each in branches]

    # All windows on the input share its buffer. Box sums need band buffers, and sobel needs floats.
    of_floats = results([*stages, *sums, {"sobel": {}}])
    assert results([*stages, *sums]) == of_floats[:-1]
    assert results(stages) == of_floats[: len(stages)]


@pytest.mark.parametrize(
    "picture",
    [Picture(row(range(256), "uint8")), with_alpha(noise(bands=4), clear_block=True)],
    ids=["every value", "alpha"],
)
@pytest.mark.parametrize("before", [[], [{"flip": "x"}]], ids=["translated", "looked up"])
def test_a_table_holds_what_the_stages_compute(millrace, picture, before):
    stages = [*before, {"rescale": {"in_range": [20, 220]}}, {"gamma": 2.2}, {"linearize": {}}]
    looked_up = millrace.chain(picture, stages)
    # A work-item this small makes no table.
    computed = millrace.chain(picture, stages, "--work-item", "16x1")
    assert looked_up.samples.tobytes() == computed.samples.tobytes()


def test_a_table_of_a_long_curve(millrace):
    points = [[value, value * 37 % 256] for value in range(256)]
    picture = Picture(noise())
    result = millrace.chain(picture, from_a_crop({"curve": points}), *ODD_CHUNKS)
    assert np.array_equal(result.samples, picture.samples[2:42, 3:64] * np.uint8(37))


def test_a_table_avoids_the_nodata_value_of_its_output(millrace):
    picture = with_alpha(noise(bands=4), clear_block=True)
    results = [
        millrace.chain(picture, [{"gamma": 2.2}], "--work-item", item, nodata=255).samples
        for item in ("1024x4", "16x1")
    ]
    assert np.array_equal(*results)
