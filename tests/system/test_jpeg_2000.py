"""JPEG 2000 of every layout, depth and meaning of its bands, as OpenJPEG's encoder writes it."""

import json
import re
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile

from geo import gdal, write_raster
from harness import FAILED
from pictures import noise
from profiles import profile_of, rgb_profile
from reference.image import Tolerance
from tolerances import assert_close


def encode(millrace, planes, *options, bits=8):
    """Returns a lossless codestream. Later planes may be half the size of the first."""
    height, width = planes[0].shape
    steps = ":".join("1x1" if plane.shape == (height, width) else "2x2" for plane in planes)
    sign = "s" if planes[0].dtype.kind == "i" else "u"
    (millrace.folder / "in.rawl").write_bytes(b"".join(plane.tobytes() for plane in planes))
    form = f"{width},{height},{len(planes)},{bits},{sign}@{steps}"
    command = ["opj_compress", "-i", "in.rawl", "-o", "in.j2k", "-F", form, "-n", "3", "-mct", "0"]
    subprocess.run([*command, *options], cwd=millrace.folder, check=True, capture_output=True)
    return (millrace.folder / "in.j2k").read_bytes()


def planes_of(samples):
    return list(np.moveaxis(samples, 2, 0))


def box(kind, content):
    return struct.pack(">I4s", len(content) + 8, kind) + content


def named_colours(number):
    return box(b"colr", struct.pack(">B2xI", 1, number))


def jp2_of(codestream, *header):
    start = box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
    return start + box(b"jp2h", b"".join(header)) + box(b"jp2c", codestream)


def read(millrace, contents, **keys):
    (millrace.folder / "in.jp2").write_bytes(contents)
    millrace.run(millrace.job(input={"path": "in.jp2", **keys}))
    return millrace.read()


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-d 23,19",
        "-d 23,19 -t 32,32",
        "-d 700,901 -t 48,100 -T 690,870",
        "-t 64,1100",
        "-t 32,32 -TP R -p RPCL",
    ],
)
def test_any_origin_and_tiling_gives_the_same_pixels(millrace, options):
    samples = noise(70, 1300)
    codestream = encode(millrace, planes_of(samples), *options.split())
    assert np.array_equal(read(millrace, codestream).samples, samples)


def tile_parts(codestream):
    """The main header, and the parts."""
    first = at = codestream.index(b"\xff\x90\0\x0a")
    parts = []
    while codestream[at : at + 2] == b"\xff\x90":
        parts.append(codestream[at : at + int.from_bytes(codestream[at + 6 : at + 10], "big")])
        at += len(parts[-1])
    return codestream[:first], parts


def test_parts_of_tiles_may_interleave_and_leave_their_count_out(millrace):
    samples = noise(70, 1100)
    header, parts = tile_parts(encode(millrace, planes_of(samples), "-t", "32,64", "-TP", "R"))
    parts = [part[:11] + b"\0" + part[12:] for part in sorted(parts, key=lambda part: part[10])]
    assert np.array_equal(read(millrace, header + b"".join(parts) + b"\xff\xd9").samples, samples)
    (millrace.folder / "in.jp2").write_bytes(header + b"".join(parts[:-5]))
    millrace.refuse([millrace.job(input="in.jp2")], FAILED, "cut off")


def test_a_file_cut_between_tiles_is_refused(millrace):
    header, parts = tile_parts(encode(millrace, planes_of(noise()), "-t", "32,32"))
    (millrace.folder / "in.jp2").write_bytes(header + b"".join(parts[:-1]))
    millrace.refuse([millrace.job(input="in.jp2")], FAILED, "cut off")


@pytest.mark.parametrize(
    ("bands", "sample_type", "bits"),
    [(2, "uint8", 8), (4, "uint8", 8), (4, "uint16", 12), (13, "uint16", 16), (1, "int16", 16)],
)
def test_every_band_has_its_stored_values(millrace, bands, sample_type, bits):
    samples = noise(bands=bands, sample_type=sample_type) >> (-bits % 8)
    result = read(
        millrace, jp2_of(encode(millrace, planes_of(samples), bits=bits), named_colours(16))
    )
    np.testing.assert_array_equal(result.samples, samples, strict=True)
    assert result.last_band in (None, "unspecified")


def test_few_bits_stretch_in_a_picture_only(millrace):
    samples = noise(bands=1) >> 4
    codestream = encode(millrace, planes_of(samples), bits=4)
    assert np.array_equal(read(millrace, codestream).samples, 17 * samples)
    assert np.array_equal(read(millrace, codestream, kind="measurement").samples, samples)


