"""Runs that find nothing in a cache: the first of a job, and one that reads from a disk."""

import os
import shutil
import statistics
from dataclasses import asdict
from pathlib import Path

from benchmark.bench import UNTUNED, Bench, Figures
from benchmark.checking import Output, check_sample, within_tolerance
from benchmark.timing import Command, Timing, measure

HEADING = "case        seconds  compared with                      seconds  ratio"
CASES = ("first-run", "new-number", "disk")


def study(bench: Bench, case: str) -> Figures:
    source = bench.input_for("enhance")
    enhance = bench.run([*bench.job("enhance", source), *UNTUNED])
    if case == "disk":
        name, (ours, other) = "dd of as many bytes", _from_disk(bench, source, enhance)
    else:
        name, other = (
            "a run with the kernels in the cache",
            measure(enhance, bench.output, bench.runs),
        )
        ours = _first_runs(bench, enhance) if case == "first-run" else _new_numbers(bench, source)
    fault = check_sample(Output("enhance", source, bench.output), within_tolerance)
    print(
        f"{case:10}  {ours.median_s:7.2f}  {name:35}  {other.median_s:5.2f}  "
        f"{ours.median_s / other.median_s:5.2f}"
    )
    faults = [f"Millrace's output is wrong: {fault}"] if fault else []
    return {"millrace": asdict(ours), "other": asdict(other), "faults": faults}


def _joined(timings: list[Timing]) -> Timing:
    runs_s = [timing.median_s for timing in timings]
    peak_bytes = max(timing.peak_resident_bytes for timing in timings)
    return Timing(statistics.median(runs_s), runs_s, peak_bytes, timings[-1].output_bytes)


def _once(bench: Bench, command: Command) -> Timing:
    return measure(command, bench.output, 1, warm=False)


def _first_runs(bench: Bench, command: Command) -> Timing:
    """Each run has empty caches, those of NVIDIA's driver and of PoCL included."""
    cache = bench.folder / "empty-cache"
    variables = [f"{name}={cache}" for name in ("XDG_CACHE_HOME", "CUDA_CACHE_PATH")]
    timings = []
    for _ in range(bench.runs):
        timings.append(_once(bench, ["env", *variables, *command]))
        shutil.rmtree(cache)
    return _joined(timings)


def _new_numbers(bench: Bench, source: Path) -> Timing:
    """Each run has a gamma that no run has had, and that changes no pixel by more than rounding."""
    timings = []
    for _ in range(bench.runs):
        gamma = 1.1 + int.from_bytes(os.urandom(2)) * 1e-10
        stages = ["median: 1", "unsharp: {sigma: 3, amount: 0.8}", f"gamma: {gamma}"]
        job = [word for stage in stages for word in ("-s", stage)]
        timings.append(_once(bench, bench.run(["-i", source, *job, *UNTUNED])))
    return _joined(timings)


def _evict(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _from_disk(bench: Bench, source: Path, command: Command) -> tuple[Timing, Timing]:
    """dd copies the input with a flush at its end. Its time is scaled to the bytes of the job."""
    output_bytes = measure(command, bench.output, 1, warm=False).output_bytes
    scale = (1 + output_bytes / source.stat().st_size) / 2
    copy = ["dd", f"if={source}", f"of={bench.output}", "bs=16M", "conv=fsync", "status=none"]
    ours, copies_s = [], []
    for _ in range(bench.runs):
        _evict(source)
        copies_s.append(scale * _once(bench, copy).median_s)
        _evict(source)
        ours.append(_once(bench, command))
    return _joined(ours), Timing(statistics.median(copies_s), copies_s, 0, output_bytes)
