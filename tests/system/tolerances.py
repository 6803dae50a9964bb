"""Comparisons that are not exact. Each takes a Tolerance, and so states its reason."""

import numpy as np

from reference.image import FLOAT_TOLERANCE, Tolerance

FLOAT_ROUNDING = Tolerance(
    "The reference computes in float64. A device may use float32, add in another order, and "
    "round its built-in functions in its own way.",
    share_of_range=FLOAT_TOLERANCE,
)
LAST_BITS = Tolerance("Each operation in float32 may change the last bit.", relative=1e-6)
STEP_OFF_NODATA = Tolerance("A valid result that equals nodata moves by one.", absolute=1)
SAME_GRID = Tolerance(
    "A geotransform may be computed in another order.", relative=1e-9, absolute=1e-9
)
ESCAPE_COUNT = Tolerance("Rounding may let an orbit escape one iteration apart.", absolute=1)

EXACT_STAGES = {
    *("bands", "crop", "flip", "pad", "stack"),
    *("close", "dilate", "erode", "median", "open", "threshold"),
}
"""These only move or choose samples, so no device has a reason to differ from the reference."""


def jpeg_loss(levels):
    return Tolerance("JPEG is lossy, even at its best quality.", absolute=levels)


def name_and_value(stage):
    """Takes apart a stage that is written as in a job file."""
    [(name, value)] = stage.items() if isinstance(stage, dict) else [(stage, {})]
    return name, value


def is_exact(stage):
    name, value = name_and_value(stage)
    if isinstance(value, dict):
        return name in EXACT_STAGES or value.get("filter") == "nearest"
    return name in EXACT_STAGES or (name == "rotate" and value % 90 == 0)


def unless_exact(within, *stages):
    """The tolerance, or None for a chain of stages that must be exact."""
    return None if all(map(is_exact, stages)) else within


def assert_close(actual, expected, within, label=""):
    """Compares numbers, or arrays of them. NaN equals NaN."""
    assert not within.share_of_range, "only an image has a range: use assert_matches"
    np.testing.assert_allclose(  # noqa: TID251 (this is the one place for it)
        np.asarray(actual, np.float64),
        np.broadcast_to(np.asarray(expected, np.float64), np.shape(actual)),
        rtol=within.relative,
        atol=within.absolute,
        err_msg=f"{label}\nThe tolerance allows only for this: {within.reason}",
    )
