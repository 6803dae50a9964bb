"""The stages that pick, join and combine bands. Where a job names images, these take the images."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reference.image import Image, Pixels
from reference.stages import resize

STAGES = ["background", "bands", "blend", "pansharpen", "reduce", "stack"]


def colours_of(image: Image) -> Pixels:
    return image.pixels[..., :-1] if image.alpha else image.pixels


def with_colours(image: Image, colours: Pixels, white: float | None = None) -> Image:
    """The image with other colours, and its alpha at the same share of the new white."""
    white = white or image.white
    alpha = [image.pixels[..., -1] * white / image.white] if image.alpha else []
    return replace(image, pixels=np.dstack([colours, *alpha]), white=white)


def bands(image: Image, select: int | Sequence[int]) -> Image:
    picked = np.atleast_1d(select)
    keeps_alpha = image.alpha and len(picked) > 1 and picked[-1] == image.pixels.shape[2] - 1
    return Image(image.pixels[..., picked], image.type, image.white, bool(keeps_alpha))


def _of_widest_type(pixels: Pixels, images: Sequence[Image]) -> Image:
    widest = np.result_type(*(image.type for image in images))
    fits = widest.kind == "f" or widest.itemsize <= 4
    white = max(image.white for image in images)
    return Image(pixels, widest if fits else np.dtype(np.float64), white)


def stack(images: Sequence[Image]) -> Image:
    return _of_widest_type(np.dstack([image.pixels for image in images]), images)


def reduce(images: Sequence[Image], op: str = "median") -> Image:
    with warnings.catch_warnings():
        # A sample that is nodata in every image is expected.
        warnings.simplefilter("ignore", RuntimeWarning)
        pixels = getattr(np, f"nan{op}")([each.without_clear().pixels for each in images], 0)
    if images[0].alpha:
        pixels = np.where(np.isnan(pixels[..., -1:]), 0, pixels)
    return _of_widest_type(pixels, images)


def _mix(back: Pixels, front: Pixels, mode: str) -> Pixels:
    if mode == "over":
        return front
    if mode == "multiply":
        return back * front
    if mode == "screen":
        return 1 - (1 - back) * (1 - front)
    return np.where(back <= 0.5, front * 2 * back, _mix(front, 2 * back - 1, "screen"))


def _alpha_of(image: Image) -> Pixels:
    last = image.pixels[..., -1:]
    if image.alpha_is_mask:
        return np.where(last != 0, 1.0, 0.0)
    return last / image.white if image.alpha else np.ones_like(last)


def background(image: Image, color: str | float | Sequence[float] = "white") -> Image:
    """For grey and RGB."""
    values = np.array(
        {"white": image.white, "black": 0}[color] if isinstance(color, str) else color
    )
    laid = values + _alpha_of(image) * (colours_of(image) - values)
    return Image(np.where(np.isnan(laid), values, laid), image.type, image.white)


def blend(image: Image, top: Image, mode: str = "over", opacity: float = 1) -> Image:
    back, front = colours_of(image) / image.white, colours_of(top) / top.white
    back_alpha, front_alpha = _alpha_of(image), _alpha_of(top) * opacity
    mixed = 1 - _mix(1 - back, 1 - front, mode) if image.cmyk else _mix(back, front, mode)
    both = front_alpha * back_alpha
    colours = (front_alpha - both) * front + both * mixed + (back_alpha - both) * back
    alpha = front_alpha + back_alpha - both
    colours /= np.where(alpha == 0, 1, alpha)
    return image.with_pixels(
        np.dstack([colours, alpha] if image.alpha else [colours]) * image.white
    )


def pansharpen(image: Image, pan: Image, weights: Sequence[float] = ()) -> Image:
    fine = resize(image, width=pan.width, height=pan.height, fit="stretch", filter="cubic")
    colours = colours_of(fine)
    shares = np.array(weights or [1 / colours.shape[2]] * colours.shape[2])
    total = (colours[..., shares != 0] @ shares[shares != 0])[..., np.newaxis]
    return with_colours(fine, colours * pan.pixels / np.where(total <= 0, np.inf, total))
