"""What CuPy has of the cases in stage_cases.py. Importing it needs CuPy."""

from collections.abc import Callable
from typing import Any

import cupy
from cupyx.scipy import ndimage

from benchmark.opencv_peer import SHARPEN

Array = Any
SQUARE = {"size": (51, 51, 1), "mode": "nearest"}


def _blur(image: Array, sigma: float) -> Array:
    return ndimage.gaussian_filter(
        image, (sigma, sigma, 0), output=cupy.float32, truncate=3, mode="nearest"
    )


def _stored(values: Array) -> Array:
    return values.clip(0, 255).astype(cupy.uint8)


def _stretch(image: Array) -> Array:
    low, high = cupy.percentile(image.reshape(-1, 3), [2, 98], axis=0).astype(cupy.float32)
    return _stored((image - low) * (255 / (high - low)))


def _sobel(image: Array) -> Array:
    bands = [image[..., band] for band in range(3)]
    rises = [
        [ndimage.sobel(band, axis, cupy.float32, "nearest") for axis in (0, 1)] for band in bands
    ]
    return cupy.dstack([cupy.hypot(*pair) for pair in rises])


OPERATIONS: dict[str, Callable[[Array], Array]] = {
    "bands": lambda v: v[..., ::-1].copy(),
    "box_blur": lambda v: ndimage.uniform_filter(v, **SQUARE),
    "close": lambda v: ndimage.grey_closing(v, **SQUARE),
    "convolve": lambda v: _stored(
        ndimage.correlate(v, cupy.asarray(SHARPEN[..., None]), cupy.float32, "nearest")
    ),
    "crop": lambda v: v[100:-100, 100:-100].copy(),
    "dilate": lambda v: ndimage.grey_dilation(v, **SQUARE),
    "erode": lambda v: ndimage.grey_erosion(v, **SQUARE),
    "flip": lambda v: v[:, ::-1].copy(),
    "gaussian_blur": lambda v: _stored(_blur(v, 5)),
    "median": lambda v: ndimage.median_filter(v, (9, 9, 1), mode="nearest"),
    "open": lambda v: ndimage.grey_opening(v, **SQUARE),
    "pad": lambda v: cupy.pad(v, [(100, 100), (100, 100), (0, 0)], "edge"),
    "rotate": lambda v: ndimage.rotate(v, -30, order=1),
    "sobel": _sobel,
    "stack": lambda v: cupy.dstack([v, v]),
    "stretch": _stretch,
    "top_hat": lambda v: ndimage.white_tophat(v, **SQUARE),
    "unsharp": lambda v: _stored(2 * v.astype(cupy.float32) - _blur(v, 3)),
}


def on_device(samples: Array) -> Array:
    return cupy.asarray(samples)


def finished(result: Array) -> Array:
    cupy.cuda.Device().synchronize()
    return result
