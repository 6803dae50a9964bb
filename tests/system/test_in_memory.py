"""Uncompressed outputs on tmpfs, which take another way into their file."""

import numpy as np
import pytest

from harness import FAILED
from pictures import Picture, noise


@pytest.mark.parametrize("tile", [0, 16, 512, 1024], ids="tile {}".format)
@pytest.mark.parametrize("chunk", ["auto", "333x77"])
def test_the_file_is_the_same_as_on_disk(millrace, in_memory, tile, chunk):
    picture = Picture(noise(1301, 703))
    for place in (millrace, in_memory):
        result = place.chain(picture, [], "--chunk", chunk, tile=tile)
        assert np.array_equal(result.samples, picture.samples)
    on_disk, mapped = ((place.folder / "out.tif").read_bytes() for place in (millrace, in_memory))
    assert mapped == on_disk


def test_no_room_is_an_error_and_not_a_signal(in_memory):
    in_memory.chain(Picture(noise(2048, 1024)), [])
    size = (in_memory.folder / "out.tif").stat().st_size
    in_memory.launcher = ["prlimit", f"--fsize={size - 10}"]
    in_memory.refuse(["job.yaml"], FAILED, "out.tif", "File too large")
