"""The Python package with a warm engine, from array to array, beside the installed peers."""

import importlib.util
import json
import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmark.bench import Bench, Figures
from benchmark.checking import WINDOW_PX, Output, check_sample, same_work, within_tolerance
from benchmark.enhance_peers import with_cupy
from benchmark.inputs import mirrored
from benchmark.timing import SLOW_S
from benchmark.windows import LargeImage, Window
from benchmark.workloads import WORKLOADS
from reference.image import Image, Samples

HEADING = "case       program         median s    times Millrace's"
CASES = ("megapixel", "large", "model")
MEGAPIXEL_RUNS = 100
"""The most calls that are timed on a megapixel for each of `--runs`."""
MODEL_TILE_PX = 512
MODEL_S_PER_TILE = 0.02


def _millrace(samples: Samples) -> Any:
    import millrace as mr

    return mr.asarray(samples).median(1).unsharp(sigma=3, amount=0.8).gamma(1.1).numpy()


def _pyvips(samples: Samples) -> Any:
    """The pipeline of tools/peer."""
    import pyvips

    pyvips.cache_set_max(0)
    height, width, bands = samples.shape
    median = pyvips.Image.new_from_memory(samples, width, height, bands, "uchar").median(3)
    sharp = median + (median - median.gaussblur(3, min_ampl=math.exp(-4.5))) * 0.8
    return sharp.cast("uchar").gamma(exponent=1.1).numpy()


def _scikit_image(samples: Samples) -> Any:
    from skimage import exposure, filters

    median = filters.median(samples, np.ones((3, 3, 1), bool)).astype(np.float32)
    blurred = filters.gaussian(median, 3, truncate=3, channel_axis=-1, preserve_range=True)
    sharp = (median + 0.8 * (median - blurred)).clip(0, 255).astype(np.uint8)
    return exposure.adjust_gamma(sharp, 1 / 1.1)


# The programs by the names of their modules.
PROGRAMS: dict[str, Callable[[Samples], Samples]] = {
    "millrace": _millrace,
    "pyvips": _pyvips,
    "cupy": with_cupy,
    "skimage": _scikit_image,
}


def _timed(work: Callable[[], Samples], runs: int, most_runs: int) -> tuple[list[float], Samples]:
    """Times at least `runs` calls after a warm-up, and more until they total `runs` seconds."""
    start = time.perf_counter()
    result = work()
    if (warm_up_s := time.perf_counter() - start) > SLOW_S:
        return [warm_up_s], result
    times_s: list[float] = []
    while len(times_s) < runs or (len(times_s) < most_runs and sum(times_s) < runs):
        del result
        start = time.perf_counter()
        result = work()
        times_s.append(time.perf_counter() - start)
    return times_s, result


def _in_windows(samples: Samples) -> LargeImage:
    def read(window: Window) -> Image:
        return Image.of(samples[window.top : window.bottom, window.left : window.right])

    return LargeImage(samples.shape[1], samples.shape[0], read)


def _faults(name: str, source: Samples, result: Samples) -> list[str]:
    """Compares the first, the middle and the last window with the reference."""
    actual, expected = _in_windows(result), WORKLOADS["enhance"].reference(_in_windows(source))
    windows = expected.windows(WINDOW_PX)
    judge = within_tolerance if name == "millrace" else same_work
    chosen = {windows[0], windows[len(windows) // 2], windows[-1]}
    verdicts = (judge(actual.read(window), expected.read(window)) for window in chosen)
    return [f"{name}: {verdict}" for verdict in verdicts if verdict]


def _against_peers(bench: Bench, case: str) -> Figures:
    source = mirrored(bench.picture, (1000, 1000) if case == "megapixel" else bench.size)
    most_runs = bench.runs * (MEGAPIXEL_RUNS if case == "megapixel" else 1)
    runs_s: dict[str, list[float]] = {}
    faults = []
    for name, program in PROGRAMS.items():
        if importlib.util.find_spec(name):
            runs_s[name], result = _timed(partial(program, source), bench.runs, most_runs)
            faults += _faults(name, source, result)
            median_s = statistics.median(runs_s[name])
            ratio = median_s / statistics.median(runs_s["millrace"])
            print(f"{case:9}  {name:12}  {median_s:10.4g}  {ratio:8.2f}", flush=True)
    return {"runs_s": runs_s, "faults": faults}


def _around_a_model(bench: Bench) -> Figures:
    """Enhance from file to file, with a function in its middle that only waits, as for a GPU."""
    import millrace as mr

    model_s = 0.0

    def model(tile: Samples) -> Samples:
        nonlocal model_s
        start = time.perf_counter()
        time.sleep(MODEL_S_PER_TILE)
        model_s += time.perf_counter() - start
        return tile

    source = bench.input_for("enhance")
    tiles = mr.open(source).median(1).map_tiles(model, MODEL_TILE_PX, halo=32)
    chain = tiles.unsharp(sigma=3, amount=0.8).gamma(1.1)
    chain[:1024, :1024].save(bench.output)
    ratios = []
    for _ in range(bench.runs):
        model_s, start = 0.0, time.perf_counter()
        chain.save(bench.output)
        ratios.append((time.perf_counter() - start) / model_s)
    print(f"model      its own time  {model_s:10.4g}  {1 / statistics.median(ratios):8.3f}")
    fault = check_sample(Output("enhance", source, bench.output), within_tolerance)
    return {"model_s": model_s, "ratios": ratios, "faults": [fault] if fault else []}


def study(bench: Bench, case: str) -> Figures:
    import millrace as mr

    with mr.Engine(device=bench.device, progress=False):
        figures = _around_a_model(bench) if case == "model" else _against_peers(bench, case)
        report = mr.asarray(np.zeros((1, 1), np.uint8)).save(bench.folder / "pixel.tif")
    (bench.folder / "report.json").write_text(json.dumps(report))
    return figures
