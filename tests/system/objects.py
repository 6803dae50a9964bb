"""Masks for the tests of objects, and the tables that the program writes of them."""

import csv

import numpy as np
from scipy import ndimage

SHAPE = (1030, 1100)
"""Five tiles of the host's steps each way, of which the last are narrow."""


def blobs(shape=SHAPE, sigma=3, cut=0.4, seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return np.uint8(noise > cut * noise.std()) * 255


def spiral(shape=SHAPE):
    """One line that winds from the edge to the centre."""
    mask = np.zeros(shape, np.uint8)
    for ring in range(0, min(shape) // 2 - 2, 2):
        bottom, right = shape[0] - 1 - ring, shape[1] - 1 - ring
        mask[ring, max(ring - 2, 0) : right] = 1
        mask[ring:bottom, right] = 1
        mask[bottom, ring : right + 1] = 1
        mask[ring + 2 : bottom, ring] = 1
    return mask


def checkerboard(shape=SHAPE):
    rows, columns = (np.arange(side, dtype=np.uint8) for side in shape)
    return (rows[:, None] + columns) % 2


def discs(shape=SHAPE, count=900, seed=0):
    """Discs of which many touch."""
    random = np.random.default_rng(seed)
    is_far = np.ones(shape, bool)
    is_far[tuple(random.integers(0, side, count) for side in shape)] = False
    return np.uint8(ndimage.distance_transform_edt(is_far) < 12) * 255


def read_table(path):
    """The columns by name, with NaN for an empty field."""
    with path.open(newline="", encoding="utf-8") as file:
        names, *rows = csv.reader(file)
    cells = np.array([[cell or "nan" for cell in row] for row in rows], float)
    return dict(zip(names, cells.reshape(-1, len(names)).T, strict=True))


def agreement(labels, expected):
    """The share of the objects' pixels that agree, once labels are paired by their overlaps."""
    inside = (expected > 0) | (labels > 0)
    pairs, counts = np.unique(
        np.stack([labels[inside], expected[inside]]), axis=1, return_counts=True
    )
    ours, theirs, agreeing = set(), set(), 0
    for index in np.argsort(-counts):
        one, other = pairs[:, index]
        if one not in ours and other not in theirs:
            ours.add(one)
            theirs.add(other)
            agreeing += counts[index]
    return agreeing / inside.sum()
