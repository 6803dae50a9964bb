"""The tone and colour stages."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import replace

import matplotlib
import numpy as np
import PIL.Image
from PIL import ImageCms
from skimage import color

from reference.bands import colours_of, with_colours
from reference.image import Image, Pixels
from reference.stages import linearize

STAGES = ["color_matrix", "colormap", "colorspace", "curve", "icc", "rescale", "separate_stains"]

Rows = Sequence[Sequence[float]]


def rescale(
    image: Image, type: str = "", *, in_range: Sequence[float] = (), out_range: Sequence[float] = ()
) -> Image:
    white = Image.of(np.zeros(1, type)).white if type else image.white
    low, high = in_range or (0, image.white)
    new_low, new_high = out_range or (0, white)
    share = (colours_of(image) - low) / (high - low)
    result = with_colours(image, new_low + share * (new_high - new_low), white)
    return result.with_type(type or image.type)


def curve(image: Image, points: Rows) -> Image:
    places, values = np.transpose(points)
    return with_colours(image, np.interp(colours_of(image), places, values))


def color_matrix(image: Image, matrix: Rows, *, offset: Sequence[float] = (0,)) -> Image:
    sums = [colours_of(image)[..., row != 0] @ row[row != 0] for row in np.array(matrix)]
    return with_colours(image, np.dstack(sums) + np.array(offset))


def _to_srgb(colours: Pixels, space: str) -> Pixels:
    if space == "linear":
        return np.asarray(color.xyz2rgb(colours @ color.colorconv.xyz_from_rgb.T))
    with warnings.catch_warnings():
        # It reports the colours that it clips.
        warnings.simplefilter("ignore", UserWarning)
        return colours if space == "srgb" else np.asarray(getattr(color, f"{space}2rgb")(colours))


def colorspace(image: Image, to: str, *, space: str = "srgb") -> Image:
    """`space` is the one that the image is in."""
    colours = np.broadcast_to(colours_of(image) / image.white, (image.height, image.width, 3))
    rgb = _to_srgb(np.nan_to_num(colours), space)
    if to == "linear":
        result = linearize(Image.of(rgb)).pixels
    else:
        result = rgb if to == "srgb" else np.atleast_3d(getattr(color, f"rgb2{to}")(rgb))
    missing = np.isnan(colours)
    if not {space, to} <= {"srgb", "linear"}:
        missing = np.atleast_3d(missing.any(axis=2))
    kinds = {"gray": (image.white, image.type.name), "srgb": (255, "uint8")}
    white, sample_type = kinds.get(to, (1, "float32"))
    converted = with_colours(image, np.where(missing, np.nan, result * white), white)
    return converted.with_type(sample_type)


def icc(image: Image, source: bytes, to: bytes, intent: int = 0) -> Image:
    """Of 8-bit samples with no nodata, from one profile to another."""
    modes = {b"GRAY": "L", b"RGB ": "RGB", b"CMYK": "CMYK"}
    size = (image.width, image.height)
    samples = colours_of(image).astype(np.uint8).tobytes()
    converted = ImageCms.profileToProfile(
        PIL.Image.frombytes(modes[source[16:20]], size, samples),
        ImageCms.ImageCmsProfile(io.BytesIO(source)),
        ImageCms.ImageCmsProfile(io.BytesIO(to)),
        ImageCms.Intent(intent),
        modes[to[16:20]],
    )
    result = with_colours(image, np.asarray(converted, np.float64))
    return replace(result, cmyk=to[16:20] == b"CMYK")


def colormap(
    image: Image, name: str = "viridis", *, stops: Rows = (), range: Sequence[float] = ()
) -> Image:
    """RGBA if the image has nodata or is of floats."""
    values = image.pixels[..., 0]
    low, high = range or (0, image.white)
    share = (values - low) / (high - low)
    if stops:
        places, *channels = np.transpose(stops)
        at = places[0] + share * np.ptp(places) if range else values
        colours = np.dstack([np.interp(at, places, channel) for channel in channels])
    else:
        maps = matplotlib.colormaps
        colours = 255 * maps[{each.lower(): each for each in maps}[name]](share)[..., :3]
    missing = np.isnan(image.pixels)
    alpha = bool(missing.any()) or image.type.kind == "f"
    if alpha:
        colours = np.where(missing, 0, np.dstack([colours, np.full(values.shape, 255)]))
    return Image(colours, np.dtype(np.uint8), 255, alpha)


def separate_stains(image: Image, stains: str | Rows = "hed") -> Image:
    if isinstance(stains, str):
        unmixing = getattr(color, f"{stains}_from_rgb")
    else:
        vectors = np.array(stains)
        unmixing = np.linalg.inv(np.vstack([vectors, np.cross(vectors[0], vectors[1])])[:3])
    amounts = 6 * color.separate_stains(colours_of(image) / image.white, unmixing)
    return with_colours(image, amounts, 1).with_type(np.float32)
