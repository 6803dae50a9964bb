"""The kernel time of the mandelbrot stage against the same loop in CUDA."""

import statistics
import subprocess

import numpy as np

from benchmark.bench import ROOT, UNTUNED, Bench, Figures
from benchmark.timing import Command, measure
from benchmark.windows import open_tiled

HEADING = (
    "math   CUDA ms  its block  one launch ms  large chunks ms  default ms  pixels that differ"
)
MODES = ("exact", "fast")
LARGE_CHUNK = "8192x4096"
WINDOW_PX = 4096
TOLERATED_SHARE = {"exact": 0, "fast": 0.01}
"""Of pixels. Two compilers contract differently, and points near the set's edge show it."""


def _cuda_times_ms(bench: Bench, mode: str) -> dict[str, float]:
    """By the shape of the block. It leaves the samples in cuda.raw."""
    program = bench.folder / "millrace-cuda"
    math = "--use_fast_math" if mode == "fast" else "--fmad=false"
    source = ROOT / "tools/peer/mandelbrot.cu"
    subprocess.run(["nvcc", "-O3", "-arch=native", math, source, "-o", program], check=True)
    command: Command = [program, *map(str, bench.size), bench.folder / "cuda.raw"]
    lines = subprocess.check_output(command, text=True).splitlines()
    return {block: float(time_ms) for block, time_ms in map(str.split, lines)}


def _kernel_ms(bench: Bench, job: Command) -> float:
    def run_once() -> float:
        measure(bench.run(job), bench.output, 1, warm=False)
        return 1000 * float(bench.report()["busy_s"]["compute"])

    run_once()
    return statistics.median(run_once() for _ in range(bench.runs))


def _differing_share(bench: Bench) -> float:
    width, height = bench.size
    theirs = np.memmap(bench.folder / "cuda.raw", np.uint16, "r", shape=(height, width))
    ours = open_tiled(bench.output)
    differing = 0
    for window in ours.windows(WINDOW_PX):
        pixels = ours.read(window).pixels[..., 0]
        part = theirs[window.top :, window.left :][: pixels.shape[0], : pixels.shape[1]]
        differing += int(np.count_nonzero(pixels != part))
    return differing / (width * height)


def against_cuda(bench: Bench, mode: str) -> Figures:
    width, height = bench.size
    job = ["-s", f"mandelbrot: {{width: {width}, height: {height}}}", "-O", "compression=none"]
    job += ["--fast-math"] if mode == "fast" else []

    cuda = _cuda_times_ms(bench, mode)
    block = min(cuda, key=cuda.__getitem__)
    # With this long, the sample is the whole image, whose middle is not typical of it.
    table = bench.tune([*job, "--chunk", LARGE_CHUNK, "--buffers", "2", "--seconds", "300"])
    shapes = {
        "one_launch": ["--chunk", f"{width}x{height}", "--work-group", block],
        "large_chunks": ["--chunk", LARGE_CHUNK],
        "default": [],
    }
    ours = {name: _kernel_ms(bench, [*job, *flags, *UNTUNED]) for name, flags in shapes.items()}
    share = _differing_share(bench)

    times = "  ".join(f"{ms:6.2f} ({ms / cuda[block]:.2f}x)" for ms in ours.values())
    print(f"{mode:5}  {cuda[block]:7.2f}  {block:>9}  {times}  {share:.4%}\n\n{table}")
    faults = ["the two programs gave other pixels"] if share > TOLERATED_SHARE[mode] else []
    figures = {"cuda_ms": cuda, "millrace_ms": ours, "table": table}
    return {**figures, "differing_share": share, "faults": faults}
