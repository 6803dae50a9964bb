"""Many files in one run: what is found, what fails alone, and what they share."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile

from harness import FAILED, WRONG_JOB, names_in
from pictures import Picture, noise
from soaks import check_batch_holds_no_more_than_a_hundred_files

BLUR = ["-s", "gaussian_blur: 1", "-O", "sync=false"]


def write_small(millrace, *names):
    for seed, name in enumerate(names):
        (millrace.folder / name).parent.mkdir(parents=True, exist_ok=True)
        millrace.write(Picture(noise(20 + seed % 7, 15 + seed % 5, seed=seed)), name)


def statuses(millrace):
    return {item["input"]: item["status"] for item in millrace.report()["items"]}


def test_a_batch_writes_what_single_runs_do(millrace):
    millrace.write(Picture(noise(700, 530)), "a.tif", tile=(64, 64))
    millrace.write(Picture(noise(33, 9, 1, "uint16")), "b.tif")
    PIL.Image.fromarray(noise(90, 70)).save(millrace.folder / "c.jpg")
    PIL.Image.fromarray(noise(1, 1)).save(millrace.folder / "d.png")
    names = ["a.tif", "b.tif", "c.jpg", "d.png"]
    report = millrace.run("-i", *names, *BLUR, "-o", "all/{stem}.tif", "--threads", 3)
    assert [item["outputs"] for item in report["items"]] == [[f"all/{x}.tif"] for x in "abcd"]
    for name in names:
        millrace.run("-i", name, *BLUR, "-o", "one.tif")
        together = millrace.read(f"all/{name[0]}.tif")
        assert np.array_equal(together.samples, millrace.read("one.tif").samples)


@pytest.mark.parametrize("given", ["in [1]", "in [1]/*", "@list.txt"])
def test_any_name_works(millrace, given):
    names = ["a b.tif", "[x].tif", "{stem}.TIF", "é?.Tiff", os.fsdecode(b"\xff.tif"), "$a,b.tif"]
    write_small(millrace, *(f"in [1]/{name}" for name in names))
    lines = b"".join(os.fsencode(f"in [1]/{name}\r\n") for name in names)
    (millrace.folder / "list.txt").write_bytes(lines)
    millrace.run("-i", given, "-o", "out/")
    assert names_in(millrace.folder / "out") == sorted(names)


def test_a_second_run_leaves_out_the_pages_of_the_first(millrace):
    tifffile.imwrite(millrace.folder / "a.tif", np.zeros((2, 8, 8), "uint8"), metadata=None)
    write_small(millrace, "a_7.tif")
    for _ in range(2):
        report = millrace.run("-i", "*.tif", "-o", "{stem}_{page}.tif", "--resume")
        outputs = [item["outputs"] for item in report["items"]]
        assert outputs == [["a_0.tif", "a_1.tif"], ["a_7_0.tif"]]
    assert set(statuses(millrace).values()) == {"skipped"}


def test_bad_files_fail_alone_and_are_listed(millrace):
    write_small(millrace, "in/a.tif", "in/e.tif")
    (millrace.folder / "in/b.tif").write_text("no image")
    millrace.write(Picture(noise(5, 5)), "in/c.tif")
    millrace.write(Picture(noise(30, 30, 3, "uint16")), "in/d.tif")
    crop = "crop: {x: 0, y: 0, width: 10, height: 10}"
    process = millrace.attempt(
        "-i", "in", "absent.tif", "-s", crop, "-o", "out/{stem}.jpg", "--report", "report.json"
    )
    assert process.returncode == FAILED
    *listed, last = process.stderr.splitlines()
    bad = ["in/b.tif", "in/c.tif", "in/d.tif", "absent.tif"]
    assert [line.split(": ")[1:3] for line in listed] == [["failed", name] for name in bad]
    assert last == "millrace: error: 4 of 6 files failed"
    assert [name for name, status in statuses(millrace).items() if status == "failed"] == bad
    assert names_in(millrace.folder / "out") == ["a.jpg", "e.jpg"]


def test_a_job_that_suits_no_file_is_wrong_once(millrace):
    write_small(millrace, "a.tif", "b.tif", "c.tif")
    millrace.refuse(["-i", "*.tif", "-s", "expr: nothing", "-o", "out/"], WRONG_JOB, "nothing")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-i", "*.png", "-o", "out/"], "no file matches"),
        (["-i", "a.tif", "b.tif", "-o", "out.tif"], "have the same output"),
        (["-i", "*.tif", "-o", "./"], "same file as the input"),
        (["-i", "*.tif", "-o", "out/", "--report", "b.tif"], "same file as the input"),
        (["-i", "@list", "-o", "out/", "--report", "list"], "same file as the list"),
    ],
)
def test_collisions_are_refused_before_anything_is_written(millrace, arguments, words):
    write_small(millrace, "a.tif", "b.tif")
    (millrace.folder / "list").write_text("a.tif\n")
    millrace.refuse(arguments, WRONG_JOB, words)


def test_the_budgets_cap_the_whole_batch(millrace):
    for index in range(12):
        millrace.write(Picture(noise(300 + 40 * (index % 3), 260)), f"{index}.tif", tile=(64, 64))
    flags = ["-i", "*.tif", *BLUR, "-O", "tile=64", "-o", "out/", "--threads", 6]
    memory = millrace.run(*flags, "--device-memory", "1MiB", "--host-memory", "4MiB")["memory"]
    assert 0 < memory["device_peak_bytes"] <= memory["device_budget_bytes"] == 1 << 20
    assert 0 < memory["host_peak_bytes"] <= memory["host_budget_bytes"] == 4 << 20
    assert len(names_in(millrace.folder / "out")) == 12


def test_another_size_compiles_nothing(millrace):
    millrace.environment["XDG_CACHE_HOME"] = str(millrace.folder / "cache")
    programs = millrace.folder / "cache/millrace/programs-1"
    sizes = [(64, 48), (1, 1), (5, 300), (301, 7), (640, 481), (1100, 600)]
    for width, height in sizes:
        millrace.write(Picture(noise(width, height)), f"{width}.tif")
    # A GPU takes over the codecs of the larger images, with programs of their own.
    flags = [*BLUR, "-I", "decoder=host", "-O", "encoder=host"]
    millrace.run("-i", "64.tif", *flags, "-o", "out/")
    compiled = names_in(programs)
    millrace.run("-i", "*.tif", *flags, "-o", "out/")
    assert compiled
    assert names_in(programs) == compiled


def test_warnings_do_not_flood(millrace):
    write_small(millrace, *(f"{index}.tif" for index in range(40)))
    process = millrace.attempt(
        *["-i", "*.tif", "-o", "out/", "-O", "encoder=device", "-O", "compression=lzw"],
        *["--report", "report.json"],
    )
    assert process.returncode == 0
    assert len(process.stderr.splitlines()) == 21
    assert len(millrace.report()["warnings"]) == 40


def test_a_signal_stops_the_batch(millrace):
    write_small(millrace, *(f"in/{index}.tif" for index in range(600)))
    out = millrace.folder / "out"
    flags = ["--device", millrace.device, "--quiet", "--report", "report.json"]
    with millrace.start("run", "-i", "in", "-o", "out/", *flags) as process:
        while not list(out.glob("*.tif")) and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(signal.SIGTERM)
        _, errors = process.communicate()
    assert process.returncode == 128 + signal.SIGTERM
    assert errors == "millrace: error: the run was cancelled\n"
    done = [Path(name).name for name, status in statuses(millrace).items() if status == "done"]
    assert 0 < len(done) < 600
    assert names_in(out) == sorted(done)


def test_a_thousand_files_hold_no_more_than_a_hundred(large):
    check_batch_holds_no_more_than_a_hundred_files(large, 1000)


def test_plan_and_profile_take_a_batch(millrace):
    write_small(millrace, "a.tif", "b.tif")
    job = ["-i", "*.tif", *BLUR, "-o", "out/", "--device", millrace.device]
    assert "a.tif, the first of 2 files" in millrace.call("plan", *job).stderr
    assert "(2)" not in millrace.succeed("profile", *job, "--html", "page.html")
    assert "a.tif and 1 more" in (millrace.folder / "page.html").read_text()


def test_items_at_once_keep_to_the_limit_on_descriptors(millrace):
    write_small(millrace, *(f"in/{index}.tif" for index in range(100)))
    millrace.launcher = ["prlimit", "--nofile=150"]
    millrace.run("-i", "in", "-o", "out/", "--threads", 64)
    assert set(statuses(millrace).values()) == {"done"}
