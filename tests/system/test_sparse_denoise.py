"""sparse_denoise against a plain implementation, and on a photograph."""

import numpy as np
import pytest
import skimage.data

from harness import WRONG_JOB, assert_matches, reference
from pictures import Picture, with_holes
from tolerances import FLOAT_ROUNDING


def photograph():
    """A photograph, and a copy with noise of sigma 25."""
    clean = np.atleast_3d(skimage.data.camera()).astype(np.float32)
    return clean, (clean + np.random.default_rng(1).normal(0, 25, clean.shape)).astype(np.float32)


def decibels(samples, clean):
    return 10 * np.log10(255**2 / np.mean((samples - clean) ** 2))


def test_a_photograph_gains_eight_decibels(millrace):
    clean, noisy = photograph()
    assert round(decibels(noisy, clean), 1) == 20.2
    assert decibels(millrace.chain(Picture(noisy), [{"sparse_denoise": 25}]).samples, clean) >= 28


@pytest.mark.parametrize("more", [{}, {"patch": 5, "atoms": 50, "stride": 3, "edge": "mirror"}])
def test_it_is_the_plain_algorithm(millrace, more):
    _, noisy = photograph()
    picture = with_holes(np.dstack([noisy[130:175, 230:297], noisy[300:345, 260:327]]), np.nan)
    stage = {"sparse_denoise": {"noise": 25, **more}}
    expected = reference(picture.image, stage)
    result = millrace.chain(picture, [stage], "--chunk", "32x16", tile=16)
    assert_matches(result, expected, within=FLOAT_ROUNDING)


def test_scratch_may_be_anywhere(millrace):
    picture = Picture(photograph()[1][130:175, 230:297])
    results = [
        millrace.chain(
            picture, [{"sparse_denoise": {"noise": 25, "patch": 6}}], "--scratch-in", memory
        ).samples.tobytes()
        for memory in ("private", "local", "global")
    ]
    assert len(set(results)) == 1


def test_patches_must_meet(millrace):
    millrace.write(Picture(np.zeros((9, 9, 1), np.uint8)))
    job = millrace.job([{"sparse_denoise": {"noise": 1, "patch": 4, "stride": 5}}])
    millrace.refuse([job], WRONG_JOB, "leaves gaps")
