"""Runs the program under small budgets, and measures what the process takes."""

import contextlib
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmark.timing import STOPWATCH
from harness import Millrace

MIB = 2**20
BUDGET_BYTES = 256 * MIB
"""The device has this budget, and so has the host."""
OVERHEAD_BYTES = 256 * MIB
POLL_S = 0.01


@dataclass(frozen=True)
class Peaks:
    resident_bytes: int
    descriptors: int


def _descriptors_of_child(parent):
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
            return len(list(Path(f"/proc/{child}/fd").iterdir()))
    return 0


class MeasuredMillrace(Millrace):
    def __init__(self, folder):
        super().__init__(folder)
        self.launcher = STOPWATCH

    def run_in_budget(self, *arguments):
        """`millrace run`, which must succeed, and keep to the budgets by Linux's count too."""
        flags = ["--device-memory", BUDGET_BYTES, "--host-memory", BUDGET_BYTES]
        flags += ["--device", self.device, "--report", "report.json", "--quiet"]
        descriptors = 0
        with self.start("run", *arguments, *flags) as process:
            while process.returncode is None:
                descriptors = max(descriptors, _descriptors_of_child(process.pid))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    stdout, stderr = process.communicate(timeout=POLL_S)
        assert process.returncode == 0, stderr

        seconds, resident_bytes = map(float, stdout.split()[-2:])
        print(f"{seconds:.1f} s, {resident_bytes / MIB:.0f} MiB, {descriptors} descriptors")
        memory = self.report()["memory"]
        assert memory["device_peak_bytes"] <= BUDGET_BYTES
        assert memory["host_peak_bytes"] <= BUDGET_BYTES
        assert resident_bytes <= 2 * BUDGET_BYTES + OVERHEAD_BYTES
        return Peaks(int(resident_bytes), descriptors)
