"""Five stages from file to file, against the fastest peer on the processor."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import tifffile

from benchmark import checking, opencv_peer
from benchmark.bench import Bench, Figures
from benchmark.comparison import Side, table_row, version_of
from benchmark.gdal_peer import gdal_command
from benchmark.rates import middle_of, other_work
from benchmark.stage_cases import CASES as STAGE_CASES
from benchmark.stage_cases import stage_input, stage_job
from benchmark.timing import measure, measure_peer
from benchmark.windows import LargeImage, Window, open_tiled
from reference import filters, terrain
from reference.image import Image

CASES = ("hillshade", "top_hat", "bilateral", "clahe", "sauvola")

LOCAL_REFERENCES: dict[str, tuple[Callable[[Image], Image], int]] = {
    "hillshade": (partial(terrain.hillshade, pixel=(6, -6)), 1),
    "top_hat": (partial(filters.top_hat, radius=25), 50),
    "bilateral": (partial(filters.bilateral, sigma=3, range_sigma=25), 9),
    "sauvola": (partial(filters.sauvola, radius=15), 15),
}
"""Each with its halo."""
BILATERAL_WINDOW_PX = 256
"""Its reference takes half a minute for a megapixel."""
MOST_TIES = 1e-5
"""The share of samples that may lie within rounding of their threshold."""


@dataclass(frozen=True)
class StageOutput:
    name: str
    source: Path
    path: Path
    peers_path: Path
    """The reference of clahe is OpenCV's result for the whole image."""

    def open(self) -> tuple[LargeImage, LargeImage]:
        source = open_tiled(self.source)
        if self.name in LOCAL_REFERENCES:
            return open_tiled(self.path), source.filtered(*LOCAL_REFERENCES[self.name])
        samples = tifffile.memmap(self.peers_path, mode="r")

        def read(window: Window) -> Image:
            return Image.of(samples[window.top : window.bottom, window.left : window.right])

        return open_tiled(self.path), LargeImage(source.width, source.height, read)


def _but_for_ties(actual: Image, expected: Image) -> str | None:
    share = (actual.pixels != expected.pixels).mean()
    return f"{share:.2g} of its samples are on the wrong side" if share > MOST_TIES else None


def compare(bench: Bench, name: str) -> Figures:
    source = stage_input(bench, STAGE_CASES[name].input_kind)
    output = StageOutput(name, source, bench.output, bench.folder / "peer.tif")
    gdal = gdal_command(bench, name)
    command = gdal or [sys.executable, "-I", opencv_peer.__file__, name, source, bench.output]
    theirs = measure_peer(command, bench.output, bench.runs)
    bench.output.replace(output.peers_path)
    ours = measure(bench.run(stage_job(bench, name)), bench.output, bench.runs)

    judge = _but_for_ties if name == "sauvola" else checking.within_tolerance
    window_px = BILATERAL_WINDOW_PX if name == "bilateral" else checking.WINDOW_PX
    fault = checking.check_sample(output, judge, window_px)
    peers_fault = other_work(
        *(middle_of(tifffile.imread(path)) for path in (bench.output, output.peers_path))
    )
    peer = version_of([bench.gdal, "--version"]) if gdal else f"OpenCV {cv2.__version__}"
    return table_row(name, Side(ours, fault), Side(theirs, peers_fault), peer)
