"""Each stage's rate beside that of each peer that has it, with no files in the way."""

import importlib.util
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tifffile

from benchmark import opencv_peer
from benchmark.bench import Bench, Figures
from benchmark.gdal_peer import gdal_command
from benchmark.stage_cases import CASES, at_size_of, profile_for, stage_input, stage_job
from benchmark.timing import measure
from reference.image import Samples

HEADING = "stage            Millrace Mpx/s  peers' Mpx/s"
MOST_DIFFERENCE = 0.02
"""Between Millrace's result and a peer's, on average and as a share of its range."""


def _in_process(bench: Bench, call: Callable[[], Any]) -> tuple[float, Any]:
    seconds = []
    for _ in range(1 + bench.runs):
        result = None
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:]), result


def _peers(bench: Bench, name: str) -> Iterator[tuple[str, float, Samples]]:
    """Each one's name, seconds and result."""
    source = stage_input(bench, CASES[name].input_kind)
    samples = tifffile.imread(source)
    if name in opencv_peer.OPERATIONS:
        yield "OpenCV", *_in_process(bench, lambda: opencv_peer.OPERATIONS[name](samples))
    if CASES[name].has_libvips:
        words = ["time", name, str(profile_for(bench)), str(1 + bench.runs)]
        seconds = subprocess.check_output([bench.peer, *words, source, bench.output]).split()
        yield "libvips", statistics.median(map(float, seconds[1:])), tifffile.imread(bench.output)
    if command := gdal_command(bench, name):
        yield (
            "GDAL",
            measure(command, bench.output, bench.runs).median_s,
            tifffile.imread(bench.output),
        )
    if importlib.util.find_spec("cupy"):
        cupy_peer = importlib.import_module("benchmark.cupy_peer")
        if operation := cupy_peer.OPERATIONS.get(name):
            uploaded = cupy_peer.on_device(samples)
            median_s, result = _in_process(bench, lambda: cupy_peer.finished(operation(uploaded)))
            yield "CuPy", median_s, result.get()


def middle_of(samples: Samples) -> Samples:
    """Peers differ at the edges, and a little in the size of what they resample."""
    top, left = (max(side // 2 - 256, 0) for side in samples.shape[:2])
    return np.atleast_3d(samples[top : top + 512, left : left + 512]).astype(np.float64)


def other_work(ours: Samples, theirs: Samples) -> str | None:
    """For two results of `middle_of`."""
    if ours.shape != theirs.shape:
        return f"its result has the shape {theirs.shape}, not {ours.shape}"
    difference = np.nanmean(np.abs(ours - theirs)) / (np.nanmax(ours) - np.nanmin(ours))
    return None if difference <= MOST_DIFFERENCE else f"it differs by {difference:.1%} on average"


def stage_rates(bench: Bench, name: str) -> Figures:
    bench = at_size_of(bench, name)
    megapixels = bench.size[0] * bench.size[1] / 1e6
    kernels_s = []
    for _ in range(1 + bench.runs):
        subprocess.run(bench.run(stage_job(bench, name)), check=True)
        kernels_s.append(bench.report()["busy_s"]["compute"])
    rate = megapixels / statistics.median(kernels_s[1:])
    ours = middle_of(tifffile.imread(bench.output))

    rates, faults = {}, []
    for peer, seconds, result in _peers(bench, name):
        if fault := other_work(ours, middle_of(result)):
            faults.append(f"{peer} did other work: {fault}")
        else:
            rates[peer] = megapixels / seconds
    ranked = sorted(rates.items(), key=lambda each: -each[1])
    print(f"{name:15}  {rate:14.1f}  " + ", ".join(f"{peer} {each:.1f}" for peer, each in ranked))
    return {"megapixels_per_s": rate, "peers": rates, "faults": faults}
