"""The programs, the inputs and the folder that every study works with."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.inputs import write_tiled
from benchmark.timing import Command
from benchmark.workloads import WORKLOADS

ROOT = Path(__file__).resolve().parents[2]
MIB = 2**20
CORES = len(os.sched_getaffinity(0))
UNTUNED = ("--tuning", "off")

Figures = dict[str, Any]
"""One row of a study. Its `faults` say why its times do not count, if they do not."""


@dataclass(frozen=True)
class Bench:
    millrace: Path
    peer: Path
    gdal: Path
    picture: Path
    size: tuple[int, int]
    heights: Path
    photo: Path
    photo_count: int
    folder: Path
    device: str
    runs: int
    checks_windows: bool = False

    @property
    def output(self) -> Path:
        return self.folder / "output.tif"

    def input_for(self, workload: str) -> Path:
        return self.tiles(WORKLOADS[workload].input_kind)

    def tiles(self, kind: str) -> Path:
        width, height = self.size
        path = self.folder / f"{kind}-{width}x{height}.tif"
        if not path.exists():
            write_tiled(self.picture, kind, self.size, path)
        return path

    def job(self, workload: str, source: Path) -> Command:
        """The words of a job, which any command takes."""
        return [ROOT / f"configs/{workload}.yaml", "-i", source]

    def run(self, job: Command, output: str | None = None) -> Command:
        command = self._command("run", job, output or self.output)
        return [*command, "--report", self.folder / "report.json"]

    def merge(self, job: Command) -> Command:
        return self._command("merge", job, self.output)

    def tune(self, job: Command, *, as_json: bool = False) -> str:
        command = [*self._command("tune", job, self.output), *(["--json"] if as_json else [])]
        return subprocess.check_output(command, text=True)

    def report(self) -> dict[str, Any]:
        """Millrace's own, from its last run."""
        report: dict[str, Any] = json.loads((self.folder / "report.json").read_text())
        return report

    def _command(self, name: str, job: Command, output: str | Path) -> Command:
        return [self.millrace, name, *job, "-o", output, "--device", self.device, "--quiet"]
