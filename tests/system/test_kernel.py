"""The user's own kernel: what it can say, its mistakes, its scratch and its launches."""

import json
import signal
import time

import numpy as np
import pytest

from harness import HANG_S, WRONG_JOB, assert_matches, names_in
from pictures import Picture, noise, with_holes
from reference.stages import PAD_MODES

EMBOSS = """void pixel(Pixel p) {
  for (int b = 0; b < BANDS; b++)
    put(p, b, p.gain * (get(p, 1, 1, b) - get(p, -1, -1, b)) + 128);
}
"""
SORTED_SQUARE = """void pixel(Pixel p) {
  for (int count = 0; count < 25; count++) {
    const float value = get(p, count % 5 - 2, count / 5 - 2, 0);
    int at = count;
    for (; at > 0 && SCRATCH(p, at - 1) > value; at--) SCRATCH(p, at) = SCRATCH(p, at - 1);
    SCRATCH(p, at) = value;
  }
  put(p, 0, SCRATCH(p, 12) + SCRATCH(p, 25));
  SCRATCH(p, 25) = 9;
}
"""
DEAR_CORNER = """void pixel(Pixel p) {
  const int steps = p.x > p.width / 2 && p.y > p.height / 2 ? p.steps : 1;
  float value = p.x;
  for (int step = 0; step < steps; step++) value = value * 0.5f + 1;
  put(p, 0, value);
}
"""


def in_pixel(*lines):
    """The first is line 2."""
    return "\n".join(["void pixel(Pixel p) {", *lines, "}"])


def plan_of(millrace, job, *flags):
    return json.loads(millrace.succeed("plan", job, "--json", "--device", millrace.device, *flags))


@pytest.mark.parametrize(
    ("edge", "flags"),
    [("clamp", []), ("mirror", ["--fast-math"]), ("zero", ["--precision", "float64"])],
)
def test_emboss(millrace, edge, flags):
    (millrace.folder / "emboss.cl").write_text("\ufeff" + EMBOSS, newline="\r\n")
    picture = with_holes(noise(), 7)
    stage = {
        "source": "emboss.cl",
        "radius": 1,
        "params": {"gain": 0.5},
        "edge": edge,
        "check": True,
    }
    result = millrace.chain(picture, [{"kernel": stage}], "--chunk", "32x16", *flags, tile=16)
    padded = np.pad(picture.image.pixels, [(1, 1), (1, 1), (0, 0)], PAD_MODES[edge])
    expected = picture.image.with_pixels(0.5 * (padded[2:, 2:] - padded[:-2, :-2]) + 128)
    assert_matches(result, expected.with_type("float64" if "float64" in flags else "float32"))


def test_a_generator_with_tables_in_both_memories(millrace):
    large = np.arange(30_000) % 1009 / 4
    np.savetxt(
        millrace.folder / "large.txt", large.reshape(-1, 10), delimiter=", ", header="a comment"
    )
    code = in_pixel(
        "__constant float* small = p.small;",
        "__global const float* large = p.large;",
        "put(p, 0, small[p.x % p.small_length]);",
        "put(p, 1, large[p.y * p.width + p.x]);",
    )
    tables = {"small": [1, 2.5, -4], "large": "large.txt"}
    stage = {"code": code, "width": 300, "height": 100, "bands": 3, "tables": tables}
    millrace.run(
        millrace.job([{"kernel": stage}], input=None, output={"tile": 16}), "--chunk", "64x48"
    )
    result = millrace.read().samples
    assert (result[..., 0] == np.tile([1, 2.5, -4], 100)).all()
    assert np.array_equal(result[..., 1].ravel(), large)
    assert np.isnan(result[..., 2]).all()


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_files_from_other_systems(millrace, newline):
    code = in_pixel("put(p, 0, p.row[p.x]);")
    for name, text in (("k.cl", code), ("row.csv", "3,5 # two\n8\n")):
        (millrace.folder / name).write_text(text, encoding="utf-8-sig", newline=newline)
    stage = {"source": "k.cl", "width": 3, "height": 1, "tables": {"row": "row.csv"}}
    millrace.run(millrace.job([{"kernel": stage}], input=None))
    assert millrace.read().samples.ravel().tolist() == [3, 5, 8]


def table_job(millrace, text):
    (millrace.folder / "t.csv").write_text(text)
    code = in_pixel("put(p, 0, p.x < p.t_length ? p.t[p.x] : -1);")
    stage = {"code": code, "width": 5, "height": 1, "tables": {"t": "t.csv"}}
    return millrace.job([{"kernel": stage}], input=None)


