"""`millrace tune`, the shapes that it searches, and the caches."""

import json
import shutil
import signal
import time
import zlib

import numpy as np
import pytest

from harness import WRONG_JOB, assert_one_error
from pictures import Picture, noise

STAGES = [{"gamma": 1.1}]
PICTURE = Picture(noise(1100, 700))


@pytest.fixture
def cache(millrace, tmp_path_factory):
    """Millrace's own folder in a new cache. PoCL keeps its usual one, which saves compiling."""
    home = tmp_path_factory.mktemp("cache")
    millrace.environment.setdefault("POCL_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "pocl"))
    millrace.environment["XDG_CACHE_HOME"] = str(home)
    millrace.write(PICTURE, tile=(256, 256))
    millrace.job(STAGES)
    return home / "millrace"


def programs_of_jobs(cache):
    """The cached programs, except the self-test that a driver runs first in a new cache."""
    programs = (cache / "programs-1").iterdir()
    return [path for path in programs if b"void self_test(" not in path.read_bytes()]


def plan(millrace, *flags):
    return json.loads(
        millrace.succeed("plan", "job.yaml", "--device", millrace.device, "--json", *flags)
    )


def tune(millrace, *flags):
    return json.loads(
        millrace.succeed("tune", "job.yaml", "--device", millrace.device, "--json", *flags)
    )


def store_record(millrace, cache, value, kernels="apply_gamma 3 -1 0 0\nwrite uint8\n"):
    """Writes a record for the job in format 1, which every later release must read."""
    devices = json.loads(millrace.succeed("devices", "--json"))
    device = next(each for each in devices if each["name"] == plan(millrace)["device"]["name"])
    key = "{platform}\n{name}\n{driver}\nfloat32\n".format(**device)
    key = f"{key}read uint8 3\n{kernels}".encode()
    body = key + b"\0" + value.encode()
    path = cache / f"tuning-1/{zlib.crc32(key):08x}{zlib.adler32(key):08x}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(f"millrace cache 1\n{zlib.crc32(body):08x}\n".encode() + body)
    return path


RECORD = "blocks 256x256/0 512x512/0\nchunk 1024x512\nbuffers 3\nwork_group 2x2\n"


def test_tune_compares_shapes_and_writes_no_output(millrace, cache):
    before = millrace.files()
    result = tune(millrace, "--work-item", "32x4", "--work-group", "1x1", "--seconds", 200)
    assert millrace.files() == before
    assert not list(millrace.folder.glob(".millrace*"))

    candidates = result["candidates"]
    assert {each["buffers"] for each in candidates} == {"1", "2", "3", "4"}
    assert len({each["chunk"] for each in candidates}) > 2
    assert {each["work_item"] for each in candidates} == {"32x4"}
    assert [each["obstacle"] for each in candidates] == [None] * len(candidates)
    assert (result["winner"] is not None) == (result["remembered"] is not None)
    assert (result["winner"] is not None) == plan(millrace)["tuned"]


def test_tune_with_nothing_to_search_says_so_and_keeps_the_record(millrace, cache):
    store_record(millrace, cache, RECORD)
    fixed = ["--chunk", "64x64", "--buffers", 1, "--work-item", "16x1", "--work-group", "1x1"]
    result = tune(millrace, *fixed)
    assert "nothing to search" in result["verdict"]
    assert result["remembered"] == "--chunk 1024x512 --buffers 3 --work-group 2x2"


def test_tune_with_no_time_says_so_and_keeps_the_record(millrace, cache):
    record = store_record(millrace, cache, RECORD)
    text = millrace.succeed("tune", "job.yaml", "--device", millrace.device, "--seconds", 0.001)
    assert "give more --seconds" in text
    assert record.exists()


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "soon"])
def test_tune_refuses_a_time_that_is_none(millrace, cache, seconds):
    assert_one_error(
        millrace.call("tune", "job.yaml", "--seconds", seconds), WRONG_JOB, "--seconds"
    )


