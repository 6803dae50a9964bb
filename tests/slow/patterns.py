"""Images that are too large to hold, as rules that give any part of them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import tifffile

from harness import reference
from reference.image import Image
from tolerances import assert_close

TILE_PX = 512


def _whole_tile(samples):
    height, width, _ = samples.shape
    return np.pad(samples, [(0, TILE_PX - height), (0, TILE_PX - width), (0, 0)]).tobytes()


@dataclass(frozen=True)
class Pattern:
    width: int
    height: int
    at: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """The samples, rows x columns x bands, at these rows and columns."""

    def part(self, left, top, width, height):
        rows = np.arange(top, min(top + height, self.height))
        return self.at(rows, np.arange(left, min(left + width, self.width)))

    def write_tiles(self, path):
        corners = product(range(0, self.height, TILE_PX), range(0, self.width, TILE_PX))
        tiles = (_whole_tile(self.part(x, y, TILE_PX, TILE_PX)) for y, x in corners)
        self._write(path, tiles, tile=(TILE_PX, TILE_PX))

    def write_strips(self, path, rows):
        strips = (self.part(0, y, self.width, rows).tobytes() for y in range(0, self.height, rows))
        self._write(path, strips, rowsperstrip=rows)

    def assert_stored_in(self, path, within=None):
        """Compares every sample of a tiled file's first page."""
        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            assert (page.imagewidth, page.imagelength) == (self.width, self.height)
            area = 0
            for tile, (_, _, top, left, _), _ in page.segments():
                expected = self.part(left, top, page.tilewidth, page.tilelength)
                height, width, _ = expected.shape
                actual = tile[0, :height, :width]
                label = f"the tile at {left},{top}"
                if within:
                    assert_close(actual, expected, within, label)
                else:
                    assert np.all(actual == expected), f"{label} is wrong"
                area += width * height
        assert area == self.width * self.height

    def _write(self, path, blocks, **layout):
        corner = self.part(0, 0, 1, 1)
        is_rgb = corner.shape[2] == 3
        tifffile.imwrite(
            path,
            blocks,
            shape=(self.height, self.width, 3) if is_rgb else (self.height, self.width),
            dtype=corner.dtype,
            photometric="rgb" if is_rgb else "minisblack",
            bigtiff=True,
            metadata=None,
            **layout,
        )


def repeated(samples, width, height):
    def at(rows, columns):
        return samples.take(rows, axis=0, mode="wrap").take(columns, axis=1, mode="wrap")

    return Pattern(width, height, at)


def summed(row, column):
    """Each sample is one of the row's plus one of the column's."""
    return Pattern(
        row.shape[1], column.shape[0], lambda rows, columns: row[:, columns] + column[rows]
    )


def summed_after(row, row_stage, column, column_stage):
    """What a linear stage makes of `summed(row, column)`, before any rounding."""
    row, column = reference(Image.of(row), row_stage), reference(Image.of(column), column_stage)
    return summed(row.pixels.astype(np.float32), column.pixels.astype(np.float32))
