"""TIFFs that bend the rules as common writers do."""

import io
import json
import re

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage import color, data

from harness import FAILED
from reference.image import Tolerance
from tolerances import assert_close

PHOTO = data.astronaut()[100:164, 200:264]


def set_tags(path, **values):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name, value in values.items():
            tiff.pages.first.tags[name].overwrite(value)


def write_stream(path, stream, shape, **options):
    """A TIFF whose only tile or strip is `stream`. Its tags say deflate until they are set."""
    options = {"dtype": "uint8", "compression": "zlib", "metadata": None, **options}
    tifffile.imwrite(path, iter([stream]), shape=shape, **options)


def converted(millrace, *flags):
    millrace.run(millrace.job(), *flags)
    return millrace.read().samples


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_jfif_tiles_in_a_tiff_tagged_rgb(millrace, subsampling):
    stream = io.BytesIO()
    Image.fromarray(PHOTO).save(stream, "JPEG", subsampling=subsampling)
    write_jpeg_tile(millrace, stream.getvalue())
    np.testing.assert_array_equal(converted(millrace), Image.open(stream))


def write_jpeg_tile(millrace, stream):
    path = millrace.folder / "in.tif"
    write_stream(path, stream, PHOTO.shape, tile=(64, 64), photometric="rgb")
    set_tags(path, Compression=7)


def jpeg_with_restarts():
    return cv2.imencode(".jpg", PHOTO, [cv2.IMWRITE_JPEG_RST_INTERVAL, 2])[1].tobytes()


def with_stray_header_bytes(stream):
    return stream.replace(b"\xff\xda", b"xx\xff\xda", 1)


def with_padded_restarts(stream):
    header, marker, scan = stream.partition(b"\xff\xda")
    return header + marker + re.sub(rb"\xff[\xd0-\xd7]", lambda found: bytes(12) + found[0], scan)


@pytest.mark.parametrize("oddity", [with_stray_header_bytes, with_padded_restarts])
def test_a_harmless_oddity_in_a_jpeg_tile_is_read_and_hides_no_damage(millrace, oddity):
    sound = jpeg_with_restarts()
    write_jpeg_tile(millrace, oddity(sound))
    np.testing.assert_array_equal(converted(millrace), Image.open(io.BytesIO(sound)))
    last_restart = sound.rindex(b"\xff\xd6")
    write_jpeg_tile(millrace, oddity(sound[: last_restart + 20] + b"\xff\xd9"))
    millrace.refuse([millrace.job()], FAILED, "damaged", "premature end")


def test_rgb_streams_in_a_tiff_tagged_ycbcr(millrace):
    Image.fromarray(PHOTO).save(millrace.folder / "in.tif", compression="jpeg")
    expected = np.array(Image.open(millrace.folder / "in.tif"))
    set_tags(millrace.folder / "in.tif", PhotometricInterpretation=6)
    np.testing.assert_array_equal(converted(millrace), expected)


def srgb_of(lab):
    """Through D50 XYZ, with the matrix of sRGB's ICC profile."""
    to_xyz = [[0.43607, 0.38515, 0.14307], [0.22249, 0.71687, 0.06061], [0.01392, 0.09708, 0.71410]]
    linear = np.clip(color.lab2xyz(lab, "D50") @ np.linalg.inv(to_xyz).T, 0, 1)
    return np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)


@pytest.mark.parametrize("photometric", [8, 9])
@pytest.mark.parametrize(("sample_type", "step"), [("uint8", 1), ("uint16", 256)])
def test_lab_becomes_srgb(millrace, photometric, sample_type, step):
    lab = np.random.default_rng(1).integers([8, -20, -20], [16, 20, 20], (9, 11, 3)) * [
        20 / 3,
        1,
        1,
    ]
    lightest = 256 * step - 1 if photometric == 8 else 255 * step
    stored = np.rint(lab * [lightest / 100, step, step]).astype(int)
    stored[..., 1:] += 0 if photometric == 8 else 128 * step
    path = millrace.folder / "in.tif"
    tifffile.imwrite(path, stored.astype(sample_type), photometric="rgb", metadata=None)
    set_tags(path, PhotometricInterpretation=photometric)
    within = Tolerance(
        "The matrices agree to five digits, and the result is rounded.", absolute=0.003
    )
    assert_close(converted(millrace) / (256 * step - 1), srgb_of(lab), within)


