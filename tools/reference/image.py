"""Images as the pixel rules see them, and the tolerance for comparing two of them."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Pixels = NDArray[np.float64]
"""Height x width x bands, with NaN for nodata."""

Samples = NDArray[Any]
"""Height x width x bands, as a file stores them."""

FLOAT_TOLERANCE = 1e-4
"""A share of the range of the expected values."""


@dataclass(frozen=True)
class Tolerance:
    """How far a value may be from the expected one, and why. The three amounts add up."""

    reason: str
    _: KW_ONLY
    absolute: float = 0
    relative: float = 0
    """A share of each expected value."""
    share_of_range: float = 0
    """A share of the range of the expected image."""

    def __post_init__(self) -> None:
        if not isinstance(self.reason, str) or " " not in self.reason.strip():
            raise ValueError("a tolerance must give its reason, as a sentence")


@dataclass(frozen=True)
class Image:
    """Values that are neither rounded nor clamped, and the type in which they would be stored."""

    pixels: Pixels
    type: np.dtype[Any]
    white: float
    alpha: bool = False
    """Whether the last band is unassociated alpha."""
    cmyk: bool = False
    alpha_is_mask: bool = False
    """Whether alpha only marks missing pixels, by 0."""

    @staticmethod
    def of(
        samples: Samples, *, nodata: float | None = None, alpha: bool = False, cmyk: bool = False
    ) -> "Image":
        """The image that a file with these samples holds."""
        stored = np.atleast_3d(samples)
        pixels = stored.astype(np.float64)
        if nodata is not None:
            pixels[stored == stored.dtype.type(nodata)] = np.nan
        white = 1 if stored.dtype.kind == "f" else np.iinfo(stored.dtype).max
        return Image(pixels, stored.dtype, white, alpha, cmyk)

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])

    def with_pixels(self, pixels: Pixels) -> "Image":
        return replace(self, pixels=pixels)

    def without_clear(self) -> "Image":
        """With nodata in every band of the clear pixels, and alpha as an ordinary band."""
        if not self.alpha:
            return self
        pixels = np.where(self.pixels[..., -1:] == 0, np.nan, self.pixels)
        return replace(self, pixels=pixels, alpha=False, alpha_is_mask=False)

    def with_float_type(self) -> "Image":
        """In the type in which a job with this input computes by default."""
        return self.with_type(np.result_type(self.type, np.float32))

    def with_type(self, sample_type: DTypeLike) -> "Image":
        return replace(self, type=np.dtype(sample_type))

    def rounded(self) -> Pixels:
        """The values after the one rounding: to nearest, ties to even, then saturated."""
        if self.type.kind == "f":
            return self.pixels
        limits = np.iinfo(self.type)
        return np.clip(np.rint(self.pixels), limits.min, limits.max)

    def value_range(self) -> float:
        """What a tolerance takes a share of: the spread of floats, or the largest integer."""
        finite = self.pixels[np.isfinite(self.pixels)]
        spread = float(np.ptp(finite)) if finite.size else 0.0
        level = float(np.abs(finite).max(initial=0))
        # A flat image has no spread but for rounding noise, so its level stands in.
        return spread if self.type.kind == "f" and spread > 1e-12 * level else level


def _right_samples(got: Pixels, expected: Image, within: Tolerance | None) -> NDArray[np.bool_]:
    wanted = expected.rounded()
    is_float = expected.type.kind == "f"
    if within is None:
        return np.equal(got, wanted.astype(expected.type) if is_float else wanted)
    fixed = within.absolute + within.share_of_range * expected.value_range()
    limit = fixed + within.relative * np.abs(wanted) if within.relative else fixed
    if is_float:
        return np.less_equal(np.abs(got - wanted), limit)
    # The error arises before the rounding, so a small one changes only a value near a tie.
    limits = np.iinfo(expected.type)
    unrounded = np.clip(expected.pixels, limits.min, limits.max)
    is_near = np.abs(got - unrounded) <= 0.5 + limit
    return np.logical_and(is_near, np.abs(got - wanted) <= max(1, within.absolute))


def mismatch(actual: Image, expected: Image, within: Tolerance | None = None) -> str | None:
    """Says how a stored image departs from its reference, or None if every sample is right.

    Without a tolerance, each sample must be the reference's, rounded once to the stored type.
    """
    got, wanted = actual.pixels, expected.rounded()
    if (got.shape, actual.type) != (wanted.shape, expected.type):
        return f"got {got.shape} of {actual.type}, expected {wanted.shape} of {expected.type}"
    with np.errstate(invalid="ignore", over="ignore"):
        right = _right_samples(got, expected, within)
    if right.all():
        return None
    right |= (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    wrong = np.argwhere(~right)
    if not wrong.size:
        return None
    y, x, band = wrong[0]
    return (
        f"{len(wrong)} of {got.size} samples are {f'outside {within}' if within else 'not exact'}; "
        f"the first, at x={x} y={y} band={band}, is {got[y, x, band]} instead of "
        f"{expected.pixels[y, x, band]}"
    )
