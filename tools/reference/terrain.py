"""Hillshade, slope and aspect, by the textbook's angles.

`pixel` is how far a column goes east and a row north. Each may be an array with a row for each of
the image's.
"""

import numpy as np
from numpy.typing import ArrayLike

from reference.image import Image, Pixels
from reference.stages import Edge, convolve

STAGES = ["aspect", "hillshade", "slope"]

Steps = tuple[ArrayLike, ArrayLike]

HORN = np.outer([1, 2, 1], [-1, 0, 1])


def _rises(image: Image, pixel: Steps, edge: Edge) -> tuple[Pixels, Pixels]:
    east, north = (
        convolve(image, mask.tolist(), divisor=8, edge=edge).pixels / np.reshape(step, (-1, 1, 1))
        for mask, step in zip((HORN, HORN.T), pixel, strict=True)
    )
    return east, north


def slope(image: Image, edge: Edge = "clamp", *, pixel: Steps = (1, -1)) -> Image:
    angle = np.arctan(np.hypot(*_rises(image, pixel, edge)))
    return Image(np.degrees(angle), np.dtype(np.float32), 90)


def aspect(image: Image, edge: Edge = "clamp", *, pixel: Steps = (1, -1)) -> Image:
    east, north = _rises(image, pixel, edge)
    bearing = (270 - np.degrees(np.arctan2(north, east))) % 360
    return Image(np.where((east == 0) & (north == 0), np.nan, bearing), np.dtype(np.float32), 360)


def hillshade(
    image: Image,
    azimuth: float = 315,
    *,
    altitude: float = 45,
    z_factor: float = 1,
    edge: Edge = "clamp",
    pixel: Steps = (1, -1),
) -> Image:
    heights = image.with_pixels(image.pixels * z_factor)
    tilt = np.radians(slope(heights, edge, pixel=pixel).pixels)
    turn = np.radians(azimuth - np.nan_to_num(aspect(heights, edge, pixel=pixel).pixels))
    zenith = np.radians(90 - altitude)
    light = np.cos(zenith) * np.cos(tilt) + np.sin(zenith) * np.sin(tilt) * np.cos(turn)
    return Image(1 + 254 * np.maximum(light, 0), np.dtype(np.uint8), 255)
