"""Times Millrace against a peer or against itself, and checks what was written."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmark import (
    arrays,
    cold,
    comparison,
    compressed,
    library,
    mandelbrot,
    maps,
    objects,
    rates,
    remote,
    server,
    shards,
    stage_cases,
    stores,
    studies,
    volumes,
)
from benchmark.bench import CORES, ROOT, Bench, Figures
from benchmark.peer import build_peer
from benchmark.workloads import WORKLOADS


@dataclass(frozen=True)
class Study:
    heading: str
    run: Callable[[Bench, str], Figures]
    """Prints the row of one case."""
    cases: tuple[str, ...] = tuple(WORKLOADS)


STUDIES = {
    "peers": Study(comparison.HEADING, comparison.compare, comparison.CASES),
    "codecs": Study(
        compressed.CODECS_HEADING, compressed.against_uncompressed, compressed.CODECS_CASES
    ),
    "formats": Study(comparison.HEADING, compressed.against_peer, compressed.FORMATS_CASES),
    "maps": Study(comparison.HEADING, maps.compare, maps.CASES),
    "maps-capped": Study(maps.CAPPED_HEADING, maps.under_caps, maps.CASES),
    "remote": Study(comparison.HEADING, remote.compare, remote.CASES),
    "zarr": Study(comparison.HEADING, stores.compare, stores.CASES),
    "stacks": Study(volumes.HEADING, volumes.study, volumes.CASES),
    "objects": Study(objects.HEADING, objects.study, objects.CASES),
    "cold": Study(cold.HEADING, cold.study, cold.CASES),
    "library": Study(comparison.HEADING, library.compare, library.CASES),
    "rates": Study(rates.HEADING, rates.stage_rates, tuple(stage_cases.CASES)),
    "steps": Study(studies.STEPS_HEADING, studies.against_slowest_step),
    "budget": Study(studies.BUDGET_HEADING, studies.under_a_budget),
    "tuning": Study(studies.TUNING_HEADING, studies.against_tuning),
    "server": Study(server.HEADING, server.study, server.CASES),
    "shards": Study(shards.HEADING, shards.study, shards.CASES),
    "python": Study(arrays.HEADING, arrays.study, arrays.CASES),
    "cuda": Study(mandelbrot.HEADING, mandelbrot.against_cuda, mandelbrot.MODES),
}


def _size(text: str) -> tuple[int, int]:
    sides = re.fullmatch(r"(\d+)x(\d+)", text)
    if not sides or min(map(int, sides.groups())) < 256:
        raise argparse.ArgumentTypeError(f'"{text}" is not WxH with sides of at least 256')
    return int(sides[1]), int(sides[2])


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number above 0')
    return int(text)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    add = parser.add_argument
    add("picture", type=Path, help="is repeated, mirrored, to make the inputs")
    add("--study", choices=STUDIES, default="peers", help="default: %(default)s")
    add("--size", type=_size, default="16507x21244", metavar="WxH", help="default: %(default)s")
    add("--heights", type=Path, metavar="PICTURE", help="for terrain; default: the same picture")
    add("--photo", type=Path, metavar="PICTURE", help="for photos; default: the same picture")
    add("--photos", type=_count, default=64, metavar="N", help="how many; default: %(default)s")
    add("--dir", type=Path, default="/dev/shm", help="for inputs and outputs; default: %(default)s")
    add("--device", default="auto", help="as for millrace run; default: %(default)s")
    add("--runs", type=_count, default=3, help="timed after one warm-up; default: %(default)s")
    add("--windows", action="store_true", help="check windows where the study checks every pixel")
    add("--only", metavar="A,B", help="the cases to run, such as enhance; default: all")
    add("--millrace", type=Path, default=ROOT / "build/millrace", help="default: build/millrace")
    add("--json", type=Path, metavar="FILE", help="also write every figure here")
    add(
        "--gdal",
        type=Path,
        default="gdal_translate",
        help="gdaldem is beside it; default: %(default)s",
    )
    peer = parser.add_mutually_exclusive_group()
    peer.add_argument("--peer", type=Path, help="the program of tools/peer; default: build it")
    peer.add_argument("--vips", type=Path, metavar="PREFIX", help="the libvips to build it with")
    options = parser.parse_args()
    cases = STUDIES[options.study].cases
    options.only = options.only.split(",") if options.only else cases
    if not set(options.only) <= set(cases):
        parser.error(f"--only takes a list out of {','.join(cases)}")
    if not options.millrace.is_file():
        parser.error(f"there is no program at {options.millrace}; run tools/build")
    return options


def _libvips_peer(options: argparse.Namespace) -> Path:
    """It is built only for the cases that run it."""
    if options.peer:
        return Path(options.peer).absolute()
    program = ROOT / "build/millrace-peer"
    if options.study in ("peers", "formats", "rates", "server") and set(options.only) != {"cog"}:
        build_peer(ROOT / "tools/peer/peer.cpp", program, options.vips)
    return program


def _bench(options: argparse.Namespace, folder: Path) -> Bench:
    return Bench(
        millrace=options.millrace.absolute(),
        peer=_libvips_peer(options),
        gdal=options.gdal,
        picture=options.picture,
        size=options.size,
        heights=options.heights or options.picture,
        photo=options.photo or options.picture,
        photo_count=options.photos,
        folder=folder,
        device=options.device,
        runs=options.runs,
        checks_windows=options.windows,
    )


def _run_all(options: argparse.Namespace) -> bool:
    """Prints the table as it grows. Returns whether every output passed its checks."""
    study = STUDIES[options.study]
    results = []
    options.dir.mkdir(parents=True, exist_ok=True)
    print(study.heading, flush=True)
    with tempfile.TemporaryDirectory(prefix="millrace-bench-", dir=options.dir) as name:
        folder = Path(name)
        if options.study in ("tuning", "cuda"):
            os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        bench = _bench(options, folder)
        for case in options.only:
            results.append({"workload": case, **study.run(bench, case), "report": bench.report()})
            for fault in results[-1]["faults"]:
                print(f"  {fault}")
            sys.stdout.flush()

    device = results[0]["report"]["devices"][0]["name"]
    size = "x".join(map(str, options.size))
    print(f"\n{size}, median of {options.runs}; {CORES} cores; Millrace on {device}")
    if options.json:
        figures = {"size": options.size, "device": device, "cores": CORES}
        options.json.write_text(json.dumps({**figures, "results": results}, indent=2) + "\n")
    return not any(result["faults"] for result in results)


def main() -> int:
    try:
        return 0 if _run_all(_parse_arguments()) else 1
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"tools/bench: {error}", file=sys.stderr)
        return 1
