"""The core stages: one function a stage, with the stage's name, parameters and defaults.

`expr` has none: whoever writes a formula writes it again in NumPy.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from reference import resampling
from reference.image import Image, Pixels

STAGES = [
    "convolve",
    "crop",
    "gamma",
    "gaussian_blur",
    "linearize",
    "mandelbrot",
    "median",
    "resize",
    "unsharp",
]

Edge = Literal["clamp", "mirror", "zero"]

NDIMAGE_MODES: dict[Edge, Literal["nearest", "reflect", "constant"]] = {
    "clamp": "nearest",
    "mirror": "reflect",
    "zero": "constant",
}
PAD_MODES: dict[Edge, Literal["edge", "symmetric", "constant"]] = {
    "clamp": "edge",
    "mirror": "symmetric",
    "zero": "constant",
}


def weighted_mean(image: Image, average: Callable[[Pixels, float], Pixels]) -> Pixels:
    """Averages the valid samples, and weights colour by alpha.

    `average` is a linear filter whose weights sum to 1. It is given the value of the samples
    beyond a `zero` edge.
    """
    valid = ~np.isnan(image.pixels)
    if valid.all() and not image.alpha:
        return average(image.pixels, 0)
    values = np.where(valid, image.pixels, 0)
    weight = valid.astype(np.float64)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = average(values, 0) / average(weight, 1)
        if image.alpha:
            weight *= values[..., -1:]
            cover = average(weight, 0)
            mean[..., :-1] = np.where(cover == 0, 0, average(values * weight, 0) / cover)[..., :-1]
    return mean


def keeping_holes(image: Image, pixels: Pixels) -> Image:
    return image.with_pixels(np.where(np.isnan(image.pixels), np.nan, pixels))


def gamma(image: Image, gamma: float) -> Image:
    light = image.white - image.pixels if image.cmyk else image.pixels
    light = image.white * (np.maximum(light, 0) / image.white) ** (1 / gamma)
    pixels = image.white - light if image.cmyk else light
    if image.alpha:
        pixels[..., -1] = image.pixels[..., -1]
    return image.with_pixels(pixels)


def linearize(image: Image) -> Image:
    coded = image.pixels / image.white
    curve = ((np.maximum(coded, 0) + 0.055) / 1.055) ** 2.4
    pixels = np.where(coded <= 0.04045, coded / 12.92, curve)
    if image.alpha:
        pixels[..., -1] = coded[..., -1]
    return Image(pixels, np.dtype(np.float32), white=1, alpha=image.alpha)


def crop(
    image: Image, margin: int = 0, *, x: int = 0, y: int = 0, width: int = 0, height: int = 0
) -> Image:
    right = x + width if width else image.width - margin
    bottom = y + height if height else image.height - margin
    return image.with_pixels(image.pixels[y + margin : bottom, x + margin : right])


def scaled_side(side: int, scale: float) -> int:
    return max(1, math.floor(side * scale + 0.5))


def _mode_to(image: Image, width: int, height: int) -> Image:
    def blocks(before: int, after: int) -> list[NDArray[np.intp]]:
        if after >= before:
            return list((2 * np.arange(after)[:, np.newaxis] + 1) * before // (2 * after))
        # A centre on the border of two results belongs to the first.
        owners = ((2 * np.arange(before) + 1) * after - 1) // (2 * before)
        return [np.flatnonzero(owners == index) for index in range(after)]

    rows, columns = blocks(image.height, height), blocks(image.width, width)
    valid = image.without_clear().pixels
    pixels = np.full((height, width, valid.shape[2]), 0 if image.alpha else np.nan)
    for y, x, band in np.ndindex(pixels.shape):
        block = valid[..., band][np.ix_(rows[y], columns[x])]
        values, counts = np.unique(block[~np.isnan(block)], return_counts=True)
        if values.size:
            pixels[y, x, band] = values[counts.argmax()]
    return image.with_pixels(pixels)


def _resize_to(image: Image, width: int, height: int, name: str) -> Image:
    if name == "mode":
        return _mode_to(image, width, height)
    rows = resampling.nearest(image.height, height)
    columns = resampling.nearest(image.width, width)
    centres = image.with_pixels(image.pixels[rows][:, columns])
    if name == "nearest":
        return centres
    down = resampling.weights(image.height, height, name)
    across = resampling.weights(image.width, width, name)
    mean = weighted_mean(
        image.without_clear() if image.alpha_is_mask else image,
        lambda pixels, _: resampling.resample(pixels, down, across),
    )
    if image.alpha_is_mask:
        cover = resampling.resample(1.0 * (image.pixels[..., -1:] != 0), down, across)
        mean[..., -1] = np.maximum(mean[..., -1], 1)
        mean = np.where((cover >= 0.4999) | (centres.pixels[..., -1:] != 0), mean, 0)
    return keeping_holes(centres, mean)


def resize(
    image: Image,
    scale: float = 0,
    *,
    width: int = 0,
    height: int = 0,
    fit: Literal["inside", "cover", "stretch"] = "inside",
    enlarge: bool = True,
    filter: str = "lanczos3",
) -> Image:
    if fit == "stretch":
        return _resize_to(image, width, height, filter)
    scales = [each for each in (scale, width / image.width, height / image.height) if each]
    scale = max(scales) if fit == "cover" else min(scales)
    if not enlarge:
        scale = min(scale, 1)
    whole = _resize_to(
        image, scaled_side(image.width, scale), scaled_side(image.height, scale), filter
    )
    if fit != "cover":
        return whole
    x, y = (whole.width - width) // 2, (whole.height - height) // 2
    return crop(whole, x=x, y=y, width=width, height=height)


def convolve(
    image: Image,
    mask: Sequence[Sequence[float]],
    *,
    divisor: float = 0,
    offset: float = 0,
    edge: Edge = "clamp",
) -> Image:
    weights = np.array(mask, np.float64)[..., np.newaxis]
    total = float(weights.sum())

    def correlate(pixels: Pixels, beyond: float = 0) -> Pixels:
        return ndimage.correlate(pixels, weights, mode=NDIMAGE_MODES[edge], cval=beyond)

    if weights.min() >= 0:
        sums = total * weighted_mean(image, lambda *arguments: correlate(*arguments) / total)
    else:
        missing = np.isnan(image.pixels)
        sums = correlate(np.where(missing, 0, image.pixels))
        if missing.any():
            sums += image.pixels * correlate(missing.astype(np.float64))
    return keeping_holes(image, sums / (divisor or total or 1) + offset)


def gaussian_blur(image: Image, sigma: float, *, edge: Edge = "clamp") -> Image:
    def blur(pixels: Pixels, beyond: float) -> Pixels:
        return ndimage.gaussian_filter(
            pixels, (sigma, sigma, 0), truncate=3, mode=NDIMAGE_MODES[edge], cval=beyond
        )

    return keeping_holes(image, weighted_mean(image, blur))


def unsharp(
    image: Image, sigma: float, *, amount: float = 1, threshold: float = 0, edge: Edge = "clamp"
) -> Image:
    detail = image.pixels - gaussian_blur(image, sigma, edge=edge).pixels
    return image.with_pixels(image.pixels + amount * detail * (np.abs(detail) >= threshold))


def _median_of_bytes(padded: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    """Finds each median one bit at a time, which is quick enough to check a gigapixel.

    The median is the largest value that at most half of the window lies below.
    """
    height, width = padded.shape[0] - side + 1, padded.shape[1] - side + 1
    result = np.zeros((height, width, padded.shape[2]), np.uint8)
    rows = 32  # Few enough to stay in the processor's cache.
    for top in range(0, height, rows):
        found = result[top : top + rows]
        for bit in reversed(range(8)):
            guess = found | np.uint8(1 << bit)
            below = np.zeros(found.shape, np.min_scalar_type(side * side))
            for y, x in np.ndindex(side, side):
                neighbour = padded[top + y : top + y + len(found), x : x + width]
                below += (neighbour < guess).view(np.uint8)
            found |= (below <= side * side // 2).view(np.uint8) * np.uint8(1 << bit)
    return result


def median(image: Image, radius: int, *, edge: Edge = "clamp") -> Image:
    side = 2 * radius + 1
    padded = np.pad(image.pixels, [(radius, radius), (radius, radius), (0, 0)], PAD_MODES[edge])
    with warnings.catch_warnings():
        # Casting NaN, and the median of a window that has nothing else, are both expected here.
        warnings.simplefilter("ignore", RuntimeWarning)
        as_bytes = padded.astype(np.uint8)
        if (as_bytes == padded).all():
            return image.with_pixels(_median_of_bytes(as_bytes, side).astype(np.float64))
        windows = sliding_window_view(padded, (side, side, 1))
        return keeping_holes(image, np.nanmedian(windows, axis=(3, 4, 5)))


def mandelbrot(
    width: int,
    height: int,
    *,
    center: Sequence[float] = (-0.75, 0),
    span: float = 3.5,
    iterations: int = 256,
) -> Image:
    y, x = np.mgrid[:height, :width] + 0.5
    c = complex(center[0], center[1]) + ((x - width / 2) + 1j * (y - height / 2)) * (span / width)
    z = np.zeros_like(c)
    inside = np.ones(c.shape, np.bool_)
    steps = np.zeros(c.shape, np.uint16)
    for _ in range(iterations):
        z[inside] = z[inside] ** 2 + c[inside]
        inside &= np.abs(z) <= 2
        steps += inside
    return Image.of(steps)
