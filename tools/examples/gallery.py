"""Runs every example job, and draws its input beside its result in docs/gallery."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import PIL.Image

from examples import scenes
from examples.catalogue import CONFIGS, EXAMPLES, job_words

GAP_PX = 8


def _picture(millrace: Path, folder: Path, view: list[str]) -> PIL.Image.Image:
    file, *stages = view
    words = [word for stage in stages for word in ("-s", stage)]
    output = ["-o", "view.png", "-O", "metadata=none"]
    subprocess.run(
        [millrace, "run", "--quiet", "-i", file, *words, *output], cwd=folder, check=True
    )
    return PIL.Image.open(folder / "view.png").convert("RGBA")


def draw_pair(millrace: Path, name: str, path: Path) -> None:
    example = EXAMPLES[name]
    height, width = scenes.SHAPE
    pair = PIL.Image.new("RGB", (2 * width + GAP_PX, height), "white")
    with tempfile.TemporaryDirectory() as folder:
        example.draw(Path(folder))
        subprocess.run(
            [millrace, "run", "--quiet", *job_words(name, Path(folder))], cwd=folder, check=True
        )
        for left, view in ((0, example.before), (width + GAP_PX, example.after)):
            picture = _picture(millrace, Path(folder), view)
            pair.paste(picture, (left, 0), picture)
    pair.save(path, quality=85, subsampling="4:4:4", optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/gallery", description=__doc__)
    parser.add_argument("--millrace", type=Path, default=CONFIGS.parent / "build/millrace")
    millrace = parser.parse_args().millrace.absolute()
    for name in EXAMPLES:
        draw_pair(millrace, name, CONFIGS.parent / f"docs/gallery/{name}.jpg")
