"""PNG's filters, chunks and checksums, in files that are put together here."""

import struct
import zlib

import numpy as np
import PIL.Image
import pytest

from chunks import png_chunk as chunk
from harness import FAILED
from pictures import noise

COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def filtered(samples):
    """Each row has the next of the five filters."""
    height, _, bands = samples.shape
    step = bands * samples.itemsize
    rows = samples.astype(samples.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1)
    padded = np.pad(rows.astype(int), [(1, 0), (step, 0)])
    left, above, corner = near = np.stack(
        [padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]]
    )
    paeth = np.choose(np.abs(left + above - corner - near).argmin(axis=0), near)
    kinds = np.arange(height)[:, None] % 5
    predicted = np.choose(kinds, [0 * left, left, above, (left + above) // 2, paeth])
    return np.hstack([kinds, rows - predicted]).astype(np.uint8).tobytes()


def png_of(samples, stream=None, piece_bytes=70_000, extra=b""):
    height, width, bands = samples.shape
    header = struct.pack(">IIBB3x", width, height, 8 * samples.itemsize, COLOUR_TYPES[bands])
    stream = stream or zlib.compress(filtered(samples))
    pieces = [b"", *(stream[at : at + piece_bytes] for at in range(0, len(stream), piece_bytes))]
    pixels = b"".join(chunk(b"IDAT", piece) for piece in pieces)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + extra + pixels + chunk(b"IEND", b"")


def read(millrace, png, *stages):
    (millrace.folder / "in.png").write_bytes(png)
    millrace.run(millrace.job(stages, input="in.png"))
    return millrace.read().samples


def test_pillow_reads_the_files_of_these_tests(millrace):
    samples = noise() // 32
    (millrace.folder / "in.png").write_bytes(png_of(samples))
    assert np.array_equal(PIL.Image.open(millrace.folder / "in.png"), samples)


@pytest.mark.parametrize("sample_type", ["uint8", "uint16"])
@pytest.mark.parametrize("bands", COLOUR_TYPES)
def test_every_filter_at_every_size_of_pixel(millrace, bands, sample_type):
    samples = noise(401, 703, bands, sample_type)
    samples[:350] %= 4  # For Paeth's ties.
    assert np.array_equal(read(millrace, png_of(samples)), samples)


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (37, 29)])
def test_matches_span_rows_and_chunks(millrace, size):
    width, height = size
    samples = np.tile(noise(width, 1, 1), (height, 1, 1))
    stream = zlib.compress((b"\0" + samples[0].tobytes()) * height)
    assert np.array_equal(read(millrace, png_of(samples, stream, piece_bytes=1)), samples)


def test_rows_above_a_crop_are_passed_over(millrace):
    samples = noise(2000, 900)
    crop = {"crop": {"x": 3, "y": 801, "width": 50, "height": 60}}
    assert np.array_equal(read(millrace, png_of(samples), crop), samples[801:861, 3:53])


def test_a_clear_colour_becomes_alpha(millrace):
    samples = noise(bands=1) // 64
    result = read(millrace, png_of(samples, extra=chunk(b"tRNS", b"\0\2")))
    assert np.array_equal(result, np.dstack([samples, 255 * (samples != 2)]))


@pytest.mark.parametrize("fault", ["surplus", "adler"])
def test_what_follows_the_last_row_does_not_count(millrace, fault):
    samples = noise()
    stream = zlib.compress(filtered(samples) + (b"more" if fault == "surplus" else b""))
    stream = stream[:-4] + b"sum?" if fault == "adler" else stream
    assert np.array_equal(read(millrace, png_of(samples, stream)), samples)


def damaged_files():
    samples = noise(200, 200)
    rows = filtered(samples)
    flipped = bytearray(png_of(samples, zlib.compress(rows + bytes(99_000), 0), 10**6))
    flipped[1000] ^= 1
    return [
        (flipped, "wrong checksum"),
        (png_of(samples, zlib.compress(rows[:-1])), "end too soon"),
        (png_of(samples, zlib.compress(rows)[:5000]), "end too soon"),
        (png_of(samples, zlib.compress(b"\5" + rows[1:])), "row 0 has an unknown filter"),
        (png_of(samples, b"no stream" * 99), "incorrect header check"),
    ]


def test_damage_is_named(millrace):
    for png, words in damaged_files():
        (millrace.folder / "in.png").write_bytes(png)
        millrace.refuse(["-i", "in.png", "-o", "out.tif"], FAILED, "in.png", "damaged", words)


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_few_bits_stretch_in_a_picture_only(millrace, bits):
    values = [0, 1, 2**bits - 1, 0, 1, 0, 1, 1]
    packed = int("".join(f"{value:0{bits}b}" for value in values), 2).to_bytes(bits, "big")
    (millrace.folder / "in.png").write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIB4x", 8, 1, bits))
        + chunk(b"IDAT", zlib.compress(b"\0" + packed))
        + chunk(b"IEND", b"")
    )
    for kind, gain in {"picture": 255 // (2**bits - 1), "measurement": 1, "labels": 1}.items():
        millrace.run(millrace.job(input={"path": "in.png", "kind": kind}))
        assert millrace.read().samples.ravel().tolist() == [gain * value for value in values]


def test_labels_keep_their_indices_palette_and_clear_entries(millrace):
    classes = PIL.Image.fromarray(noise(bands=1)[..., 0] % 3, "P")
    classes.putpalette(range(100, 109))
    classes.save(millrace.folder / "in.png", bits=2, transparency=b"\xff\x00\x80")
    assert millrace.run("-i", "in.png", "-I", "kind=labels", "-o", "out.png")["warnings"] == []
    result = PIL.Image.open(millrace.folder / "out.png")
    assert np.array_equal(result, classes)
    assert result.getpalette()[:9] == list(range(100, 109))
    assert result.info["transparency"] == b"\xff\x00\x80"


def test_apples_variant_is_refused_by_name(millrace):
    png = png_of(noise(bands=4))
    (millrace.folder / "in.png").write_bytes(png[:8] + chunk(b"CgBI", b"\x50\0\x20\2") + png[8:])
    assert "damaged" not in millrace.refuse(["-i", "in.png", "-o", "out.tif"], FAILED, "CgBI")