def test_boxes_give_the_order_of_bands_alpha_a_profile_and_a_resolution(millrace):
    samples = noise(bands=4)
    roles = box(b"cdef", struct.pack(">13H", 4, 0, 1, 0, 1, 0, 3, 2, 0, 2, 3, 0, 1))
    profile = box(b"colr", b"\2\0\0" + rgb_profile())
    resolution = box(b"res ", box(b"resc", struct.pack(">4H2b", 2, 1, 4, 1, 6, 6)))
    contents = jp2_of(encode(millrace, planes_of(samples)), profile, roles, resolution)
    result = read(millrace, contents)
    assert np.array_equal(result.samples, samples[..., ::-1])
    assert result.last_band == "unassalpha"
    assert profile_of(millrace.folder / "out.tif") == rgb_profile()
    assert json.loads(millrace.succeed("info", "in.jp2", "--json"))["pixel_size_um"] == [0.25, 0.5]


def test_coarse_chroma_becomes_rgb(millrace):
    luma, blue, red = noise(64, 1100, 1)[..., 0], *planes_of(noise(32, 550, 2))
    result = read(millrace, jp2_of(encode(millrace, [luma, blue, red]), named_colours(18)))
    blue, red = (np.kron(plane - 128.0, np.ones((2, 2))) for plane in (blue, red))
    rgb = (
        np.dstack([1.402 * red, -0.344136 * blue - 0.714136 * red, 1.772 * blue]) + luma[..., None]
    )
    within = Tolerance("The result is rounded, and a tie may go either way.", absolute=0.5 + 1e-9)
    assert_close(result.samples, rgb.clip(0, 255), within)


@pytest.mark.parametrize("has_palette", [False, True])
@pytest.mark.parametrize("box_option", ["GMLJP2=NO", "GeoJP2=NO"])
def test_georeferencing_makes_a_measurement_or_labels(millrace, box_option, has_palette):
    colours = [(0, 0, 0), (200, 10, 30), (5, 150, 250)]

    def add_palette(dataset):
        table = gdal.ColorTable()
        for index, colour in enumerate(colours):
            table.SetColorEntry(index, colour)
        dataset.GetRasterBand(1).SetColorTable(table)

    codes = noise(bands=1)[..., 0] % 3
    write_raster(millrace.folder / "in.tif", codes[None], edit=add_palette if has_palette else None)
    paths = [str(millrace.folder / name) for name in ("in.jp2", "in.tif")]
    options = ["REVERSIBLE=YES", "QUALITY=100", box_option]
    gdal.Translate(*paths, format="JP2OpenJPEG", creationOptions=options)
    contents = (millrace.folder / "in.jp2").read_bytes()
    kind = json.loads(millrace.succeed("info", "in.jp2", "--json"))["kind"]
    assert kind == ("labels" if has_palette else "measurement")
    assert np.array_equal(read(millrace, contents).samples[..., 0], codes)
    if has_palette:
        with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
            assert np.array_equal(tiff.pages.first.colormap.T[:3] >> 8, colours)
        picture = read(millrace, contents, kind="picture")
        assert np.array_equal(picture.samples, np.array(colours)[codes])


