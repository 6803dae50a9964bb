"""Lazy images as Dask arrays, and jobs on a cluster of two local workers."""

import contextlib
import fcntl
import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import millrace as mr
from harness import names_in
from helpers import Recording, assert_same, capped, write_tiled
from pictures import noise

distributed = pytest.importorskip("distributed")

# The stretch of a blurred image takes two rounds of measuring.
JOB = {"stages": [{"gaussian_blur": 3}, "stretch"], "output": {"layout": "cog", "tile": 128}}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster) as connected,
    ):
        yield connected


def test_to_dask_measures_once_and_computes_only_the_chunks_asked_for():
    array = Recording(noise(2048, 2048, 1)[..., 0] // 2)
    expected = mr.asarray(array.samples).stretch().numpy()
    chunked = mr.asarray(array).stretch().to_dask(512)
    assert (chunked.chunksize, chunked.dtype, array.keys) == ((512, 512), np.uint8, [])
    assert_same(chunked[:1024].compute(scheduler="threads"), expected[:1024])
    assert array.samples_read == 1.5 * array.samples.size


def test_each_plane_of_a_stack_has_its_own_statistics():
    stack = noise(30, 120, 3).reshape(2, 3, 20, 30, 3) // np.uint8([1, 2, 4])[:, None, None, None]
    image = mr.asarray(stack).stretch()
    assert_same(image.to_dask((7, 16)).compute(scheduler="threads"), image.numpy())


def test_to_dask_and_back_under_tight_caps():
    Image.fromarray(noise(1500, 1000)).save("in.png")
    with capped(8), pytest.importorskip("dask").config.set(scheduler="threads"):
        median = mr.open("in.png").median(1)
        assert median.to_dask().chunksize == (1000, 1500, 3)
        assert_same(mr.asarray(median.to_dask((200, 750))).median(1), median.median(1).numpy())


def test_to_dask_on_a_cluster(client):
    image = mr.open(write_tiled("in.tif", noise(600, 500))).median(1)
    assert_same(client.compute(image.to_dask(256)).result(), image.numpy())


def test_a_batch_on_a_cluster(client):
    for index in range(3):
        write_tiled(f"{index}.tif", noise(seed=index))
    report = mr.run({}, input="?.tif", output="out/{stem}.png", client=client, shards=8)
    assert [len(shard["items"]) for shard in report["shards"]] == [1, 1, 1]
    assert_same(Image.open("out/2.png"), noise(seed=2))


def test_a_workers_error_reaches_the_client(client):
    write_tiled("in.tif", noise(600, 500))
    Path("in.tif").write_bytes(Path("in.tif").read_bytes()[:-100] + bytes(100))
    with pytest.raises(mr.RunError, match=r"in\.tif"):
        mr.run({}, input="in.tif", output="out.tif", client=client)
    assert not Path("out.tif").exists()


class KillOnce(distributed.WorkerPlugin):
    """Kills the first worker that holds an unfinished part open, in the middle of its shard."""

    name = "kill once"

    def __init__(self, folder):
        self.folder = folder

    def transition(self, key, start, finish, **details):
        if finish == "executing" and key.startswith("millrace_run"):
            threading.Thread(target=self.watch, daemon=True).start()

    def watch(self):
        while not (self.folder / "killed").exists():
            for descriptor in Path("/proc/self/fd").iterdir():
                with contextlib.suppress(OSError):
                    target = str(descriptor.readlink())
                    flags = fcntl.fcntl(int(descriptor.name), fcntl.F_GETFL)
                    if ".parts/" in target and flags & os.O_ACCMODE != os.O_RDONLY:
                        (self.folder / "killed").touch(exist_ok=False)
                        os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("kills", [False, True])
def test_two_workers_give_one_runs_pixels(client, tmp_path, kills):
    write_tiled("in.tif", noise(2000, 1500))
    mr.run(JOB, input="in.tif", output="one.tif")
    if kills:
        client.register_plugin(KillOnce(tmp_path))
    report = mr.run(JOB, input="in.tif", output="two.tif", client=client, shards=4)
    assert len(report["shards"]) == 4
    assert names_in(Path()) == ["in.tif", *["killed"] * kills, "one.tif", "two.tif"]
    with tifffile.TiffFile("one.tif") as one, tifffile.TiffFile("two.tif") as two:
        assert len(one.pages) > 2
        for expected, actual in zip(one.pages, two.pages, strict=True):
            assert_same(actual.asarray(), expected.asarray())
