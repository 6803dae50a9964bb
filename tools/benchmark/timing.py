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


def measure(command: Command, output: Path, runs: int) -> Timing:
    """Times `runs` runs after one warm-up, and leaves the last one's output."""
    samples = []
    for _ in range(1 + runs):
        output.unlink(missing_ok=True)
        samples.append(_run_once(command))
    runs_s = [seconds for seconds, _ in samples[1:]]
    peak_bytes = max(resident_bytes for _, resident_bytes in samples[1:])
    return Timing(statistics.median(runs_s), runs_s, peak_bytes, output.stat().st_size)
