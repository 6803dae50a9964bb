"""Makes the inputs by repeating a picture, mirrored."""

import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import repeat
from pathlib import Path
from typing import BinaryIO

import numpy as np
import PIL.Image
import tifffile

from benchmark.windows import Window
from reference.image import Samples

TILE_PX = 512
PHOTO_SIZE = (4000, 3000)
PHOTO_QUALITY = 90
PHOTO_SHIFT_PX = (61, 37)
"""From one photo to the next. Odd steps put other pixels into each of JPEG's blocks."""


def _period(picture: Path, mode: str) -> Samples:
    """The picture with its three mirror images."""
    samples = np.asarray(PIL.Image.open(picture).convert("RGB").convert(mode))
    height, width, _ = samples.shape
    return np.pad(samples, [(0, height), (0, width), (0, 0)], "symmetric")


def _repeated(period: Samples, window: Window) -> Samples:
    rows = period.take(np.arange(window.top, window.bottom), axis=0, mode="wrap")
    return rows.take(np.arange(window.left, window.right), axis=1, mode="wrap")


def mirrored(picture: Path, size: tuple[int, int]) -> Samples:
    return _repeated(_period(picture, "RGB"), Window(0, 0, *size))


def write_tiled(picture: Path, kind: str, size: tuple[int, int], path: Path) -> None:
    """`kind` is rgb, rgba or rgb-deflate, which has the predictor and zlib's default level."""
    period = _period(picture, "RGBA" if kind == "rgba" else "RGB")
    period_height, period_width, bands = period.shape
    deflate = kind == "rgb-deflate"

    @lru_cache(maxsize=256)
    def tile_at(left: int, top: int) -> bytes:
        tile = _repeated(period, Window(left, top, left + TILE_PX, top + TILE_PX))
        if not deflate:
            return tile.tobytes()
        return zlib.compress(np.diff(tile, axis=1, prepend=np.uint8(0)).tobytes())

    def tiles(pool: ThreadPoolExecutor) -> Iterator[bytes]:
        lefts = [x % period_width for x in range(0, width, TILE_PX)]
        for y in range(0, height, TILE_PX):
            yield from pool.map(tile_at, lefts, repeat(y % period_height))

    width, height = size
    with ThreadPoolExecutor() as pool:
        tifffile.imwrite(
            path,
            tiles(pool),
            shape=(height, width, bands),
            dtype=np.uint8,
            tile=(TILE_PX, TILE_PX),
            photometric="rgb",
            compression="zlib" if deflate else None,
            predictor=deflate,
            bigtiff=True,
            metadata=None,
        )


def write_band(picture: Path, size: tuple[int, int], path: Path) -> None:
    """One band like a satellite's: the picture's brightness in 13 bits, three of them noise."""
    brightness = mirrored(picture, size).sum(axis=2, dtype=np.uint16) * np.uint16(8)
    noise = np.random.default_rng(0).integers(0, 8, brightness.shape, np.uint16)
    tifffile.imwrite(path, brightness + noise, tile=(TILE_PX, TILE_PX), metadata=None)


def write_jpeg(samples: Samples, file: Path | BinaryIO) -> None:
    """With all of the chroma, as libvips writes at this quality."""
    PIL.Image.fromarray(samples).save(file, "JPEG", quality=PHOTO_QUALITY, subsampling="4:4:4")


def write_photos(picture: Path, count: int, folder: Path) -> list[Path]:
    period = _period(picture, "RGB")

    def write(index: int) -> Path:
        left, top = (index * step for step in PHOTO_SHIFT_PX)
        window = Window(left, top, left + PHOTO_SIZE[0], top + PHOTO_SIZE[1])
        path = folder / f"{index:04}.jpg"
        write_jpeg(_repeated(period, window), path)
        return path

    folder.mkdir()
    with ThreadPoolExecutor() as pool:
        return list(pool.map(write, range(count)))
