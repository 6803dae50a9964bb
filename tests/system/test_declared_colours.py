"""Colours that a file declares by number or by gamma, and profiles that do not fit their image."""

import io
import struct
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageCms

from chunks import add_png_chunks, png_chunks
from pictures import Picture, noise
from profiles import cmyk_profile, embedding, grey_profile, profile_of, rgb_profile
from reference.image import Tolerance
from tolerances import assert_close

TWO_LEVELS = Tolerance("Little CMS converts in 8 bits: two levels near white.", absolute=0.015)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
PIXELS = noise(32, 32) // 2 + 80
PRIMARIES = {
    1: [(0.64, 0.33), (0.30, 0.60), (0.15, 0.06)],
    9: [(0.708, 0.292), (0.170, 0.797), (0.131, 0.046)],
    12: [(0.68, 0.32), (0.265, 0.69), (0.15, 0.06)],
}
D65 = (0.3127, 0.3290)


def pq(signal):
    root = signal ** (32 / 2523)
    ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
    return np.minimum(10_000 / 203 * ratio ** (8192 / 1305), 1)


CURVES = {
    1: lambda signal: ((signal + 0.099) / 1.099) ** (1 / 0.45),
    4: lambda signal: signal**2.2,
    8: lambda signal: signal,
    13: lambda signal: ((signal + 0.055) / 1.055) ** 2.4,
    16: pq,
}
"""From a sample to light. The straight parts near black lie below every sample of these tests."""


def to_xyz(primaries):
    *colours, white = (np.array([x, y, 1 - x - y]) / y for x, y in [*PRIMARIES[primaries], D65])
    return np.transpose(colours) * np.linalg.solve(np.transpose(colours), white)


def assert_colours(path, primaries, transfer):
    """Compares the colours that the file's profile gives, as linear sRGB."""
    image = Image.open(path)
    assert np.array_equal(image, PIXELS)
    shown = ImageCms.profileToProfile(image, io.BytesIO(image.info["icc_profile"]), SRGB)
    matrix = np.linalg.solve(to_xyz(1), to_xyz(primaries))
    expected = np.clip(CURVES[transfer](PIXELS / 255) @ matrix.T, 0, 1)
    assert_close(CURVES[13](np.asarray(shown) / 255), expected, TWO_LEVELS)


def write_png(millrace, *chunks):
    Image.fromarray(PIXELS).save(millrace.folder / "in.png")
    add_png_chunks(millrace.folder / "in.png", *chunks)


def write_with_codes(millrace, name, primaries, transfer):
    write_png(millrace, (b"cICP", bytes([primaries, transfer, 0, 1])))
    if name == "in.avif":
        command = ["avifenc", "-l", "-s", "10", "--cicp", f"{primaries}/{transfer}/0", "in.png"]
        subprocess.run([*command, name], cwd=millrace.folder, check=True, capture_output=True)


@pytest.mark.parametrize("name", ["in.png", "in.avif"])
@pytest.mark.parametrize("codes", [(12, 13), (9, 1), (1, 8), (12, 4), (9, 16)], ids=str)
def test_code_points_become_a_profile(millrace, name, codes):
    write_with_codes(millrace, name, *codes)
    millrace.run(millrace.job(input=name))
    assert_colours(millrace.folder / "out.tif", *codes)


@pytest.mark.parametrize("name", ["in.png", "in.avif"])
@pytest.mark.parametrize("codes", [(1, 13), (2, 2)], ids=str)
def test_srgb_needs_no_profile(millrace, name, codes):
    write_with_codes(millrace, name, *codes)
    millrace.run(millrace.job(input=name))
    assert profile_of(millrace.folder / "out.tif") is None


LINEAR = (b"gAMA", struct.pack(">I", 100_000))
P3 = (b"cHRM", struct.pack(">8I", *(round(1e5 * v) for xy in [D65, *PRIMARIES[12]] for v in xy)))


def test_a_pngs_gamma_and_chromaticities_become_a_profile(millrace):
    write_png(millrace, LINEAR, P3)
    assert millrace.run(millrace.job(input="in.png"))["warnings"] == []
    assert_colours(millrace.folder / "out.tif", 12, 8)


def chunks_after(millrace, *flags):
    millrace.run("-i", "in.png", "-o", "out.png", *flags)
    chunks = png_chunks((millrace.folder / "out.png").read_bytes())
    return [chunk for chunk in chunks if chunk[0] not in (b"IHDR", b"IDAT", b"IEND")]


@pytest.mark.parametrize(
    "chunks",
    [[LINEAR, P3], [(b"gAMA", struct.pack(">I", 45455))], [(b"cICP", b"\x09\x10\0\1"), LINEAR]],
)
def test_a_png_keeps_its_colour_chunks_until_its_colours_are_converted(millrace, chunks):
    write_png(millrace, *chunks)
    assert chunks_after(millrace, "-s", "resize: 0.5") == chunks
    assert [kind for kind, _ in chunks_after(millrace, "-s", "icc: srgb")] == [b"iCCP"]


@pytest.mark.parametrize("name", ["out.png", "out.jpg", "out.tif", "out.webp"])
@pytest.mark.parametrize(
    ("bands", "profile"),
    [(1, SRGB.tobytes()), (1, cmyk_profile()), (3, grey_profile(1.8)), (3, cmyk_profile())],
    ids=["grey as sRGB", "grey as CMYK", "RGB as grey", "RGB as CMYK"],
)
def test_a_profile_of_another_colour_space_is_not_written(millrace, name, bands, profile):
    millrace.write(Picture(PIXELS[..., :bands]), **embedding(profile))
    millrace.run("-i", "in.tif", "-o", name)
    assert not Image.open(millrace.folder / name).info.get("icc_profile")


@pytest.mark.parametrize(
    ("profile", "name"),
    [(rgb_profile(1), "out.png"), (rgb_profile(1), "out.webp"), (grey_profile(1), "out.avif")],
    ids=["RGB to PNG", "RGB to WebP", "grey to AVIF"],
)
def test_grey_keeps_its_tone_curve_in_a_profile_that_fits(millrace, profile, name):
    millrace.write(Picture(np.full((32, 32, 1), 64, np.uint8)), **embedding(profile))
    assert millrace.run("-i", "in.tif", "-o", name)["warnings"] == []
    millrace.run(millrace.job(input=name))
    image = Image.open(millrace.folder / "out.tif")
    written = io.BytesIO(image.info["icc_profile"])
    shown = np.asarray(ImageCms.profileToProfile(image, written, SRGB, outputMode="RGB"))
    assert_close(CURVES[13](shown / 255), 64 / 255, TWO_LEVELS)