def fax_stream(ink):
    stream = io.BytesIO()
    Image.fromarray(ink).save(stream, "TIFF", compression="group4", strip_size=2**30)
    with tifffile.TiffFile(io.BytesIO(stream.getvalue())) as tiff:
        [offset], [length] = tiff.pages.first.dataoffsets, tiff.pages.first.databytecounts
    return stream.getvalue()[offset : offset + length]


def write_fax(millrace, stream, shape):
    path = millrace.folder / "in.tif"
    write_stream(path, stream, shape, tile=shape, photometric="miniswhite")
    set_tags(path, Compression=4, BitsPerSample=1)


@pytest.mark.parametrize("missing_rows", [1, 5])
def test_a_fax_that_ends_cleanly_before_its_last_rows(millrace, missing_rows):
    ink = PHOTO[:-missing_rows, :, 0] > 150
    write_fax(millrace, fax_stream(ink), (64, 64))
    expected = np.pad(~ink, ((0, missing_rows), (0, 0)), constant_values=True) * 255
    np.testing.assert_array_equal(converted(millrace)[..., 0], expected)


def test_a_long_fax_strip_that_ends_early_is_streamed(millrace):
    ink = np.tile(PHOTO[..., 0] > 150, (64, 32))
    path = millrace.folder / "in.tif"
    Image.fromarray(ink).save(path, compression="group4", strip_size=2**30)
    set_tags(path, ImageLength=4099, RowsPerStrip=4099, PhotometricInterpretation=0)
    expected = np.pad(~ink, ((0, 3), (0, 0)), constant_values=True) * 255
    np.testing.assert_array_equal(converted(millrace, "--host-memory", "16M")[..., 0], expected)


@pytest.mark.parametrize("damage", ["cut", "zeros", "second mark"])
def test_a_damaged_fax_is_still_refused(millrace, damage):
    ink = PHOTO[..., 0] > 150
    whole, half = fax_stream(ink), fax_stream(ink[:32])
    streams = {
        "cut": whole[:-20],
        "zeros": whole[:40] + bytes(8) + whole[48:],
        "second mark": half + half,
    }
    write_fax(millrace, streams[damage], (64, 64))
    millrace.refuse([millrace.job()], FAILED, "damaged")


def test_a_qptiff_is_one_plane_of_named_channels_with_levels(millrace):
    channels = np.moveaxis(PHOTO, -1, 0).astype(np.uint16)

    def described(kind, name=""):
        root = "PerkinElmer-QPI-ImageDescription"
        body = f"<ImageType>{kind}</ImageType><Name>{name}</Name><Color>0,0,255</Color>"
        xml = f'<?xml version="1.0" encoding="utf-16"?><{root}>{body}</{root}>'
        return {"description": xml, "metadata": None}

    with tifffile.TiffWriter(millrace.folder / "in.qptiff") as tiff:
        for name, channel in zip(["DAPI", "FITC", "Cy5"], channels, strict=True):
            tiff.write(channel, **described("FullResolution", name))
        tiff.write(PHOTO[::4, ::4], **described("Thumbnail"))
        for channel in channels:
            tiff.write(channel[::2, ::2], **described("ReducedResolution"))
        tiff.write(PHOTO[:20], **described("Overview"))
        tiff.write(PHOTO[:9], **described("Label"))
    info = json.loads(millrace.succeed("info", "in.qptiff", "--json"))
    assert (info["planes"], info["levels"]) == (1, [[64, 64], [32, 32]])
    assert [band["name"] for band in info["band_metadata"]] == ["DAPI", "FITC", "Cy5"]
    for level in (0, 1):
        millrace.run("-i", "in.qptiff", f"-Ilevel={level}", "-o", "out.ome.tif")
        written = tifffile.imread(millrace.folder / "out.ome.tif")
        np.testing.assert_array_equal(written, channels[:, :: level + 1, :: level + 1])
