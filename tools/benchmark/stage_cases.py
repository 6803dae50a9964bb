"""One use of each stage, for timing it, and the files that it needs."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageCms
import tifffile

from benchmark.bench import Bench
from benchmark.inputs import TILE_PX
from benchmark.timing import Command


@dataclass(frozen=True)
class StageCase:
    arguments: str
    input_kind: str = "rgb"
    """rgb, grey, heights, or coarse: RGB of a quarter of the side, which has `pan` beside it."""
    is_slow: bool = False
    """Its rate is taken on a quarter of each side."""
    has_libvips: bool = False


def _also_in_libvips(arguments: str) -> StageCase:
    return StageCase(arguments, has_libvips=True)


_EMBOSS = (
    "void pixel(Pixel p) {"
    "for (int b = 0; b < BANDS; b++) put(p, b, get(p, 1, 1, b) - get(p, -1, -1, b)); }"
)

CASES = {
    "aspect": StageCase("{}", "heights"),
    "background": StageCase("white"),
    "bands": _also_in_libvips("[2, 1, 0]"),
    "bilateral": StageCase("{sigma: 3, range_sigma: 25}", is_slow=True),
    "blend": StageCase("{with: input, mode: multiply}"),
    "box_blur": StageCase("25"),
    "clahe": StageCase("2"),
    "close": StageCase("25"),
    "color_matrix": _also_in_libvips(
        "[[0.39, 0.77, 0.19], [0.35, 0.69, 0.17], [0.27, 0.53, 0.13]]"
    ),
    "colormap": StageCase("viridis", "grey"),
    "colorspace": _also_in_libvips("lab"),
    "convolve": _also_in_libvips("[[-1, -1, -1], [-1, 16, -1], [-1, -1, -1]]"),
    "crop": _also_in_libvips("100"),
    "curve": StageCase("[[0, 0], [64, 40], [192, 215], [255, 255]]"),
    "dilate": StageCase("25"),
    "erode": StageCase("25"),
    "expr": _also_in_libvips("(v[0] - v[1]) / (v[0] + v[1] + 1)"),
    "flat_field": StageCase("input"),
    "flip": _also_in_libvips("horizontal"),
    "gamma": _also_in_libvips("2.2"),
    "gaussian_blur": _also_in_libvips("5"),
    "hillshade": StageCase("{}", "heights"),
    "icc": _also_in_libvips("PROFILE"),
    "kernel": StageCase(f"{{radius: 1, code: '{_EMBOSS}'}}"),
    "linearize": _also_in_libvips("{}"),
    "local_std": StageCase("15"),
    "mandelbrot": StageCase("{width: WIDTH, height: HEIGHT}"),
    "median": StageCase("4", is_slow=True, has_libvips=True),
    "nl_means": StageCase("10", is_slow=True),
    "open": StageCase("25"),
    "pad": _also_in_libvips("100"),
    "pansharpen": StageCase("pan", "coarse"),
    "reduce": _also_in_libvips("{images: [input, input, input]}"),
    "rescale": StageCase("{in_range: [20, 220]}"),
    "resize": _also_in_libvips("0.5"),
    "rotate": _also_in_libvips("30"),
    "sauvola": StageCase("15"),
    "separate_stains": StageCase("hed"),
    "slope": StageCase("{}", "heights"),
    "sobel": StageCase("{}"),
    "sparse_denoise": StageCase("10", "grey", is_slow=True),
    "stack": _also_in_libvips("[input, input]"),
    "stretch": StageCase("{}"),
    "threshold": StageCase("otsu", "grey"),
    "top_hat": StageCase("25"),
    "unsharp": _also_in_libvips("3"),
}


def profile_for(bench: Bench) -> Path:
    """sRGB with its red and green exchanged."""
    srgb = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
    path = bench.folder / "exchanged.icc"
    path.write_bytes(b"gXYZ".join(part.replace(b"gXYZ", b"rXYZ") for part in srgb.split(b"rXYZ")))
    return path


def stage_input(bench: Bench, kind: str) -> Path:
    if kind == "rgb":
        return bench.input_for("denoise")
    width, height = bench.size
    path = bench.folder / f"{kind}-{width}x{height}.tif"
    if path.exists():
        return path
    picture = PIL.Image.open(bench.heights if kind == "heights" else bench.picture)
    mode = {"heights": "F", "grey": "L", "coarse": "RGB"}[kind]
    samples = np.asarray(picture.convert(mode))
    margins = [
        (0, max(side - has, 0)) for side, has in zip((height, width), samples.shape, strict=False)
    ]
    samples = np.pad(samples, margins + [(0, 0)] * (samples.ndim - 2), "symmetric")[:height, :width]
    step = 4 if kind == "coarse" else 1
    pixel_size = (33550, "d", 3, (6.0 * step, 6.0 * step, 0), True)
    corner = (33922, "d", 6, (0, 0, 0, 0, 0, 0), True)
    tifffile.imwrite(
        path,
        samples[::step, ::step],
        tile=(TILE_PX, TILE_PX),
        extratags=[pixel_size, corner],
        bigtiff=True,
        metadata=None,
    )
    return path


def at_size_of(bench: Bench, name: str) -> Bench:
    """For the stage's rate."""
    width, height = bench.size
    return replace(bench, size=(width // 4, height // 4)) if CASES[name].is_slow else bench


def stage_job(bench: Bench, name: str) -> Command:
    case = CASES[name]
    arguments = case.arguments.replace("PROFILE", str(profile_for(bench)))
    arguments = arguments.replace("WIDTH", str(bench.size[0])).replace("HEIGHT", str(bench.size[1]))
    inputs = [f"input={stage_input(bench, case.input_kind)}"]
    if case.input_kind == "coarse":
        inputs.append(f"pan={stage_input(bench, 'grey')}")
    return [
        "-i",
        *inputs,
        "-s",
        f"{name}: {arguments}",
        "-O",
        "compression=none",
        "--tuning",
        "off",
    ]
