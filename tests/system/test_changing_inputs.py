"""Inputs that change while they are being read, and the lists that name them."""

import os

import numpy as np
import PIL.Image
import pytest

from fault_injection import paused
from harness import FAILED, WRONG_JOB, assert_one_error, names_in
from pictures import Picture, noise

SAMPLES = noise(1200, 1000)
FLAGS = ["-s", "expr: v", "-O", "type=uint8", "--chunk", "256x256", "-O", "tile=256"]


def save(path, samples):
    """In place, since the file is opened and not replaced."""
    PIL.Image.fromarray(samples).save(path)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("in.tif", []),
        ("in.ppm", []),
        ("in.png", []),
        ("in.tif", ["--resume"]),
        ("in.tif", ["--shard", "0/2"]),
    ],
)
@pytest.mark.parametrize("keeps_time", [False, True])
def test_an_input_that_is_rewritten_publishes_nothing(millrace, name, flags, keeps_time):
    path = millrace.folder / name
    save(path, SAMPLES)
    before = path.stat()
    with paused(millrace, "-i", name, "-o", "out.tif", *FLAGS, *flags) as process:
        save(path, 255 - SAMPLES)
        if keeps_time:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_one_error(process, FAILED, name, "changed while it was being read")
    assert [each for each in names_in(millrace.folder) if "unfinished" not in each] == [name]


def test_an_input_that_is_cut_short_is_not_called_damaged(millrace):
    save(millrace.folder / "in.tif", SAMPLES)
    with paused(millrace, "-i", "in.tif", "-o", "out.tif", *FLAGS) as process:
        os.truncate(millrace.folder / "in.tif", 1000)
    assert_one_error(process, FAILED, "changed while it was being read")


@pytest.mark.parametrize("change", ["replace", "rename", "remove", "link", "protect"])
def test_a_change_that_leaves_the_open_file_whole_is_harmless(millrace, change):
    path, other = millrace.folder / "in.tif", millrace.folder / "other.tif"
    save(path, SAMPLES)
    save(other, 255 - SAMPLES)
    with paused(millrace, "-i", "in.tif", "-o", "out.tif", *FLAGS) as process:
        {
            "replace": lambda: other.replace(path),
            "rename": lambda: path.replace(other),
            "remove": path.unlink,
            "link": lambda: os.link(path, millrace.folder / "link.tif"),
            "protect": lambda: path.chmod(0o400),
        }[change]()
    assert process.returncode == 0, process.stderr
    assert np.array_equal(millrace.read().samples, SAMPLES)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_a_list_may_have_any_line_ends(millrace, end):
    names = [f"{index}{'x' * 200}.tif" for index in range(50)]
    for name in names:
        millrace.write(Picture(noise(8, 8)), name)
    (millrace.folder / "list").write_bytes(end.join(names).encode())
    assert [item["input"] for item in millrace.run("-i", "@list", "-o", "out/")["items"]] == names


@pytest.mark.parametrize("text", ["a.tif\r\n".encode("utf-16"), b"a.tif\0b.tif\0"])
def test_a_list_with_zero_bytes_is_refused_with_the_cause(millrace, text):
    (millrace.folder / "list").write_bytes(text)
    millrace.refuse(["-i", "@list", "-o", "out/"], WRONG_JOB, "list:1", "UTF-16", "-print0")
