"""Bad input and bad luck: one clear message, the right status, and nothing lost."""

import contextlib
import re
import signal
import time
from pathlib import Path

import pytest
import tifffile

from harness import FAILED, HANG_S, WRONG_JOB, assert_matches, reference
from pictures import Picture, noise
from tolerances import FLOAT_ROUNDING

FILES = "input: in.tif\noutput: out.tif\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param(
            FILES + "stages:\n  - unsharp: {sigam: 3}\n",
            ["job.yaml:4:", '"sigam"', "sigma, amount, threshold, edge"],
            id="misspelt parameter",
        ),
        pytest.param(FILES + "stages: [medain]\n", ["job.yaml:3:", "medain", "median"], id="stage"),
        pytest.param(FILES + "stagse: []\n", ["job.yaml:3:", "stagse", "stages"], id="key"),
        pytest.param(FILES + "input: in.tif\n", ["job.yaml:3:", "input"], id="repeated key"),
        pytest.param(FILES + "stages: [median: 51]\n", ["job.yaml:3:", "51", "50"], id="range"),
        pytest.param(FILES + "stages: [gamma: dark]\n", ["job.yaml:3:", "dark"], id="type"),
        pytest.param(FILES + "stages: [\n", ["job.yaml:"], id="not YAML"),
        pytest.param(FILES + "#" * 2**20, ["job.yaml", "1 MiB"], id="too long"),
        pytest.param(FILES + "stages: " + "[" * 40 + "]" * 40, ["job.yaml", "32"], id="too deep"),
        pytest.param("input: no*.tif\noutput: out.tif\n", ["no*.tif"], id="empty glob"),
    ],
)
def test_a_wrong_job(millrace, text, words):
    millrace.write(Picture(noise()))
    (millrace.folder / "job.yaml").write_text(text)
    millrace.refuse(["job.yaml"], WRONG_JOB, *words)


@pytest.mark.parametrize(
    "flags", [["--device-memory", "plenty"], ["--chunk", "12"], ["--no-such-flag"]], ids=" ".join
)
def test_a_wrong_command_line(millrace, flags):
    millrace.write(Picture(noise()))
    millrace.refuse([millrace.job(), *flags], WRONG_JOB, flags[-1])


@pytest.mark.parametrize("content", [b"", b"not an image at all"], ids=["empty", "text"])
def test_a_file_that_is_no_image(millrace, content):
    (millrace.folder / "in.tif").write_bytes(content)
    millrace.refuse([millrace.job()], FAILED, "in.tif")


@pytest.mark.parametrize("layout", [{}, {"tile": (16, 16)}], ids=["strips", "tiles"])
def test_a_header_that_claims_an_absurd_size(millrace, layout):
    millrace.write(Picture(noise()), **layout)
    with tifffile.TiffFile(millrace.folder / "in.tif", mode="r+b") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[tag].overwrite(2_000_000_000)
    millrace.refuse([millrace.job()], FAILED, "in.tif")


@pytest.mark.parametrize("share", [0.5, 1], ids=["mid-file", "last bytes"])
@pytest.mark.parametrize(
    "output",
    [["out.tif", "-O", "compression=none"], ["out.tif"], ["out.png"]],
    ids=["plain", "deflate", "png"],
)
def test_a_full_disk(large, output, share):
    # The limit holds for the driver's compiler too, so the image must be larger than its files.
    large.write(Picture(noise(2048, 1024)))
    arguments = ["-i", "in.tif", "-o", *output]
    large.run(*arguments)
    older = large.folder / output[0]
    large.launcher = ["prlimit", f"--fsize={int(older.stat().st_size * share) - 10}"]
    older.write_text("the older output")
    large.refuse(arguments, FAILED, output[0], "File too large")


@pytest.mark.parametrize("flag", ["--device-memory", "--host-memory", "--max-alloc"])
def test_a_budget_too_small_names_one_that_works(millrace, flag):
    picture, stage = Picture(noise(600, 600)), {"gaussian_blur": 1.5}
    millrace.write(picture, tile=(128, 128), compression="zlib")
    job = millrace.job([stage], output={"compression": "deflate"})
    message = millrace.refuse([job, flag, "256"], FAILED, flag)
    enough = re.findall(rf"{flag} (\d[\d.]*\d?[A-Za-z]*)", message)[-1].rstrip(".")
    millrace.run(job, flag, enough)
    assert_matches(millrace.read(), reference(picture.image, stage), within=FLOAT_ROUNDING)


def test_no_device_says_what_to_install(millrace, tmp_path_factory):
    millrace.write(Picture(noise()))
    millrace.device = "auto"
    millrace.environment["OCL_ICD_VENDORS"] = f"{tmp_path_factory.mktemp('no-drivers')}/"
    millrace.environment.pop("OCL_ICD_FILENAMES", None)
    millrace.refuse([millrace.job([{"gamma": 2}])], FAILED, "OpenCL", "pocl-opencl-icd")


def wait_until_writing(process, folder):
    deadline = time.monotonic() + HANG_S
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(FileNotFoundError):  # A descriptor may close at any moment.
            for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
                if descriptor.readlink().parent == folder and descriptor.stat().st_size > 0:
                    return
        time.sleep(0.01)
    pytest.fail("the run never wrote to its output")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
def test_a_signal_leaves_the_older_output_and_no_litter(millrace, number):
    endless = {"mandelbrot": {"width": 200_000, "height": 200_000}}
    job = millrace.job(
        [endless], input=None, output={"path": "o/out.tif", "compression": "deflate"}
    )
    (millrace.folder / "o").mkdir()
    (millrace.folder / "o/out.tif").write_text("the older output")
    before = millrace.files()
    with millrace.start("run", job, "--device", millrace.device) as process:
        try:
            wait_until_writing(process, millrace.folder / "o")
            process.send_signal(number)
            process.communicate(timeout=HANG_S)
        finally:
            process.kill()
    assert process.returncode == 128 + number
    assert millrace.files() == before


def test_one_failed_output_of_two_replaces_neither(millrace):
    millrace.write(Picture(noise()))
    (millrace.folder / "first.tif").write_text("the older output")
    (millrace.folder / "file").write_text("not a folder")
    job = millrace.job(outputs=[{"path": "first.tif"}, {"path": "file/second.tif"}])
    millrace.refuse([job], FAILED, "file")
