"""Draws the examples' inputs. Each function writes its files into a folder."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy import ndimage

SHAPE = (288, 384)
Field = NDArray[np.float64]


def _clouds(seed: int, smoothness: float, shape: tuple[int, int] = SHAPE) -> Field:
    """From 0 to 1, with detail at every scale."""
    spectrum = np.fft.rfft2(np.random.default_rng(seed).normal(size=shape))
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    field = np.fft.irfft2(spectrum / (frequency + 0.004) ** smoothness, shape)
    return np.asarray((field - field.min()) / np.ptp(field))


def _parcels(seed: int, count: int, shape: tuple[int, int] = SHAPE) -> tuple[Field, Field]:
    """A value for each parcel of land, and 1 on the roads between them."""
    random = np.random.default_rng(seed)
    elsewhere = np.ones(shape, bool)
    elsewhere[random.integers(shape[0], size=count), random.integers(shape[1], size=count)] = False
    nearest = ndimage.distance_transform_edt(elsewhere, return_distances=False, return_indices=True)
    values = random.random(shape)[nearest[0], nearest[1]]
    return values, (ndimage.maximum_filter(values, 2) != ndimage.minimum_filter(values, 2)) * 1.0


def _spots(seed: int, count: int, radius_px: int) -> Field:
    random = np.random.default_rng(seed)
    canvas = np.zeros(SHAPE, np.uint8)
    for x, y, long, short, angle, level in random.random((count, 6)):
        centre = int(x * SHAPE[1]), int(y * SHAPE[0])
        axes = round(radius_px * (0.8 + 0.6 * long)), round(radius_px * (0.5 + 0.4 * short))
        cv2.ellipse(canvas, centre, axes, 180 * angle, 0, 360, [140 + 115 * level], -1, cv2.LINE_AA)
    return np.asarray(ndimage.gaussian_filter(canvas / 255, 0.8))


def _write(
    path: Path,
    values: Field,
    sample_type: type[np.integer[Any]],
    pixel_m: float = 0,
    nodata: int | None = None,
) -> None:
    """With a pixel size, it is a GeoTIFF in UTM zone 18 north."""
    tags: list[tuple[int, str, int, object, bool]] = []
    if pixel_m:
        keys = (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32618)
        tags.append((33550, "d", 3, (pixel_m, pixel_m, 0), True))
        tags.append((33922, "d", 6, (0, 0, 0, 500_000, 4_100_000, 0), True))
        tags.append((34735, "H", len(keys), keys, True))
    if nodata is not None:
        tags.append((42113, "s", 0, str(nodata), True))
    limits = np.iinfo(sample_type)
    samples = np.rint(values).clip(limits.min, limits.max).astype(sample_type)
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, samples, extratags=tags, metadata=None)


def _farmland(shape: tuple[int, int] = SHAPE) -> Field:
    """Reflectance in red, green, blue and near infrared."""
    growth, roads = _parcels(1, 90, shape)
    cover = (0.8 * growth + 0.2 * _clouds(2, 1, shape))[..., None]
    soil, crop, road, water = np.array(
        [
            [0.22, 0.17, 0.12, 0.25],
            [0.04, 0.11, 0.04, 0.5],
            [0.3, 0.3, 0.28, 0.3],
            [0.04, 0.07, 0.12, 0.02],
        ]
    )
    land = np.where(roads[..., None] > 0, road, soil + cover * (crop - soil))
    return np.asarray(np.where(_clouds(3, 2.2, shape)[..., None] < 0.2, water, land))


def band_files(folder: Path) -> None:
    land = 10_000 * _farmland()
    _write(folder / "red.tif", land[..., 0], np.uint16, pixel_m=10)
    _write(folder / "nir.tif", land[..., 3], np.uint16, pixel_m=10)


FIELDS = [(x, y, x + 80, y + 84) for y in (8, 102, 196) for x in (10, 105, 200, 295)]
"""The left, top, right and bottom edge of each, in pixels."""


def bands_and_fields(folder: Path) -> None:
    band_files(folder)
    features = []
    for left, top, right, bottom in FIELDS:
        corners = [(left, top), (left, bottom), (right, bottom), (right, top), (left, top)]
        ring = [(500_000 + 10 * x, 4_100_000 - 10 * y) for x, y in corners]
        features.append({"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}})
    crs = {"type": "name", "properties": {"name": "EPSG:32618"}}
    layer = {"type": "FeatureCollection", "crs": crs, "features": features}
    (folder / "fields.geojson").write_text(json.dumps(layer))


def heights(folder: Path) -> None:
    metres = 2000 * _clouds(4, 2.1) ** 1.3
    _write(
        folder / "dem.tif",
        np.where(_spots(5, 6, 12) > 0.3, -32768, metres),
        np.int16,
        pixel_m=30,
        nodata=-32768,
    )


def coarse_and_pan(folder: Path) -> None:
    colour = 10_000 * _farmland()[..., :3]
    coarse = colour.reshape(SHAPE[0] // 4, 4, SHAPE[1] // 4, 4, 3).mean(axis=(1, 3))
    _write(folder / "colour.tif", coarse, np.uint16, pixel_m=40)
    _write(folder / "pan.tif", colour.mean(axis=2), np.uint16, pixel_m=10)


def stain_amounts() -> Field:
    """Of haematoxylin and DAB."""
    nuclei = _spots(6, 420, 5) * (0.6 + 0.5 * _clouds(7, 0.6)) + 0.08
    membranes = ndimage.gaussian_filter(_parcels(8, 500)[1], 1) + 0.25
    return np.dstack([nuclei, membranes * (4 * _clouds(9, 2.2) - 1.8).clip(0, 1)])


def slide(folder: Path) -> None:
    densities = stain_amounts() @ [[0.650, 0.704, 0.286], [0.268, 0.570, 0.776]]
    _write(folder / "slide.tif", 255 * 10**-densities, np.uint8)


def microscope_frames(folder: Path) -> None:
    random = np.random.default_rng(10)
    y, x = np.indices(SHAPE)
    light = np.exp(-((x - 170) ** 2 + (y - 130) ** 2) / 50_000)
    dark = random.normal(400, 10, SHAPE)
    raw = dark + random.poisson(light * (9000 * _spots(11, 110, 6) + 9000 * _clouds(12, 2.5)))
    raw[random.random(SHAPE) < 0.003] = 60_000
    for name, frame in {"raw": raw, "flat": dark + 30_000 * light, "dark": dark}.items():
        _write(folder / f"{name}.tif", frame, np.uint16)


def soft_photograph(folder: Path) -> None:
    colour = 255 * (_farmland((2 * SHAPE[0], 2 * SHAPE[1]))[..., :3] / 0.33) ** 0.7
    _write(folder / "large.tif", ndimage.gaussian_filter(colour, (1.6, 1.6, 0)), np.uint8)


def page_ink(number: int) -> Field:
    lines = [
        f"The mill, page {number}",
        "A millrace is the channel that",
        "brings water to the wheel. It",
        "leaves the river at a weir, and",
        "falls less than the river does,",
        "so that it arrives well above",
        "the stream that it will rejoin.",
    ]
    canvas = np.zeros(SHAPE, np.uint8)
    for row, line in enumerate(lines):
        cv2.putText(
            canvas, line, (14, 36 + 38 * row), cv2.FONT_HERSHEY_COMPLEX, 0.62, [255], 1, cv2.LINE_AA
        )
    return np.asarray(canvas / 255)


def scans(folder: Path) -> None:
    for number in (1, 2):
        light = np.linspace(0.35, 1, SHAPE[1]) * (0.6 + 0.4 * _clouds(12 + number, 2))
        grain = np.random.default_rng(number).normal(0, 2, (*SHAPE, 3))
        page = (light * (1 - 0.75 * page_ink(number)))[..., None] * [255, 240, 205] + grain
        _write(folder / f"scans/page{number}.tif", page, np.uint8)


def clean_grey() -> Field:
    return np.asarray(50 + 480 * ndimage.gaussian_filter(_farmland()[..., 0], 0.6))


def noisy_grey(folder: Path) -> None:
    _write(folder / "noisy.tif", np.random.default_rng(15).normal(clean_grey(), 25), np.uint8)


def tissue_classes(folder: Path) -> None:
    """Rows of configs/photons-tissues.txt."""
    places = [
        np.abs(_clouds(16, 2.4) - 0.5) < 0.012,
        _spots(17, 9, 16) > 0.3,
        _clouds(18, 2.2) > 0.68,
    ]
    _write(folder / "classes.tif", np.select(places, [3.0, 2.0, 4.0], 1.0), np.uint8)
