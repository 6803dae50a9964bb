"""Several devices in one run. PoCL gives two."""

import json

import numpy as np
import pytest

from fault_injection import LOST_QUEUE, NO_MEMORY, injected_fault
from harness import FAILED, assert_one_error
from pictures import Picture, noise
from serving import until

CHUNKS = 12 * 9
BLUR = ["-i", "in.tif", "-s", "gaussian_blur: 2", "--chunk", "64x64"]
TILES = ["-O", "tile=64"]


def both_cpus(millrace):
    millrace.environment["POCL_DEVICES"] = "pthread pthread"
    listed = json.loads(millrace.succeed("devices", "--json"))
    return ",".join(str(each["index"]) for each in listed if each["type"] == "cpu")


@pytest.fixture
def pair(millrace):
    """The program, with an input, set to run on two devices."""
    millrace.device = both_cpus(millrace)
    millrace.write(Picture(noise(760, 570)), tile=(32, 32))
    return millrace


def run_alone(pair, *arguments):
    pair.succeed("run", *arguments, "--device", "cpu")


def chunks_by_device(report):
    return [device["chunks"] for device in report["devices"]]


def same_files(pair, one, other):
    return (pair.folder / one).read_bytes() == (pair.folder / other).read_bytes()


@pytest.mark.parametrize("kinds", ["pthread pthread", "pthread basic"])
@pytest.mark.parametrize(
    ("suffix", "flags"),
    [
        ("tif", [*TILES, "-O", "layout=cog"]),
        ("tif", ["-s", "stretch", "-O", "layout=cog"]),
        ("png", []),
    ],
)
def test_two_devices_share_the_work_and_give_the_pixels_of_one(pair, kinds, suffix, flags):
    run_alone(pair, *BLUR, *flags, "-o", f"one.{suffix}")
    pair.environment["POCL_DEVICES"] = kinds
    report = pair.run(*BLUR, *flags, "-o", f"two.{suffix}")
    assert same_files(pair, f"one.{suffix}", f"two.{suffix}")
    assert len(report["devices"]) == 2
    assert min(chunks_by_device(report)) > 0
    assert sum(chunks_by_device(report)) == report["items"][0]["chunks"]


def test_each_device_has_the_budget_to_itself(pair):
    alone = pair.run(*BLUR, *TILES, "-o", "out.tif")["memory"]["device_peak_bytes"] // 2
    memory = pair.run(*BLUR, *TILES, "-o", "out.tif", "--device-memory", alone)["memory"]
    assert memory["device_peak_bytes"] == memory["device_budget_bytes"] == 2 * alone


@pytest.mark.parametrize("device", [0, 1])
@pytest.mark.parametrize("fault", [LOST_QUEUE, NO_MEMORY])
@pytest.mark.parametrize("stages", [[], ["-s", "stretch"]], ids=["writing", "measuring"])
def test_the_other_finishes_for_a_device_that_fails(pair, device, fault, stages):
    job = [*BLUR, *stages, *TILES, "-O", "layout=cog"]
    run_alone(pair, *job, "-o", "one.tif")
    with injected_fault(pair, fault, after=0, device=device):
        report = pair.run(*job, "-o", "two.tif")
    assert same_files(pair, "one.tif", "two.tif")
    [warning] = report["warnings"]
    assert f"going on without device {report['devices'][device]['index']}" in warning
    assert report["devices"][device]["chunks"] == 0
    assert (report["devices"][device]["error"] is None) == (fault == NO_MEMORY)


def test_a_failure_in_mid_run_loses_only_the_chunks_in_flight(pair):
    job = ["-i", "in.tif", "-s", "gamma: 2", "--chunk", "64x64", *TILES]
    run_alone(pair, *job, "-o", "one.tif")
    # Without this delay, device 0 might finish before device 1 had its sixth chunk.
    pair.environment["FAULT_OTHERS"] = "sleep 50"
    with injected_fault(pair, LOST_QUEUE, after=5, device=1):
        report = pair.run(*job, "-o", "two.tif")
    assert np.array_equal(pair.read("one.tif").samples, pair.read("two.tif").samples)
    assert "queue was lost" in report["devices"][1]["error"]
    assert 0 < report["devices"][1]["chunks"] <= 5
    assert sum(chunks_by_device(report)) <= CHUNKS + 12


def test_the_last_device_to_fail_ends_the_run(pair):
    pair.device = pair.device.split(",")[0]
    with injected_fault(pair, LOST_QUEUE, after=5):
        assert_one_error(pair.attempt(*BLUR, "-o", "out.tif"), FAILED, "queue was lost")
    assert not (pair.folder / "out.tif").exists()


def test_a_slow_device_gets_few_chunks(pair):
    pair.run(*BLUR, *TILES, "-o", "out.tif")
    with injected_fault(pair, "sleep 1000", after=0):
        slow, fast = chunks_by_device(pair.run(*BLUR, *TILES, "-o", "out.tif"))
    assert slow + fast == CHUNKS
    assert 1 <= slow < CHUNKS / 10


def test_a_batch_goes_on_without_a_device_that_has_failed(pair):
    for seed in range(12):
        pair.write(Picture(noise(seed=seed)), f"{seed}.in.tif")
    job = ["-i", "*.in.tif", "-s", "gamma: 2", "-O", "layout=cog"]
    run_alone(pair, *job, "-o", "one/")
    with injected_fault(pair, LOST_QUEUE, after=0):
        report = pair.run(*job, "-o", "two/")
    assert chunks_by_device(report) == [0, 12]
    assert all(same_files(pair, f"one/{seed}.in.tif", f"two/{seed}.in.tif") for seed in range(12))


def test_a_trace_has_tracks_for_each_device(pair):
    report = pair.run(*BLUR, *TILES, "-o", "out.tif", "--trace", "trace.json")
    events = json.loads((pair.folder / "trace.json").read_text())["traceEvents"]
    tracks = {event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert {f"compute on device {device['index']}" for device in report["devices"]} <= tracks


def test_all_is_the_gpus_or_else_every_cpu(pair):
    listed = json.loads(pair.succeed("devices", "--json"))
    chosen = json.loads(pair.succeed("devices", "--json", "--device", "all"))
    gpus = [each for each in listed if each["type"] == "gpu"]
    assert chosen == (gpus or listed)


@pytest.mark.parametrize("fault", ["sleep 0", LOST_QUEUE])
def test_a_server_uses_both_and_outlives_one(server, millrace, fault):
    stage = {"mandelbrot": {"width": 760, "height": 570, "iterations": 50}}
    job = {"stages": [stage], "output": {"path": "a.tif", "tile": 64}}
    with injected_fault(server, fault, after=0):
        server.environment["POCL_DEVICES"] = "pthread pthread"
        server.device = both_cpus(millrace)
        report = server.start("--idle", 0.1).run(job | {"resources": {"chunk": "64x64"}})["report"]
    assert sum(chunks_by_device(report)) >= CHUNKS
    assert [count > 0 for count in chunks_by_device(report)] == [fault != LOST_QUEUE, True]
    if fault == LOST_QUEUE:
        until(lambda: "has spoiled one of the devices" in server.log())
