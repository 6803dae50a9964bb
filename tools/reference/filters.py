"""The neighbourhood filters: window statistics, morphology, gradients and denoisers."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from reference import stages
from reference.image import Image, Pixels, Samples
from reference.stages import PAD_MODES, Edge, keeping_holes, weighted_mean

STAGES = [
    "bilateral",
    "box_blur",
    "close",
    "dilate",
    "erode",
    "local_std",
    "nl_means",
    "open",
    "sauvola",
    "sobel",
    "top_hat",
]

Shape = Literal["square", "disk"]
SauvolaEdge = Edge | Literal["reflect"]


def _padded(pixels: Pixels, margin: int, edge: SauvolaEdge) -> Pixels:
    margins = [(margin, margin), (margin, margin), (0, 0)]
    if edge == "reflect":
        return np.pad(pixels, margins, "reflect")
    return np.pad(pixels, margins, PAD_MODES[edge])


def _keeping_alpha(image: Image, pixels: Pixels) -> Image:
    result = keeping_holes(image, pixels)
    if image.alpha:
        result.pixels[..., -1] = image.pixels[..., -1]
    return result


def _window_sums(padded: Samples, radius: int) -> Samples:
    """Each window is summed afresh. SciPy's running sums would carry an infinity along the row."""
    for axis in (0, 1):
        padded = sliding_window_view(padded, 2 * radius + 1, axis).sum(axis=-1)
    return padded


def box_blur(image: Image, radius: int, *, edge: Edge = "clamp") -> Image:
    def mean(pixels: Pixels, beyond: float) -> Pixels:
        padded = _padded(pixels - beyond, radius, edge) + beyond
        return _window_sums(padded, radius) / (2 * radius + 1) ** 2

    return keeping_holes(image, weighted_mean(image, mean)) if radius else image


def _mean_and_deviation(image: Image, radius: int, edge: SauvolaEdge) -> tuple[Pixels, Pixels]:
    padded = _padded(image.pixels, radius, edge)
    side = 2 * radius + 1
    with warnings.catch_warnings():
        # Windows with no valid sample, and those with an infinity, are both expected here.
        warnings.simplefilter("ignore", RuntimeWarning)
        valid = ~np.isnan(padded)
        values = np.where(valid, padded, 0)
        if (values == np.rint(values)).all() and np.abs(values).max() * side**2 < 2**31:
            # Whole numbers have exact sums, which are quick enough to check a large image.
            whole = values.astype(np.int64)
            count, total, squares = (
                _window_sums(each, radius) for each in (valid, whole, whole**2)
            )
            return total / count, np.sqrt(count * squares - total**2) / count
        rows = sliding_window_view(padded, (side, side), (0, 1))
        mean = np.array([np.nanmean(row, axis=(2, 3)) for row in rows])
        deviation = np.array([np.nanstd(row, axis=(2, 3)) for row in rows])
    return mean, np.where(np.isinf(mean) | np.isnan(mean), np.inf, deviation)


def local_std(image: Image, radius: int, *, edge: Edge = "clamp") -> Image:
    return _keeping_alpha(image, _mean_and_deviation(image, radius, edge)[1]).with_float_type()


def sauvola_threshold(
    image: Image, radius: int = 7, *, k: float = 0.2, edge: SauvolaEdge = "clamp"
) -> Pixels:
    half_range = image.white / 2
    if image.type.kind == "i":
        half_range = image.white + 0.5
    elif image.type.kind == "f" and image.white == 1:
        half_range = 1
    mean, deviation = _mean_and_deviation(image, radius, edge)
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(deviation), np.inf, mean * (1 + k * (deviation / half_range - 1)))


def sauvola(image: Image, radius: int = 7, *, k: float = 0.2, edge: SauvolaEdge = "clamp") -> Image:
    above = image.pixels > sauvola_threshold(image, radius, k=k, edge=edge)
    as_bytes = replace(image, pixels=image.pixels * 255 / image.white, white=255)
    return _keeping_alpha(as_bytes, np.where(above, 255.0, 0.0)).with_type(np.uint8)


def erode(image: Image, radius: int, *, shape: Shape = "square", edge: Edge = "clamp") -> Image:
    """Row by row of the shape, since SciPy's `footprint` takes minutes for a large disk."""
    padded = _padded(np.where(np.isnan(image.pixels), np.inf, image.pixels), radius, edge)
    offsets = np.arange(-radius, radius + 1)
    reach = np.full(offsets.shape, radius) if shape == "square" else np.sqrt(radius**2 - offsets**2)
    reach = reach.astype(int)
    least = np.full(image.pixels.shape, np.inf)
    for half in np.unique(reach):
        chords = ndimage.minimum_filter1d(padded, 2 * int(half) + 1, axis=1)
        for top in np.flatnonzero(reach == half):
            np.minimum(least, chords[top:, radius:][: image.height, : image.width], out=least)
    return keeping_holes(image, least)


