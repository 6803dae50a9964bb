"""A batch in shards, which share it out by files."""

import pytest

from harness import FAILED, names_in
from pictures import Picture, noise
from sharding import assert_same, on_every_shard, step

JOB = ["-i", "*.tif", "-s", "stretch"]
SIDES = [900, 60, 500, 500, 400, 300, 60, 500, 700]


@pytest.fixture
def batch(millrace):
    for index, side in enumerate(SIDES):
        millrace.write(Picture(noise(side, side, seed=index)), f"{index}.tif")
    return millrace


def inputs_of(report):
    return [item["input"] for item in report["items"]]


def test_shards_take_each_file_once_and_are_balanced_by_size(batch):
    batch.run(*JOB, "-o", "one/")
    assert step(batch, "measure", [*JOB, "-o", "out/"], "--shard", "0/3")["items"] == []
    shares = [inputs_of(report) for report in on_every_shard(batch, "run", [*JOB, "-o", "out/"], 3)]
    assert sorted(name for share in shares for name in share) == names_in(batch.folder / "one")
    sizes = [sum((batch.folder / name).stat().st_size for name in share) for share in shares]
    assert max(sizes) < 1.2 * min(sizes)
    for name in names_in(batch.folder / "one"):
        assert_same(batch, f"one/{name}", f"out/{name}")
    step(batch, "merge", [*JOB, "-o", "out/"])


def test_outputs_beside_the_inputs_do_not_change_the_shares(batch):
    reports = on_every_shard(batch, "run", [*JOB, "-o", "{stem}_clean.tif"], 12)
    assert sorted(len(report["items"]) for report in reports) == [0] * 3 + [1] * len(SIDES)
    assert len(list(batch.folder.glob("*_clean.tif"))) == len(SIDES)


def test_merge_names_the_outputs_that_no_shard_has_written(batch):
    done = inputs_of(step(batch, "run", [*JOB, "-o", "out/"], "--shard", "0/2"))
    process = batch.call("merge", *JOB, "-o", "out/")
    assert process.returncode == FAILED
    for name in (f"{index}.tif" for index in range(len(SIDES))):
        assert (f"no shard has written out/{name}" in process.stderr) == (name not in done)


def test_merge_tells_of_outputs_that_are_not_known_to_be_this_jobs(batch):
    batch.run(*JOB, "-o", "out/")
    (batch.folder / "out/1.tif").write_text("older")
    [warning] = step(batch, "merge", [*JOB, "-o", "out/"])["warnings"]
    assert "out/1.tif has no record" in warning
    assert "another job" in batch.call("merge", *JOB, "-s", "gamma: 2", "-o", "out/").stderr


def test_one_image_that_is_no_tiff_goes_whole_to_the_first_shard(batch):
    job = ["-i", "0.tif", "-o", "out.png"]
    assert [len(report["items"]) for report in on_every_shard(batch, "run", job, 2)] == [1, 0]
    assert "cannot be made in parts" in batch.attempt(*job, "--shard", "1/2").stderr
    step(batch, "merge", job)
