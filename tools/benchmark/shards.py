"""One image in shards, and a run that is killed and resumed, against one plain run."""

import hashlib
import os
import shutil
import statistics
import struct
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tifffile

from benchmark.bench import Bench, Figures
from benchmark.timing import Command, measure

HEADING = (
    "workload  one run s  shards s  longest s  decoded  merge s  cp s  ratio  --resume s  repeated"
)
CASES = ("enhance", "flatten", "shrink", "cog")
SHARDS = 8

ENTRY = struct.Struct("<4H2I3q")
"""docs/reference/stored-formats.md has the format."""


def _digests(path: Path) -> list[bytes]:
    """Of each tile, inflated, since the host and a GPU deflate it differently."""
    with tifffile.TiffFile(path) as tiff, ThreadPoolExecutor() as pool:
        is_deflated = tiff.pages.first.compression == tifffile.COMPRESSION.ADOBE_DEFLATE
        descriptor = tiff.filehandle.fileno()

        def digest(offset: int, length: int) -> bytes:
            tile = os.pread(descriptor, length, offset)
            return hashlib.sha256(zlib.decompress(tile) if is_deflated else tile).digest()

        return [
            each
            for page in tiff.pages
            for each in pool.map(digest, page.dataoffsets, page.databytecounts)
        ]


def _full_size_tiles_in(part: Path) -> list[int]:
    tiles = []
    with part.open("rb") as file:
        while not file.readline().startswith(b"name "):
            pass
        while len(head := file.read(ENTRY.size)) == ENTRY.size:
            content, _, level, *_, index, offset, length = ENTRY.unpack(head)
            if offset != file.tell():
                break
            if content == level == 0:
                tiles.append(index)
            file.seek(offset + length)
    return tiles


def _time_merges(bench: Bench, job: Command, parts: Path) -> tuple[float, float]:
    """Each merge removes its parts, and is followed by a copy of its output."""
    spare = parts.rename(bench.folder / "spare")
    copy = bench.folder / "copy.tif"
    merges_s, copies_s = [], []
    for _ in range(1 + bench.runs):
        shutil.copytree(spare, parts)
        merges_s.append(measure(bench.merge(job), bench.output, 1, warm=False).median_s)
        copies_s.append(measure(["cp", bench.output, copy], copy, 1, warm=False).median_s)
        copy.unlink()
    shutil.rmtree(spare)
    return statistics.median(merges_s[1:]), statistics.median(copies_s[1:])


def _repeated_share(bench: Bench, job: Command, parts: Path) -> float:
    """Of the chunks that a run had stored any of, when it was killed at half of its bytes."""
    with tifffile.TiffFile(bench.output) as tiff:
        page = tiff.pages.first
        side, columns, size = page.tilewidth, page.chunked[1], (page.imagewidth, page.imagelength)
    half_bytes = bench.output.stat().st_size / 2
    whole = bench.report()["items"][0]

    def chunks_along(axis: int, tile: int) -> range:
        last = min((tile + 1) * side, size[axis]) - 1
        return range(tile * side // whole["chunk"][axis], last // whole["chunk"][axis] + 1)

    bench.output.unlink()
    kept = parts / "resume-0-of-1.unfinished"
    with subprocess.Popen(bench.run([*job, "--resume"])) as process:
        while process.poll() is None and not (kept.exists() and kept.stat().st_size > half_bytes):
            time.sleep(0.001)
        process.kill()
    places = (divmod(tile, columns) for tile in _full_size_tiles_in(kept))
    finished = len(
        {
            (x, y)
            for row, column in places
            for x in chunks_along(0, column)
            for y in chunks_along(1, row)
        }
    )
    subprocess.run(bench.run([*job, "--resume"]), check=True)
    return float(finished + bench.report()["items"][0]["chunks"] - whole["chunks"]) / finished


def study(bench: Bench, name: str) -> Figures:
    """cog is enhance, to a COG."""
    workload = "enhance" if name == "cog" else name
    layout = ["-O", "layout=cog"] if name == "cog" else []
    job = [*bench.job(workload, bench.input_for(workload)), *layout]
    parts = Path(f"{bench.output}.parts")
    whole_s = measure(bench.run(job), bench.output, bench.runs).median_s
    whole_bytes = bench.report()["decoded_bytes"]
    expected = _digests(bench.output)

    shards_s, decoded = [], 0.0
    for index in range(SHARDS):
        start = time.perf_counter()
        subprocess.run(bench.run([*job, "--shard", f"{index}/{SHARDS}"]), check=True)
        shards_s.append(time.perf_counter() - start)
        decoded += bench.report()["decoded_bytes"] / whole_bytes
    merge_s, copy_s = _time_merges(bench, job, parts)
    faults = [] if _digests(bench.output) == expected else ["The merged tiles differ"]

    resumable_s = measure(bench.run([*job, "--resume"]), bench.output, bench.runs).median_s
    repeated = _repeated_share(bench, job, parts)
    faults += [] if _digests(bench.output) == expected else ["The resumed run's tiles differ"]
    print(
        f"{name:8}  {whole_s:9.2f}  {sum(shards_s):8.2f}  {max(shards_s):9.2f}  {decoded:7.3f}  "
        f"{merge_s:7.2f}  {copy_s:4.2f}  {merge_s / copy_s:5.2f}  "
        f"{resumable_s:10.2f}  {repeated:8.1%}"
    )
    return {
        "whole_s": whole_s,
        "shards_s": shards_s,
        "decoded": decoded,
        "merge_s": merge_s,
        "copy_s": copy_s,
        "output_bytes": bench.output.stat().st_size,
        "resumable_s": resumable_s,
        "repeated": repeated,
        "faults": faults,
    }