def dilate(image: Image, radius: int, *, shape: Shape = "square", edge: Edge = "clamp") -> Image:
    negative = image.with_pixels(-image.pixels)
    return image.with_pixels(-erode(negative, radius, shape=shape, edge=edge).pixels)


def open(image: Image, radius: int, *, shape: Shape = "square", edge: Edge = "clamp") -> Image:
    return dilate(erode(image, radius, shape=shape, edge=edge), radius, shape=shape, edge=edge)


def close(image: Image, radius: int, *, shape: Shape = "square", edge: Edge = "clamp") -> Image:
    return erode(dilate(image, radius, shape=shape, edge=edge), radius, shape=shape, edge=edge)


def top_hat(image: Image, radius: int, *, shape: Shape = "square", edge: Edge = "clamp") -> Image:
    return _keeping_alpha(image, image.pixels - open(image, radius, shape=shape, edge=edge).pixels)


def sobel(image: Image, *, edge: Edge = "clamp") -> Image:
    mask = np.outer([1, 2, 1], [-1, 0, 1])
    x, y = (stages.convolve(image, each.tolist(), edge=edge).pixels for each in (mask, mask.T))
    return _keeping_alpha(image, np.hypot(x, y)).with_float_type()


def _shifts(padded: Pixels, radius: int) -> Iterator[tuple[int, int, Pixels]]:
    """Each dx and dy within the radius, and the image less that margin, seen from there."""
    height, width = padded.shape[0] - 2 * radius, padded.shape[1] - 2 * radius
    for y, x in np.ndindex(2 * radius + 1, 2 * radius + 1):
        yield x - radius, y - radius, padded[y : y + height, x : x + width]


def _mean_by_likeness(
    image: Image, radius: int, edge: Edge, weigh: Callable[[int, int, Pixels], Pixels]
) -> Image:
    """`weigh` is given dx, dy and the samples there."""
    sums, totals = np.zeros_like(image.pixels), np.zeros_like(image.pixels)
    with np.errstate(invalid="ignore", divide="ignore"):
        for dx, dy, samples in _shifts(_padded(image.pixels, radius, edge), radius):
            weights = weigh(dx, dy, samples) * (samples[..., -1:] if image.alpha else 1)
            counts = (weights > 0) & np.isfinite(samples)
            sums += np.where(counts, weights * samples, 0)
            totals += np.where(counts, weights, 0)
        mean = np.where(np.isinf(image.pixels), image.pixels, sums / totals)
    if image.alpha:
        mean = np.where(image.pixels[..., -1:] > 0, mean, 0)
    return _keeping_alpha(image, mean)


def bilateral(image: Image, sigma: float, range_sigma: float, *, edge: Edge = "clamp") -> Image:
    def weigh(dx: int, dy: int, samples: Pixels) -> Pixels:
        in_value = ((samples - image.pixels) / range_sigma) ** 2
        weights: Pixels = np.exp(-((dx**2 + dy**2) / sigma**2 + in_value) / 2)
        return weights

    return _mean_by_likeness(image, int(3 * sigma + 0.5), edge, weigh)


def nl_means(
    image: Image,
    strength: float,
    *,
    patch_radius: int = 3,
    search_radius: int = 10,
    edge: Edge = "clamp",
) -> Image:
    colour = image.pixels
    if image.alpha:
        colour = np.where(colour[..., -1:] > 0, colour[..., :-1], np.nan)
    padded = _padded(colour, patch_radius + search_radius, edge)
    seen = {(dx, dy): pixels for dx, dy, pixels in _shifts(padded, search_radius)}

    def weigh(dx: int, dy: int, _: Pixels) -> Pixels:
        squares = (seen[dx, dy] - seen[0, 0]) ** 2
        total = _window_sums(np.nansum(squares, axis=2, keepdims=True), patch_radius)
        pairs = _window_sums(np.sum(~np.isnan(squares), axis=2, keepdims=True), patch_radius)
        weights: Pixels = np.exp(-total / pairs / strength**2)
        return weights

    return _mean_by_likeness(image, search_radius, edge, weigh)
