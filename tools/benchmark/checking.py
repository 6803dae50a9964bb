"""Compares a workload's output with the reference, window by window, on all cores."""

import io
import multiprocessing
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Protocol

import numpy as np

from benchmark.bench import CORES
from benchmark.inputs import write_jpeg
from benchmark.windows import LargeImage, Window, open_jpeg, open_tiled
from benchmark.workloads import WORKLOADS
from reference.image import FLOAT_TOLERANCE, Image, Tolerance, mismatch

WINDOW_PX = 1024
PHOTO_WINDOW_PX = 512
SAMPLE_WINDOWS = 16
PEER_MEAN_ERROR = 0.02
"""As a share of white. libvips rounds between steps, and its 8-bit masks are coarse."""
JPEG_ERROR_RATIO = 1.05
"""To the error of the reference's own JPEG."""

Judge = Callable[[Image, Image], str | None]
"""Says how a window departs from its reference, or None if it is right."""


class Checkable(Hashable, Protocol):
    def open(self) -> tuple[LargeImage, LargeImage]:
        """What was written, and its reference."""


@dataclass(frozen=True)
class Output:
    workload: str
    source: Path
    path: Path

    def open(self) -> tuple[LargeImage, LargeImage]:
        return open_tiled(self.path), WORKLOADS[self.workload].reference(open_tiled(self.source))


@dataclass(frozen=True)
class Copy:
    source: Path
    path: Path

    def open(self) -> tuple[LargeImage, LargeImage]:
        return open_tiled(self.path), open_tiled(self.source)


@dataclass(frozen=True)
class Level:
    """A page of a COG. The first is the input, and each other halves the one stored before it."""

    source: Path
    path: Path
    index: int

    def open(self) -> tuple[LargeImage, LargeImage]:
        if self.index == 0:
            return open_tiled(self.path), open_tiled(self.source)
        return open_tiled(self.path, self.index), open_tiled(self.path, self.index - 1).halved()


@dataclass(frozen=True)
class Photo:
    source: Path
    path: Path

    def open(self) -> tuple[LargeImage, LargeImage]:
        return open_jpeg(self.path), WORKLOADS["enhance"].reference(open_jpeg(self.source))


def identical(actual: Image, expected: Image) -> str | None:
    return mismatch(actual, expected)


def nearest_whole(actual: Image, expected: Image) -> str | None:
    reason = "A mean along an odd side is computed in float32, so a near tie may round either way."
    return mismatch(actual, expected, Tolerance(reason, absolute=0.51))


def within_tolerance(actual: Image, expected: Image) -> str | None:
    # One window does not show the range of a float image, which is from 0 to white here.
    error = FLOAT_TOLERANCE * expected.white if expected.type.kind == "f" else 1
    reason = "The device computes in float32, and the reference in float64."
    return mismatch(actual, expected, Tolerance(reason, absolute=error))


def within_jpeg_loss(actual: Image, expected: Image) -> str | None:
    """For a window that starts on JPEG's grid of blocks."""
    file = io.BytesIO()
    write_jpeg(expected.rounded().astype(expected.type), file)
    encoded = open_jpeg(file).read(Window(0, 0, expected.width, expected.height))
    error, loss = _mean_error(actual, expected), _mean_error(encoded, expected)
    if error <= JPEG_ERROR_RATIO * loss:
        return None
    return f"its samples are off by {error:.2f} on average, of which JPEG explains {loss:.2f}"


def same_work(actual: Image, expected: Image) -> str | None:
    error = _mean_error(actual, expected) / expected.white
    if actual.type == expected.type and error <= PEER_MEAN_ERROR:
        return None
    return f"its {actual.type} samples are off by {error:.1%} of white on average"


def check_all(output: Checkable, judge: Judge) -> str | None:
    """Says what is wrong, or None if every window is right."""
    return _check(output, judge, WINDOW_PX, at_most_windows=None)


def check_sample(output: Checkable, judge: Judge, window_px: int = WINDOW_PX) -> str | None:
    """Says what is wrong, or None if a sample of the windows is right."""
    return _check(output, judge, window_px, at_most_windows=SAMPLE_WINDOWS)


def check_photos(photos: Sequence[Photo], judge: Judge) -> str | None:
    """Says what is wrong, or None if one window of each is right. Each takes the next window."""
    with _workers(len(photos)) as pool:
        faults = pool.map(partial(_check_photo, judge), photos, range(len(photos)))
        return next(filter(None, faults), None)


def _mean_error(actual: Image, expected: Image) -> float:
    return float(np.abs(actual.pixels - expected.rounded()).mean())


def _workers(tasks: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(min(CORES, tasks), multiprocessing.get_context("fork"))


@lru_cache(maxsize=1)
def _open_in_worker(output: Checkable) -> tuple[LargeImage, LargeImage]:
    return output.open()


def _check_size(actual: LargeImage, expected: LargeImage) -> str | None:
    if (actual.width, actual.height) == (expected.width, expected.height):
        return None
    return f"it is {actual.width}x{actual.height}, not {expected.width}x{expected.height}"


def _check_window(output: Checkable, judge: Judge, window: Window) -> str | None:
    actual, expected = _open_in_worker(output)
    fault = judge(actual.read(window), expected.read(window))
    return fault and f"in the window at {window.left},{window.top}: {fault}"


def _check_photo(judge: Judge, photo: Photo, index: int) -> str | None:
    actual, expected = _open_in_worker(photo)
    windows = expected.windows(PHOTO_WINDOW_PX)
    window = windows[index % len(windows)]
    fault = _check_size(actual, expected) or _check_window(photo, judge, window)
    return fault and f"{photo.path.name}: {fault}"


def _check(
    output: Checkable, judge: Judge, window_px: int, at_most_windows: int | None
) -> str | None:
    actual, expected = output.open()
    if fault := _check_size(actual, expected):
        return fault
    windows = expected.windows(window_px)
    if at_most_windows:
        windows = windows[:: -(-len(windows) // at_most_windows)]
    with _workers(len(windows)) as pool:
        faults = pool.map(partial(_check_window, output, judge), windows)
        return next(filter(None, faults), None)
