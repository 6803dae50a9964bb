"""What compressed inputs and outputs cost: against uncompressed tiles, and against the peers."""

import subprocess
from dataclasses import asdict
from pathlib import Path

import tifffile

from benchmark import checking
from benchmark.bench import MIB, UNTUNED, Bench, Figures
from benchmark.checking import Copy, Output, check_all, check_sample
from benchmark.comparison import Side, table_row, version_of
from benchmark.inputs import PHOTO_QUALITY, TILE_PX, mirrored, write_band, write_jpeg
from benchmark.timing import Command, measure, measure_in_turn, measure_peer

CODECS_HEADING = "case     base s  auto s  ratio  host codecs s  device GB/s  resident MiB"
CODECS_CASES = ("deflate", "lzw", "jpeg", "to-jpeg")
FORMATS_CASES = ("jpeg-pyramid", "jpeg-2000", "jpeg-2000-gdal", "jpeg-2000-untiled")

JPEG_TILES = ("-O", "compression=jpeg", "-O", f"quality={PHOTO_QUALITY}")
SENTINEL_SIZE = (10980, 10980)
SENTINEL_TILE_PX = 1024


def _convert(bench: Bench, source: Path, name: str, *flags: str) -> Path:
    """Converts a file with the host's codecs, once."""
    path = bench.folder / name
    if not path.exists():
        job: Command = ["-i", source, "-I", "decoder=host", "-O", "encoder=host", *flags]
        subprocess.run([bench.millrace, "run", *job, "-o", path, "--quiet"], check=True)
    return path


def _decoded(bench: Bench, source: Path) -> Path:
    """Gives the pixels of a file in tiles that the checks can read. The next call replaces them."""
    (bench.folder / "decoded.tif").unlink(missing_ok=True)
    return _convert(bench, source, "decoded.tif", "-O", "compression=none")


def _input(bench: Bench, case: str) -> Path:
    if case == "deflate":
        return bench.tiles("rgb-deflate")
    flags = ("-O", "compression=lzw") if case == "lzw" else JPEG_TILES
    return _convert(bench, bench.tiles("rgb"), f"{case}.tif", *flags)


def against_uncompressed(bench: Bench, case: str) -> Figures:
    """The base is enhance from uncompressed tiles."""
    raw = bench.tiles("rgb")
    source = raw if case == "to-jpeg" else _input(bench, case)
    if case == "to-jpeg":
        job: Command = ["-i", raw, *JPEG_TILES]
        on_host, lane = ("-O", "encoder=host"), "deflate"
    else:
        job = bench.job("enhance", source)
        on_host, lane = ("-I", "decoder=host"), "decode"
    jobs = [bench.job("enhance", raw), [*job, *on_host], job]
    commands = [bench.run([*each, *UNTUNED]) for each in jobs]
    base, host, auto = measure_in_turn(commands, bench.output, bench.runs)

    report = bench.report()
    kernels_s = report["busy_s"][lane]
    rate = report["decoded_bytes"] / kernels_s / 1e9 if kernels_s else None
    if case == "to-jpeg":
        by_host = _convert(bench, _input(bench, "jpeg"), "by-host.tif", "-O", "compression=none")
        fault = check_all(Copy(by_host, _decoded(bench, bench.output)), checking.identical)
    else:
        pixels = _decoded(bench, source) if case == "jpeg" else raw
        fault = check_sample(Output("enhance", pixels, bench.output), checking.within_tolerance)
    print(
        f"{case:7}  {base.median_s:6.2f}  {auto.median_s:6.2f}  "
        f"{auto.median_s / base.median_s:5.2f}  {host.median_s:13.2f}  "
        f"{f'{rate:.1f}' if rate else 'unused':>11}  {auto.peak_resident_bytes / MIB:12.0f}"
    )
    timings = {"base": asdict(base), "auto": asdict(auto), "host": asdict(host)}
    faults = [f"Millrace's output is wrong: {fault}"] if fault else []
    return {**timings, "device_gb_per_s": rate, "faults": faults}


def against_peer(bench: Bench, case: str) -> Figures:
    if case == "jpeg-pyramid":
        return table_row(case, *_jpeg_pyramid(bench), version_of([bench.peer, "version"]))
    source = _jpeg_2000(bench, SENTINEL_SIZE[0] if case.endswith("untiled") else SENTINEL_TILE_PX)
    if case.endswith("gdal"):
        options = ["TILED=YES", f"BLOCKXSIZE={TILE_PX}", f"BLOCKYSIZE={TILE_PX}"]
        flags = [word for option in options for word in ("-co", option)]
        flags += ["--config", "GDAL_NUM_THREADS", "ALL_CPUS"]
        peer: Command = [bench.gdal, "-q", *flags, source, bench.output]
        name = version_of([bench.gdal, "--version"])
    else:
        peer = [bench.peer, "convert", source, f"{bench.output}[{_vips_tiles(TILE_PX)},tile]"]
        name = version_of([bench.peer, "version"])
    sides = []
    ours = bench.run(["-i", source, "-O", "compression=none", *UNTUNED])
    for timer, command in ((measure, ours), (measure_peer, peer)):
        timing = timer(command, bench.output, bench.runs)
        copy = Copy(bench.folder / "band.tif", bench.output)
        sides.append(Side(timing, check_all(copy, checking.identical)))
    return table_row(case, sides[0], sides[1], name)


def _vips_tiles(side_px: int) -> str:
    return f"tile-width={side_px},tile-height={side_px}"


def _jpeg_2000(bench: Bench, tile_px: int) -> Path:
    band, path = bench.folder / "band.tif", bench.folder / f"band-{tile_px}.jp2"
    if not band.exists():
        write_band(bench.picture, SENTINEL_SIZE, band)
    if not path.exists():
        target = f"{path}[lossless,{_vips_tiles(tile_px)}]"
        subprocess.run([bench.peer, "convert", band, target], check=True)
    return path


def _jpeg_pyramid(bench: Bench) -> tuple[Side, Side]:
    """Each side's first level must be close to the input, and the last must fit in a tile."""
    source = bench.folder / "whole.jpg"
    write_jpeg(mirrored(bench.picture, bench.size), source)
    pixels = _convert(bench, source, "whole.tif", "-O", "compression=none")
    options = f"tile,{_vips_tiles(TILE_PX)},pyramid,compression=jpeg,Q={PHOTO_QUALITY}"
    commands: list[Command] = [
        bench.run(["-i", source, *JPEG_TILES, "-O", "layout=pyramid", *UNTUNED]),
        [bench.peer, "convert", source, f"{bench.output}[{options}]"],
    ]
    sides = []
    for command in commands:
        timing = measure(command, bench.output, bench.runs)
        with tifffile.TiffFile(bench.output) as tiff:
            top_px = max(tiff.series[0].levels[-1].shape[:2])
        fault = "its levels end above one tile" if top_px > TILE_PX else None
        first_level = Copy(pixels, _decoded(bench, bench.output))
        sides.append(Side(timing, fault or check_sample(first_level, checking.same_work)))
    return sides[0], sides[1]
