"""Which tiles of an image a mask of another resolution covers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_inside(block: NDArray[Any], metadata: Mapping[str, Any]) -> NDArray[np.bool_]:
    """Where some band of a mask is neither 0 nor missing, and its alpha is not 0."""
    counts = ((block != 0) & (block == block)).reshape(*block.shape[:2], -1)
    if metadata["nodata"] is not None:
        counts &= (block != metadata["nodata"]).reshape(counts.shape)
    if metadata["alpha"]:
        alpha = metadata["alpha"]["band"]
        counts = np.delete(counts, alpha, axis=2) & (block[..., [alpha]] != 0)
    return np.asarray(counts.any(axis=2))


def tile_cover(
    blocks: Iterable[tuple[int, int, NDArray[Any]]],
    mask_size: tuple[int, int],
    image_size: tuple[int, int],
    tile: int,
) -> NDArray[np.float64]:
    """The fraction of each tile's area in which the mask is true.

    `blocks` are the mask's pixels, each with its x and y. Both sizes are a height and a width, and
    the mask spans the whole image.
    """
    rows, columns = (_Axis(*sides, tile) for sides in zip(mask_size, image_size, strict=True))
    covered = np.zeros((len(rows.tile_edges) - 1, len(columns.tile_edges) - 1))
    for x, y, inside in blocks:
        down, in_rows = rows.sums(inside, y)
        across, in_tiles = columns.sums(in_rows.T, x)
        covered[down, across] += in_tiles.T
    covered /= np.outer(np.diff(rows.tile_edges), np.diff(columns.tile_edges))
    return covered


class _Axis:
    """One axis, in units so fine that all edges of mask pixels and of tiles are whole numbers.

    So a tile that a mask only touches has a cover of exactly 0.
    """

    def __init__(self, mask_px: int, image_px: int, tile: int) -> None:
        common = np.gcd(mask_px, image_px)
        self.pixel_units = image_px // common
        edges_px = np.append(np.arange(0, image_px, tile), image_px)
        self.tile_edges = edges_px * (mask_px // common)

    def sums(self, values: NDArray[Any], first: int) -> tuple[slice, NDArray[np.float64]]:
        """Integrates rows of mask pixels, from `first` on, over each tile that they touch."""
        start, end = first * self.pixel_units, (first + len(values)) * self.pixel_units
        low = int(np.searchsorted(self.tile_edges, start, "right")) - 1
        high = int(np.searchsorted(self.tile_edges, end, "left"))
        edges = np.clip(self.tile_edges[low : high + 1], start, end) - start
        whole, part = np.divmod(edges, self.pixel_units)
        padded = np.pad(values.astype(np.float64), ((1, 1), (0, 0)))
        integral = (
            padded.cumsum(axis=0)[whole] * self.pixel_units + padded[whole + 1] * part[:, None]
        )
        return slice(low, high), np.diff(integral, axis=0)
