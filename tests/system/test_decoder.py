"""`decoder: device`, which must give the host's pixels and the host's errors."""

import io
import json
import subprocess

import numpy as np
import PIL.Image
import pytest
import tifffile

from harness import FAILED, WRONG_JOB
from pictures import Picture, noise

ON_DEVICE = ("-I", "decoder=device")
ON_HOST = ("-I", "decoder=host")
RAW = ("-O", "compression=none", "-o", "out.tif")


def scene(width, height, bands=3, sample_type="uint8"):
    """Waves with grain, beside a flat patch and a patch of noise."""
    y, x, band = np.ogrid[:height, :width, :bands]
    grain = np.random.default_rng(1).integers(0, 6, (height, width, bands))
    samples = 60 + 50 * np.sin(x / 17 + band) * np.cos(y / 11) + grain
    samples[: height // 3, : width // 2] = 9
    samples[-height // 4 :, : width // 3] = grain[-height // 4 :, : width // 3] * 20
    scale = 1 if sample_type == "uint8" else 101.25
    return (samples * scale).astype(sample_type)


def translate(millrace, samples, *options, name="in.tif"):
    millrace.write(Picture(samples), "plain.tif")
    flags = [word for option in options for word in ("-co", option)]
    subprocess.run(
        ["gdal_translate", "-q", *flags, "plain.tif", name], cwd=millrace.folder, check=True
    )


def same_both_ways(millrace, name, *flags):
    """Returns the report of the run on the device."""
    assert millrace.run("-i", name, *ON_HOST, *RAW, *flags)["items"][0]["decoders"] == ["host"]
    expected = millrace.read().samples
    report = millrace.run("-i", name, *ON_DEVICE, *RAW, *flags)
    assert millrace.read().samples.tobytes() == expected.tobytes()
    assert report["warnings"] == []
    assert report["items"][0]["decoders"] == ["device"]
    return report


def host_decodes(millrace):
    """The blocks that the host decoded in the last run with `--trace trace.json`."""
    events = json.loads((millrace.folder / "trace.json").read_text())["traceEvents"]
    reads = [event["args"] for event in events if event.get("cat") == "read"]
    return [read for read in reads if "compressed blocks" not in read.values()]


TILES = ("TILED=YES", "BLOCKXSIZE=64", "BLOCKYSIZE=48")


@pytest.mark.parametrize(
    ("sample_type", "bands", "options"),
    [
        ("uint8", 3, ["COMPRESS=DEFLATE", "PREDICTOR=2", *TILES]),
        ("uint8", 4, ["COMPRESS=DEFLATE", "BLOCKYSIZE=7"]),
        ("uint16", 2, ["COMPRESS=DEFLATE", "PREDICTOR=2", "ENDIANNESS=BIG", "BLOCKYSIZE=1"]),
        ("float32", 3, ["COMPRESS=DEFLATE", "PREDICTOR=3", "INTERLEAVE=BAND", *TILES]),
        ("uint8", 3, ["COMPRESS=LZW", "PREDICTOR=2", "INTERLEAVE=BAND", "BLOCKYSIZE=50"]),
        ("float64", 1, ["COMPRESS=LZW", "PREDICTOR=3", *TILES]),
        ("uint8", 3, ["COMPRESS=JPEG", "PHOTOMETRIC=YCBCR", *TILES]),
        ("uint8", 3, ["COMPRESS=JPEG", "PHOTOMETRIC=YCBCR", "BLOCKYSIZE=32"]),
        ("uint8", 3, ["COMPRESS=JPEG", "JPEGTABLESMODE=0", "INTERLEAVE=BAND", *TILES]),
        ("uint8", 4, ["COMPRESS=JPEG", "JPEGTABLESMODE=3", *TILES]),
        ("uint8", 1, ["COMPRESS=JPEG", "BLOCKYSIZE=8"]),
    ],
)
def test_the_device_decodes_every_block_of_gdals_files(millrace, sample_type, bands, options):
    translate(millrace, scene(301, 203, bands, sample_type), *options)
    report = same_both_ways(millrace, "in.tif", "--chunk", "100x70", "--trace", "trace.json")
    assert host_decodes(millrace) == []
    assert report["items"][0]["decoded_ratio"] == 1
    assert report["busy_s"]["decode"] > 0


@pytest.mark.parametrize(
    "stage", ["gaussian_blur: 9", "rotate: 90", "rotate: 31", "crop: 70", "stretch", "pad: 300"]
)
def test_any_order_of_reads_works_in_a_small_cache(millrace, stage):
    translate(millrace, scene(1000, 700), "COMPRESS=LZW", *TILES)
    flags = ["-s", stage, "--device-memory", "2MiB", "-O", "tile=64"]
    report = same_both_ways(millrace, "in.tif", *flags)
    assert report["memory"]["device_peak_bytes"] <= 2 << 20


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_a_jpeg_file_is_decoded_in_several_batches(millrace, subsampling):
    PIL.Image.fromarray(scene(2001, 1503)).save(millrace.folder / "in.jpg", subsampling=subsampling)
    flags = ["--device-memory", "10MiB", "-O", "tile=64", "--trace", "trace.json"]
    same_both_ways(millrace, "in.jpg", *flags)
    assert host_decodes(millrace) == []
    assert (millrace.folder / "trace.json").read_text().count("compressed blocks") > 2
    expected = np.asarray(PIL.Image.open(millrace.folder / "in.jpg"))
    assert np.array_equal(millrace.read().samples, expected)


def test_the_host_decodes_the_blocks_that_the_device_does_not_take(millrace):
    samples = scene(256, 192)
    samples[:48, :128] = 0
    translate(millrace, samples, "COMPRESS=DEFLATE", "SPARSE_OK=YES", *TILES)
    same_both_ways(millrace, "in.tif", "--trace", "trace.json")
    assert len(host_decodes(millrace)) == 2
    assert np.array_equal(millrace.read().samples, samples)


def test_the_host_takes_over_a_jpeg_that_the_device_refuses(millrace):
    path = millrace.folder / "in.jpg"
    PIL.Image.fromarray(scene(2001, 1503)).save(path)
    # Bytes of 0xFF may come before any marker, but the device takes them for damage.
    path.write_bytes(path.read_bytes()[:-2] + b"\xff\xff\xd9")
    flags = ["--device-memory", "10MiB", "-O", "tile=64", "--trace", "trace.json"]
    same_both_ways(millrace, "in.jpg", *flags)
    assert host_decodes(millrace) != []


@pytest.mark.parametrize("codec", ["DEFLATE", "LZW", "JPEG"])
def test_a_damaged_tile_gets_the_hosts_error(millrace, codec):
    translate(millrace, scene(301, 203), f"COMPRESS={codec}", *TILES)
    path = millrace.folder / "in.tif"
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        middle = page.dataoffsets[13] + page.databytecounts[13] // 2
    data = bytearray(path.read_bytes())
    data[middle : middle + 40] = b"\xff\xd3" * 20
    path.write_bytes(data)
    errors = [
        millrace.refuse(["-i", "in.tif", *decoder, *RAW], FAILED, "tile 13")
        for decoder in (ON_HOST, ON_DEVICE)
    ]
    assert errors[0] == errors[1]


def test_damage_below_the_image_in_a_jpeg_tile_gets_the_hosts_error(millrace):
    translate(millrace, scene(64, 60), "COMPRESS=JPEG", *TILES)
    path = millrace.folder / "in.tif"
    with tifffile.TiffFile(path) as tiff:
        end = tiff.pages.first.dataoffsets[1] + tiff.pages.first.databytecounts[1]
    data = bytearray(path.read_bytes())
    data[end - 8 : end - 6] = b"\xff\xd9"
    path.write_bytes(data)
    for decoder in (ON_HOST, ON_DEVICE):
        millrace.refuse(["-i", "in.tif", *decoder, *RAW], FAILED, "tile 1")


def test_a_jpeg_tiles_own_tables_are_not_used_for_the_next_tile(millrace):
    translate(millrace, scene(128, 48, 1), "COMPRESS=JPEG", *TILES)
    millrace.run("-i", "in.tif", *RAW)
    expected = millrace.read().samples[:, 64:]
    path = millrace.folder / "in.tif"
    tile = io.BytesIO()
    PIL.Image.fromarray(scene(64, 48, 1)[..., 0]).save(tile, "JPEG", quality=20)
    offset = path.stat().st_size
    path.write_bytes(path.read_bytes() + tile.getvalue())
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        page = tiff.pages.first
        page.tags["TileOffsets"].overwrite((offset, page.dataoffsets[1]))
        page.tags["TileByteCounts"].overwrite((tile.tell(), page.databytecounts[1]))
    same_both_ways(millrace, "in.tif", "--threads", "1")
    assert np.array_equal(millrace.read().samples[:, 64:], expected)


def test_the_headers_of_many_small_jpeg_tiles_keep_to_the_hosts_cap(millrace):
    tiles = ("TILED=YES", "BLOCKXSIZE=16", "BLOCKYSIZE=16")
    translate(millrace, scene(1024, 1024, 1), "COMPRESS=JPEG", *tiles)
    flags = [
        "--host-memory",
        "4MiB",
        "--chunk",
        "256x256",
        "-O",
        "tile=256",
        "--trace",
        "trace.json",
    ]
    same_both_ways(millrace, "in.tif", *flags)
    batches = (millrace.folder / "trace.json").read_text().count("compressed blocks")
    assert 64 * 64 / batches * 5000 < 4 << 20


def test_a_cut_off_jpeg_gets_the_hosts_error(millrace):
    path = millrace.folder / "in.jpg"
    PIL.Image.fromarray(scene(301, 203)).save(path)
    path.write_bytes(path.read_bytes()[:-900])
    millrace.refuse(["-i", "in.jpg", *ON_DEVICE, *RAW], FAILED, "cut off or damaged")


@pytest.mark.parametrize("name", ["raw.tif", "progressive.jpg", "turned.jpg", "in.png"])
def test_a_file_that_the_device_cannot_take_is_an_error(millrace, name):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    options = {"progressive.jpg": {"progressive": True}, "turned.jpg": {"exif": exif}}
    PIL.Image.fromarray(noise(40, 30)).save(millrace.folder / name, **options.get(name, {}))
    millrace.refuse(["-i", name, *ON_DEVICE, *RAW], WRONG_JOB, "cannot decode", name)
    assert millrace.run("-i", name, *RAW)["items"][0]["decoders"] == ["host"]


def test_a_budget_with_no_room_for_the_decoder_leaves_it_to_the_host(millrace):
    translate(millrace, scene(1024, 1024), "COMPRESS=LZW", "BLOCKYSIZE=512")
    report = millrace.run("-i", "in.tif", *ON_DEVICE, *RAW, "--device-memory", "1MiB")
    assert ["more room" in warning for warning in report["warnings"]] == [True]
    assert report["items"][0]["decoders"] == ["host"]


def test_auto_takes_the_device_only_on_a_gpu_and_for_enough_tiles(millrace):
    for side, is_enough in ((100, False), (3000, True)):
        translate(millrace, scene(side, side, 1), "COMPRESS=LZW", "TILED=YES")
        job = ["-i", "in.tif", *RAW, "--threads", "2"]
        report = millrace.run(*job)
        on_device = is_enough and report["devices"][0]["type"] == "gpu"
        assert report["items"][0]["decoders"] == ["device" if on_device else "host"]
        plan = millrace.succeed("plan", *job, "--device", millrace.device)
        assert ("decodes  in.tif on the device" in plan) == on_device


def test_two_inputs_and_the_planes_of_a_stack_each_have_their_decoder(millrace):
    planes = np.stack([scene(150, 100, 1)[..., 0] + index for index in range(3)])
    tifffile.imwrite(
        millrace.folder / "a.tif", planes, compression="zlib", photometric="minisblack"
    )
    tifffile.imwrite(millrace.folder / "b.tif", planes[::-1], photometric="minisblack")
    inputs = {"a": {"path": "a.tif", "decoder": "device"}, "b": "b.tif"}
    report = millrace.run(millrace.job([{"expr": "a + b"}], inputs=inputs))
    assert report["items"][0]["decoders"] == ["device", "host"]
    assert np.array_equal(tifffile.imread(millrace.folder / "out.tif"), planes + planes[::-1])


def page_bytes(path):
    with tifffile.TiffFile(path) as tiff:
        return [page.asarray().tobytes() for page in tiff.pages]


def test_device_and_host_agree_on_the_public_files(millrace, real_files):
    suffixes = {".tif", ".tiff", ".svs", ".jpg", ".jpeg", ".btf"}
    output = millrace.folder / "out.tif"
    decoded = 0
    for path in sorted(each for each in real_files.rglob("*") if each.suffix.lower() in suffixes):
        job = ["-i", path, "-I", "orient=false", *RAW]
        on_device = millrace.attempt(*job, *ON_DEVICE, "--report", "report.json")
        if "the device cannot decode" in on_device.stderr:
            continue
        written = page_bytes(output) if on_device.returncode == 0 else None
        decoded += millrace.report()["items"][0]["decoders"] == ["device"]
        on_host = millrace.attempt(*job, *ON_HOST)
        assert on_host.stderr == on_device.stderr, path
        assert written is None or written == page_bytes(output), path
    assert decoded >= 30
