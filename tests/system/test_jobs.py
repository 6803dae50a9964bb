"""Whole jobs: the examples, graphs of stages, and the files at both ends."""

import codecs

import numpy as np
import PIL.Image
import pytest
import tifffile

from benchmark.windows import Window, open_tiled
from benchmark.workloads import WORKLOADS
from harness import ROOT, WRONG_JOB, assert_all_match, assert_matches, reference
from pictures import Picture, noise, with_alpha
from tolerances import FLOAT_ROUNDING, assert_close, jpeg_loss


def example_input(name):
    if WORKLOADS[name].input_kind == "rgba":
        return with_alpha(noise(801, 733, 4), clear_block=True)
    return Picture(noise(801, 733))


@pytest.mark.parametrize("name", WORKLOADS)
def test_example_job(millrace, name):
    millrace.write(example_input(name), tile=(128, 256), compression="zlib", predictor=True)
    job = ROOT / f"configs/{name}.yaml"
    report = millrace.run(job, "-i", "in.tif", "-o", "out.tif", "--chunk", "512x512")
    assert report["items"][0]["chunks"] > 1

    expected = WORKLOADS[name].reference(open_tiled(millrace.folder / "in.tif"))
    assert_matches(
        millrace.read(),
        expected.read(Window(0, 0, expected.width, expected.height)),
        within=None if name == "denoise" else FLOAT_ROUNDING,
    )


def test_several_inputs_and_outputs(millrace):
    colour, shade = Picture(noise()), Picture(noise(bands=1, sample_type="uint16", seed=2))
    millrace.write(colour, "colour.tif")
    millrace.write(shade, "shade.tif")
    stages = [
        {"median": 1, "as": "clean"},
        {"gaussian_blur": 1.5, "from": "shade", "as": "soft"},
        {"expr": "clean * soft / 65535 - colour[0]"},
    ]
    outputs = [
        {"from": "clean", "path": "clean.tif"},
        {"from": "soft", "path": "new/folder/soft.tif", "type": "float32"},
        {"path": "mixed.tif"},
    ]
    inputs = {"colour": "colour.tif", "shade": "shade.tif"}
    millrace.run(millrace.job(stages, inputs=inputs, outputs=outputs))

    clean = reference(colour.image, {"median": 1})
    soft = reference(shade.image, {"gaussian_blur": 1.5}).with_type("float32")
    mixed = soft.with_pixels(clean.pixels * soft.pixels / 65535 - colour.image.pixels[..., [0]])
    paths = [output["path"] for output in outputs]
    assert_all_match(
        zip(paths, map(millrace.read, paths), [clean, soft, mixed], strict=True),
        within=lambda path: None if path == "clean.tif" else FLOAT_ROUNDING,
    )


def test_sizes_must_agree_where_images_are_combined(millrace):
    millrace.write(Picture(noise()))
    job = millrace.job([{"crop": 1}, {"expr": "v + input"}])
    millrace.refuse([job], WRONG_JOB, "65", "43", "67", "45")


def test_a_job_from_the_command_line_alone(millrace):
    picture = Picture(noise())
    millrace.write(picture)
    millrace.run("-i", "in.tif", "-s", "crop: 2", "-s", "gamma: 2", "-o", "out.tif", "-O", "tile=0")
    assert_matches(
        millrace.read(), reference(picture.image, {"crop": 2}, {"gamma": 2}), within=FLOAT_ROUNDING
    )
    with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
        assert not tiff.pages.first.is_tiled


def test_a_job_file_with_a_bom_crlf_anchors_and_variables(millrace):
    lines = [
        "vars: {margin: 1}",
        "input: ../in.tif",
        "stages:",
        "  - &trim {crop: $margin}",
        "  - *trim",
        "output: ../out.tif",
    ]
    (millrace.folder / "jobs").mkdir()
    (millrace.folder / "jobs/job.yaml").write_bytes(codecs.BOM_UTF8 + "\r\n".join(lines).encode())
    millrace.write(Picture(noise()))
    millrace.run("jobs/job.yaml", "--set", "margin=3")
    assert np.array_equal(millrace.read().samples, noise()[6:-6, 6:-6])


@pytest.mark.parametrize("tile", [0, 64])
@pytest.mark.parametrize("compression", ["none", "deflate", "lzw", "zstd"])
def test_a_written_tiff_reads_back(millrace, compression, tile):
    picture = Picture(noise(300, 200))
    millrace.write(picture)
    options = ["-O", f"compression={compression}", "-O", f"tile={tile}"]
    millrace.run("-i", "in.tif", "-o", "packed.tif", *options)
    millrace.run(millrace.job(input="packed.tif"))
    assert np.array_equal(millrace.read().samples, picture.samples)
    if compression != "zstd":  # Not every Pillow has it.
        assert np.array_equal(PIL.Image.open(millrace.folder / "packed.tif"), picture.samples)


def test_png_in_and_out(millrace):
    picture = with_alpha(noise(600, 1100, 4), clear_block=True)
    PIL.Image.fromarray(picture.samples).save(millrace.folder / "in.png")
    millrace.run("-i", "in.png", "-s", "gaussian_blur: 1.5", "-o", "out.png", "--chunk", "256x256")
    result = Picture(np.asarray(PIL.Image.open(millrace.folder / "out.png")))
    assert_matches(result, reference(picture.image, {"gaussian_blur": 1.5}), within=FLOAT_ROUNDING)


def test_jpeg_in_and_out(millrace):
    y, x = np.mgrid[:200, :250]
    ramp = np.dstack([x, y, 255 - x]).astype(np.uint8)
    PIL.Image.fromarray(ramp).save(millrace.folder / "in.jpg", quality=95)
    millrace.run("-i", "in.jpg", "-o", "out.jpg")
    result = np.asarray(PIL.Image.open(millrace.folder / "out.jpg"), np.float64)
    assert_close(np.abs(result - ramp).mean(), 0, jpeg_loss(1.5))
