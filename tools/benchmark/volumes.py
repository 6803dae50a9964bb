"""A blur of a stack along all three axes: against SciPy, and at ten times the depth or the area."""

import math
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import PIL.Image
import scipy
import tifffile
from numpy.typing import NDArray
from scipy import ndimage

from benchmark.bench import MIB, UNTUNED, Bench, Figures
from benchmark.maps import CAPS
from benchmark.timing import measure

HEADING = "case    planes  side px  default s   MiB  capped s   MiB  SciPy s"
CASES = ("blur3d", "deep", "wide")
DEPTH = 128
SIGMA = 2
REACH = 3 * SIGMA


def _write_stack(bench: Bench, depth: int, side_px: int) -> Path:
    """Each slice is the bench's picture, mirrored to fill it, and moved by a few pixels."""
    grey = np.asarray(PIL.Image.open(bench.picture).convert("L"), np.uint16) * 257
    plane = np.pad(grey, [(0, side_px)] * 2, "symmetric")[:side_px, :side_px]
    path = bench.folder / "stack.tif"
    stack = tifffile.memmap(
        path, shape=(depth, side_px, side_px), dtype=np.uint16, metadata={"axes": "ZYX"}
    )
    for z in range(depth):
        stack[z] = np.roll(plane, 3 * z, axis=0)
    return path


def _blurred(samples: NDArray[np.uint16]) -> NDArray[np.float32]:
    result: NDArray[np.float32] = ndimage.gaussian_filter(
        samples, SIGMA, output=np.float32, mode="nearest", truncate=REACH / SIGMA
    )
    return result


def _faults(source: Path, output: Path) -> list[str]:
    """Compares a band of rows in the first, the middle and the last slice."""
    stack = tifffile.memmap(source, mode="r")
    for z in 0, len(stack) // 2, len(stack) - 1:
        first = max(z - REACH, 0)
        expected = _blurred(stack[first : z + REACH + 1, -600:])[z - first, REACH:]
        if np.abs(tifffile.imread(output, key=z)[-len(expected) :] - expected).max() > 0.55:
            return [f"slice {z} differs from SciPy's"]
    return []


def study(bench: Bench, case: str) -> Figures:
    """A slice of `blur3d` is an eighth as wide as the bench's image."""
    depth = 10 * DEPTH if case == "deep" else DEPTH
    side_px = round(bench.size[0] / 8 * (math.sqrt(10) if case == "wide" else 1))
    source = _write_stack(bench, depth, side_px)
    blur = f"gaussian_blur: {{sigma: {SIGMA}, sigma_z: {SIGMA}}}"
    job = ["-i", str(source), "-s", blur, "-O", "compression=none", *UNTUNED]
    timings, faults = [], []
    for flags in (), CAPS:
        timings.append(measure(bench.run([*job, *flags]), bench.output, bench.runs))
        faults += _faults(source, bench.output)
    bench.output.unlink()

    scipy_s = math.nan
    if case == "blur3d":
        samples = tifffile.imread(source)
        start = time.perf_counter()
        _blurred(samples)
        scipy_s = time.perf_counter() - start
    source.unlink()
    times = (f"{each.median_s:9.2f} {each.peak_resident_bytes / MIB:5.0f}" for each in timings)
    print(f"{case:6}  {depth:6}  {side_px:7}  {' '.join(times)}  {scipy_s:7.2f}")
    peer = {"name": f"SciPy {scipy.__version__}", "seconds": scipy_s} if case == "blur3d" else None
    default, capped = map(asdict, timings)
    return {"default": default, "capped": capped, "peer": peer, "faults": faults}
