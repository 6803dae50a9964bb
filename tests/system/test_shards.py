"""One image in shards: `measure`, `run --shard` and `merge`."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

from harness import FAILED, WRONG_JOB, assert_one_error, names_in
from pictures import Picture, noise, with_holes
from sharding import assert_same, on_every_shard, step

BLUR = ["-i", "in.tif", "-s", "gaussian_blur: 2", "-O", "tile=32"]
COG = ["-O", "layout=cog"]
OUT = ["-o", "out.tif"]
JOB = [*BLUR, *COG, *OUT]


@pytest.fixture
def image(millrace):
    millrace.write(Picture(noise(701, 533)), tile=(32, 32))
    return millrace


@pytest.fixture
def parts(image):
    """The folder, once four shards of JOB have run."""
    on_every_shard(image, "run", JOB, 4)
    return image.folder / "out.tif.parts"


def check_shards(millrace, job, count, rounds=0, flags=()):
    """Returns the reports of one run, and of the shards. Only those get the flags."""
    whole = millrace.run(*job, "-o", "one.tif")
    for _ in range(rounds):
        on_every_shard(millrace, "measure", [*job, *OUT], count, *flags)
    reports = on_every_shard(millrace, "run", [*job, *OUT], count, *flags)
    assert not (millrace.folder / "out.tif").exists()
    step(millrace, "merge", [*job, *OUT])
    assert_same(millrace, "one.tif", "out.tif")
    assert not (millrace.folder / "out.tif.parts").exists()
    return whole, reports


def merge(millrace, job=JOB):
    return millrace.call("merge", *job, "--device", millrace.device, "--quiet")


@pytest.mark.parametrize(
    "keys",
    [
        "layout=cog",
        "layout=pyramid levels_filter=nearest compression=lzw",
        "layout=cog compression=jpeg",
        "layout=plain compression=none",
        "layout=plain tile=0 compression=zstd",
        "layout=cog encoder=device",
    ],
)
def test_merged_parts_are_the_file_of_one_run(image, keys):
    check_shards(image, [*BLUR, *(f"-O{key}" for key in keys.split())], 3)


@pytest.mark.parametrize("count", [1, 2, 5, 13])
def test_each_shard_does_a_share_in_chunks_of_its_own(image, count):
    whole, reports = check_shards(image, [*BLUR, *COG], count, flags=["--chunk", "200x72"])
    decoded = [report["decoded_bytes"] for report in reports]
    assert min(decoded) > 0
    assert max(decoded) < 2.5 * whole["decoded_bytes"] / count


def test_more_shards_than_tiles_leave_some_with_nothing(millrace):
    millrace.write(Picture(noise(40, 30)))
    check_shards(millrace, [*BLUR, "-s", "stretch", *COG], 4, rounds=2)


@pytest.mark.parametrize(
    "stage", ["resize: 0.37", "rotate: 30", "flip: vertical", "gaussian_blur: 40", "median: 3"]
)
def test_stages_that_move_pixels_or_need_spools(millrace, stage):
    millrace.write(Picture(noise(701, 533)), rowsperstrip=16)
    small = ["--device-memory", "1MiB", "--host-memory", "1.5MiB"]
    check_shards(millrace, [*BLUR, "-s", stage, *COG], 3, flags=small)


@pytest.mark.parametrize(
    ("samples", "nodata", "flags"),
    [
        (noise(701, 533, 1) // 64, 1, ["-s", "expr: v * 0.9"]),
        (noise(701, 533, 1, "float32"), -9999, ["-s", "expr: v / 3", "--precision", "float64"]),
    ],
    ids=["reserved nodata", "float32 from float64"],
)
def test_levels_do_not_depend_on_which_one_the_parts_hold(millrace, samples, nodata, flags):
    millrace.write(with_holes(samples, nodata))
    check_shards(millrace, ["-i", "in.tif", *flags, "-O", "tile=64", *COG], 5)


def test_a_mask_and_its_levels(millrace):
    samples = noise(701, 533)
    with tifffile.TiffWriter(millrace.folder / "in.tif") as tiff:
        tiff.write(samples, metadata=None)
        tiff.write(samples[..., 0] > 60, subfiletype=4, photometric="mask", metadata=None)
    check_shards(millrace, [*BLUR, *COG], 3)
    with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
        assert sum(page.is_mask for page in tiff.pages) == 6


def test_planes_with_statistics_of_their_own_and_a_page_for_each_band(millrace):
    with tifffile.TiffWriter(millrace.folder / "in.tif") as tiff:
        for divisor in (1, 2, 3):
            samples = noise(600, 530, 2, seed=divisor) // divisor
            tiff.write(samples, photometric="minisblack", planarconfig="contig", metadata=None)
    job = ["-i", "in.tif", "-s", "stretch", "-O", "tile=64", "-O", "layout=ome"]
    check_shards(millrace, job, 3, rounds=1)


def test_outputs_of_different_sizes(image):
    def job(prefix):
        stages = [{"gamma": 2, "as": "full"}, {"resize": 0.3, "as": "small"}]
        keys = {"tile": 32, "layout": "pyramid"}
        outputs = [
            {"from": name, "path": f"{prefix}{name}.tif", **keys} for name in ("full", "small")
        ]
        return [image.job(stages, outputs=outputs)]

    image.run(*job("one-"))
    on_every_shard(image, "run", job(""), 3)
    step(image, "merge", job(""))
    assert_same(image, "one-full.tif", "full.tif")
    assert_same(image, "one-small.tif", "small.tif")


@pytest.mark.parametrize(
    ("stages", "rounds"),
    [(["stretch"], 1), (["clahe"], 1), (["gaussian_blur: 1", "stretch"], 2)],
    ids=str,
)
def test_statistics_add_up_and_a_shard_refuses_without_them(millrace, stages, rounds):
    millrace.write(Picture(noise(1100, 1030, 1, "uint16") // 3), tile=(64, 64))
    job = ["-i", "in.tif", *(f"-s{stage}" for stage in stages), "-O", "tile=64", *COG]
    refused = [*job, *OUT, "--shard", "0/3"]
    millrace.refuse(refused, FAILED, "millrace measure", "missing: counts-1-0-of-3, counts-1-1")
    for done in range(rounds):
        for index in (0, 2):
            report = step(millrace, "measure", [*job, *OUT], "--shard", f"{index}/3")
            assert bool(report["warnings"]) == (done + 1 < rounds)
        millrace.refuse(refused, FAILED, f"missing: counts-{done + 1}-1-of-3")
        step(millrace, "measure", [*job, *OUT], "--shard", "1/3")
    assert step(millrace, "measure", refused)["items"][0]["status"] == "skipped"
    check_shards(millrace, job, 2)


def test_a_job_with_no_statistics_needs_no_measuring_and_a_plain_merge_no_device(image):
    job = [*BLUR, *OUT]
    on_every_shard(image, "run", job, 2)
    image.environment["OCL_ICD_VENDORS"] = str(image.folder / "none")
    measured = step(image, "measure", job, "--shard", "0/2")
    assert measured["devices"] == []
    assert measured["items"][0]["outputs"] == []
    assert step(image, "merge", job)["devices"] == []
    assert image.read().samples.shape == (533, 701, 3)


def test_merge_names_the_parts_that_are_missing_or_foreign(image, parts):
    (image.folder / "out.tif").write_text("older")
    (parts / "part-0-of-4").unlink()
    step(image, "run", JOB, "-s", "gamma: 2", "--shard", "1/4")
    image.write(Picture(noise(701, 533, seed=2)), "other.tif", tile=(32, 32))
    step(image, "run", ["-i", "other.tif", *JOB[2:]], "--shard", "2/4")
    before = image.files()
    faults = ["missing: part-0-of-4", "another job: part-1-of-4", "another input: part-2-of-4"]
    assert "part-3" not in merge(image).stderr
    assert_one_error(merge(image), FAILED, *faults)
    assert image.files() == before


def test_merge_with_no_parts_or_a_changed_input_fails(image, parts):
    assert_one_error(merge(image, [*BLUR, "-o", "other.tif"]), FAILED, "there are none")
    os.utime(image.folder / "in.tif", (0, 0))
    assert_one_error(merge(image), FAILED, "another input: part-0-of-4, part-1-of-4")


@pytest.mark.parametrize("damage", ["tile", "table", "cut", "swap"])
def test_a_damaged_part_is_named_and_its_shard_makes_it_again(image, parts, damage):
    part = parts / "part-2-of-4"
    content = bytearray(part.read_bytes())
    if damage == "cut":
        del content[-1000:]
    elif damage == "swap":
        content = (parts / "part-1-of-4").read_bytes()
    else:
        content[300 if damage == "tile" else -100] ^= 1
    part.write_bytes(content)
    assert_one_error(merge(image), FAILED, "part-2-of-4")
    assert not (image.folder / "out.tif").exists()
    reports = on_every_shard(image, "run", JOB, 4, "--resume")
    statuses = [report["items"][0]["status"] for report in reports]
    assert statuses == ["skipped", "skipped", "done", "skipped"]
    assert merge(image).returncode == 0


def test_a_shard_can_run_twice_even_at_once_and_so_can_merge(image, parts):
    flags = ["--shard", "1/4", "--device", image.device]
    twins = [image.start("run", *JOB, *flags) for _ in range(3)]
    assert [twin.communicate() and twin.returncode for twin in twins] == [0] * 3
    step(image, "run", JOB, "--shard", "0/2")
    step(image, "merge", JOB, "--keep-parts")
    assert len(names_in(parts)) == 5
    assert step(image, "merge", JOB)["items"][0]["status"] == "done"
    assert step(image, "merge", JOB)["items"][0]["status"] == "skipped"
    image.run(*BLUR, *COG, "-o", "one.tif")
    assert_same(image, "one.tif", "out.tif")


def test_resuming_after_a_stray_shard_finds_nothing_left_to_do(image, parts):
    step(image, "merge", JOB)
    step(image, "run", JOB, "--shard", "1/4")
    reports = [
        *on_every_shard(image, "run", JOB, 4, "--resume"),
        step(image, "merge", JOB, "--resume"),
    ]
    assert {report["items"][0]["status"] for report in reports} == {"skipped"}
    assert not parts.exists()


def test_a_glob_does_not_take_parts_for_inputs(image):
    (image.folder / "in").mkdir()
    (image.folder / "in.tif").rename(image.folder / "in/a.tif")
    job = ["-i", "in/**/*", "-O", "tile=32", "-o", "in/{stem}-out.tif"]
    on_every_shard(image, "run", job, 2)
    step(image, "merge", job)
    assert names_in(image.folder / "in") == ["a-out.tif", "a.tif"]


def test_a_copy_of_the_input_that_keeps_its_time_is_the_same_input(image, parts):
    shutil.copy2(image.folder / "in.tif", image.folder / "copy.tif")
    step(image, "run", ["-i", "copy.tif", *JOB[2:]], "--shard", "2/4")
    assert len(names_in(parts)) == 4
    assert merge(image).returncode == 0


@pytest.mark.parametrize("text", ["2/2", "-1/2", "1", "0/0", "a/b", "0/10001", "1/2/3", ""])
def test_a_wrong_shard_is_refused(image, text):
    image.refuse([*JOB, "--shard", text], WRONG_JOB, "--shard", "I/N")


def take_up_frozen_parts(millrace, name, width, height):
    """The files were written by the release that brought the format, and are never remade."""
    shutil.copytree(Path(__file__).with_name(name), millrace.folder, dirs_exist_ok=True)
    pixels = bytes(index % 199 for index in range(width * height))
    (millrace.folder / "in.pgm").write_bytes(b"P5 %d %d 255\n" % (width, height) + pixels)
    os.utime(millrace.folder / "in.pgm", (0, 0))
    millrace.device = "cpu"


def test_parts_from_before_a_correction_are_not_mixed_with_new_ones(millrace):
    """The old part holds a level of an odd side. Its counts are still good."""
    take_up_frozen_parts(millrace, "parts-1-odd", 101, 71)
    step(millrace, "run", ["job.yaml"], "--shard", "1/2")
    process = millrace.call("merge", "job.yaml", "--quiet")
    assert_one_error(process, FAILED, "from an earlier release", "part-0-of-2")
    report = step(millrace, "run", ["job.yaml"], "--shard", "0/2", "--resume")
    assert report["items"][0]["status"] == "done"
    step(millrace, "merge", ["job.yaml"])
    millrace.run("job.yaml", "-o", "one.tif")
    assert_same(millrace, "out.tif", "one.tif")


def test_parts_of_format_1_still_merge(millrace):
    take_up_frozen_parts(millrace, "parts-1", 100, 70)
    step(millrace, "run", ["job.yaml"], "--shard", "1/2")
    step(millrace, "merge", ["job.yaml"])
    millrace.run("job.yaml", "-o", "one.tif")
    for level in range(4):
        merged, whole = (
            tifffile.imread(millrace.folder / name, key=level) for name in ("out.tif", "one.tif")
        )
        assert np.array_equal(merged, whole)
