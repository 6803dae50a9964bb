"""What OpenCV has of the cases in stage_cases.py, written for speed.

As a program it takes STAGE INPUT OUTPUT, and works from file to file.
"""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

Array = NDArray[Any]
Operation = Callable[[Array], Array]

CORES = len(os.sched_getaffinity(0))
CLAMP = cv2.BORDER_REPLICATE
LEVELS = np.arange(256.0)
SHARPEN = np.array([[-1, -1, -1], [-1, 16, -1], [-1, -1, -1]]) / 8
SEPIA = np.array([[0.39, 0.77, 0.19], [0.35, 0.69, 0.17], [0.27, 0.53, 0.13]])


def _in_strips(operation: Operation, halo_px: int) -> Operation:
    """For the functions that keep to one core."""

    def on_all_cores(image: Array) -> Array:
        corner = operation(image[:64, :64])
        result = np.empty(image.shape[:2] + corner.shape[2:], corner.dtype)
        rows = max(8 * halo_px, 32)

        def do_strip(top: int) -> None:
            start = max(top - halo_px, 0)
            strip = operation(image[start : top + rows + halo_px])
            result[top : top + rows] = strip[top - start :][:rows]

        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(do_strip, range(0, len(image), rows)))
        return result

    return on_all_cores


def _by_band(operation: Operation) -> Operation:
    return lambda image: cv2.merge([operation(band) for band in cv2.split(image)])


def _morphology(kind: int) -> Operation:
    square = np.ones((51, 51), np.uint8)
    halo_px = 25 if kind in (cv2.MORPH_ERODE, cv2.MORPH_DILATE) else 50
    return _in_strips(lambda image: cv2.morphologyEx(image, kind, square), halo_px)


def _mean_and_deviation(image: Array) -> tuple[Array, Array]:
    mean = cv2.boxFilter(image, cv2.CV_32F, (31, 31), borderType=CLAMP)
    squares = cv2.sqrBoxFilter(image, cv2.CV_32F, (31, 31), borderType=CLAMP)
    return mean, cv2.sqrt(cv2.absdiff(squares, cv2.multiply(mean, mean)))


def _sauvola(image: Array) -> Array:
    mean, deviation = _mean_and_deviation(image)
    levels = cv2.addWeighted(cv2.multiply(mean, deviation), 0.2 / 127.5, mean, 0.8, 0)
    return np.asarray(cv2.compare(image.astype(np.float32), levels, cv2.CMP_GT))


def _sobel(image: Array) -> Array:
    x, y = (cv2.Sobel(image, cv2.CV_32F, dx, 1 - dx, borderType=CLAMP) for dx in (1, 0))
    return np.asarray(cv2.magnitude(x, y))


def _rotate(image: Array) -> Array:
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), -30, 1)
    size = np.rint(np.abs(matrix[:, :2]) @ [width, height])
    matrix[:, 2] += (size - [width, height]) / 2
    return np.asarray(cv2.warpAffine(image, matrix, size.astype(int).tolist()))


def _table(values: Array, sample_type: str = "uint8") -> Operation:
    table = (values.round() if sample_type == "uint8" else values).astype(sample_type)
    return lambda image: cv2.LUT(image, table)


def _blur(image: Array, sigma: int) -> Array:
    return np.asarray(cv2.GaussianBlur(image, (6 * sigma + 1,) * 2, sigma, borderType=CLAMP))


def _viridis(image: Array) -> Array:
    return np.asarray(
        cv2.cvtColor(cv2.applyColorMap(image, cv2.COLORMAP_VIRIDIS), cv2.COLOR_BGR2RGB)
    )


_LINEAR = np.where(LEVELS < 11, LEVELS / 255 / 12.92, ((LEVELS / 255 + 0.055) / 1.055) ** 2.4)

OPERATIONS: dict[str, Operation] = {
    "bands": lambda v: cv2.cvtColor(v, cv2.COLOR_RGB2BGR),
    "bilateral": _by_band(lambda v: cv2.bilateralFilter(v, 19, 25, 3, borderType=CLAMP)),
    "blend": _in_strips(lambda v: cv2.multiply(v, v, scale=1 / 255), 0),
    "box_blur": _in_strips(lambda v: cv2.blur(v, (51, 51), borderType=CLAMP), 25),
    "clahe": _by_band(lambda v: cv2.createCLAHE(2).apply(v)),
    "close": _morphology(cv2.MORPH_CLOSE),
    "color_matrix": _in_strips(lambda v: cv2.transform(v, SEPIA), 0),
    "colormap": _in_strips(_viridis, 0),
    "colorspace": _in_strips(lambda v: cv2.cvtColor(v * np.float32(1 / 255), cv2.COLOR_RGB2Lab), 0),
    "convolve": _in_strips(lambda v: cv2.filter2D(v, -1, SHARPEN, borderType=CLAMP), 1),
    "curve": _table(np.interp(LEVELS, [0, 64, 192, 255], [0, 40, 215, 255])),
    "dilate": _morphology(cv2.MORPH_DILATE),
    "erode": _morphology(cv2.MORPH_ERODE),
    "flip": _in_strips(lambda v: cv2.flip(v, 1), 0),
    "gamma": _table(255 * (LEVELS / 255) ** (1 / 2.2)),
    "gaussian_blur": lambda v: _blur(v, 5),
    "linearize": _table(_LINEAR, "float32"),
    "local_std": _in_strips(lambda v: _mean_and_deviation(v)[1], 15),
    "median": _in_strips(lambda v: cv2.medianBlur(v, 9), 4),
    "nl_means": lambda v: cv2.fastNlMeansDenoising(v, None, 10, 7, 21),
    "open": _morphology(cv2.MORPH_OPEN),
    "pad": lambda v: cv2.copyMakeBorder(v, 100, 100, 100, 100, CLAMP),
    "rescale": _in_strips(lambda v: cv2.addWeighted(v, 1.275, v, 0, -25.5), 0),
    "rotate": _rotate,
    "sauvola": _in_strips(_sauvola, 15),
    "sobel": _in_strips(_sobel, 1),
    "threshold": lambda v: cv2.threshold(v, 0, 255, cv2.THRESH_OTSU)[1],
    "top_hat": _morphology(cv2.MORPH_TOPHAT),
    "unsharp": lambda v: cv2.addWeighted(v, 2, _blur(v, 3), -1, 0),
}

if __name__ == "__main__":
    name, source, output = sys.argv[1:]
    tifffile.imwrite(output, OPERATIONS[name](tifffile.imread(source, maxworkers=CORES)))
