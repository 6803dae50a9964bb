"""Images that are too large to hold, seen one window at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import BinaryIO

import numpy as np
import PIL.Image
import tifffile

from reference import resampling, stages
from reference.image import Image, Samples


@dataclass(frozen=True)
class Window:
    left: int
    top: int
    right: int
    bottom: int

    def cut_from(self, image: Image, origin: "Window") -> Image:
        """This window's part of an image that covers `origin`."""
        x, y = self.left - origin.left, self.top - origin.top
        width, height = self.right - self.left, self.bottom - self.top
        return stages.crop(image, x=x, y=y, width=width, height=height)


@dataclass(frozen=True)
class LargeImage:
    """Any window of it equals that part of the whole image."""

    width: int
    height: int
    read: Callable[[Window], Image]

    def windows(self, side_px: int) -> list[Window]:
        corners = product(range(0, self.height, side_px), range(0, self.width, side_px))
        return [self._clip(Window(x, y, x + side_px, y + side_px)) for y, x in corners]

    def filtered(self, chain: Callable[[Image], Image], halo_px: int) -> "LargeImage":
        """The result of stages that keep the size and together reach at most `halo_px`."""

        def read(window: Window) -> Image:
            left, top = window.left - halo_px, window.top - halo_px
            grown = self._clip(Window(left, top, window.right + halo_px, window.bottom + halo_px))
            return window.cut_from(chain(self.read(grown)), grown)

        return LargeImage(self.width, self.height, read)

    def cropped(self, margin: int) -> "LargeImage":
        def read(window: Window) -> Image:
            left, top = window.left + margin, window.top + margin
            return self.read(Window(left, top, window.right + margin, window.bottom + margin))

        return LargeImage(self.width - 2 * margin, self.height - 2 * margin, read)

    def resized(self, scale: float, filter_name: str) -> "LargeImage":
        """For an image with neither alpha nor nodata."""
        width = stages.scaled_side(self.width, scale)
        height = stages.scaled_side(self.height, scale)
        all_down = resampling.weights(self.height, height, filter_name)
        all_across = resampling.weights(self.width, width, filter_name)

        def read(window: Window) -> Image:
            down = all_down[window.top : window.bottom]
            across = all_across[window.left : window.right]
            left, right = int(across.indices.min()), int(across.indices.max()) + 1
            top, bottom = int(down.indices.min()), int(down.indices.max()) + 1
            part = self.read(Window(left, top, right, bottom))
            pixels = resampling.resample(part.pixels, down[:, top:bottom], across[:, left:right])
            return part.with_pixels(pixels)

        return LargeImage(width, height, read)

    def halved(self) -> "LargeImage":
        """The next level of an image with neither alpha nor nodata."""

        def read(window: Window) -> Image:
            left, top = 2 * window.left - 1, 2 * window.top - 1
            covered = self._clip(Window(left, top, 2 * window.right, 2 * window.bottom))
            part = self.read(covered)
            rows = _halve_rows(part.pixels, covered.top, window.top, window.bottom, self.height)
            columns = rows.swapaxes(0, 1)
            means = _halve_rows(columns, covered.left, window.left, window.right, self.width)
            return part.with_pixels(means.swapaxes(0, 1))

        return LargeImage(-(-self.width // 2), -(-self.height // 2), read)

    def _clip(self, window: Window) -> Window:
        right, bottom = min(window.right, self.width), min(window.bottom, self.height)
        return Window(max(window.left, 0), max(window.top, 0), right, bottom)


def _halve_rows(rows: Samples, top: int, first: int, end: int, side: int) -> Samples:
    """Gives rows `first` to `end` of the next level, from those of `side` that start at `top`.

    Along an odd side a row covers fractions of three, so that it lies where viewers draw it.
    """
    index, count = np.arange(first, end).reshape(-1, 1, 1), (side + 1) // 2
    weights = (index, count + 1, count - 1 - index) if side % 2 else (0, count, count)
    taps = (rows.take(2 * index.ravel() + tap - top, axis=0, mode="clip") for tap in (-1, 0, 1))
    return np.asarray(sum(w * tap for w, tap in zip(weights, taps, strict=True)) / (2 * count))


def open_jpeg(file: Path | BinaryIO) -> LargeImage:
    picture = PIL.Image.open(file)

    def read(window: Window) -> Image:
        box = window.left, window.top, window.right, window.bottom
        return Image.of(np.asarray(picture.crop(box)))

    return LargeImage(picture.width, picture.height, read)


def open_tiled(path: Path, page_index: int = 0) -> LargeImage:
    """A page of a tiled, interleaved TIFF."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages[page_index].aspage()
        decode = page.decode
    tile_width, tile_height = page.tilewidth, page.tilelength
    tiles_across = -(-page.imagewidth // tile_width)
    alpha = tifffile.EXTRASAMPLE.UNASSALPHA in page.extrasamples

    def read(window: Window) -> Image:
        shape = (window.bottom - window.top, window.right - window.left, page.samplesperpixel)
        samples = np.empty(shape, page.dtype)
        rows = range(window.top // tile_height, (window.bottom - 1) // tile_height + 1)
        columns = range(window.left // tile_width, (window.right - 1) // tile_width + 1)
        with path.open("rb") as file:
            for row, column in product(rows, columns):
                index = row * tiles_across + column
                file.seek(page.dataoffsets[index])
                tile = np.asarray(decode(file.read(page.databytecounts[index]), index)[0])[0]
                x, y = column * tile_width - window.left, row * tile_height - window.top
                target = samples[max(y, 0) : y + tile_height, max(x, 0) : x + tile_width]
                target[:] = tile[max(-y, 0) :, max(-x, 0) :][: target.shape[0], : target.shape[1]]
        return Image.of(samples, alpha=alpha)

    return LargeImage(page.imagewidth, page.imagelength, read)
