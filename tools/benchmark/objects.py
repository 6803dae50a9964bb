"""Labels, distances and tables of a mask: against their peers, and at ten times the area."""

import math
import statistics
import sys
import timeit
from dataclasses import asdict
from functools import partial
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy import ndimage

from benchmark.bench import CORES, MIB, UNTUNED, Bench, Figures
from benchmark.inputs import TILE_PX
from benchmark.maps import CAPS
from benchmark.timing import Command, measure, measure_peer
from benchmark.windows import Window, open_tiled

HEADING = "case      objects  default s   MiB  capped s   MiB  10x capped s   MiB  peer s  peer"
STAGES = {
    "label": ["label"],
    "distance": ["distance"],
    "table": ["label"],
    "outlines": ["label"],
    "watershed": ["watershed: 7"],
}
CASES = tuple(STAGES)
ENDINGS = {"table": ".csv", "outlines": ".geojson"}

CC3D_SCRIPT = f"""
import sys, cc3d, numpy, tifffile
mask = tifffile.imread(sys.argv[1], maxworkers={CORES})
labels = cc3d.connected_components(mask, connectivity=4, out_dtype=numpy.uint32)
options = dict(tile=(512, 512), compression="zlib", compressionargs=dict(level=1))
tifffile.imwrite(sys.argv[2], labels, maxworkers={CORES}, **options)
"""
CHECKED_PX = 1024
MARGIN_PX = 100
"""No distance in the mask is as long as this."""


def _write_masks(bench: Bench) -> tuple[Path, Path]:
    """Noise that is blurred by 4 and cut at 0.7 deviations, and ten times the area of it."""
    paths = bench.folder / "mask.tif", bench.folder / "wide-mask.tif"
    if not paths[0].exists():
        noise = np.random.default_rng(0).standard_normal(bench.size[::-1], np.float32)
        noise = ndimage.gaussian_filter(noise, 4, mode="wrap")
        mask = (noise > 0.7 * noise.std()).astype(np.uint8)
        margins = [(0, round(side * (math.sqrt(10) - 1))) for side in mask.shape]
        for path, samples in zip(paths, (mask, np.pad(mask, margins, "wrap")), strict=True):
            tifffile.imwrite(
                path, samples, tile=(TILE_PX,) * 2, compression="zlib", maxworkers=CORES
            )
    return paths


def _corner(path: Path) -> NDArray[np.float64]:
    image = open_tiled(path)
    left, top = (max(side - CHECKED_PX, 0) for side in (image.width, image.height))
    return np.float64(1) * image.read(Window(left, top, image.width, image.height)).pixels[..., 0]


def _is_right(case: str, source: Path, output: Path, count: int) -> bool:
    """Counts the rows of a table, and compares the last corner of an image with SciPy's."""
    if case in ENDINGS:
        with output.open("rb") as lines:
            return sum(1 for _ in lines) == count + (1 if case == "table" else 2)
    mask, result = _corner(source), _corner(output)
    inner = np.s_[MARGIN_PX:, MARGIN_PX:]
    if case == "distance":
        expected = np.asarray(ndimage.distance_transform_edt(mask), np.float32)
        return np.array_equal(result[inner], expected[inner])
    pieces, piece_count = ndimage.label(mask)
    pairs = np.unique(np.stack([pieces.ravel(), result.ravel()]), axis=1)
    is_whole = case == "watershed" or pairs.shape[1] == piece_count + 1
    return is_whole and np.array_equal(result > 0, mask > 0) and result.max() <= count


def _object_count(bench: Bench) -> int:
    return sum(int(each["values"][0]) for each in bench.report()["items"][0]["findings"])


def _peer(bench: Bench, case: str, source: Path) -> Figures | None:
    """cc3d is timed from file to file, and edt in memory."""
    if case == "label" and find_spec("cc3d"):
        output = bench.folder / "peer.tif"
        command: Command = [sys.executable, "-c", CC3D_SCRIPT, source, output]
        seconds = measure_peer(command, output, bench.runs).median_s
        return {"name": f"cc3d {version('connected-components-3d')}", "seconds": seconds}
    if case == "distance" and find_spec("edt"):
        transform = partial(import_module("edt").edt, tifffile.imread(source), parallel=CORES)
        seconds = statistics.median(timeit.repeat(transform, number=1, repeat=bench.runs))
        return {"name": f"edt {version('edt')}", "seconds": seconds}
    return None


def study(bench: Bench, case: str) -> Figures:
    mask, wide = _write_masks(bench)
    output = bench.output.with_suffix(ENDINGS.get(case, ".tif"))
    stages = [word for stage in STAGES[case] for word in ("-s", stage)]
    timings, counts, faults = {}, [], []
    for name, source, flags in ("default", mask, ()), ("capped", mask, CAPS), ("wide", wide, CAPS):
        command = bench.run(["-i", source, *stages, *UNTUNED, *flags], str(output))
        timings[name] = measure(command, output, bench.runs)
        counts.append(_object_count(bench))
        if not _is_right(case, source, output, counts[-1]):
            faults.append(f"the {name} run's result differs from SciPy's")
        if (case, name) == ("label", "default"):
            expected = ndimage.label(tifffile.imread(mask))[0]
            if not np.array_equal(tifffile.imread(output), expected):
                faults.append("the numbering differs from SciPy's")
        output.unlink()
    peer = _peer(bench, case, mask)
    times = [
        f"{each.median_s:9.2f} {each.peak_resident_bytes / MIB:5.0f}" for each in timings.values()
    ]
    peer_text = f"{peer['seconds']:6.2f}  {peer['name']}" if peer else ""
    print(f"{case:9} {counts[0]:7}  {times[0]} {times[1]}     {times[2]}  {peer_text}")
    return {
        **{name: asdict(each) for name, each in timings.items()},
        "peer": peer,
        "faults": faults,
    }
