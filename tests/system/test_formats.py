"""The formats that are not TIFF: frames, depths, turns, slides and refusals."""

import json
import struct
import subprocess

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from geo import NORTH_UP, gdal, open_raster, write_raster
from harness import FAILED
from pictures import Picture, noise
from reference.image import Tolerance
from tolerances import assert_close

RANDOM = np.random.default_rng(1)


def pixels_of(millrace, name, *flags, **keys):
    millrace.run(millrace.job(input={"path": name, **keys}), *flags)
    return tifffile.imread(millrace.folder / "out.tif")


def info_of(millrace, name):
    return json.loads(millrace.succeed("info", name, "--json"))


def vips(millrace, *arguments):
    subprocess.run(["vips", *arguments], cwd=millrace.folder, check=True)


@pytest.mark.parametrize("name", ["in.gif", "in.webp"])
def test_frames_are_planes(millrace, name):
    frames = RANDOM.integers(0, 4, (3, 20, 30, 3), np.uint8) * 80
    first, *rest = map(Image.fromarray, frames)
    first.save(millrace.folder / name, save_all=True, append_images=rest, lossless=True)
    assert info_of(millrace, name)["planes"] == 3
    assert (pixels_of(millrace, name)[..., :3] == frames).all()
    assert (pixels_of(millrace, name, page=2)[..., :3] == frames[2]).all()


@pytest.mark.parametrize(("bands", "sample_type"), [(1, "uint16"), (3, "uint8"), (4, "uint16")])
def test_a_png_of_many_blocks_is_one_stream_whatever_the_threads(millrace, bands, sample_type):
    samples = noise(701, 903, bands, sample_type)
    millrace.write(Picture(samples, last_band="unassalpha" if bands == 4 else None))
    millrace.run("-i", "in.tif", "-o", "one.png", "--threads", 1)
    millrace.run("-i", "in.tif", "-o", "many.png", "--threads", 8, "--chunk", "300x77")
    png = (millrace.folder / "many.png").read_bytes()
    assert png == (millrace.folder / "one.png").read_bytes()
    assert png.count(b"IDAT") > 4
    # libpng checks the stream's checksum too.
    read = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED).reshape(samples.shape)
    assert np.array_equal(read[..., [2, 1, 0, 3][:bands]] if bands > 1 else read, samples)


def test_a_gif_is_written_with_a_warning(millrace):
    pixels = RANDOM.integers(0, 4, (20, 30, 3), np.uint8) * 80
    tifffile.imwrite(millrace.folder / "in.tif", pixels)
    messages = millrace.attempt("-i", "in.tif", "-o", "out.gif").stderr
    if "it has no gifsave" in messages:
        pytest.skip("this libvips was built without its GIF saver")
    assert "colours beyond 255" in messages
    assert np.array_equal(Image.open(millrace.folder / "out.gif").convert("RGB"), pixels)


@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_a_large_jpeg_is_reoriented_in_a_small_budget(millrace, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    small = Image.fromarray(RANDOM.integers(0, 256, (30, 50, 3), np.uint8))
    small.resize((4501, 3003)).save(millrace.folder / "in.jpg", exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(millrace.folder / "in.jpg")))
    assert np.array_equal(pixels_of(millrace, "in.jpg", "--host-memory", "36MiB"), upright)
    (millrace.folder / "out.tif").unlink()


def test_jpeg_2000_keeps_15_bit_values_and_its_georeferencing(millrace):
    pixels = RANDOM.integers(0, 2**15, (1, 300, 200), np.uint16)
    write_raster(millrace.folder / "in.tif", pixels)
    options = ["NBITS=15", "REVERSIBLE=YES", "QUALITY=100", "BLOCKXSIZE=64", "BLOCKYSIZE=64"]
    paths = [str(millrace.folder / name) for name in ("in.jp2", "in.tif")]
    gdal.Translate(*paths, format="JP2OpenJPEG", creationOptions=options)
    assert (pixels_of(millrace, "in.jp2") == pixels[0]).all()
    assert info_of(millrace, "in.jp2")["white"] == 2**15 - 1
    result = open_raster(millrace.folder / "out.tif")
    assert result.GetGeoTransform() == NORTH_UP
    assert result.GetSpatialRef().GetAuthorityCode(None) == "32618"


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("name", ["in.avif", "in.heic", "in.jxl"])
def test_a_deep_photograph_is_stretched_and_a_measurement_is_not(millrace, name, bits):
    white = 2**bits - 1
    stored = np.repeat(np.uint16([0, 600, white]), 32)[None, :, None] * np.ones((64, 1, 3), "u2")
    stretched = np.rint(stored * (65535 / white))
    cv2.imwrite(str(millrace.folder / "in.png"), stretched.astype(np.uint16))
    command = {
        "in.avif": f"avifenc -s 10 --min 0 --max 0 -d {bits} in.png in.avif",
        "in.heic": f"vips copy in.png in.heic[bitdepth={bits},lossless]",
        "in.jxl": f"cjxl -d 0 -e 1 --override_bitdepth={bits} in.png in.jxl",
    }[name]
    subprocess.run(command.split(), cwd=millrace.folder, check=True, capture_output=True)
    picture = pixels_of(millrace, name)
    within = Tolerance(
        "HEIF passes through YCbCr, which may cost one level.", absolute=65535 / white + 1
    )
    assert_close(picture, stretched, within)
    assert info_of(millrace, name)["white"] == 65535
    assert np.array_equal(
        pixels_of(millrace, name, kind="measurement"), np.rint(picture * (white / 65535))
    )


