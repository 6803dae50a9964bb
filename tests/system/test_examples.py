"""The example jobs, on the pictures of the gallery."""

import json

import numpy as np
import PIL.Image
import tifffile
from scipy import ndimage

from benchmark.workloads import WORKLOADS
from examples import scenes
from examples.catalogue import CONFIGS, EXAMPLES, job_words
from harness import ROOT, assert_matches, reference
from objects import read_table
from pictures import Picture
from reference import bands, statistics, terrain
from reference.image import Image, Tolerance
from tolerances import FLOAT_ROUNDING, LAST_BITS, assert_close


def run_example(millrace, name, *flags):
    """tifffile alone cannot undo every codec, so the output is left uncompressed."""
    EXAMPLES[name].draw(millrace.folder)
    millrace.run(*job_words(name, millrace.folder), "-O", "compression=none", *flags)


def images(millrace, *names):
    return [millrace.read(f"{name}.tif").image for name in names]


def test_the_gallery_shows_every_example():
    assert {path.stem for path in CONFIGS.glob("*.yaml")} == {*EXAMPLES, *WORKLOADS}
    page = (ROOT / "docs/gallery.md").read_text()
    for name in EXAMPLES:
        assert f"../configs/{name}.yaml" in page
        assert f"(gallery/{name}.jpg)" in page
        assert (ROOT / f"docs/gallery/{name}.jpg").is_file()


def test_ndvi(millrace):
    run_example(millrace, "ndvi")
    red, nir = (image.pixels for image in images(millrace, "red", "nir"))
    assert_matches(
        millrace.read(), Image.of(np.float32((nir - red) / (nir + red))), within=FLOAT_ROUNDING
    )
    assert b"LAYOUT=IFDS_BEFORE_DATA" in (millrace.folder / "out.tif").read_bytes()[:400]
    with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
        assert tiff.geotiff_metadata["ProjectedCSTypeGeoKey"] == 32618


def test_relief(millrace):
    run_example(millrace, "relief")
    [heights], result = images(millrace, "dem"), millrace.read()
    holes = np.isnan(heights.pixels[..., 0])
    assert holes.any()
    assert np.array_equal(result.samples[..., 3], np.where(holes, 0, 255))
    shade = terrain.hillshade(heights, z_factor=1.5, pixel=(30, -30)).pixels[..., 0]
    red = np.interp(heights.pixels[..., 0], [0, 600, 1200, 1600, 2000], [110, 225, 200, 185, 255])
    within = Tolerance("The result is rounded, and the colour map is a table.", absolute=0.999)
    assert_close(result.samples[~holes, 0], (red * (0.2 + 0.8 * shade / 255))[~holes], within)


def test_pansharpen(millrace):
    run_example(millrace, "pansharpen")
    sharp = bands.pansharpen(*images(millrace, "colour", "pan"))
    stretch = {"stretch": {"percentiles": [0.5, 99.5], "type": "uint8"}}
    assert_matches(millrace.read(), reference(sharp, stretch), within=FLOAT_ROUNDING)


def test_stains(millrace):
    run_example(millrace, "stains", "-O", "tile=128")
    with tifffile.TiffFile(millrace.folder / "out.ome.tif") as tiff:
        [series] = tiff.series
        assert len(series.levels) == 3
        assert 'Name="DAB"' in tiff.ome_metadata
        channels = np.moveaxis(series.asarray(), series.axes.index("C"), 2)
    # The slide was rounded to 8 bits, which loses much of a dark stain.
    assert np.abs(channels[..., :2] / 65535 * 2 - scenes.stain_amounts()).mean() < 0.01


def test_nuclei(millrace):
    scenes.slide(millrace.folder)
    millrace.run(*job_words("nuclei", millrace.folder))
    labels = tifffile.imread(millrace.folder / "slide_nuclei.ome.tif")
    table = read_table(millrace.folder / "slide_nuclei.csv")
    drawn = scenes.stain_amounts()
    # The slide has 420 nuclei, of which some hide others.
    assert 290 < len(table["label"]) == labels.max() <= 420
    assert np.mean((labels > 0) == (drawn[..., 0] > 0.33)) > 0.95
    within = Tolerance("The slide was rounded to 8 bits.", absolute=0.02)
    assert_close(table["mean_DAB"], ndimage.mean(drawn[..., 1], labels, table["label"]), within)
    outlines = json.loads((millrace.folder / "slide_nuclei.geojson").read_text())["features"]
    assert [each["properties"]["area"] for each in outlines] == table["area"].tolist()


