"""The stages that measure the whole image. They leave alpha as it is, but for its scale."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.filters import threshold_otsu

from reference.image import Image, Pixels

STAGES = ["clahe", "flat_field", "stretch", "threshold"]

Plane = NDArray[np.float64]


def _each_band(image: Image, function: Callable[[Plane, Plane], Plane], white: float) -> Pixels:
    """`function` gets a band, and those of its samples that are finite and not clear."""
    bands = (np.moveaxis(each.pixels, 2, 0) for each in (image, image.without_clear()))
    pairs = list(zip(*bands, strict=True))[: -1 if image.alpha else None]
    planes = [function(plane, seen[np.isfinite(seen)]) for plane, seen in pairs]
    if image.alpha:
        planes.append(image.pixels[..., -1] * white / image.white)
    return np.dstack(planes)


def threshold(image: Image, value: float | Literal["otsu"]) -> Image:
    def two_levels(plane: Plane, counted: Plane) -> Plane:
        level = threshold_otsu(counted.astype(image.type)) if value == "otsu" else value
        return np.where(np.isnan(plane), np.nan, 255.0 * (plane > level))

    pixels = _each_band(image, two_levels, 255)
    return replace(image, pixels=pixels, type=np.dtype(np.uint8), white=255)


def stretch(image: Image, percentiles: Sequence[float] = (2, 98), type: str | None = None) -> Image:
    result = Image.of(np.zeros((1, 1), type)) if type else image

    def linear_map(plane: Plane, counted: Plane) -> Plane:
        low, high = np.percentile(counted, percentiles)
        return np.asarray((plane - low) / (high - low) * result.white)

    pixels = _each_band(image, linear_map, result.white)
    return replace(image, pixels=pixels, type=result.type, white=result.white)


def clahe(image: Image, clip: float = 40, grid: int | Sequence[int] = 8) -> Image:
    """For uint8 and uint16 with no nodata and no clear pixel, as OpenCV is."""
    equaliser = cv2.createCLAHE(clip, (grid, grid) if isinstance(grid, int) else tuple(grid))

    def equalised(plane: Plane, _: Plane) -> Plane:
        return np.asarray(equaliser.apply(plane.astype(image.type)), np.float64)

    return image.with_pixels(_each_band(image, equalised, image.white))


def flat_field(image: Image, flat: Image, dark: Image | None = None) -> Image:
    offset = dark.pixels if dark else 0
    response = flat.pixels - offset
    divisor = np.where(response == 0, np.nan, response)
    return image.with_pixels((image.pixels - offset) / divisor * np.nanmean(response, (0, 1)))