def decompressed(millrace, level=0):
    """The components of in.jp2, which must be a bare codestream, as opj_decompress gives them."""
    folder = millrace.folder
    (folder / "peer.j2k").write_bytes((folder / "in.jp2").read_bytes())
    command = ["opj_decompress", "-i", "peer.j2k", "-o", "peer.pgx", "-r", str(level)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    planes = []
    for path in sorted(folder.glob("peer_*.pgx")):
        header, _, values = path.read_bytes().partition(b"\n")
        bits, width, height = map(int, header.split()[-3:])
        planes.append(np.frombuffer(values, ">u2" if bits > 8 else "u1").reshape(height, width))
    return planes


def blocks_of(millrace):
    """The size of the blocks of in.jp2, which must be a source that all threads can read."""
    found = re.search(r"(\d+) x (\d+), read in any order", millrace.succeed("info", "in.jp2"))
    return int(found[1]), int(found[2])


@pytest.mark.parametrize(
    "options",
    [
        "-p LRCP -r 40,10,1 -b 16,16",
        "-p RLCP -r 40,10,1 -c [64,64] -SOP -EPH",
        "-p RPCL -c [64,32] -d 37,101 -PLT",
        "-p PCRL -r 20,5 -c [128,128],[32,32] -t 300,200 -d 37,101 -T 5,9 -TLM",
        "-p CPRL -r 20,1 -c [64,64] -t 128,128 -TP C -TLM -PLT",
        "-POC T1=0,0,1,2,3,CPRL/T1=2,0,1,3,3,RLCP",
        "-M 1 -r 30,7,3,1 -b 32,32",
        "-M 62 -r 30,1 -b 32,32",
        "-I -b 4,4 -n 7 -mct 1",
        "-I -r 10 -t 99,77 -ROI c=1,U=4",
    ],
)
@pytest.mark.parametrize("size", [(2100, 70), (70, 2100)], ids=["wide", "tall"])
def test_windows_and_levels_of_any_coding_are_those_of_a_whole_decode(millrace, options, size):
    codestream = encode(millrace, planes_of(noise(*size)), *options.split())
    for level in (0, 1):
        actual = read(millrace, codestream, level=level).samples
        assert np.array_equal(actual, np.dstack(decompressed(millrace, level)))
    width, height = blocks_of(millrace)
    assert width * height < size[0] * size[1] / 2


def test_the_irreversible_filter_is_exact_at_the_edge_of_a_window(millrace):
    # OpenJPEG's own decoding of these windows leaves out code-blocks that they depend on.
    planes = planes_of(noise(1100, 64, 1, "uint16"))
    actual = read(millrace, encode(millrace, planes, "-I", "-n", "6", "-b", "4,4", bits=16)).samples
    assert np.array_equal(actual, np.dstack(decompressed(millrace)))


def test_a_subsampled_sample_may_lie_in_another_tile(millrace):
    # Every other tile starts between two samples of the second band, and the last has none.
    fine, coarse = noise(100, 1090, 1)[..., 0], noise(50, 545, 1)[..., 0]
    codestream = encode(millrace, [fine, coarse], "-t", "33,33")
    expected = np.dstack([fine, coarse.repeat(2, 0).repeat(2, 1)])
    assert np.array_equal(read(millrace, codestream).samples, expected)


def segment(marker, content):
    return struct.pack(">2H", marker, len(content) + 2) + content


def tile_part(tile, place, count, packets, header=b""):
    length = 14 + len(header) + len(packets)
    start = segment(0xFF90, struct.pack(">HI2B", tile, length, place, count))
    return start + header + b"\xff\x93" + packets


def packets_of(part):
    """The header and the body of each packet in a tile-part that was written with -SOP -EPH."""
    packets = [packet[2:].partition(b"\xff\x92") for packet in part.split(b"\xff\x91\0\4")[1:]]
    return [(header + end, body) for header, end, body in packets]


def joined(header, parts):
    return header + b"".join(parts) + b"\xff\xd9"


@pytest.mark.parametrize("marker", ["PPM", "PPT"])
def test_packet_headers_may_be_packed_apart_from_interleaved_parts(millrace, marker):
    samples = noise(150, 100)
    options = ["-t", "64,64", "-TP", "R", "-SOP", "-EPH"]
    main, parts = tile_parts(encode(millrace, planes_of(samples), *options))
    packed, moved = b"", []
    for part in sorted(parts, key=lambda part: part[10]):
        headers, bodies = (b"".join(each) for each in zip(*packets_of(part), strict=True))
        packed += struct.pack(">I", len(headers)) + headers
        own = segment(0xFF61, b"\0" + headers) if marker == "PPT" else b""
        moved.append(tile_part(part[5], part[10], part[11], bodies, own))
    if marker == "PPM":
        main += segment(0xFF60, b"\1" + packed[9:]) + segment(0xFF60, b"\0" + packed[:9])
    assert np.array_equal(read(millrace, joined(main, moved)).samples, samples)


def test_a_tile_may_have_its_own_coding_and_so_fewer_levels(millrace):
    samples = noise(128, 64)
    main, parts = tile_parts(encode(millrace, planes_of(samples), "-t", "64,64"))
    options = ["-t", "64,64", "-n", "2", "-b", "8,8", "-r", "9,1", "-p", "CPRL"]
    other_main, other = tile_parts(encode(millrace, planes_of(samples), *options))
    coding = other_main[other_main.index(b"\xff\x52") :]
    codestream = joined(main, [parts[0], tile_part(1, 0, 1, other[1][14:], coding)])
    assert np.array_equal(read(millrace, codestream).samples, samples)
    assert json.loads(millrace.succeed("info", "in.jp2", "--json"))["levels"] == [
        [128, 64],
        [64, 32],
    ]


def test_a_level_has_gdals_pixels_and_covers_the_same_ground(millrace):
    write_raster(millrace.folder / "in.tif", noise(601, 523, 1, "uint16").transpose(2, 0, 1))
    paths = [str(millrace.folder / name) for name in ("in.jp2", "in.tif")]
    options = ["REVERSIBLE=YES", "QUALITY=100", "RESOLUTIONS=3", "BLOCKXSIZE=256", "BLOCKYSIZE=256"]
    gdal.Translate(*paths, format="JP2OpenJPEG", creationOptions=options)
    assert "601 x 523, 301 x 262, 151 x 131\n" in millrace.succeed("info", "in.jp2")

    report = millrace.run(millrace.job(input={"path": "in.jp2", "level": 1}))
    assert report["decoded_bytes"] == 301 * 262 * 2
    full, level = gdal.Open(paths[0]), gdal.Open(str(millrace.folder / "out.tif"))
    overview = full.GetRasterBand(1).GetOverview(0).ReadAsArray()
    # GDAL may round the size of an overview down.
    assert np.array_equal(level.ReadAsArray()[: len(overview), : len(overview[0])], overview)
    x, across, _, y, _, down = full.GetGeoTransform()
    expected = (x, across * (601 / 301), 0, y, 0, down * (523 / 262))
    assert level.GetGeoTransform() == expected

    job = millrace.job(input={"path": "in.jp2", "level": 3})
    millrace.refuse([job], FAILED, "there is no level 3; it has levels 0 to 2")


def test_a_level_has_larger_pixels(millrace):
    resolution = box(b"res ", box(b"resc", struct.pack(">4H2b", 2, 1, 4, 1, 6, 6)))
    read(millrace, jp2_of(encode(millrace, planes_of(noise(64, 32))), resolution), level=2)
    assert json.loads(millrace.succeed("info", "out.tif", "--json"))["pixel_size_um"] == [1, 2]


MEASURE = """
import json, pathlib, resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
read = int(pathlib.Path("/proc/self/io").read_text().split()[1])
resident = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
pathlib.Path("usage.json").write_text(json.dumps({"read": read, "resident": resident}))
"""


def measured_run(millrace, job, *flags):
    """The report of a run, with the bytes that its process has `read` and had `resident`."""
    millrace.launcher = [sys.executable, "-c", MEASURE]
    report = millrace.run(job, *flags)
    millrace.launcher = []
    return report | json.loads((millrace.folder / "usage.json").read_text())


def overhead(millrace, stages=(), *flags):
    """What a process reads and holds for a small TIFF, once its kernels are compiled."""
    tifffile.imwrite(millrace.folder / "in.tif", np.zeros((600, 600), "uint16"))
    job = millrace.job(stages)
    millrace.run(job, *flags)
    return measured_run(millrace, job, *flags)


def repeated_tile(millrace, side, columns):
    """Writes a square in.jp2 whose tiles are all alike, and returns its samples."""
    tile = noise(side, side, 1, "uint16")
    main, [part] = tile_parts(encode(millrace, planes_of(tile), bits=16))
    main = main[:8] + struct.pack(">2I", side * columns, side * columns) + main[16:]
    parts = [tile_part(index, 0, 1, part[14:]) for index in range(columns**2)]
    (millrace.folder / "in.jp2").write_bytes(joined(main, parts))
    return np.tile(tile, (columns, columns, 1))


@pytest.mark.resident
def test_tens_of_thousands_of_tiles_are_each_read_and_decoded_once(millrace):
    samples = repeated_tile(millrace, 8, 160)
    base = overhead(millrace)
    run = measured_run(millrace, millrace.job(input="in.jp2"))
    assert np.array_equal(millrace.read().samples, samples)
    assert run["decoded_bytes"] == samples.nbytes
    # Tiles this small lie within the buffers that read their headers, so each byte is read again.
    assert run["read"] - base["read"] < 8 * (millrace.folder / "in.jp2").stat().st_size
    assert run["resident"] - base["resident"] < 48 * 2**20


def test_a_crop_decodes_only_the_tiles_that_it_touches(millrace):
    samples = repeated_tile(millrace, 256, 8)
    crop = {"crop": {"x": 500, "y": 1030, "width": 100, "height": 100}}
    report = millrace.run(millrace.job([crop], input="in.jp2"))
    assert np.array_equal(millrace.read().samples, samples[1030:1130, 500:600])
    assert report["decoded_bytes"] == 2 * 256 * 256 * 2


@pytest.mark.resident
def test_a_single_tile_larger_than_the_cap_is_read_in_windows(millrace):
    samples = noise(2560, 2560, 1, "uint16")
    codestream = encode(millrace, planes_of(samples), "-M", "1", bits=16)
    (millrace.folder / "in.jp2").write_bytes(codestream)
    flags = ("--host-memory", "12MiB", "--threads", "8")
    assert len(codestream) > 12 * 2**20

    crop = {"crop": {"x": 300, "y": 300, "width": 50, "height": 50}}
    for stages, level in [([crop], 0), ([], 2)]:
        base = overhead(millrace, stages)
        job = millrace.job(stages, input={"path": "in.jp2", "level": level})
        run = measured_run(millrace, job, *flags)
        assert run["decoded_bytes"] < samples.nbytes / 8
        assert run["read"] - base["read"] < len(codestream) / 4

    base = overhead(millrace, (), *flags)
    run = measured_run(millrace, millrace.job(input="in.jp2"), *flags)
    assert np.array_equal(millrace.read().samples, samples)
    assert run["resident"] - base["resident"] < 12 * 2**20 + run["memory"]["device_peak_bytes"]
    millrace.refuse(["job.yaml", "--host-memory", "1MiB"], FAILED, "the least that would do")


def most_threads(millrace, job, *flags):
    """The most threads that a run was seen to have."""
    most = 0
    with millrace.start("run", job, "--device", millrace.device, "--quiet", *flags) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().split()
            most = max(most, int(status[status.index("Threads:") + 1]))
            time.sleep(0.002)
    assert process.returncode == 0
    return most


def test_openjpegs_own_variable_starts_no_threads(millrace):
    repeated_tile(millrace, 512, 3)
    job = millrace.job(input="in.jp2")
    usual = most_threads(millrace, job, "--threads", "1")
    millrace.environment["OPJ_NUM_THREADS"] = "64"
    assert most_threads(millrace, job, "--threads", "1") < usual + 32


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("no tile", "tile 1 is missing"),
        ("no last part", "tile 1 is missing, or a part of it"),
        ("no last part, and no count", "tile 1 ends before its last packet"),
        ("no first part", "the parts of tile 1 are missing or out of order"),
        ("zeros", "tile 1 has bytes that belong to no packet"),
        ("short part", "a packet reaches past the end of its data"),
    ],
)
def test_damage_before_an_intact_end_mark_is_refused(millrace, damage, message):
    options = ["-t", "32,64", "-r", "4,1", "-TP", "L"]
    main, parts = tile_parts(encode(millrace, planes_of(noise(64, 64, 1)), *options))
    first, last = (part[14:] for part in parts[2:])
    second_tile = {
        "no tile": [],
        "no last part": [tile_part(1, 0, 2, first)],
        "no last part, and no count": [tile_part(1, 0, 0, first)],
        "no first part": [tile_part(1, 1, 2, last)],
        "zeros": [tile_part(1, 0, 1, bytes(len(first + last)))],
        "short part": [tile_part(1, 0, 1, first + last[:-9])],
    }[damage]
    (millrace.folder / "in.jp2").write_bytes(joined(main, parts[:2] + second_tile))
    millrace.refuse([millrace.job(input="in.jp2")], FAILED, "cut off or damaged", message)


