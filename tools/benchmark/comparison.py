"""Millrace against libvips, GDAL, and Python with OpenCV or CuPy."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import tifffile

from benchmark import checking, enhance_peers
from benchmark.bench import CORES, MIB, UNTUNED, Bench, Figures
from benchmark.checking import (
    Checkable,
    Judge,
    Level,
    Output,
    Photo,
    check_all,
    check_photos,
    check_sample,
)
from benchmark.inputs import PHOTO_QUALITY, TILE_PX, write_photos
from benchmark.timing import Command, Timing, measure, measure_peer
from benchmark.workloads import WORKLOADS

HEADING = (
    "workload   millrace s  peer s  speed-up  millrace MiB  peer MiB  output MiB  size ratio  peer"
)
PYTHON_PEERS = {"enhance-opencv": "cv2", "enhance-cupy": "cupy"}
"""The cases whose peer is tifffile with another module."""
CASES = (
    *WORKLOADS,
    "cog",
    "photos",
    *(case for case, name in PYTHON_PEERS.items() if find_spec(name)),
)

GDAL_COG_OPTIONS = (
    "COMPRESS=DEFLATE",
    "LEVEL=1",
    "PREDICTOR=YES",
    f"BLOCKSIZE={TILE_PX}",
    "OVERVIEW_RESAMPLING=AVERAGE",
    "NUM_THREADS=ALL_CPUS",
)


@dataclass(frozen=True)
class Side:
    timing: Timing
    fault: str | None


def compare(bench: Bench, name: str) -> Figures:
    if name == "cog":
        return table_row(name, *_cog(bench), version_of([bench.gdal, "--version"]))
    if name in PYTHON_PEERS:
        module = import_module(PYTHON_PEERS[name])
        library = name.removeprefix("enhance-")
        peer: Command = [sys.executable, "-I", enhance_peers.__file__, library]
        peer_name = f"tifffile and {'CuPy' if library == 'cupy' else 'OpenCV'} {module.__version__}"
        return table_row(name, *_one_image(bench, "enhance", peer), peer_name)
    libvips = version_of([bench.peer, "version"])
    if name == "photos":
        return table_row(name, *_photos(bench), libvips)
    sides = _one_image(bench, name, [bench.peer, name])
    return table_row(name, *sides, libvips, WORKLOADS[name].largest_size_ratio)


def version_of(command: Command) -> str:
    """A name and a number."""
    return " ".join(subprocess.check_output(command, text=True).split()[:2]).rstrip(",")


def _checker(bench: Bench) -> Callable[[Checkable, Judge], str | None]:
    return check_sample if bench.checks_windows else check_all


def _one_image(bench: Bench, name: str, peer: Command) -> tuple[Side, Side]:
    source, path = bench.input_for(name), bench.output
    output = Output(name, source, path)
    timing = measure(bench.run([*bench.job(name, source), *UNTUNED]), path, bench.runs)
    ours = Side(timing, _checker(bench)(output, checking.within_tolerance))
    timing = measure_peer([*peer, source, path], path, bench.runs)
    return ours, Side(timing, check_sample(output, checking.same_work))


def _cog(bench: Bench) -> tuple[Side, Side]:
    source, path = bench.input_for("enhance"), bench.output
    timing = measure(bench.run(["-i", source, "-O", "layout=cog", *UNTUNED]), path, bench.runs)
    ours = Side(timing, _check_top_level(path) or _check_levels(bench, source, path))

    options = [word for option in GDAL_COG_OPTIONS for word in ("-co", option)]
    options += ["--config", "GDAL_NUM_THREADS", "ALL_CPUS"]
    timing = measure_peer(
        [bench.gdal, "-q", "-of", "COG", *options, source, path], path, bench.runs
    )
    # GDAL rounds a level's sides down, and averages over the windows that result.
    fault = _check_top_level(path) or check_sample(Level(source, path, 0), checking.identical)
    return ours, Side(timing, fault)


def _level_sides_px(path: Path) -> list[int]:
    with tifffile.TiffFile(path) as tiff:
        return [max(page.shape[:2]) for page in tiff.pages]


def _check_top_level(path: Path) -> str | None:
    return "its levels end above one tile" if _level_sides_px(path)[-1] > TILE_PX else None


def _check_levels(bench: Bench, source: Path, path: Path) -> str | None:
    for index in range(len(_level_sides_px(path))):
        if fault := _checker(bench)(Level(source, path, index), checking.nearest_whole):
            return f"level {index}: {fault}"
    return None


def _photos(bench: Bench) -> tuple[Side, Side]:
    originals, results = bench.folder / "photos", bench.folder / "enhanced"
    sources = write_photos(bench.photo, bench.photo_count, originals)
    photos = [Photo(source, results / source.name) for source in sources]
    job = [*bench.job("enhance", originals / "*.jpg"), "-O", f"quality={PHOTO_QUALITY}", *UNTUNED]
    timing = measure(bench.run(job, output=f"{results}/"), results, bench.runs)
    ours = Side(timing, check_photos(photos, checking.within_jpeg_loss))

    timing = time_peer_on_photos(bench, "photos", sources, results)
    return ours, Side(timing, check_photos(photos, checking.same_work))


def time_peer_on_photos(bench: Bench, work: str, sources: list[Path], results: Path) -> Timing:
    """With a process on each core."""
    listing = bench.folder / "photos.list"
    listing.write_text("".join(f"{source}\0" for source in sources))
    share = -(-len(sources) // CORES)
    xargs = ["xargs", "--null", f"--arg-file={listing}", f"--max-args={share}", "--max-procs=0"]
    timing = measure_peer([*xargs, bench.peer, work, results], results, bench.runs)
    # Linux gives the peak of the largest process, and they all run at once.
    processes = -(-len(sources) // share)
    return replace(timing, peak_resident_bytes=processes * timing.peak_resident_bytes)


def table_row(
    name: str, millrace: Side, peer: Side, peer_name: str, largest_size_ratio: float = float("inf")
) -> Figures:
    ours, theirs = millrace.timing, peer.timing
    faults = []
    if millrace.fault:
        faults.append(f"Millrace's output is wrong: {millrace.fault}")
    if peer.fault:
        faults.append(f"the peer did other work: {peer.fault}")
    size_ratio = ours.output_bytes / theirs.output_bytes
    if size_ratio > largest_size_ratio:
        faults.append(f"Millrace's output is over {largest_size_ratio} times the peer's in size")
    speed_up = None if faults else theirs.median_s / ours.median_s

    print(
        f"{name:9}  {ours.median_s:10.2f}  {theirs.median_s:6.2f}  "
        f"{f'{speed_up:.2f}x' if speed_up else 'void':>8}  "
        f"{ours.peak_resident_bytes / MIB:12.0f}  {theirs.peak_resident_bytes / MIB:8.0f}  "
        f"{ours.output_bytes / MIB:10.0f}  {size_ratio:10.3f}  {peer_name}"
    )
    return {
        "millrace": asdict(ours),
        "peer": asdict(theirs),
        "peer_name": peer_name,
        "speed_up": speed_up,
        "size_ratio": size_ratio,
        "faults": faults,
    }
