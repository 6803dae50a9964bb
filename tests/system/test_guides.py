"""Runs the commands of docs/guides as they are written, and checks the manual's links.

A guide's `sh` blocks run in order, in one shell. Each `yaml` block is saved under the name in the
comment on its first line.
"""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess

import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from examples import scenes
from geo import NORTH_UP, gdal, open_raster, write_raster
from harness import HANG_S, PROGRAM, ROOT, assert_matches, names_in, reference
from pictures import Picture, noise
from reference import statistics
from reference.image import Image, Tolerance
from sharding import fake_slurm
from tolerances import FLOAT_ROUNDING, assert_close

GUIDES = ROOT / "docs/guides"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def follow(millrace, page, port=None):
    """Does what the page says, and returns the commands' standard output.

    The only change to the text is that `port` replaces the server's default port.
    """
    script = ["set -euo pipefail"]
    for language, text in CODE_BLOCK.findall(page.read_text()):
        if language == "yaml":
            path = millrace.folder / re.match(r"# (\S+)\n", text)[1]
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        else:
            assert language == "sh"
            script.append(text.replace(":8470", f":{port}") if port else text)

    programs = millrace.folder / ".bin"
    programs.mkdir()
    (programs / "millrace").symlink_to(PROGRAM)
    search_path = f"{programs}:{millrace.environment['PATH']}"
    output, errors = millrace.folder / "stdout", millrace.folder / "stderr"
    with output.open("w") as stdout, errors.open("w") as stderr:
        shell = subprocess.Popen(
            ["bash", "-c", "\n".join(script)],
            cwd=millrace.folder,
            env={**millrace.environment, "PATH": search_path, "no_proxy": "127.0.0.1"},
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    try:
        assert shell.wait(HANG_S) == 0, errors.read_text()
    finally:
        # A failed command may leave a server running in the shell's process group.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    return output.read_text()


def pixels(path):
    with PIL.Image.open(path) as image:
        return np.asarray(image)


def size(path):
    return pixels(path).shape[1::-1]


def is_cog(path):
    return open_raster(path).GetMetadataItem("LAYOUT", "IMAGE_STRUCTURE") == "COG"


def test_every_guide_has_a_test():
    """tests/python runs the guides that are in Python."""
    for guide in set(GUIDES.glob("*.md")) - {GUIDES / "python.md", GUIDES / "stacks.md"}:
        assert f"test_{guide.stem.replace('-', '_')}" in globals()


def test_first_run(millrace):
    output = follow(millrace, GUIDES / "first-run.md")
    folder = millrace.folder
    assert "1800 x 1200" in output
    stages = [{"median": 1}, {"unsharp": {"sigma": 3, "amount": 0.8}}, {"gamma": 1.1}]
    clean = millrace.read("clean.tif")
    assert_matches(
        clean, reference(millrace.read("fractal.tif").image, *stages), within=FLOAT_ROUNDING
    )
    assert size(folder / "preview.jpg") == (600, 400)
    assert np.array_equal(millrace.read("capped.tif").samples, clean.samples)
    memory = millrace.report()["memory"]
    assert max(memory["device_peak_bytes"], memory["host_peak_bytes"]) <= 16 << 20
    assert "<svg" in (folder / "profile.html").read_text()


def write_scene(folder, cloud_column, growth):
    """Writes the bands of one date, and returns its NDVI, with NaN for cloud and for fill."""
    folder.mkdir(parents=True)
    scenes.band_files(folder)
    red, nir = (tifffile.imread(folder / f"{name}.tif") for name in ("red", "nir"))
    nir += growth
    red[:10] = 0
    classes = np.full(red[::2, ::2].shape, 4, np.uint8)
    classes[40:90, cloud_column : cloud_column + 70] = 9
    for name, band in {"B02": red // 2, "B03": red * 2 // 3, "B04": red, "B08": nir}.items():
        write_raster(folder / f"{name}.tif", band[None])
    write_raster(folder / "SCL.tif", classes[None], (500_000, 20, 0, 4_100_000, 0, -20))
    is_missing = (red == 0) | (classes == 9).repeat(2, 0).repeat(2, 1)
    return np.where(is_missing, np.nan, (nir - red.astype(float)) / (nir + red))


@pytest.mark.filterwarnings("ignore:All-NaN slice")
def test_satellite(millrace):
    folder = millrace.folder
    indices = {
        month: write_scene(folder / "scenes" / month, 50 * index, 200 * index)
        for index, month in enumerate(["may", "june", "july"])
    }
    scenes.heights(folder)
    assert "32618" in follow(millrace, GUIDES / "satellite.md")

    def read(name):
        return open_raster(folder / name).ReadAsArray()

    assert np.array_equal(read("red_cog.tif"), read("scenes/june/B04.tif"))
    within = Tolerance("The expected values are float64, and the results float32.", absolute=1e-6)
    for month, index in indices.items():
        assert_close(read(f"ndvi/{month}.tif"), index, within)
    median = np.nanmedian(list(indices.values()), axis=0)
    assert_close(read("summer.tif"), median, within)
    assert np.array_equal(pixels(folder / "summer.png")[..., 3] == 0, np.isnan(median))
    colour = read("colour.tif")
    assert not colour[:, :10].any()
    assert [(band.min(), band.max()) for band in colour[:, 10:]] == [(1, 255)] * 3
    for name in ("red_cog.tif", "ndvi/may.tif", "summer.tif", "colour.tif"):
        assert is_cog(folder / name)
        assert open_raster(folder / name).GetGeoTransform() == NORTH_UP
    assert np.array_equal(read("shade.tif") == 0, read("dem.tif") == -32768)


@pytest.mark.filterwarnings("ignore:All-NaN slice")
def test_maps(millrace):
    folder = millrace.folder
    (folder / "dem").mkdir()
    for index in range(4):
        plane = np.float32(10 * (np.indices((1, 80, 50))[2] + 50 * index))
        write_raster(folder / f"dem/{index}.tif", plane, (500_000 + 500 * index, *NORTH_UP[1:]))
    dates = []
    for index in range(3):
        scene = folder / f"scenes/{index}"
        is_missing = np.isnan(write_scene(scene, 50 * index, 0))
        red = tifffile.imread(scene / "B04.tif") * np.uint16(index + 1)
        write_raster(scene / "B04.tif", red[None])
        dates.append(np.where(is_missing, np.nan, red))
        for name in "B04", "SCL":
            lossless = ["REVERSIBLE=YES", "QUALITY=100", "GeoJP2=NO"]
            gdal.Translate(f"{scene}/{name}.jp2", f"{scene}/{name}.tif", creationOptions=lossless)
    ring = [[500_100, 4_099_950], [503_000, 4_099_950], [503_000, 4_098_000], [500_100, 4_098_000]]
    place = {"type": "name", "properties": {"name": "EPSG:32618"}}
    field = {"type": "Polygon", "crs": place, "coordinates": [[*ring, ring[0]]]}
    (folder / "field.geojson").write_text(json.dumps(field))
    follow(millrace, GUIDES / "maps.md")

    assert open_raster(folder / "degrees.tif").GetSpatialRef().IsGeographic()
    shade = open_raster(folder / "shade.tif")
    assert shade.GetSpatialRef().GetAuthorityCode(None) == "3857"
    # A plane of 45 degrees that faces west is lit alike everywhere, so no border of a tile shows.
    lit = 1 + 254 * (0.5 + 0.5 * np.cos(np.pi / 4))
    assert np.all(shade.ReadAsArray()[5:-5, 5:-5] == round(lit))
    composite = open_raster(folder / "composite.tif").ReadAsArray()
    assert np.array_equal(composite, np.nanmedian(dates, 0)[5:200, 10:300], equal_nan=True)
    assert is_cog(folder / "shade.tif")


def test_microscopy(millrace):
    folder = millrace.folder
    scenes.slide(folder)
    slide = tifffile.imread(folder / "slide.tif")
    with tifffile.TiffWriter(folder / "slide.svs") as svs:
        for level in (slide, slide[::4, ::4]):
            description = "Aperio Image Library v11\r\n384x288 (48x48)|AppMag = 20|MPP = 0.5"
            svs.write(level, tile=(48, 48), description=description, metadata=None)
    scenes.microscope_frames(folder)
    raw = tifffile.imread(folder / "raw.tif")
    stack = np.array([[raw, raw // 2], [raw // 3, raw // 4]])
    (folder / "fields").mkdir()
    metadata = {"axes": "ZCYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite(folder / "fields/a1.ome.tif", stack, metadata=metadata)
    cells = noise(12, 9, 1, "uint16")[..., 0]
    tifffile.imwrite(folder / "cells.tif", cells.repeat(4, 0).repeat(4, 1))
    follow(millrace, GUIDES / "microscopy.md")

    def ome_xml(name):
        return tifffile.tiffcomment(folder / name)

    assert size(folder / "overview.jpg") == (96, 72)
    assert np.array_equal(pixels(folder / "region.png"), slide[50:200, 100:300])
    assert 'PhysicalSizeX="0.5"' in ome_xml("slide.ome.tif")
    # JPEG is lossy.
    assert np.abs(pixels(folder / "slide.ome.tif") - slide.astype(int)).mean() < 3
    assert 'Name="DAB"' in ome_xml("slide_stains.ome.tif")
    # The slide's 8 bits round the amounts of stain, so pixels at the threshold may go either way.
    dab = reference(Image.of(np.float32(scenes.stain_amounts()[..., 1:])), {"gaussian_blur": 2})
    is_positive = millrace.read("slide_positive.tif").samples == 255
    assert 0.05 < is_positive.mean() < 0.95
    assert is_positive[dab.pixels > 0.21].all()
    assert not is_positive[dab.pixels < 0.19].any()

    assert 'Name="GFP"' in ome_xml("corrected/a1.ome.tif")
    corrected = tifffile.imread(folder / "corrected/a1.ome.tif")
    assert corrected.shape == stack.shape
    frames = [millrace.read(f"{name}.tif").image for name in ("flat", "dark")]
    even = statistics.flat_field(Picture(stack[1, 1, ..., None]).image, *frames)
    stages = [{"median": 1}, {"top_hat": {"radius": 15, "shape": "disk"}}]
    assert_matches(
        Picture(corrected[1, 1, ..., None]),
        reference(even, *stages).with_type("uint16"),
        within=FLOAT_ROUNDING,
    )
    assert np.array_equal(tifffile.imread(folder / "cells_small.ome.tif"), cells)


def write_photograph(path, width, height):
    """Writes a JPEG that is stored on its side, with a copyright and a position."""
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = PIL.Image.Exif()
    exif.update({Tag.Orientation: 6, Tag.Copyright: "A. Miller", IFD.GPSInfo: {1: "N"}})
    PIL.Image.fromarray(noise(8, 6)).resize((height, width)).save(path, exif=exif)


def test_photographs(millrace):
    folder = millrace.folder
    write_photograph(folder / "photos/small.jpg", 300, 400)
    write_photograph(folder / "photos/trip/wide.jpg", 2000, 500)
    logo = noise(40, 30, 4)
    logo[:16, :, 3] = 0
    PIL.Image.fromarray(logo).save(folder / "logo.png")
    scenes.scans(folder)
    pages = [tifffile.imread(folder / f"scans/page{number}.tif") for number in (1, 2)]
    tifffile.imwrite(folder / "book.tif", np.array(pages), metadata=None)
    follow(millrace, GUIDES / "photographs.md")

    assert size(folder / "web/small.jpg") == (300, 400)
    assert size(folder / "web/trip/wide.jpg") == (1600, 400)
    with PIL.Image.open(folder / "web/small.jpg") as photograph:
        assert photograph.getexif()[Tag.Copyright] == "A. Miller"
        assert IFD.GPSInfo not in photograph.getexif()
    assert names_in(folder / "thumbs") == ["small.webp"]
    assert size(folder / "thumbs/small.webp") == (200, 200)
    assert (pixels(folder / "logo.jpg")[:8] == 255).all()
    for index, page in enumerate(pages):
        is_paper, ink = pixels(folder / f"pages/page{index + 1}.tif"), scenes.page_ink(index + 1)
        assert is_paper[ink == 0].all()
        assert not is_paper[ink > 0.7].any()
        assert np.array_equal(pixels(folder / f"book/{index}.png"), page)


def test_server(millrace):
    folder = millrace.folder
    write_photograph(folder / "data/photo.jpg", 600, 450)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        free_port = probe.getsockname()[1]
    follow(millrace, GUIDES / "server.md", free_port)

    assert size(folder / "small.jpg") == (120, 90)
    assert size(folder / "data/thumbs/photo.jpg") == (400, 300)
    assert size(folder / "data/private.png") == (400, 300)
    metrics = (folder / "metrics.txt").read_text()
    assert 'millrace_memory_budget_bytes{pool="device"} 1073741824' in metrics


def test_cluster(millrace, tmp_path_factory):
    folder = millrace.folder
    fake_slurm(millrace, tmp_path_factory.mktemp("slurm"))
    (folder / "tiles").mkdir()
    inputs = {"large.tif": noise(1100, 1000, 1), "tiles/a.tif": noise(), "tiles/b.tif": noise(50)}
    for name, samples in inputs.items():
        millrace.write(Picture(samples), name, tile=(256, 256))
    assert "#SBATCH --array=0-3" in follow(millrace, GUIDES / "cluster.md")

    stages = [{"median": 2}, {"stretch": {"percentiles": [1, 99]}}]
    for source, result in [("large.tif", "denoised.tif"), ("tiles/b.tif", "denoised/b.tif")]:
        assert_matches(
            millrace.read(result),
            reference(Image.of(inputs[source]), *stages),
            within=FLOAT_ROUNDING,
        )
    for name in ("by_hand.tif", "resumed.tif"):
        assert np.array_equal(millrace.read(name).samples, millrace.read("denoised.tif").samples)
    assert names_in(folder / "denoised") == ["a.tif", "b.tif"]
    assert not list(folder.glob("*.parts"))


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def links(page):
    """The file and the anchor, which may be empty, of each relative link."""
    targets = re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", re.sub("`[^`]*`", "", prose(page)))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in targets]


def test_every_link_leads_to_a_file_and_to_one_heading():
    broken = [
        f"{page.name}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchors(target).count(anchor) != 1)
    ]
    assert not broken


def test_the_readme_links_to_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert set(PAGES) - linked == {ROOT / "README.md"}


def test_every_source_path_in_the_manual_exists():
    folders = r"\.ci|cmake|configs|docs|kernels|pipeline|stages|tests|tools"
    pattern = rf"`((?:{folders})/[a-z0-9_./-]*)[` ]"
    missing = [
        f"{page.name}: {path}"
        for page in PAGES
        for path in re.findall(pattern, prose(page))
        if not any(ROOT.glob(f"{path.rstrip('/')}*"))
    ]
    assert not missing
