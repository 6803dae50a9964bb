"""Writes stacks for the program, and reads its results as arrays."""

import numpy as np
import tifffile

import tolerances
from reference.image import Tolerance

MODES = {"clamp": "nearest", "mirror": "reflect", "zero": "constant"}
"""SciPy's name for each edge."""


def volume(shape, sample_type=np.uint16, seed=0):
    most = 250 if sample_type == np.uint8 else 60_000
    return (np.random.default_rng(seed).random(shape) * most).astype(sample_type)


def write(millrace, samples, axes="ZYX", name="in.tif", metadata=None, **options):
    """Without axes, the planes are plain pages. S is the axis of interleaved bands."""
    if axes and axes.endswith("S"):
        options["planarconfig"] = "contig"
    tifffile.imwrite(
        millrace.folder / name,
        samples,
        metadata={"axes": axes, **(metadata or {})} if axes else None,
        photometric="minisblack",
        **options,
    )


def read(millrace, name="out.tif"):
    return tifffile.imread(millrace.folder / name)


def chain(millrace, stages, *flags, **keys):
    """The result of the stages, one after another."""
    millrace.run(millrace.job(stages, **keys), *flags)
    return read(millrace)


def branches(millrace, stages, *flags, **output):
    """The result of each stage on its own, from one run."""
    names = [f"result{index}" for index in range(len(stages))]
    steps = [
        {**stage, "from": "input", "as": name} for stage, name in zip(stages, names, strict=True)
    ]
    outputs = [{"from": name, "path": f"{name}.tif", **output} for name in names]
    millrace.run(millrace.job(steps, outputs=outputs), *flags)
    return [read(millrace, f"{name}.tif") for name in names]


def assert_equal(actual, expected):
    """An axis with one position may be missing from either."""
    np.testing.assert_array_equal(np.squeeze(actual), np.squeeze(expected))


def assert_close(actual, expected, within=0.02):
    """The default is a few roundings of float32 at the largest samples of volume()."""
    assert np.squeeze(actual).shape == np.squeeze(expected).shape
    tolerance = Tolerance("The reference computes in float64.", absolute=within)
    tolerances.assert_close(np.squeeze(actual), np.squeeze(expected), tolerance)
