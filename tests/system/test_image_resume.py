"""--resume inside one image."""

import signal

import pytest

from fault_injection import injected_fault
from harness import WRONG_JOB, names_in
from pictures import Picture, noise
from reference.image import Tolerance
from sharding import assert_same, step
from tolerances import assert_close

IN_FLIGHT = "Chunks that were in flight at the kill are made again."
JOB = ["-i", "in.tif", "-O", "tile=64", "--chunk", "64x64", "--threads", 2]
GAMMA = [*JOB, "-s", "gamma: 2"]
RESUME = ["-o", "out.tif", "--resume"]
CHUNKS = 32 * 32
KEPT = "out.tif.parts/resume-0-of-1.unfinished"


@pytest.fixture
def image(millrace):
    millrace.device = "cpu"
    millrace.write(Picture(noise(2048, 2048, 1)), tile=(64, 64))
    return millrace


def chunks_of(report):
    return report["items"][0]["chunks"]


def kill(image, job, launches=CHUNKS // 2):
    with injected_fault(image, f"signal {signal.SIGKILL:d}", after=launches):
        assert image.attempt(*job).returncode == -signal.SIGKILL
    assert not (image.folder / "out.tif").exists()


def finish(image, job, *flags):
    """Returns how many chunks that took."""
    chunks = chunks_of(image.run(*job, *RESUME, *flags))
    image.run(*job, "-o", "one.tif")
    assert_same(image, "one.tif", "out.tif")
    assert not (image.folder / "out.tif.parts").exists()
    return chunks


def test_a_run_killed_half_way_repeats_at_most_a_tenth(image):
    kill(image, [*GAMMA, *RESUME])
    assert CHUNKS / 2 <= finish(image, GAMMA) <= CHUNKS / 2 * 1.1


@pytest.mark.parametrize("launches", [900, 2500], ids=["measuring", "writing"])
def test_so_does_one_with_statistics_and_levels(large, launches):
    large.device = "cpu"
    large.write(Picture(noise(4096, 4096, 1) // 2), tile=(64, 64))
    job = [
        "-i",
        "in.tif",
        "-s",
        "stretch",
        "-O",
        "tile=64",
        "-O",
        "layout=cog",
        "--chunk",
        "128x128",
    ]
    whole = chunks_of(large.run(*job, "-o", "whole.tif", "--resume"))
    with injected_fault(large, f"signal {signal.SIGTERM:d}", after=launches):
        assert large.attempt(*job, *RESUME, "--report", "report.json").returncode == 143
    finished = chunks_of(large.report())
    assert 0 < finished < whole
    # Up to a slice of the measuring pass, or a row of the lossless level's blocks.
    assert finished + finish(large, job) - whole <= 1024 / 16 + 16


def test_it_goes_on_under_another_budget_and_after_several_kills(image):
    job = ["-i", "in.tif", "-O", "tile=64", "-s", "gaussian_blur: 3", "-O", "layout=pyramid"]
    for chunk in ("64x64", "200x40", "32x512"):
        kill(image, [*job, *RESUME, "--chunk", chunk], launches=200)
    finish(image, job, "--device-memory", "2MiB")


@pytest.mark.parametrize("damage", ["cut", "flip", "zeros"])
def test_what_a_crash_has_damaged_is_made_again(image, damage):
    kill(image, [*GAMMA, *RESUME])
    content = bytearray((image.folder / KEPT).read_bytes())
    middle = len(content) // 2
    changes = {"cut": b"", "flip": bytes([content[middle] ^ 1]) + content[middle + 1 :]}
    content[middle:] = changes.get(damage, bytes(middle))
    (image.folder / KEPT).write_bytes(content)
    assert_close(finish(image, GAMMA), CHUNKS * 3 / 4, Tolerance(IN_FLIGHT, relative=0.05))


def test_another_job_or_input_starts_again(image):
    kill(image, [*JOB, "-s", "gamma: 3", *RESUME])
    assert finish(image, GAMMA) == CHUNKS
    (image.folder / "out.tif").unlink()
    kill(image, [*GAMMA, *RESUME])
    image.write(Picture(noise(2048, 2048, 1, seed=2)), tile=(64, 64))
    assert finish(image, GAMMA) == CHUNKS


def test_without_the_flag_nothing_is_kept_and_what_was_kept_goes(image):
    kill(image, [*GAMMA, "-o", "out.tif"])
    assert names_in(image.folder) == ["in.tif"]
    kill(image, [*GAMMA, *RESUME])
    assert names_in(image.folder) == ["in.tif", KEPT]
    assert chunks_of(image.run(*GAMMA, "-o", "out.tif")) == CHUNKS
    assert not (image.folder / "out.tif.parts").exists()


def test_a_shard_keeps_its_chunks_too(image):
    kill(image, [*GAMMA, *RESUME, "--shard", "1/2"], launches=CHUNKS // 4)
    chunks = [chunks_of(image.run(*GAMMA, *RESUME, "--shard", f"{index}/2")) for index in (0, 1)]
    assert chunks[0] == CHUNKS / 2
    assert_close(chunks[1], CHUNKS / 4, Tolerance(IN_FLIGHT, relative=0.1))
    step(image, "merge", [*GAMMA, *RESUME])
    image.run(*GAMMA, "-o", "one.tif")
    assert_same(image, "one.tif", "out.tif")


def test_a_kill_does_not_hide_what_a_kernels_check_had_found(image):
    source = "void pixel(Pixel p) { put(p, 0, get(p, p.x + p.y == 0 ? 5 : 0, 0, 0)); }"
    (image.folder / "far.cl").write_text(source)
    job = image.job([{"kernel": {"source": "far.cl", "check": True}}])
    kill(image, [job, "--chunk", "64x64", "--resume"])
    image.refuse([job, "--resume"], WRONG_JOB, "far.cl:1")


def test_the_least_budget_of_a_plain_run_is_enough(image):
    job = ["-i", "in.tif", "-O", "compression=none", "-o", "out.tif"]
    least = image.attempt(*job, "--host-memory", "1KiB").stderr.split()[-1]
    [warning] = image.run(*job, "--host-memory", least, "--resume")["warnings"]
    assert "no room to keep" in warning
