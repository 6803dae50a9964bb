"""Writes the first inputs of a fuzz target: seeds.py TARGET FOLDER."""

import sys
from pathlib import Path

import image_seeds

ROOT = Path(__file__).resolve().parents[2]


def expr():
    yield b"v + 3 * x - y / 4 % 7 ** -.5e2"
    yield b"(rgba[3] - grey) / (rgb + width * height) + band * pi"
    yield b"where(not v > 0 or x <= 9 and 1 < y != 5 == 1 >= 0, nodata, +small)"
    yield b"min(v, x, y)\nmax(v, 1)\nclamp(rgba, 0, 1)\natan2(v, valid(grey))"
    yield b"abs(floor(ceil(round(sqrt(exp(log(log10(sin(cos(tan(v)))))))))))"


def job():
    for example in sorted(ROOT.glob("configs/*.yaml")):
        yield example.read_bytes() + b"\0ia.tif\0oout/\0Otile=256"
    yield b"""version: 1
vars: {sigma: 1.5, name: "\\x61", mask: [[1, 2, 1]]}
input: ["${name}.tif", "in/**/*.[pJ]??"]
stages:
  - gaussian_blur: &blur {sigma: $sigma, edge: mirror}
  - unsharp: {<<: *blur, amount: 2, threshold: 3}
  - convolve: $mask
output: {path: "out/{rel}/{stem}-{page}$$.png", metadata: icc, sync: false}
\0vsigma=30\0smedian: 2\0rchunk=64x64"""
    yield b"""inputs:
  red: {path: "in/*.tif", page: 1, level: 0, nodata: none, unscale: true, orient: false}
  nir: {path: "{dir}/deep/*.png", nodata: -1, palette: index}
stages:
  - {expr: [(nir - red) / 2, "red[0]"], as: both}
  - {resize: {width: 20, height: 9, fit: cover, filter: cubic}, from: red}
outputs:
  - {from: both, path: "out/{name}", layout: cog, type: int16, nodata: 0, clip: true}
  - {path: "out/{stem}.ome.tif", compression: jpeg, quality: 80, levels_filter: nearest}
"""
    yield b"""stages: [mandelbrot: {width: 99, height: 50}, crop: {x: 1, y: 2, width: 3, height: 4}]
output: {path: a.tif, compression: zstd, compression_level: 3, encoder: host, tile: 0}
resources: {device: cpu, device_memory: 1.5 GB, host_memory: 256M, max_alloc: 64 MiB, buffers: 1,
            threads: 2, max_launch_ms: 10, fast_math: true, precision: float64}
"""
    yield b"input: '@list.txt'\nstages:\n- linearize\n- resize: 0.5\noutput: out/\n"
    yield b"\0iinput=in\0sgamma: 2\0oout/{stem}.jpg\0Oquality=50"


TARGETS = {"expr": expr, "job": job, "tiff": image_seeds.tiff, "metadata": image_seeds.metadata}

if __name__ == "__main__":
    target, folder = sys.argv[1:]
    for index, seed in enumerate(TARGETS[target]()):
        Path(folder, f"seed-{index}").write_bytes(seed)
