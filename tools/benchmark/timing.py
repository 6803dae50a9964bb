"""Whole-process times and peak memory."""

import shlex
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

STOPWATCH = (sys.executable, "-I", "-S", str(Path(__file__).with_name("stopwatch.py")))


@dataclass(frozen=True)
class Timing:
    median_s: float
    runs_s: list[float]
    peak_resident_bytes: int
    output_bytes: int


def _run_once(command: Command) -> tuple[float, int]:
    """Seconds and peak resident bytes."""
    words = [str(word) for word in command]
    run = subprocess.run([*STOPWATCH, *words], stdout=subprocess.PIPE, text=True, check=False)
    if run.returncode != 0:
        raise subprocess.CalledProcessError(run.returncode, shlex.join(words))
    seconds, resident_bytes = run.stdout.split()[-2:]
    return float(seconds), int(resident_bytes)


def measure_in_turn(
    commands: Sequence[Command], output: Path, runs: int, *, warm: bool = True
) -> list[Timing]:
    """Times `runs` runs of each command after one warm-up, and leaves the last one's output."""
    samples: list[list[tuple[float, int, int]]] = [[] for _ in commands]
    for _ in range(warm + runs):
        for command, series in zip(commands, samples, strict=True):
            output.unlink(missing_ok=True)
            series.append((*_run_once(command), output.stat().st_size))
    timings = []
    for series in samples:
        runs_s, resident_bytes, sizes = zip(*series[-runs:], strict=True)
        timing = Timing(statistics.median(runs_s), list(runs_s), max(resident_bytes), sizes[-1])
        timings.append(timing)
    return timings


def measure(command: Command, output: Path, runs: int, *, warm: bool = True) -> Timing:
    return measure_in_turn([command], output, runs, warm=warm)[0]
