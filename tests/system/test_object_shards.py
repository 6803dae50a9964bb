"""Labels and tables through shards and --resume."""

import json
import signal

import pytest
import tifffile

from fault_injection import injected_fault
from harness import FAILED, WRONG_JOB, assert_one_error
from objects import blobs
from sharding import assert_same, on_every_shard, step
from stacks import write

STAGES = [{"threshold": "otsu"}, "fill_holes", {"label": {"min_area": 9}}]
ROUNDS = 3


def write_job(millrace, name, stages=STAGES):
    outputs = [
        {"path": f"{name}.tif", "layout": "pyramid"},
        {"path": f"{name}.csv", "intensity": "input"},
        {"path": f"{name}.geojson"},
    ]
    job = {"input": "in.tif", "stages": stages, "outputs": outputs}
    (millrace.folder / f"{name}.yaml").write_text(json.dumps(job))
    return [f"{name}.yaml"]


def assert_as_one_run(millrace):
    millrace.run(*write_job(millrace, "one"))
    assert_same(millrace, "one.tif", "out.tif")
    for ending in ("csv", "geojson"):
        one, out = ((millrace.folder / f"{name}.{ending}").read_bytes() for name in ("one", "out"))
        is_same = one == out
        assert is_same
        assert one.count(b"\n") > 20


@pytest.mark.parametrize("shape", [(1100, 1030), (2, 3, 530, 100)])
def test_shards_give_the_files_of_one_run(millrace, shape):
    write(millrace, blobs(shape, 2), "TZYX"[-len(shape) :], tile=(128, 128))
    job = write_job(millrace, "out")
    for _ in range(ROUNDS):
        assert_one_error(millrace.attempt(*job, "--shard", "0/2"), FAILED, "millrace measure")
        reports = on_every_shard(millrace, "measure", job, 3)
        assert sum(each["items"][0]["chunks"] > 0 for each in reports) > 1
    on_every_shard(millrace, "run", job, 2)
    step(millrace, "merge", job)
    assert_as_one_run(millrace)


def test_shards_label_pages_of_different_sizes(millrace):
    for shape in [(600, 300), (300, 700), (300, 700)]:
        tifffile.imwrite(millrace.folder / "in.tif", blobs(shape, 2), append=True, metadata=None)
    job = write_job(millrace, "out")
    for _ in range(ROUNDS):
        on_every_shard(millrace, "measure", job, 2)
    on_every_shard(millrace, "run", job, 2)
    step(millrace, "merge", job)
    assert_as_one_run(millrace)


@pytest.mark.parametrize("stage", ["distance", "watershed"])
def test_a_stage_that_cannot_be_sharded_says_so_before_any_work(millrace, stage):
    write(millrace, blobs((40, 50)), "YX")
    job = write_job(millrace, "out", [stage])
    before = millrace.files()
    for command in (
        ["measure", "--shard", "0/2"],
        ["run", "--shard", "1/2"],
        ["submit", "--slurm", "--shards", "2", "--dry-run"],
    ):
        assert_one_error(millrace.call(command[0], *job, *command[1:]), WRONG_JOB, stage, "shards")
    assert millrace.files() == before


@pytest.mark.parametrize("share", [0.4, 0.9])
def test_a_killed_run_keeps_its_tiles(millrace, share):
    millrace.device = "cpu"
    write(millrace, blobs((2048, 2048)), "YX", tile=(128, 128))
    job = [*write_job(millrace, "out"), "--resume", "--chunk", "256x256", "--threads", "2"]
    whole = millrace.run(*write_job(millrace, "whole"), *job[1:])["items"][0]["chunks"]
    with injected_fault(millrace, f"signal {signal.SIGKILL:d}", after=int(share * whole)):
        assert millrace.attempt(*job).returncode == -signal.SIGKILL
    assert not (millrace.folder / "out.csv").exists()
    assert millrace.run(*job)["items"][0]["chunks"] < whole * (1 - share / 3)
    assert_as_one_run(millrace)
    assert millrace.run(*job)["items"][0]["status"] == "skipped"
