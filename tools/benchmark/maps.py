"""Reprojecting, against GDAL."""

import subprocess
from pathlib import Path

from benchmark.bench import UNTUNED, Bench, Figures
from benchmark.checking import Copy, check_sample, same_work
from benchmark.comparison import Side, table_row, version_of
from benchmark.inputs import TILE_PX
from benchmark.timing import Command, measure, measure_peer

CASES = ("warp",)
PIXEL_M = 10
NORTH_WEST_M = (400_000, 5_600_000)
GDAL_OPTIONS = (
    *("TILED=YES", f"BLOCKXSIZE={TILE_PX}", f"BLOCKYSIZE={TILE_PX}", "BIGTIFF=IF_SAFER"),
    *("COMPRESS=DEFLATE", "PREDICTOR=2", "NUM_THREADS=ALL_CPUS"),
)


def _creation_flags(*more: str) -> list[str]:
    return [word for option in (*GDAL_OPTIONS, *more) for word in ("-co", option)]


def scene(bench: Bench) -> Path:
    """The bench's picture in UTM zone 33, as GDAL writes it."""
    width, height = bench.size
    path = bench.folder / f"scene-{width}x{height}.tif"
    if not path.exists():
        west, north = NORTH_WEST_M
        corners = map(str, (west, north, west + PIXEL_M * width, north - PIXEL_M * height))
        place = ["-a_srs", "EPSG:32633", "-a_ullr", *corners]
        command: Command = [bench.gdal, "-q", *place, *_creation_flags()]
        subprocess.run([*command, bench.tiles("rgb-deflate"), path], check=True)
    return path


def compare(bench: Bench, case: str) -> Figures:
    source, theirs = scene(bench), bench.folder / "peer.tif"
    job: Command = ["-i", source, "-s", "warp: {crs: EPSG:3857, filter: cubic}"]
    ours = measure(bench.run([*job, *UNTUNED]), bench.output, bench.runs)
    peer: Command = [bench.gdal.with_name("gdalwarp"), "-q", "-t_srs", "EPSG:3857", "-r", "cubic"]
    peer += ["-multi", "-wo", "NUM_THREADS=ALL_CPUS", *_creation_flags("ZLEVEL=1"), source, theirs]
    timing = measure_peer(peer, theirs, bench.runs)
    fault = check_sample(Copy(theirs, bench.output), same_work)
    version = version_of([bench.gdal, "--version"])
    return table_row(case, Side(ours, fault), Side(timing, None), version)
