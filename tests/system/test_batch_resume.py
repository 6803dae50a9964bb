"""--resume, its records, and what a killed run leaves."""

import fcntl
import hashlib
import os
import random
import shutil
import time
import zlib

import pytest
import tifffile

from harness import WRONG_JOB, names_in
from pictures import Picture, noise

ATTRIBUTE = "user.millrace.record"
JOB = ["-i", "*.tif", "-s", "gamma: 2", "-o", "out/"]


@pytest.fixture
def finished(millrace):
    """After a run of JOB over two files, without --resume."""
    for seed, name in enumerate(["a.tif", "b.tif"]):
        millrace.write(Picture(noise(seed=seed)), name)
    millrace.run(*JOB)
    return millrace


def resumed(millrace, *arguments):
    return [item["status"] for item in millrace.run(*arguments, "--resume")["items"]]


def change_in_place(path, offset):
    """Keeps the size, the inode and the time of modification."""
    before = path.stat()
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    with path.open("r+b") as file:
        file.write(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def need_attributes(folder):
    try:
        os.setxattr(folder, "user.test", b"")
    except OSError:
        pytest.skip("the file system has no extended attributes")


def test_the_same_job_is_skipped_under_any_budget(finished):
    before = (finished.folder / "out/a.tif").stat()
    assert resumed(finished, *JOB, "--threads", 1, "--device-memory", "9MiB") == ["skipped"] * 2
    assert (finished.folder / "out/a.tif").stat().st_ctime_ns == before.st_ctime_ns
    assert names_in(finished.folder / "out") == ["a.tif", "b.tif"]
    assert [item["status"] for item in finished.run(*JOB)["items"]] == ["done"] * 2


@pytest.mark.parametrize(
    "change", [["-s", "gamma: 2"], ["-O", "compression=lzw"], ["--fast-math"]], ids=str
)
def test_another_job_runs_again(finished, change):
    assert resumed(finished, *JOB, *change) == ["done"] * 2
    assert resumed(finished, *JOB) == ["done"] * 2


def test_variables_and_input_keys_belong_to_the_job(finished):
    job = ["-i", "a.tif", "-s", "gamma: $g", "-o", "out/", "--set"]
    assert resumed(finished, *job, "g=2.0") == ["skipped"]
    assert resumed(finished, *job, "g=3") == ["done"]
    (finished.folder / "job.yaml").write_text("input: {nodata: 0}")
    assert resumed(finished, "job.yaml", *job, "g=3") == ["done"]


@pytest.mark.parametrize("name", ["b.tif", "out/b.tif"])
@pytest.mark.parametrize("how", ["in place", "by a copy"])
def test_a_changed_file_is_noticed(finished, name, how):
    path = finished.folder / name
    if how == "in place":
        change_in_place(path, -20)
    else:
        shutil.copy2(path, finished.folder / "copy")
        (finished.folder / "copy").replace(path)
    assert resumed(finished, *JOB) == ["skipped", "done"]
    assert resumed(finished, *JOB) == ["skipped"] * 2


def test_every_input_and_output_of_an_item_counts(finished):
    outputs = [{"path": "x/{name}"}, {"path": "y/{name}"}]
    job = finished.job([{"expr": "a + b"}], inputs={"a": "a*.tif", "b": "b*.tif"}, outputs=outputs)
    assert resumed(finished, job) == ["done"]
    (finished.folder / "b.tif").touch()
    assert resumed(finished, job) == ["done"]
    (finished.folder / "y/a.tif").unlink()
    assert resumed(finished, job) == ["done"]
    assert resumed(finished, job) == ["skipped"]


def test_a_record_is_of_one_output_one_page_and_one_format(finished):
    def job(first, second):
        return finished.job(
            [{"gamma": 2}],
            input="a.tif",
            outputs=[{"from": "input", "path": first}, {"path": second}],
        )

    finished.run(job("out/1.tif", "out/2.tif"))
    assert resumed(finished, job("out/2.tif", "out/1.tif")) == ["done"]

    tifffile.imwrite(finished.folder / "pages.tif", noise(9, 5, 2), photometric="minisblack")
    finished.run("-i", "pages.tif", "-o", "out/p{page}.tif")
    assert resumed(finished, "-i", "pages.tif", "-o", "out/p{page}.tif") == ["skipped"]
    assert resumed(finished, "-i", "pages.tif", "-o", "out/p0.tif") == ["done"]

    finished.run("-i", "a.tif", "-o", "x.png")
    (finished.folder / "x.png").rename(finished.folder / "x.jpg")
    assert resumed(finished, "-i", "a.tif", "-o", "x.jpg") == ["done"]


def test_a_glob_leaves_out_its_outputs_but_replaces_no_original(finished):
    job = ["-i", "**/*.tif", *JOB[2:]]
    assert resumed(finished, *job) == ["skipped"] * 2
    (finished.folder / "out/a.tif").unlink()
    finished.write(Picture(noise()), "out/a.tif")
    finished.refuse(job, WRONG_JOB, "same file as the input")


def version_1_record(source, output):
    """A stored record of JOB. Later versions must go on reading it."""

    def seconds(nanoseconds):
        return f"{nanoseconds // 10**9}.{nanoseconds % 10**9:09}"

    def state(path):
        status = path.stat()
        return f"{status.st_ino} {status.st_size} {seconds(status.st_mtime_ns)}"

    recipe = "input input\noutput\nstage gamma from=0 as= gamma=2\nprecision=0 fast_math=false\n"
    recipe += f"file {state(source)} {seconds(source.stat().st_ctime_ns)}\n"
    checksum = zlib.crc32(output.read_bytes()[: 1 << 20])
    made = hashlib.sha256(recipe.encode()).hexdigest()
    return (
        f"millrace record 1\nfile {state(output)} {checksum:08x}\nmade {made} 0 all .tif\n".encode()
    )


def test_a_version_1_record_is_written_and_read(finished):
    need_attributes(finished.folder)
    source, output = finished.folder / "a.tif", finished.folder / "out/a.tif"
    assert os.getxattr(output, ATTRIBUTE) == version_1_record(source, output)

    output.write_text("whatever the record vouches for")
    record = version_1_record(source, output)
    os.setxattr(output, ATTRIBUTE, record)
    assert resumed(finished, *JOB) == ["skipped"] * 2
    os.setxattr(output, ATTRIBUTE, record.replace(b"record 1", b"record 2"))
    assert resumed(finished, *JOB) == ["done", "skipped"]


@pytest.mark.parametrize(("width", "status"), [(64, "skipped"), (65, "done")])
def test_a_record_from_before_a_correction_vouches_only_for_unchanged_pixels(
    millrace, width, status
):
    """The levels of an odd side were corrected. The first release's record ends with the role."""
    need_attributes(millrace.folder)
    millrace.write(Picture(noise(width, 32)))
    job = ["-i", "in.tif", "-o", "out.tif", "-O", "layout=cog", "-O", "tile=16"]
    millrace.run(*job)
    assert resumed(millrace, *job) == ["skipped"]
    output = millrace.folder / "out.tif"
    start, role, _ = os.getxattr(output, ATTRIBUTE).partition(b" 0 all .tif")
    os.setxattr(output, ATTRIBUTE, start + role + b"\n")
    assert resumed(millrace, *job) == [status]


def test_records_outlive_the_cache_and_a_move(finished):
    need_attributes(finished.folder)
    finished.environment["XDG_CACHE_HOME"] = str(finished.folder / "new cache")
    (finished.folder / "out").rename(finished.folder / "moved")
    assert resumed(finished, *JOB[:-1], "moved/") == ["skipped"] * 2


def without_attributes(millrace):
    """A file that its owner may not write takes none."""
    millrace.launcher = ["sh", "-c", 'umask 222 && exec "$@"', "sh"]
    if os.geteuid() == 0:
        millrace.launcher[:0] = ["setpriv", "--bounding-set=-dac_override"]
    (millrace.folder / "report.json").touch()


def test_records_go_to_the_cache_where_files_take_no_attributes(finished):
    records = finished.folder / "cache/millrace/records-1"
    records.mkdir(parents=True)
    finished.environment["POCL_CACHE_DIR"] = str(finished.folder / "pocl")
    finished.environment["XDG_CACHE_HOME"] = str(finished.folder / "cache")
    finished.run(*JOB)
    without_attributes(finished)
    finished.run(*JOB)
    assert len(names_in(records)) == 2
    assert resumed(finished, *JOB) == ["skipped"] * 2

    shutil.rmtree(records)
    records.touch()
    assert resumed(finished, *JOB) == ["done"] * 2
    [warning] = finished.report()["warnings"]
    assert "--resume" in warning


def test_leftovers_are_cleared_but_not_those_of_a_live_run(finished):
    dead, live, other = (
        finished.folder / "out" / name
        for name in (".millrace-0123456789abcdef.tmp", ".millrace-fedcba9876543210.tmp", ".x.tmp")
    )
    dead.touch()
    other.touch()
    with live.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        resumed(finished, *JOB)
    assert [path.exists() for path in (dead, live, other)] == [False, True, True]


def pixels_and_tags(path):
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        tags = {tag.name: str(tag.value) for tag in page.tags if tag.name != "TileOffsets"}
        return page.asarray().tobytes(), tags


def test_a_batch_killed_at_random_equals_one_that_ran_through(millrace):
    count = 60
    (millrace.folder / "in").mkdir()
    for index in range(count):
        samples = noise(150 + 7 * index, 200, 1 + index % 2 * 2, "uint16", seed=index)
        resolution = (100 + index, 100)
        millrace.write(Picture(samples, nodata=7), f"in/{index}.tif", resolution=resolution)
    job = ["-i", "in", "-s", "gaussian_blur: 1", "-O", "tile=64"]
    millrace.run(*job, "-o", "through/")

    out, generator = millrace.folder / "out", random.Random(4)
    for goal in sorted(generator.sample(range(1, count - 10), 8)):
        flags = ["-o", "out/", "--resume", "--device", millrace.device]
        with millrace.start("run", *job, *flags) as process:
            while len(list(out.glob("[0-9]*.tif"))) < goal and process.poll() is None:
                time.sleep(0.001)
            time.sleep(generator.random() * 0.02)
            process.kill()

    assert "skipped" in resumed(millrace, *job, "-o", "out/")
    names = names_in(millrace.folder / "through")
    assert names_in(out) == names
    for name in names:
        assert pixels_and_tags(out / name) == pixels_and_tags(millrace.folder / "through" / name)