def test_an_encoder_may_leave_out_the_last_layers(millrace):
    main, parts = tile_parts(encode(millrace, planes_of(noise()), "-r", "4,1", "-TP", "L"))
    actual = read(millrace, joined(main, [tile_part(0, 0, 1, parts[0][14:])])).samples
    assert np.array_equal(actual, np.dstack(decompressed(millrace)))


@pytest.mark.parametrize(
    ("side", "layers", "packets", "message"),
    [
        (2_000_000, 1, bytes(3), "code-blocks; the limit is"),
        (2_000, 1, bytes(2), "too few bytes for its size"),
        (600, 65_535, b"\x80" * 9_000, "far more quality layers"),
    ],
    ids=["code-blocks", "precincts", "layers"],
)
def test_a_small_file_cannot_ask_for_unbounded_work(millrace, side, layers, packets, message):
    main, _ = tile_parts(encode(millrace, planes_of(noise(bands=1)), "-b", "4,4"))
    main = main[:8] + struct.pack(">6I", side, side, 0, 0, side, side) + main[32:]
    at = main.index(b"\xff\x52") + 6
    main = main[:at] + struct.pack(">H", layers) + main[at + 2 :]
    (millrace.folder / "in.jp2").write_bytes(joined(main, [tile_part(0, 0, 1, packets)]))
    millrace.refuse([millrace.job(input="in.jp2")], FAILED, message)
