"""Compares a workload's output with the reference, window by window, on all cores."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmark.windows import LargeImage, Window, open_tiled
from benchmark.workloads import WORKLOADS
from reference.image import FLOAT_TOLERANCE, Image, mismatch

WINDOW_PX = 1024
SAMPLE_WINDOWS = 16
PEER_MEAN_ERROR = 0.02
"""As a share of white. libvips rounds between steps, and its 8-bit masks are coarse."""

Judge = Callable[[Image, Image], str | None]


@dataclass(frozen=True)
class Output:
    workload: str
    source: Path
    path: Path


def check_exactly(output: Output) -> str | None:
    """Says what is wrong, or None if every pixel is right."""
    return _check(output, _exactly, at_most_windows=None)


def check_sample(output: Output) -> str | None:
    """Says what is wrong, or None if every pixel in a sample of the windows is right."""
    return _check(output, _exactly, at_most_windows=SAMPLE_WINDOWS)


def check_loosely(output: Output) -> str | None:
    """Says what is wrong, or None if a sample of the windows shows the same work."""
    return _check(output, _loosely, at_most_windows=SAMPLE_WINDOWS)


def _exactly(actual: Image, expected: Image) -> str | None:
    # One window does not show the range of a float image, which is from 0 to white here.
    is_float = expected.type.kind == "f"
    return mismatch(actual, expected, FLOAT_TOLERANCE * expected.white if is_float else None)


def _loosely(actual: Image, expected: Image) -> str | None:
    error = np.abs(actual.pixels - expected.rounded()).mean() / expected.white
    if actual.type == expected.type and error <= PEER_MEAN_ERROR:
        return None
    return f"its {actual.type} samples are off by {error:.1%} of white on average"


def _open(output: Output) -> tuple[LargeImage, LargeImage]:
    return open_tiled(output.path), WORKLOADS[output.workload].reference(open_tiled(output.source))


_open_in_worker = cache(_open)


def _check_window(output: Output, judge: Judge, window: Window) -> str | None:
    actual, expected = _open_in_worker(output)
    fault = judge(actual.read(window), expected.read(window))
    return fault and f"in the window at {window.left},{window.top}: {fault}"


def _check(output: Output, judge: Judge, at_most_windows: int | None) -> str | None:
    actual, expected = _open(output)
    if (actual.width, actual.height) != (expected.width, expected.height):
        return f"it is {actual.width}x{actual.height}, not {expected.width}x{expected.height}"
    windows = expected.windows(WINDOW_PX)
    if at_most_windows:
        windows = windows[:: -(-len(windows) // at_most_windows)]
    workers = min(len(os.sched_getaffinity(0)), len(windows))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        faults = pool.map(partial(_check_window, output, judge), windows)
        return next(filter(None, faults), None)
