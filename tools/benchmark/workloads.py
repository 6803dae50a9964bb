"""The jobs in configs/, each with the input that it is timed on and the result it must give."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmark.windows import LargeImage
from reference import stages
from reference.image import Image


@dataclass(frozen=True)
class Workload:
    input_kind: str
    """As `inputs.write_tiled` names it."""
    reference: Callable[[LargeImage], LargeImage]
    largest_size_ratio: float = float("inf")
    """Of Millrace's output to the peer's, so that speed is not bought with a weak compression."""


def _enhance(source: LargeImage) -> LargeImage:
    def chain(image: Image) -> Image:
        return stages.gamma(stages.unsharp(stages.median(image, 1), 3, amount=0.8), 1.1)

    return source.filtered(chain, halo_px=1 + 3 * 3)


def _widen(source: LargeImage) -> LargeImage:
    return source.filtered(stages.linearize, halo_px=0)


def _shrink(source: LargeImage) -> LargeImage:
    def sharpen(image: Image) -> Image:
        return stages.convolve(image, [[-1, -1, -1], [-1, 16, -1], [-1, -1, -1]])

    return source.cropped(100).resized(0.9, "linear").filtered(sharpen, halo_px=1)


def _flatten(source: LargeImage) -> LargeImage:
    def chain(image: Image) -> Image:
        background = stages.gaussian_blur(image, 25).pixels
        return image.with_pixels(image.pixels / (background + 1) * 200).with_type(np.uint8)

    return source.filtered(chain, halo_px=3 * 25)


def _denoise(source: LargeImage) -> LargeImage:
    return source.filtered(lambda image: stages.median(image, 4), halo_px=4)


WORKLOADS = {
    "enhance": Workload("rgb-deflate", _enhance, largest_size_ratio=1.05),
    "widen": Workload("rgba", _widen),
    "shrink": Workload("rgb", _shrink),
    "flatten": Workload("rgb", _flatten),
    "denoise": Workload("rgb", _denoise),
}