@pytest.mark.parametrize(
    ("dtype", "bands"), [("uint8", 1), ("uint8", 4), ("uint16", 2), ("uint16", 3), ("uint16", 4)]
)
def test_jpeg_xl_is_read_exactly(millrace, dtype, bands):
    pixels = RANDOM.integers(1, np.iinfo(dtype).max, (33, 47, bands), dtype).squeeze()
    tifffile.imwrite(
        millrace.folder / "in.tif",
        pixels,
        photometric="rgb" if bands > 2 else "minisblack",
        extrasamples=[2] if bands % 2 == 0 else None,
    )
    vips(millrace, "copy", "in.tif", "in.jxl[lossless,effort=1]")
    assert np.array_equal(pixels_of(millrace, "in.jxl"), pixels)


def test_pnm_of_1_and_12_bits(millrace):
    bits = RANDOM.integers(0, 2, (5, 11)).astype(bool)
    Image.fromarray(bits).save(millrace.folder / "in.pbm")
    assert (pixels_of(millrace, "in.pbm") == bits * 255).all()
    (millrace.folder / "in.pgm").write_bytes(b"P5\n2 1\n4095\n\x0f\xff\0\1")
    assert pixels_of(millrace, "in.pgm").tolist() == [[4095, 1]]
    assert info_of(millrace, "in.pgm")["white"] == 4095


@pytest.mark.parametrize("highest", [1, 15, 100, 255, 1000, 65535])
@pytest.mark.parametrize(("magic", "bands"), [("P2", 1), ("P3", 3), ("P5", 1), ("P6", 3)])
def test_pnm_of_any_maximum_as_text_or_binary(millrace, magic, bands, highest):
    stored = RANDOM.integers(0, highest, (7, 9, bands), endpoint=True).squeeze()
    if magic in ("P2", "P3"):
        body = "\r\n".join(" \t".join(map(str, row.ravel())) for row in stored).encode()
    else:
        body = stored.astype(">u2" if highest > 255 else "u1").tobytes()
    (millrace.folder / "in.pnm").write_bytes(f"{magic}\n# 1 2\n9 7\n{highest}\n".encode() + body)
    shades = np.floor(stored * max(255, highest) / highest + 0.5)
    assert np.array_equal(pixels_of(millrace, "in.pnm"), shades)
    if highest < 255:
        assert np.array_equal(pixels_of(millrace, "in.pnm", kind="measurement"), stored)


@pytest.mark.parametrize("space", ["", " "])
def test_a_text_bitmap_needs_no_spaces(millrace, space):
    bits = RANDOM.integers(0, 2, (90, 71))
    rows = "\n".join(space.join(map(str, row)) for row in bits)
    (millrace.folder / "in.pbm").write_text(f"P1\n71 90\n{rows}")
    assert np.array_equal(pixels_of(millrace, "in.pbm"), 255 * (1 - bits))
    assert np.array_equal(pixels_of(millrace, "in.pbm", kind="measurement"), bits)


@pytest.mark.parametrize("samples", ["100 200 30", "1 2 3 x", "1 2 3 256", "1 2 3 -4"])
def test_a_text_sample_that_is_missing_or_wrong_is_named(millrace, samples):
    (millrace.folder / "in.pgm").write_text(f"P2 2 2 255\n{samples}\n")
    millrace.refuse([millrace.job(input="in.pgm")], FAILED, "damaged", "sample 4 of 4")


def bmp_of(width, height, bits, rows, table=b"", compression=0):
    start = 54 + len(table)
    sizes = struct.pack("<I4xIIiiHH", start + len(rows), start, 40, width, height, 1, bits)
    colours = len(table) // 4 if bits <= 8 else 0
    return b"BM" + sizes + struct.pack("<II8xI4x", compression, len(rows), colours) + table + rows


