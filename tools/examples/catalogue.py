"""How each example is run, and how its input and its result are shown."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from examples import scenes

CONFIGS = Path(__file__).resolve().parents[2] / "configs"


@dataclass(frozen=True)
class Example:
    draw: Callable[[Path], None]
    inputs: list[str]
    """For -i."""
    before: list[str]
    """A file, and stages that make a picture of it."""
    after: list[str]
    output: str | None = "out.tif"
    """For -o, unless the job names its own outputs."""
    files: tuple[str, ...] = ()
    """For --set. Each is the stem of a drawn GeoJSON file, and the variable that names it."""


_STRETCH = "stretch: {percentiles: [0.5, 99.5], type: uint8}"
_SAME_SIZE = f"resize: {{width: {scenes.SHAPE[1]}, filter: nearest}}"

EXAMPLES = {
    "ndvi": Example(
        scenes.band_files,
        ["red=red.tif", "nir=nir.tif"],
        ["red.tif", _STRETCH],
        ["out.tif", "colormap: {name: rdylgn, range: [-0.3, 0.9]}"],
    ),
    "relief": Example(
        scenes.heights,
        ["dem.tif"],
        ["dem.tif", "colormap: {name: gray, range: [0, 2000]}"],
        ["out.tif"],
    ),
    "pansharpen": Example(
        scenes.coarse_and_pan,
        ["colour=colour.tif", "pan=pan.tif"],
        ["colour.tif", _SAME_SIZE, "rescale: {type: uint8, in_range: [0, 5000]}"],
        ["out.tif"],
    ),
    "stains": Example(
        scenes.slide,
        ["slide.tif"],
        ["slide.tif"],
        ["out.ome.tif", "color_matrix: [[0, 2, 0], [0.6, 1.1, 0], [2, 0, 0]]", "rescale: uint8"],
        "out.ome.tif",
    ),
    "nuclei": Example(
        scenes.slide,
        ["slide.tif"],
        ["slide.tif"],
        [
            "slide_nuclei.ome.tif",
            "expr: where(v, 60 + v * 67 % 196, 0)",
            "colormap: {name: turbo, range: [0, 255]}",
        ],
        None,
    ),
    "fields": Example(
        scenes.bands_and_fields,
        ["red=red.tif", "nir=nir.tif"],
        ["red.tif", _STRETCH],
        [
            "red.tif",
            "rasterize: {polygons: ndvi_by_field.geojson, attribute: label}",
            "colormap: {name: viridis, range: [0, 12]}",
        ],
        None,
        ("fields",),
    ),
    "fluorescence": Example(
        scenes.microscope_frames,
        ["raw=raw.tif", "flat=flat.tif", "dark=dark.tif"],
        ["raw.tif", _STRETCH],
        ["out.tif", _STRETCH],
    ),
    "pyramid": Example(
        scenes.soft_photograph, ["large.tif"], ["large.tif", _SAME_SIZE], ["out.tif"]
    ),
    "scans": Example(
        scenes.scans,
        ["scans/*.tif"],
        ["scans/page1.tif"],
        ["clean/page1.tif", "rescale: uint8"],
        "clean/{stem}.tif",
    ),
    "sparse": Example(scenes.noisy_grey, ["noisy.tif"], ["noisy.tif"], ["out.tif"]),
    "photons": Example(
        scenes.tissue_classes,
        ["classes.tif"],
        ["classes.tif", "colormap: {name: viridis, range: [0, 4]}"],
        ["out.tif", "colormap: {name: magma, range: [0, 0.5]}"],
    ),
}


def job_words(name: str, folder: Path) -> list[str]:
    """What follows `millrace run`, in the folder where the example was drawn."""
    example = EXAMPLES[name]
    words = [str(CONFIGS / f"{name}.yaml"), "-i", *example.inputs]
    for stem in example.files:
        words += ["--set", f"{stem}={folder / stem}.geojson"]
    return [*words, *(["-o", example.output] if example.output else [])]
