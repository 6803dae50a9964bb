"""Times Millrace and a libvips program on the same workloads, and checks what both wrote."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchmark.checking import Output, check_exactly, check_loosely
from benchmark.peer import build_peer
from benchmark.timing import Timing, measure
from benchmark.workloads import WORKLOADS

ROOT = Path(__file__).resolve().parents[2]
MIB = 2**20
HEADING = (
    "workload  millrace s  libvips s  speed-up  millrace MiB  libvips MiB  output MiB  size ratio"
)


@dataclass(frozen=True)
class Result:
    workload: str
    millrace: Timing
    peer: Timing
    speed_up: float | None
    """None if there are faults, since the time then does not count."""
    size_ratio: float
    faults: list[str]
    report: dict[str, Any]
    """Millrace's own, from its last run."""

    def row(self) -> str:
        speed_up = f"{self.speed_up:.2f}x" if self.speed_up else "void"
        figures = (
            f"{self.workload:8}  {self.millrace.median_s:10.2f}  {self.peer.median_s:9.2f}  "
            f"{speed_up:>8}  {self.millrace.peak_resident_bytes / MIB:12.0f}  "
            f"{self.peer.peak_resident_bytes / MIB:11.0f}  "
            f"{self.millrace.output_bytes / MIB:10.0f}  {self.size_ratio:10.3f}"
        )
        return "\n  ".join([figures, *self.faults])


def _size(text: str) -> tuple[int, int]:
    sides = re.fullmatch(r"(\d+)x(\d+)", text)
    if not sides or min(map(int, sides.groups())) < 256:
        raise argparse.ArgumentTypeError(f'"{text}" is not WxH with sides of at least 256')
    return int(sides[1]), int(sides[2])


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number above 0')
    return int(text)


def _workloads(text: str) -> list[str]:
    names = text.split(",")
    if not set(names) <= set(WORKLOADS):
        raise argparse.ArgumentTypeError(f'"{text}" is not a list out of {",".join(WORKLOADS)}')
    return names


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    add = parser.add_argument
    add("picture", type=Path, help="is repeated, mirrored, to make the inputs")
    add("--size", type=_size, default="16507x21244", metavar="WxH", help="default: %(default)s")
    add("--dir", type=Path, default="/dev/shm", help="for inputs and outputs; default: %(default)s")
    add("--device", default="auto", help="as for millrace run; default: %(default)s")
    add("--runs", type=_count, default=3, help="timed after one warm-up; default: %(default)s")
    add("--only", type=_workloads, default=",".join(WORKLOADS), help="default: %(default)s")
    add("--millrace", type=Path, default=ROOT / "build/millrace", help="default: build/millrace")
    add("--json", type=Path, metavar="FILE", help="also write every figure here")
    peer = parser.add_mutually_exclusive_group()
    peer.add_argument("--peer", type=Path, help="the program of tools/peer; default: build it")
    peer.add_argument("--vips", type=Path, metavar="PREFIX", help="the libvips to build it with")
    options = parser.parse_args()
    if not options.millrace.is_file():
        parser.error(f"there is no program at {options.millrace}; run tools/build")
    return options


def _input_for(name: str, folder: Path, options: argparse.Namespace) -> Path:
    kind = WORKLOADS[name].input_kind
    path = folder / f"{kind}.tif"
    if not path.exists():
        width, height = map(str, options.size)
        subprocess.run(
            [options.peer, "make", kind, options.picture, width, height, path], check=True
        )
    return path


def _run_workload(name: str, folder: Path, options: argparse.Namespace) -> Result:
    source = _input_for(name, folder, options)
    output, report = folder / "output.tif", folder / "report.json"
    faults = []

    command = [options.millrace, "run", ROOT / f"configs/{name}.yaml", "-i", source, "-o", output]
    command += ["--device", options.device, "--report", report, "--quiet"]
    ours = measure(command, output, options.runs)
    if fault := check_exactly(Output(name, source, output)):
        faults.append(f"Millrace's output is wrong: {fault}")

    theirs = measure([options.peer, name, source, output], output, options.runs)
    if fault := check_loosely(Output(name, source, output)):
        faults.append(f"the peer did other work: {fault}")

    size_ratio = ours.output_bytes / theirs.output_bytes
    if size_ratio > (limit := WORKLOADS[name].largest_size_ratio):
        faults.append(f"Millrace's output is more than {limit} times the size of the peer's")
    speed_up = None if faults else theirs.median_s / ours.median_s
    return Result(name, ours, theirs, speed_up, size_ratio, faults, json.loads(report.read_text()))


def _run_all(options: argparse.Namespace) -> bool:
    """Prints the table as it grows. Returns whether every output passed its checks."""
    options.millrace = options.millrace.absolute()
    if options.peer:
        options.peer = options.peer.absolute()
    else:
        options.peer = ROOT / "build/millrace-peer"
        build_peer(ROOT / "tools/peer/peer.cpp", options.peer, options.vips)
    peer = subprocess.check_output([options.peer, "version"], text=True).strip()
    cores = len(os.sched_getaffinity(0))

    results = []
    options.dir.mkdir(parents=True, exist_ok=True)
    print(HEADING, flush=True)
    with tempfile.TemporaryDirectory(prefix="millrace-bench-", dir=options.dir) as folder:
        for name in options.only:
            results.append(_run_workload(name, Path(folder), options))
            print(results[-1].row(), flush=True)

    device = results[0].report["devices"][0]["name"]
    size = "x".join(map(str, options.size))
    print(f"\n{size}, median of {options.runs}; Millrace on {device}; {peer} on {cores} cores")
    if options.json:
        figures = {"size": options.size, "device": device, "peer": peer, "cores": cores}
        figures["results"] = [asdict(result) for result in results]
        options.json.write_text(json.dumps(figures, indent=2) + "\n")
    return not any(result.faults for result in results)


def main() -> int:
    try:
        return 0 if _run_all(_parse_arguments()) else 1
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"tools/bench: {error}", file=sys.stderr)
        return 1