@pytest.mark.parametrize(
    ("mode", "read_as"), [("1", "L"), ("L", "L"), ("P", "RGB"), ("RGB", "RGB"), ("RGBA", "RGBA")]
)
def test_bmp_of_each_depth(millrace, mode, read_as):
    image = Image.fromarray(noise(45, 31, 4)).convert("RGB" if mode == "P" else mode).convert(mode)
    image.save(millrace.folder / "in.bmp", dpi=(300, 300))
    assert np.array_equal(pixels_of(millrace, "in.bmp"), image.convert(read_as))
    assert Image.open(millrace.folder / "out.tif").info["dpi"] == (300, 300)
    if mode == "P":
        assert np.array_equal(pixels_of(millrace, "in.bmp", kind="labels"), image)


RED, BLUE = [255, 0, 0], [0, 0, 255]
RED_AND_BLUE_TABLE = b"\0\0\xff\0\xff\0\0\0"


@pytest.mark.parametrize(
    ("bmp", "expected"),
    [
        (bmp_of(1, -2, 24, b"\7\7\7\0\x09\x09\x09\0"), [[[7, 7, 7]], [[9, 9, 9]]]),
        (bmp_of(2, 1, 32, b"\0\0\xff\0\xff\0\0\0"), [[RED, BLUE]]),
        (bmp_of(2, 1, 16, b"\0\x7c\x1f\0"), [[RED, BLUE]]),
        (bmp_of(2, 1, 4, b"\x01\0\0\0", RED_AND_BLUE_TABLE), [[RED, BLUE]]),
        (bmp_of(3, 1, 8, b"\2\0\1\1\0\1", RED_AND_BLUE_TABLE, 1), [[RED, RED, BLUE]]),
    ],
    ids=["grey and downwards", "32 bits with no alpha", "16 bits", "4 bits", "run lengths"],
)
def test_rarer_kinds_of_bmp(millrace, bmp, expected):
    (millrace.folder / "in.bmp").write_bytes(bmp)
    millrace.run(millrace.job(input="in.bmp"))
    assert millrace.read().samples.tolist() == expected
    (millrace.folder / "in.bmp").write_bytes(bmp[:-4])
    millrace.refuse([millrace.job(input="in.bmp")], FAILED, "cut off")


@pytest.fixture
def slide(millrace):
    """The levels of a Trestle slide, which only OpenSlide reads."""
    full = RANDOM.integers(0, 256, (768, 1280, 3), np.uint8)
    levels = [full, full[::2, ::2]]
    with tifffile.TiffWriter(millrace.folder / "in[1].tif") as file:
        for pixels in levels:
            file.write(
                pixels,
                tile=(128, 128),
                software="MedScan 3",
                description="Background Color=FFFFFF;OverlapsXY= 0 0 0 0",
                metadata=None,
                resolution=(0.5, 0.5),  # Trestle's are µm a pixel.
                extratags=[(34675, 7, 7, b"profile")],
            )
    return levels


def test_a_slide_is_rgb_with_its_levels_pixel_size_and_profile(millrace, slide):
    info = info_of(millrace, "in[1].tif")
    assert info["format"] == "trestle slide"
    assert info["levels"] == [[1280, 768], [640, 384]]
    assert info["pixel_size_um"] == [0.5, 0.5]
    assert np.array_equal(pixels_of(millrace, "in[1].tif", "--threads", "4"), slide[0])
    assert np.array_equal(pixels_of(millrace, "in[1].tif", level=1), slide[1])
    result = info_of(millrace, "out.tif")
    assert (result["pixel_size_um"], result["icc_profile_bytes"]) == ([1, 1], 7)
    job = millrace.job(input={"path": "in[1].tif", "level": 2})
    millrace.refuse([job], FAILED, "no level 2")


@pytest.mark.parametrize(
    ("name", "keys", "words"),
    [
        ("in.png", {"level": 1}, "no level 1"),
        ("in.gif", {"palette": "index"}, "`palette: index` is not supported for a GIF"),
        ("in.mrxs", {}, "OpenSlide cannot read"),
    ],
)
def test_what_a_file_cannot_give_is_refused(millrace, name, keys, words):
    form = "JPEG" if name == "in.mrxs" else None
    Image.new("RGB", (9, 9)).save(millrace.folder / name, form)
    millrace.refuse([millrace.job(input={"path": name, **keys})], FAILED, name, words)


def test_info_shows_the_metadata(millrace):
    def edit(dataset):
        dataset.GetRasterBand(1).SetDescription("height")
        dataset.GetRasterBand(1).SetScale(0.5)

    write_raster(millrace.folder / "in.tif", edit=edit)
    info = info_of(millrace, "in.tif")
    assert info["georeferencing"]["crs"] == "EPSG:32618"
    assert info["georeferencing"]["transform"] == list(NORTH_UP)
    assert info["band_metadata"] == [{"name": "height", "scale": 0.5, "offset": 0, "unit": None}]
    text = millrace.succeed("info", "in.tif")
    assert all(words in text for words in ["EPSG:32618", "pixels of 10 by -10", "height"])
