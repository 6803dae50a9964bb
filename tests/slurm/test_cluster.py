"""`submit --slurm` on a real Slurm."""

import json
import os
import re
import signal
from contextlib import suppress

import pytest

from fault_injection import injected_fault
from harness import FAILED, HANG_S, assert_one_error, names_in
from pictures import Picture, noise
from serving import until
from sharding import assert_same

COG = ["-i", "in.tif", "-s", "gaussian_blur: 1", "-s", "stretch", "-O", "layout=cog"]
BATCH = ["-i", "*.tif", "-s", "stretch"]
WAIT = ["--slurm", "--shards", 3, "--wait"]


@pytest.fixture
def batch(millrace):
    for index in range(30):
        millrace.write(Picture(noise(100 + 9 * index, 200, seed=index) // 2), f"{index}.tif")
    millrace.run(*BATCH, "-o", "one/")
    return millrace


@pytest.fixture
def image(millrace):
    millrace.write(Picture(noise(6000, 5000) // 2), tile=(256, 256))
    millrace.run(*COG, "-o", "one.tif")
    return millrace


def assert_batch_is_same(batch):
    assert names_in(batch.folder / "out") == names_in(batch.folder / "one")
    for name in names_in(batch.folder / "one"):
        assert_same(batch, f"one/{name}", f"out/{name}")


def assert_image_is_same(image):
    is_same = (image.folder / "one.tif").read_bytes() == (image.folder / "out.tif").read_bytes()
    assert is_same
    assert not (image.folder / "out.tif.parts").exists()


def submit_and_requeue(millrace, cluster, job, launches):
    """Has the first task of `run` that gets so far killed and requeued. Returns its log."""
    marker = millrace.folder / "stopped"
    millrace.environment["FAULT_ONCE"] = str(marker)
    with (
        injected_fault(millrace, f"signal {signal.SIGSTOP:d}", after=launches),
        millrace.start("submit", *job, *WAIT) as client,
    ):
        try:
            process, task = until(lambda: marker.exists() and marker.read_text().split())
            cluster.call("scontrol", "requeue", task)
            with suppress(ProcessLookupError):
                os.kill(int(process), signal.SIGKILL)
            _, errors = client.communicate(timeout=HANG_S)
        finally:
            client.kill()
    assert client.returncode == 0, errors
    log = (millrace.folder / f"slurm-{task}.out").read_text()
    assert log.count("running on") == 2
    return log


def test_a_batch_equals_one_run_even_with_a_requeue(batch, cluster):
    log = submit_and_requeue(batch, cluster, [*BATCH, "-o", "out/"], launches=12)
    assert re.search("skipped .*already up to date", log)
    assert_batch_is_same(batch)


def test_a_stretched_cog_equals_one_run(image):
    record = json.loads(image.succeed("submit", *COG, "-o", "out.tif", *WAIT, "--json"))
    steps = [job["step"] for job in record["jobs"]]
    assert steps == ["measure, round 1", "measure, round 2", "run", "merge"]
    assert record["failures"] == []
    assert_image_is_same(image)


def test_and_so_it_does_with_a_requeue(image, cluster):
    submit_and_requeue(image, cluster, [*COG, "-o", "out.tif", "--chunk", "256x256"], launches=200)
    assert_image_is_same(image)


def test_failed_shards_are_named_and_the_same_command_does_what_is_left(batch):
    good = (batch.folder / "7.tif").read_bytes()
    (batch.folder / "7.tif").write_bytes(bytes(len(good)))
    process = batch.call("submit", *BATCH, "-o", "out/", *WAIT)
    assert process.returncode == FAILED
    [(shard, task)] = re.findall(r"run: shard (\d) \(job (\S+)\) ended as FAILED", process.stderr)
    assert task.endswith(f"_{shard}")
    assert "7.tif" in (batch.folder / f"slurm-{task}.out").read_text()

    written = (batch.folder / "out/8.tif").stat().st_ctime_ns
    (batch.folder / "7.tif").write_bytes(good)
    batch.succeed("submit", *BATCH, "-o", "out/", *WAIT)
    assert (batch.folder / "out/8.tif").stat().st_ctime_ns == written
    assert_batch_is_same(batch)


def test_a_failure_of_measure_ends_the_later_steps(millrace):
    millrace.write(Picture(noise(1100, 1100)), tile=(256, 256), compression="zlib")
    content = bytearray((millrace.folder / "in.tif").read_bytes())
    content[5000:5100] = bytes(100)
    (millrace.folder / "in.tif").write_bytes(content)
    process = millrace.call("submit", "-i", "in.tif", "-s", "stretch", "-o", "out.tif", *WAIT)
    assert process.returncode == FAILED
    assert re.findall(r"measure: shard (\d)", process.stderr) == ["0"]
    assert not (millrace.folder / "out.tif").exists()


def test_a_task_keeps_to_the_memory_that_it_is_granted(batch):
    batch.write(Picture(noise(3000, 3000)), "in.tif")
    job = ["-i", "in.tif", "-s", "gaussian_blur: 9", "-o", "out.tif"]
    array = batch.succeed("submit", *job, *WAIT, "--", "--mem=16M").split()[0]
    log = (batch.folder / f"slurm-{array}_0.out").read_text()
    [(device, unit)] = re.findall(r"peak memory ([\d.]+) (\w+) device", log)
    assert unit == "KiB" or float(device) <= 16 / 4


def test_what_sbatch_refuses_is_passed_on(batch, cluster):
    process = batch.call("submit", *BATCH, "-o", "out/", *WAIT, "--", "--partition=none")
    assert_one_error(process, FAILED, "sbatch failed", "invalid partition")
    assert not cluster.call("squeue", "--noheader", "--states=pending")


def test_more_shards_than_an_array_holds(batch):
    flags = ["--slurm", "--shards", 7, "--wait", "--json"]
    record = json.loads(batch.succeed("submit", *BATCH, "-o", "out/", *flags))
    assert [job["step"] for job in record["jobs"]] == ["run", "run", "run", "merge"]
    assert_batch_is_same(batch)