@pytest.mark.parametrize(
    "text",
    [
        "1;2.5\n3;4\n",
        "1;2,5\n;\n3;4\n",
        "1\t2,5\n3\t4\n",
        '"1","2.5"\n"3", "4"\n',
        "#weights; two rows\n1, 2.5, 3, # more\n4\n",
        "1 2.5\n\t3  4",
    ],
)
def test_the_spellings_of_a_table(millrace, text):
    millrace.run(table_job(millrace, text))
    assert millrace.read().samples.ravel().tolist() == [1, 2.5, 3, 4, -1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,,3", "t.csv:1: cell 2 is empty"),
        ("1,2\n,4", "t.csv:2: cell 1 is empty"),
        ("1,2,\n4,5,6", "t.csv:1: cell 3 is empty"),
        ("1\t2\n\t4", "t.csv:2: cell 1 is empty"),
        ('1;"";3', "t.csv:1: cell 2 is empty"),
        ("1,#N/A,3", 't.csv:1: cell 2 holds "#N/A"'),
        ("1, #REF!, 3", 't.csv:1: cell 2 holds "#REF!"'),
        ("1\n#DIV/0!\n3", 't.csv:2: cell 1 holds "#DIV/0!"'),
        ('"1,234",5', "t.csv:1: cell 1 holds"),
        ("1.5;1,234", 't.csv:1: cell 2 holds "1,234"'),
    ],
)
def test_a_gap_in_a_table_is_named(millrace, text, words):
    millrace.refuse([table_job(millrace, text)], WRONG_JOB, words)


@pytest.mark.parametrize("length", [3, 20_000])
def test_an_index_beyond_a_table_reads_its_last_number(millrace, length):
    code = "typedef struct { float t[9]; } Own;\n" + in_pixel(
        "Own own = {{0, 0, 0, 0, 0, 0, 0, 0, 5}};",
        "put(p, 0, p.t[(long)p.x << 32 /* p.t[ */] + own.t[8]);",
        "__constant float* u = p.u;",
        "__constant float* moved = p.u;",
        "moved++;",
        "put(p, 1, *(p.t + p.x * p.t_length) + p.u[(int)u[-p.x]] + moved[-1]);",
    )
    tables = {"t": list(range(1, length + 1)), "u": [0, 100]}
    stage = {"code": code, "width": 2, "height": 1, "bands": 2, "tables": tables}
    millrace.run(millrace.job([{"kernel": stage}], input=None))
    assert millrace.read().samples[0].tolist() == [[6, 1], [length + 5, length + 100]]


def test_two_kernels_may_use_the_same_names(millrace):
    def adding(amount):
        return {
            "kernel": {
                "code": f"float step_of(void) {{ return {amount}; }}\n"
                + in_pixel("put(p, 0, get(p, 0, 0, 0) + step_of());")
            }
        }

    picture = Picture(noise(bands=1))
    result = millrace.chain(picture, [adding(1), {"expr": "2 * v"}, adding(10)])
    assert np.array_equal(result.samples, 2 * picture.image.pixels + 12)


def test_an_edited_source_is_not_up_to_date(millrace):
    millrace.write(Picture(noise(bands=1)))
    for value in (1, 2):
        (millrace.folder / "k.cl").write_text(in_pixel(f"put(p, 0, {value});"))
        millrace.run(millrace.job([{"kernel": "k.cl"}]), "--resume")
        assert (millrace.read().samples == value).all()


