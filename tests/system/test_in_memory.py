"""Outputs on tmpfs, which take another way into their file."""

import subprocess

import numpy as np
import pytest

from harness import FAILED
from pictures import Picture, noise

BUDGETS = {"huge pages": "1G", "small windows": "32M"}


@pytest.mark.parametrize("tile", [0, 16, 512, 1024], ids="tile {}".format)
@pytest.mark.parametrize("chunk", ["auto", "333x77"])
@pytest.mark.parametrize("budget", BUDGETS.values(), ids=BUDGETS)
def test_the_file_is_the_same_as_on_disk(millrace, in_memory, tile, chunk, budget):
    picture = Picture(noise(1801, 1103))
    for place in (millrace, in_memory):
        result = place.chain(picture, [], "--chunk", chunk, "--host-memory", budget, tile=tile)
        assert np.array_equal(result.samples, picture.samples)
    on_disk, mapped = ((place.folder / "out.tif").read_bytes() for place in (millrace, in_memory))
    assert mapped == on_disk


def test_no_room_is_an_error_and_not_a_signal(in_memory):
    in_memory.chain(Picture(noise(2048, 1024)), [])
    size = (in_memory.folder / "out.tif").stat().st_size
    in_memory.launcher = ["prlimit", f"--fsize={size - 10}"]
    in_memory.refuse(["job.yaml"], FAILED, "out.tif", "File too large")


@pytest.mark.parametrize("budget", BUDGETS.values(), ids=BUDGETS)
def test_a_file_system_that_fills_up_is_an_error_and_not_a_signal(millrace, budget):
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    mount = "mount -t tmpfs -o size=7m tmpfs small"
    (millrace.folder / "small").mkdir()
    if subprocess.run([*own_mounts, "sh", "-c", mount], cwd=millrace.folder).returncode != 0:
        pytest.skip("this user may not mount a tmpfs")
    millrace.launcher = [*own_mounts, "sh", "-c", f'{mount} && exec "$@"', "sh"]
    millrace.write(Picture(noise(2048, 2048)))
    job = millrace.job(output={"path": "small/out.tif"})
    millrace.refuse([job, "--host-memory", budget], FAILED, "out.tif", "the disk is full")


@pytest.mark.parametrize("encoder", ["host", "device"])
def test_a_large_compressed_file_is_no_longer_than_on_disk(large, in_memory, encoder):
    picture = Picture(noise(4200, 2900) // 16)
    for place in (large, in_memory):
        result = place.chain(picture, [], compression="deflate", encoder=encoder)
        assert np.array_equal(result.samples, picture.samples)
    on_disk, mapped = ((place.folder / "out.tif").stat() for place in (large, in_memory))
    assert mapped.st_size == on_disk.st_size


def test_a_small_compressed_file_needs_no_more_room_than_its_size(in_memory):
    in_memory.write(Picture(np.zeros((3000, 4000, 3), np.uint8)))
    in_memory.launcher = ["prlimit", "--fsize=2000000"]
    in_memory.run(in_memory.job(output={"compression": "deflate"}))
    assert not in_memory.read().samples.any()
