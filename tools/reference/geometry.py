"""The stages that move pixels."""

from typing import Literal

import numpy as np
from scipy import ndimage

from reference.image import Image, Pixels
from reference.stages import PAD_MODES, Edge, weighted_mean

STAGES = ["flip", "pad", "rotate"]


def flip(image: Image, axis: str = "horizontal") -> Image:
    return image.with_pixels(np.flip(image.pixels, 1 if axis in ("horizontal", "x") else 0))


def rotate(image: Image, degrees: float, filter: str = "linear") -> Image:
    if degrees % 90 == 0:
        return image.with_pixels(np.rot90(image.pixels, -int(degrees // 90)))

    def turned(pixels: Pixels, beyond: float, order: Literal[0, 1] = 1) -> Pixels:
        return np.asarray(ndimage.rotate(pixels, -degrees, order=order, cval=beyond))

    missing = np.isnan(image.pixels)
    holes = turned(missing.astype(np.float64), float(missing.any()), order=0)
    pixels = (
        turned(image.pixels, 0, order=0) if filter == "nearest" else weighted_mean(image, turned)
    )
    return image.with_pixels(np.where(holes > 0, np.nan, pixels))


def pad(
    image: Image, margin: int = 0, edge: Edge | Literal["nodata"] = "clamp", **sides: int
) -> Image:
    left, top, right, bottom = (sides.get(s, margin) for s in ("left", "top", "right", "bottom"))
    widths = [(top, bottom), (left, right), (0, 0)]
    if edge == "nodata":
        border = 0 if image.alpha else np.nan
        return image.with_pixels(np.pad(image.pixels, widths, constant_values=border))
    return image.with_pixels(np.pad(image.pixels, widths, PAD_MODES[edge]))
