"""Pillow's resampling as sparse matrices, which work in float64 and on any part of an image."""

from collections.abc import Callable

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from scipy import sparse

from reference.image import Pixels

Curve = Callable[[NDArray[np.float64]], NDArray[np.float64]]


def _cubic(x: NDArray[np.float64]) -> NDArray[np.float64]:
    x = np.abs(x)
    far = np.where(x < 2, -0.5 * x**3 + 2.5 * x**2 - 4 * x + 2, 0)
    return np.where(x < 1, 1.5 * x**3 - 2.5 * x**2 + 1, far)


FILTERS: dict[str, tuple[float, Curve]] = {
    "box": (0.5, lambda x: np.where((x > -0.5) & (x <= 0.5), 1.0, 0.0)),
    "linear": (1, lambda x: np.maximum(1 - np.abs(x), 0)),
    "cubic": (2, _cubic),
    "lanczos3": (3, lambda x: np.where(np.abs(x) < 3, np.sinc(x) * np.sinc(x / 3), 0)),
}
"""The reach and the curve of each filter but `nearest`."""


def nearest(before: int, after: int) -> NDArray[np.int32]:
    """The input sample that Pillow picks for each output sample along one axis."""
    places = PIL.Image.fromarray(np.arange(before, dtype=np.int32)[np.newaxis])
    return np.asarray(places.resize((after, 1), PIL.Image.Resampling.NEAREST), np.int32).ravel()


def weights(before: int, after: int, name: str) -> "sparse.csr_matrix[np.float64]":
    """The after x before matrix that resizes one axis."""
    reach, curve = FILTERS[name]
    step = before / after
    stretch = max(step, 1)
    centres = (np.arange(after)[:, np.newaxis] + 0.5) * step
    first = np.floor(centres - reach * stretch + 0.5).astype(np.int64)
    end = np.floor(centres + reach * stretch + 0.5).astype(np.int64)
    taps = first + np.arange((end - first).max())
    used = (taps >= 0) & (taps < np.minimum(end, before))
    values = curve((taps - centres + 0.5) * (1 / stretch)) * used
    values /= values.sum(axis=1, keepdims=True)
    return sparse.csr_matrix((values[used], (used.nonzero()[0], taps[used])), (after, before))


def resample(
    pixels: Pixels, down: "sparse.csr_matrix[np.float64]", across: "sparse.csr_matrix[np.float64]"
) -> Pixels:
    """Applies one matrix along each axis of each band."""
    return np.dstack([(across @ (down @ band).T).T for band in np.moveaxis(pixels, 2, 0)])
