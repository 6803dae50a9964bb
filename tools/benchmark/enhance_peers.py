"""Enhance as a user of Python would write it for speed, with the whole image in memory.

As a program it takes opencv|cupy INPUT OUTPUT. tifffile decodes and encodes on all cores.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

Samples = NDArray[Any]

CORES = len(os.sched_getaffinity(0))
HALO_PX = 10
STRIP_ROWS = 256


def with_opencv(samples: Samples) -> Any:
    """Each core takes strips through all three stages, in 8 bits."""
    import cv2

    cv2.setNumThreads(1)
    gamma = np.rint(255 * (np.arange(256) / 255) ** (1 / 1.1)).astype(np.uint8)
    result = np.empty_like(samples)

    def enhance_strip(top: int) -> None:
        first = max(top - HALO_PX, 0)
        median = cv2.medianBlur(samples[first : top + STRIP_ROWS + HALO_PX], 3)
        blurred = cv2.GaussianBlur(median, (19, 19), 3, borderType=cv2.BORDER_REPLICATE)
        sharp = cv2.addWeighted(median, 1.8, blurred, -0.8, 0)
        result[top : top + STRIP_ROWS] = cv2.LUT(sharp[top - first :][:STRIP_ROWS], gamma)

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(enhance_strip, range(0, len(samples), STRIP_ROWS)))
    return result


def with_cupy(samples: Samples) -> Any:
    """The time includes the copies to and from the device."""
    import cupy
    from cupyx.scipy import ndimage

    median = ndimage.median_filter(cupy.asarray(samples), (3, 3, 1), mode="nearest")
    blurred = ndimage.gaussian_filter(
        median, (3, 3, 0), output=cupy.float32, truncate=3, mode="nearest"
    )
    finish = cupy.ElementwiseKernel(
        "uint8 v, float32 blurred",
        "uint8 result",
        "result = rintf(255 * powf(__saturatef((v + 0.8f * (v - blurred)) / 255), 1 / 1.1f))",
    )
    return finish(median, blurred).get()


if __name__ == "__main__":
    name, source, output = sys.argv[1:]
    enhance = with_cupy if name == "cupy" else with_opencv
    tifffile.imwrite(
        output,
        enhance(tifffile.imread(source, maxworkers=CORES)),
        tile=(512, 512),
        compression="zlib",
        compressionargs={"level": 1},
        predictor=True,
        bigtiff=True,
        maxworkers=CORES,
    )
