"""What GDAL has of the cases in stage_cases.py."""

from pathlib import Path
from xml.sax.saxutils import escape

from benchmark.bench import Bench
from benchmark.stage_cases import CASES, stage_input
from benchmark.timing import Command


def _pansharpened(bench: Bench) -> Path:
    def source(kind: str, band: int) -> str:
        name = escape(str(stage_input(bench, kind)))
        return f"<SourceFilename>{name}</SourceFilename><SourceBand>{band}</SourceBand>"

    colours = "".join(
        f'<SpectralBand dstBand="{n}">{source("coarse", n)}</SpectralBand>' for n in (1, 2, 3)
    )
    path = bench.folder / "pansharpened.vrt"
    path.write_text(
        '<VRTDataset subClass="VRTPansharpenedDataset"><PansharpeningOptions>'
        f"<NumThreads>ALL_CPUS</NumThreads><PanchroBand>{source('grey', 1)}</PanchroBand>{colours}"
        "</PansharpeningOptions></VRTDataset>"
    )
    return path


def gdal_command(bench: Bench, name: str) -> Command | None:
    """It writes the bench's output."""
    if name == "pansharpen":
        return [bench.gdal, "-q", _pansharpened(bench), bench.output]
    if CASES[name].input_kind != "heights":
        return None
    source = stage_input(bench, "heights")
    return [bench.gdal.with_name("gdaldem"), name, "-q", "-compute_edges", source, bench.output]
