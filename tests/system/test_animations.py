"""The frames of GIF, WebP and PNG animations are whole planes, and are each decoded once."""

import re
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from chunks import PNG_SIGNATURE, png_chunk
from harness import FAILED
from pictures import noise

KEEP, CLEAR, RESTORE = range(3)
NAMES = ["in.gif", "in.webp", "in.png"]


def write_animation(path, count, size=32):
    """Each frame changes one patch of the frame before. Returns the frames."""
    frames = [noise(size, size) // 64 * 80]
    for index in range(1, count):
        frames.append(frames[-1].copy())
        at = index % (size - 6)
        frames[-1][at : at + 6, at : at + 6] = noise(6, 6, seed=index) // 64 * 80
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, lossless=True, kmin=0, kmax=0, method=0)
    return np.array(frames)


def planes_of(millrace, name, *stages, **keys):
    millrace.run(millrace.job(stages, input={"path": name, **keys}))
    with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
        return np.array([page.asarray() for page in tiff.pages])


@pytest.mark.parametrize("name", NAMES)
def test_patches_give_whole_planes(millrace, name):
    frames = write_animation(millrace.folder / name, 12)
    assert np.array_equal(planes_of(millrace, name)[..., :3], frames)
    assert np.array_equal(planes_of(millrace, name, page=7)[0, ..., :3], frames[7])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kept", [0.45, 0.8, 0.98])
def test_a_cut_animation_is_refused(millrace, name, kept):
    path = millrace.folder / name
    write_animation(path, 10)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    millrace.refuse([millrace.job(input=name)], FAILED, name, "cut off")


def test_only_a_still_gif_may_lack_its_end_mark(millrace):
    path = millrace.folder / "in.gif"
    frames = write_animation(path, 1)
    path.write_bytes(path.read_bytes()[:-1])
    assert np.array_equal(planes_of(millrace, "in.gif")[..., :3], frames)
    path.write_bytes(path.read_bytes()[:-20])
    millrace.refuse([millrace.job(input="in.gif")], FAILED, "ends in frame 1")
    write_animation(path, 5)
    path.write_bytes(path.read_bytes()[:-1])
    millrace.refuse([millrace.job(input="in.gif")], FAILED, "no end mark after frame 5")


def bytes_read():
    """By this process, and by the children that it has waited for."""
    return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])


@pytest.mark.parametrize("name", NAMES)
def test_the_file_is_read_a_few_times_however_many_frames_it_has(millrace, name):
    path = millrace.folder / name

    def cost(count):
        first, *rest = (Image.fromarray(noise(96, 96, seed=seed)) for seed in range(count))
        first.save(path, save_all=True, append_images=rest, lossless=True, method=0)
        job = millrace.job(input=name)
        before = bytes_read()
        millrace.run(job)
        return bytes_read() - before

    cost(2)  # Fills the cache of compiled kernels.
    start_up = cost(2)
    assert cost(60) - start_up < 12 * path.stat().st_size


def apng_of(frames, still=None):
    """A frame is its samples, its x and y, its disposal, and whether it is blended."""

    def stream(samples):
        rows = samples.astype(samples.dtype.newbyteorder(">"))
        return zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))

    canvas = frames[0][0] if still is None else still
    height, width, bands = canvas.shape
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[bands]
    chunks = [
        (b"IHDR", struct.pack(">IIBB3x", width, height, 8 * canvas.itemsize, colour_type)),
        (b"acTL", struct.pack(">II", len(frames), 0)),
        *([] if still is None else [(b"IDAT", stream(still))]),
    ]
    numbers = iter(range(2 * len(frames)))
    for index, (samples, x, y, disposal, blends) in enumerate(frames):
        place = (next(numbers), samples.shape[1], samples.shape[0], x, y)
        chunks.append((b"fcTL", struct.pack(">5I2H2B", *place, 1, 10, disposal, blends)))
        if index == 0 and still is None:
            chunks.append((b"IDAT", stream(samples)))
        else:
            chunks.append((b"fdAT", struct.pack(">I", next(numbers)) + stream(samples)))
    return PNG_SIGNATURE + b"".join(png_chunk(*chunk) for chunk in [*chunks, (b"IEND", b"")])


@pytest.mark.parametrize("sample_type", ["uint8", "uint16"])
def test_a_png_frame_is_blended_and_disposed_of_as_it_says(millrace, sample_type):
    gain = np.iinfo(sample_type).max // 255

    def row(*pixels):
        return (gain * np.array([pixels])).astype(sample_type)

    grey, faint, clear = (100, 255), (200, 51), (0, 0)
    frames = [
        (row(grey, grey, grey), 0, 0, KEEP, False),
        (row(faint), 0, 0, RESTORE, True),
        (row(faint), 1, 0, CLEAR, False),
        (row(clear, faint, faint), 0, 0, KEEP, True),
    ]
    (millrace.folder / "in.png").write_bytes(apng_of(frames, still=row(faint, faint, faint)))
    mixed = (120, 255)
    expected = [(grey, grey, grey), (mixed, grey, grey), (grey, faint, grey), (grey, faint, mixed)]
    assert np.array_equal(planes_of(millrace, "in.png"), [row(*each) for each in expected])


def test_an_opaque_png_gains_alpha_if_a_frame_leaves_pixels_clear(millrace):
    grey = np.full((1, 2, 1), 9, np.uint8)
    frames = [(grey, 0, 0, CLEAR, False), (grey[:, :1], 1, 0, KEEP, True)]
    (millrace.folder / "in.png").write_bytes(apng_of(frames))
    assert planes_of(millrace, "in.png").tolist() == [[[[9, 255], [9, 255]]], [[[0, 0], [9, 255]]]]