def test_fields(millrace):
    scenes.bands_and_fields(millrace.folder)
    millrace.run(*job_words("fields", millrace.folder))
    red, nir = (image.pixels for image in images(millrace, "red", "nir"))
    ndvi = (nir - red) / (nir + red)
    fields = [ndvi[top:bottom, left:right] for left, top, right, bottom in scenes.FIELDS]
    table = read_table(millrace.folder / "ndvi_by_field.csv")
    assert table["map_area"].tolist() == [100 * field.size for field in fields]
    assert_close(table["mean"], [field.mean() for field in fields], LAST_BITS)


def test_fluorescence(millrace):
    run_example(millrace, "fluorescence")
    even = statistics.flat_field(*images(millrace, "raw", "flat", "dark"))
    stages = [{"median": 1}, {"top_hat": {"radius": 15, "shape": "disk"}}]
    assert_matches(millrace.read(), reference(even, *stages), within=FLOAT_ROUNDING)


def test_pyramid(millrace):
    run_example(millrace, "pyramid")
    stages = [{"unsharp": {"sigma": 2.5, "amount": 1.5}}, {"resize": 0.5}]
    assert_matches(
        millrace.read(), reference(*images(millrace, "large"), *stages), within=FLOAT_ROUNDING
    )
    assert tifffile.imread(millrace.folder / "out.tif", key=1).shape == (144, 192, 3)


def test_scans(millrace):
    scenes.scans(millrace.folder)
    millrace.run(*job_words("scans", millrace.folder))
    for number in (1, 2):
        page = PIL.Image.open(millrace.folder / f"clean/page{number}.tif")
        assert page.info["compression"] == "group4"
        is_paper, ink = np.asarray(page), scenes.page_ink(number)
        assert is_paper[ink == 0].all()
        assert not is_paper[ink > 0.7].any()


def test_sparse(millrace):
    run_example(millrace, "sparse")
    before, after = (
        np.std(image.pixels[..., 0] - scenes.clean_grey())
        for image in images(millrace, "noisy", "out")
    )
    assert after < before / 2.5


def test_photons(millrace):
    run_example(millrace, "photons", "--set", "photons=4")
    classes, reflectance = (image.pixels for image in images(millrace, "classes", "out"))
    vessel, mole, skin, fat = (reflectance[classes == row].mean() for row in (3, 2, 1, 4))
    assert 0 < vessel < mole < skin < fat < 1


def reflectance_of(millrace, row, *flags):
    millrace.write(Picture(np.full((50, 70, 1), row, np.uint8)))
    millrace.run(
        CONFIGS / "photons.yaml",
        "-i",
        "in.tif",
        "-o",
        "out.tif",
        "-O",
        "compression=none",
        "-O",
        "tile=16",
        *flags,
    )
    return millrace.read().samples


def test_photons_give_the_known_reflectance_in_any_chunks(millrace):
    whole = reflectance_of(millrace, 0)
    reason = "The reflectance is a Monte Carlo estimate."
    assert_close(whole.mean(), 0.415, Tolerance(reason, absolute=0.005))
    # Pixels that shared their random numbers would scatter less, or more, than a binomial.
    assert_close(whole.std(), np.sqrt(0.415 * 0.585 / 200), Tolerance(reason, relative=0.05))
    for flags in (["--chunk", "16x16"], ["--chunk", "33x7", "--max-launch-ms", "0.1"]):
        assert np.array_equal(reflectance_of(millrace, 0, *flags), whole)


def test_photons_of_an_unknown_tissue_are_nodata(millrace):
    assert np.isnan(reflectance_of(millrace, 5)).all()
