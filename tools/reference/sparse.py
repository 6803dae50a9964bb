"""Orthogonal matching pursuit the plain way: a whole dictionary, and least squares at each step."""

import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

from reference.image import Image
from reference.stages import PAD_MODES, Edge, keeping_holes

STAGES = ["sparse_denoise"]

Numbers = NDArray[np.float64]


def _dictionary(patch: int, atoms: int) -> Numbers:
    """An atom is a column."""
    waves = math.ceil(math.sqrt(atoms))
    basis = np.cos(np.pi * np.outer(np.arange(patch), np.arange(waves)) / waves)
    basis[:, 1:] -= basis[:, 1:].mean(axis=0)
    basis /= np.linalg.norm(basis, axis=0)
    return np.asarray(np.kron(basis, basis), np.float64)


def _rebuilt(samples: Numbers, dictionary: Numbers, allowed_rms: float) -> Numbers:
    valid = ~np.isnan(samples)
    mean = samples[valid].mean() if valid.any() else 0
    signal = np.where(valid, samples - mean, 0)
    residual = signal
    chosen: list[int] = []
    while len(chosen) < min(dictionary.shape) - 1 and np.mean(residual**2) > allowed_rms**2:
        chosen.append(int(np.abs(residual @ dictionary).argmax()))
        atoms = dictionary[:, chosen]
        residual = signal - atoms @ np.linalg.lstsq(atoms, signal, rcond=None)[0]
    return np.asarray(mean + signal - residual)


def sparse_denoise(
    image: Image,
    noise: float,
    *,
    patch: int = 8,
    atoms: int = 256,
    stride: int = 2,
    edge: Edge = "clamp",
) -> Image:
    margin = (patch - 1) // stride * stride
    padded = np.pad(image.pixels, [(margin, patch), (margin, patch), (0, 0)], PAD_MODES[edge])
    dictionary = _dictionary(patch, atoms)
    sums, counts = np.zeros_like(padded), np.zeros_like(padded)
    rows, columns = (range(0, margin + side, stride) for side in (image.height, image.width))
    for top, left, band in product(rows, columns, range(padded.shape[2])):
        part = np.s_[top : top + patch, left : left + patch, band]
        sums[part] += _rebuilt(padded[part].ravel(), dictionary, 1.15 * noise).reshape(patch, patch)
        counts[part] += 1
    inside = np.s_[margin : margin + image.height, margin : margin + image.width]
    pixels = sums[inside] / counts[inside]
    if image.alpha:
        pixels[..., -1] = image.pixels[..., -1]
    return keeping_holes(image, pixels)