def test_a_build_error_names_the_file_and_line(millrace):
    (millrace.folder / "wrong.cl").write_text(in_pixel("float a = 1;", "put(p, 0, a + gian);"))
    millrace.write(Picture(noise()))
    process = millrace.attempt(millrace.job([{"kernel": "wrong.cl"}]))
    assert process.returncode == WRONG_JOB
    assert "wrong.cl:3" in process.stderr
    assert "gian" in process.stderr
    assert "out.tif" not in names_in(millrace.folder)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (
            "put(p, 0, get(p, p.x == 50 && p.y == 40 ? -3 : 0, 1, 0));",
            "get() reaches -3, 1 from its pixel, but the radius is 2",
        ),
        ("put(p, 0, get(p, 0, 0, 3));", "get() reads band 3"),
        ("put(p, 0, p.t[p.x == 9 ? 3 : 2]);", "the table t has the index 3, but its length is 3"),
        ("put(p, -1, 0);", "put() writes band -1"),
        ("SCRATCH(p, p.y == 44 ? 8 : 7) = 1;", "SCRATCH() has the index 8, but scratch is 8"),
    ],
)
def test_checking_names_the_line(millrace, line, words):
    (millrace.folder / "k.cl").write_text(in_pixel("put(p, 1, get(p, 2, -2, 2));", line))
    millrace.write(Picture(noise()))
    stage = {"source": "k.cl", "radius": 2, "scratch": 8, "check": True, "tables": {"t": [1, 2, 3]}}
    millrace.refuse([millrace.job([{"kernel": stage}])], WRONG_JOB, f"k.cl:3: {words}")


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        ({}, "give either source"),
        ({"source": "absent.cl"}, "absent.cl"),
        ({"code": "void main() {}"}, "has no function 'void pixel(Pixel p)'"),
        ({"code": '#include "more.cl"\n' + in_pixel()}, "put all the code in one file"),
        ({"code": in_pixel(), "params": {"x": 1}}, "p.x would have two meanings"),
        ({"code": in_pixel(), "params": {"a; b": 1}}, "each name in"),
        ({"code": in_pixel(), "width": 5}, "both width and height"),
        ({"code": in_pixel(), "scratch": 1 << 22, "scratch_in": "local"}, "does not fit"),
    ],
)
def test_mistakes(millrace, stage, words):
    millrace.write(Picture(noise()))
    millrace.refuse([millrace.job([{"kernel": stage}])], WRONG_JOB, words)


@pytest.mark.parametrize("memory", ["private", "local", "global"])
def test_scratch_starts_at_zero_and_is_the_pixels_own(millrace, memory):
    picture = Picture(noise(130, 70, 1))
    stage = {"code": SORTED_SQUARE, "radius": 2, "scratch": 26, "scratch_in": memory}
    result = millrace.chain(picture, [{"kernel": stage}])
    assert np.array_equal(result.samples, millrace.chain(picture, [{"median": 2}]).samples)
    [scratch] = plan_of(millrace, millrace.job([{"kernel": stage}]))["passes"][0]["scratch"]
    assert (scratch["in"], scratch["pixel_bytes"]) == (memory, 104)
    assert (scratch["arena_bytes"] > 0) == (memory == "global")


def test_large_scratch_is_an_arena_within_the_budget(millrace):
    stage = {
        "code": in_pixel("SCRATCH(p, 99999) += p.x;", "put(p, 0, SCRATCH(p, 99999));"),
        "scratch": 100_000,
    }
    job = millrace.job([{"kernel": {**stage, "width": 40, "height": 30}}], input=None)
    budget = ["--device-memory", "16MiB"]
    [scratch] = plan_of(millrace, job, *budget)["passes"][0]["scratch"]
    assert scratch["in"] == "global"
    assert f"since {scratch['reason']}" in millrace.succeed(
        "plan", job, "--device", millrace.device
    )
    assert (
        400_000
        <= scratch["arena_bytes"]
        < millrace.run(job, *budget)["memory"]["device_peak_bytes"]
        <= 16 * 2**20
    )
    assert (millrace.read().samples[..., 0] == np.arange(40)).all()


def test_tune_tries_each_memory(millrace):
    millrace.environment["XDG_CACHE_HOME"] = str(millrace.folder / "cache")
    millrace.write(Picture(noise(256, 256, 1)))
    job = millrace.job([{"kernel": {"code": SORTED_SQUARE, "radius": 2, "scratch": 26}}])
    search = json.loads(millrace.succeed("tune", job, "--json", "--device", millrace.device))
    assert {trial["scratch_in"] for trial in search["candidates"]} >= {"local", "global"}


def dear_corner_job(millrace, side_px, steps):
    stage = {"code": DEAR_CORNER, "width": side_px, "height": side_px, "params": {"steps": steps}}
    return millrace.job([{"kernel": stage}], input=None)


def test_slices_meet_every_pixel_where_the_cost_varies(millrace):
    job = dear_corner_job(millrace, 301, 3000)
    millrace.run(job, "--max-launch-ms", "0.01", "--trace", "trace.json")
    expected = np.tile(np.arange(301) / 2 + 1, (301, 1))
    expected[151:, 151:] = 2
    assert np.array_equal(millrace.read().samples[..., 0], expected)


def test_a_signal_ends_a_chunk_that_would_take_hours(millrace):
    job = dear_corner_job(millrace, 4096, 100_000_000 if millrace.device == "gpu" else 3_000_000)
    with millrace.start("run", job, "--device", millrace.device, "--chunk", "4096x4096") as process:
        try:
            time.sleep(4)
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=HANG_S)
        finally:
            process.kill()
    assert process.returncode == 128 + signal.SIGINT
    assert names_in(millrace.folder) == [job]