def test_an_interrupt_leaves_no_sample(millrace, cache):
    with millrace.start(
        "tune", "job.yaml", "--device", millrace.device, "--seconds", 99
    ) as process:
        while not list(millrace.folder.glob(".millrace-tune*")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 128 + signal.SIGINT
    assert not list(millrace.folder.glob(".millrace*"))


def test_a_run_follows_the_record_unless_it_is_told_otherwise(millrace, cache):
    untuned = millrace.run("job.yaml")["items"][0]
    expected = millrace.read().samples
    store_record(millrace, cache, RECORD)

    tuned = millrace.run("job.yaml")["items"][0]
    assert (tuned["tuned"], tuned["chunk"]) == (True, [1024, 512])
    assert np.array_equal(millrace.read().samples, expected)
    assert plan(millrace)["work_group"] == [2, 2]
    assert plan(millrace, "--work-group", "4x1")["work_group"] == [4, 1]
    assert plan(millrace, "--chunk", "64x64")["passes"][0]["chunk"] == [64, 64]
    assert millrace.run("job.yaml", "--tuning", "off")["items"][0] == untuned
    assert not plan(millrace, "-s", "gaussian_blur: 1")["tuned"]

    tight = millrace.run("job.yaml", "--device-memory", "2M")
    assert tight["memory"]["device_peak_bytes"] <= 2 * 2**20
    assert tight["warnings"] == []


ENHANCE_KEY = """median 3 1 0
blur_axis 3 0 9
blur_axis 3 1 9
unsharp 3
apply_gamma 3 -1 0 0
halve_by_mean 3 -1 1 0 0
halve_by_mean 3 -1 1 0 0
write uint8
write uint8
write uint8
"""
FORMULA_KEY = """formula_1 3
INLINE void formula_1(Place place, const vreal* image_0, int bands, int width, int height,
    __constant real* numbers, vreal* out) {
  FOR_BANDS(bands) {
    const vreal term_0 = image_0[band];
    const vreal term_1 = lane_columns(place);
    const vreal term_2 = expr_multiply(term_0, term_1);
    out[band] = term_2;
  }
}
write float32
"""
USERS_CODE = "void pixel(Pixel p) {\n  put(p, 0, p.ramp[p.y % 2]);\n}"
# Most of the generated code is left out of this key.
USERS_KEY = f"""users_pixel scratch 0
{USERS_CODE}
#define BANDS 3
#define INPUT_BANDS 3
typedef struct {{
  PixelContext millrace;
}} Pixel;
write float32
"""


def enhance(median_radius):
    stages = [{"median": median_radius}, {"unsharp": {"sigma": 3, "amount": 0.8}}, {"gamma": 1.1}]
    return {"stages": stages, "output": {"layout": "cog"}}


def users_kernel(code):
    return {"stages": [{"kernel": {"code": code, "tables": {"ramp": [1, 2]}}}]}


@pytest.mark.parametrize(
    ("kernels", "job", "other_job"),
    [
        (ENHANCE_KEY, enhance(1), enhance(2)),
        (FORMULA_KEY, {"stages": [{"expr": "v * x"}]}, {"stages": [{"expr": "v + x"}]}),
        (USERS_KEY, users_kernel(USERS_CODE), users_kernel(USERS_CODE.replace("% 2", "& 1"))),
    ],
    ids=["enhance", "formula", "kernel"],
)
def test_a_record_of_release_0_1_serves_its_job_alone(millrace, cache, kernels, job, other_job):
    store_record(millrace, cache, RECORD, kernels)
    millrace.job(**job)
    assert plan(millrace)["work_group"] == [2, 2]
    millrace.job(**other_job)
    assert not plan(millrace)["tuned"]


def test_a_tuned_chunk_is_not_used_for_other_tiles(millrace, cache):
    store_record(millrace, cache, RECORD)
    other = plan(millrace, "-O", "tile=48")
    assert other["work_group"] == [2, 2]
    assert other["passes"][0]["chunk"] != [1024, 512]


@pytest.mark.parametrize("value", ["blocks\nwork_group 0x0\n", "blocks\nwarp 9\n"])
def test_a_record_that_makes_no_sense_is_ignored(millrace, cache, value):
    store_record(millrace, cache, value)
    assert not millrace.run("job.yaml")["items"][0]["tuned"]


def pass_self_tests(millrace, cache):
    """Leaves the verdicts of the device's self-tests in the cache, and none of their programs."""
    plan(millrace)
    shutil.rmtree(cache / "programs-1")


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:-40] + bytes(40)],
    ids=["empty", "cut", "overwritten"],
)
def test_damaged_files_in_the_cache_do_no_harm(millrace, cache, damage):
    pass_self_tests(millrace, cache)
    millrace.run("job.yaml", "-O", "encoder=host")
    expected = millrace.read().samples
    [program] = programs_of_jobs(cache)
    for path in (program, store_record(millrace, cache, RECORD)):
        path.write_bytes(damage(path.read_bytes()))
    damaged = program.read_bytes()

    assert not millrace.run("job.yaml")["items"][0]["tuned"]
    assert np.array_equal(millrace.read().samples, expected)
    assert program.read_bytes() != damaged


def test_a_cache_that_cannot_be_written_does_no_harm(millrace, cache):
    cache.write_text("a file where the folder would be")
    assert millrace.run("job.yaml")["warnings"] == []
    assert tune(millrace, "--seconds", 1)["candidates"][0]["run_s"] > 0


def test_processes_share_a_program_that_is_compiled_once(millrace, cache):
    pass_self_tests(millrace, cache)
    flags = ["--device", millrace.device, "--quiet", "-O", "encoder=host"]
    processes = [millrace.start("run", "job.yaml", "-o", f"{n}.tif", *flags) for n in range(3)]
    assert [(each.communicate()[1], each.returncode) for each in processes] == [("", 0)] * 3
    [program] = programs_of_jobs(cache)
    stored = program.stat().st_ino, program.stat().st_mtime_ns

    millrace.run("job.yaml")
    assert (program.stat().st_ino, program.stat().st_mtime_ns) == stored
    for n in range(3):
        assert np.array_equal(millrace.read(f"{n}.tif").samples, millrace.read().samples)


@pytest.mark.parametrize(
    ("limit", "flags"),
    [("16", []), ("16", ["--work-group", "1024x1024"]), ("4096", ["--work-item", "3x5"])],
)
def test_any_shape_suits_a_device_and_changes_no_pixel(millrace, limit, flags):
    picture, stages = Picture(noise(301, 203)), [{"median": 1}, {"gaussian_blur": 1}]
    expected = millrace.chain(picture, stages).samples
    millrace.environment["POCL_MAX_WORK_GROUP_SIZE"] = limit
    actual = millrace.chain(picture, stages, *flags, compression="deflate", encoder="device")
    assert np.array_equal(actual.samples, expected)
