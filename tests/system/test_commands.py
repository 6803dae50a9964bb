"""What the commands print, and the report."""

import json
import re
import zlib

import pytest
import tifffile

from harness import FAILED, ROOT, WRONG_JOB, assert_one_error, references
from pictures import Picture, noise
from reference.image import Tolerance
from tolerances import assert_close

MIB = 2**20
STEPS = {"read", "upload", "compute", "download", "encode", "write"}


def test_version(millrace):
    assert re.search(r"\d+\.\d+\.\d+", millrace.succeed("--version"))


def test_help_lists_the_commands(millrace):
    assert {"run", "plan", "devices", "stages", "info"} <= set(millrace.succeed("--help").split())


def test_every_stage_has_a_reference(millrace):
    names = {stage["name"] for stage in json.loads(millrace.succeed("stages", "--json"))}
    compared_with_gdal = {"clip", "mosaic", "warp", "rasterize", "sieve"}
    compared_as_volumes = {"project", "label", "fill_holes", "distance", "watershed"}
    compared_elsewhere = {"expr", "kernel", *compared_with_gdal, *compared_as_volumes}
    assert names - set(references()) <= compared_elsewhere


def test_stages_describes_one_stage(millrace):
    text = millrace.succeed("stages", "unsharp")
    assert all(parameter in text for parameter in ("sigma", "amount", "threshold", "edge"))
    assert "mandelbrot" not in text


def test_devices_lists_the_one_that_a_run_names(millrace):
    millrace.write(Picture(noise()))
    [device] = millrace.run(millrace.job([{"gamma": 2}]))["devices"]
    assert device["name"] in millrace.succeed("devices")
    assert device["name"] in [
        each["name"] for each in json.loads(millrace.succeed("devices", "--json"))
    ]
    assert device["name"] in millrace.call("run", "job.yaml", "--device", millrace.device).stderr


def test_info(millrace):
    millrace.write(Picture(noise(sample_type="int16"), nodata=-9999))
    assert all(word in millrace.succeed("info", "in.tif") for word in ("67", "45", "int16"))
    info = json.loads(millrace.succeed("info", "in.tif", "--json"))
    expected = {"width": 67, "height": 45, "bands": 3, "type": "int16", "nodata": -9999}
    assert {key: info[key] for key in expected} == expected


def test_plan_gives_the_ceiling_of_one_allocation(millrace):
    tile = zlib.compress(bytes(512 * 512 * 4))
    tifffile.imwrite(
        millrace.folder / "in.tif",
        iter([tile] * (33 * 42)),
        shape=(21244, 16507, 4),
        dtype="uint8",
        photometric="rgb",
        extrasamples=["unassalpha"],
        tile=(512, 512),
        compression="zlib",
    )
    before = millrace.files()
    arguments = ["plan", ROOT / "configs/widen.yaml", "-i", "in.tif", "-o", "out.tif"]
    arguments += ["--device-memory", 1072889856, "--max-alloc", 268222464]
    arguments += ["--device", millrace.device]
    assert "4094" in millrace.succeed(*arguments)
    assert "4094" in json.dumps(json.loads(millrace.succeed(*arguments, "--json")))
    assert millrace.files() == before


def test_the_report_of_a_run(millrace):
    millrace.write(Picture(noise(1500, 1100)), tile=(256, 256), compression="zlib")
    job = millrace.job([{"gaussian_blur": 1.5}], output={"compression": "deflate"})
    caps = ["--device-memory", "64MiB", "--host-memory", "48 MiB", "--max-alloc", "16M"]
    report = millrace.run(job, "--chunk", "512x512", *caps)

    assert report["version"] == 1
    assert report["devices"][0]["type"] in ("cpu", "gpu")
    assert set(report["busy_s"]) >= STEPS
    assert all(report["busy_s"][step] > 0 for step in ("read", "compute", "encode"))
    assert report["limited_by"] in STEPS
    assert 0 < report["longest_launch_ms"] < 1000 * report["wall_s"]

    memory = report["memory"]
    assert 0 < memory["largest_buffer_bytes"] <= min(16 * MIB, memory["device_peak_bytes"])
    assert memory["device_peak_bytes"] <= memory["device_budget_bytes"] == 64 * MIB
    assert 0 < memory["host_peak_bytes"] <= memory["host_budget_bytes"] == 48 * MIB
    assert memory["replans"] == 0

    [item] = report["items"]
    assert item["input"].endswith("in.tif")
    assert [path[-7:] for path in item["outputs"]] == ["out.tif"]
    assert (item["status"], item["error"]) == ("done", None)
    assert (item["chunk"], item["chunks"]) == ([512, 512], 9)
    within = Tolerance("A tile that two swaths share is decoded for each.", absolute=0.1)
    assert_close(item["decoded_ratio"], 1, within)


def test_the_report_of_a_failure(millrace):
    (millrace.folder / "in.tif").write_text("not an image")
    process = millrace.attempt(millrace.job(), "--report", "report.json")
    [item] = millrace.report()["items"]
    assert (process.returncode, item["status"]) == (FAILED, "failed")
    assert "in.tif" in item["error"]
    assert item["error"] in process.stderr


def test_quiet_prints_nothing(millrace):
    millrace.write(Picture(noise()))
    process = millrace.attempt(millrace.job([{"gamma": 2}]))
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")


def test_measuring_a_device_stops_at_the_bound(millrace):
    arguments = ["devices", "--measure", "--device", millrace.device, "--device-memory", "100MiB"]
    [device] = json.loads(millrace.succeed(*arguments, "--json"))
    measured = device["measured"]
    assert measured["usable_bytes"] == measured["bound_bytes"] == 100 * MIB
    assert measured["stopped_by"] == "bound"
    copies = {"pinned_up", "pinned_down", "pinned_both", "ordinary_up", "ordinary_down"}
    assert set(measured["bytes_per_s"]) == copies | {"kernel"}
    assert all(rate > 0 for rate in measured["bytes_per_s"].values())

    text = millrace.succeed(*arguments)
    assert "both at once" in text
    assert "100 MiB now, and no more was asked for (the bound is 100 MiB)" in text


def test_devices_measures_only_when_asked(millrace):
    [device] = json.loads(millrace.succeed("devices", "--device", "0", "--json"))
    assert device["index"] == 0
    assert "measured" not in device


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--device", "99"], FAILED, "no OpenCL device 99"),
        (["--device", "fast"], WRONG_JOB, "--device"),
        (["--device-memory", "100"], FAILED, "at least 16 KiB"),
    ],
)
def test_what_cannot_be_measured(millrace, flags, status, words):
    assert_one_error(millrace.call("devices", "--measure", *flags), status, words)


def test_no_buffer_reaches_two_gibibytes(millrace):
    job = ["-s", "mandelbrot: {width: 40000, height: 40000}", "-o", "out.tif"]
    job += ["--chunk", "40000x40000", "--device-memory", "100G", "--device", millrace.device]
    [planned] = json.loads(millrace.succeed("plan", *job, "--json"))["passes"]
    ceilings = {each["limit"]: each["chunk"] for each in planned["ceilings"]}
    assert ceilings["index_range"] == [32767, 32767]
    assert planned["largest_buffer_bytes"] < 2**31
