"""How jobs share the worker's places and its memory."""

import numpy as np

from serving import GRANTED, added, adding, endless, until, vast

LARGE_PX = 32_000
DEVICE_CAP = 24 * 2**20
# A quarter of the cap is kept for small jobs, so two greedy jobs cannot run at once.
GREEDY_BYTES = 12 * 2**20


def greedy(output):
    """A gigapixel, whose chunks take GREEDY_BYTES of the device."""
    job = endless(output, LARGE_PX)
    job["stages"][0]["mandelbrot"]["iterations"] = 1000
    return {**job, "resources": {"chunk": "1536x1024", "max_launch_ms": 10_000}}


def test_a_small_job_waits_for_no_large_one(server):
    server.start("--threads", 2, "--device-memory", DEVICE_CAP)
    # The first takes what it may, the second waits for memory, and the others for a place.
    large = [server.keep_busy(greedy("first.tif"))]
    large += [server.submit(greedy(f"{index}.tif"), "?priority=9") for index in range(4)]
    server.run(adding("small.tif"))
    assert np.array_equal(server.read("small.tif"), added(1))
    assert np.array_equal(server.upload("add?format=tif").tiff(), added(1))
    until(lambda: [server.job(each)["state"] for each in large].count("queued") == 3)
    until(lambda: server.metric(GRANTED) == GREEDY_BYTES)


def test_a_large_job_waits_for_no_small_ones(server):
    server.start("--threads", 2)
    flat = {"width": 9000, "height": 9000, "iterations": 1}
    small = [server.keep_busy(endless("first.tif"))]
    large = server.submit({"stages": [{"mandelbrot": flat}], "output": "large.tif"})
    small += [server.submit(endless(f"{index}.tif")) for index in range(3)]
    server.wait(large)
    assert {server.job(each)["state"] for each in small} == {"running", "queued"}


def test_neither_a_medium_job_nor_a_hungry_one_waits_for_large_ones(server):
    for index in range(300):
        (server.root / f"{index}.tif").hardlink_to(server.root / "in.tif")
    server.start("--threads", 2, "--host-memory", "24MiB")
    for index in range(2):
        server.keep_busy(vast(f"large/{index}.tif"))
    server.run(adding("out/", source="*.tif"))
    assert server.run(adding("a.webp"))["report"]["memory"]["host_peak_bytes"] > 6 * 2**20


def test_a_crop_of_a_large_image_is_a_small_job(server):
    server.start("--threads", 2)
    for index in range(2):
        server.keep_busy(endless(f"{index}.tif", LARGE_PX))
    stages = [{"mandelbrot": {"width": LARGE_PX, "height": LARGE_PX}}]
    stages += [{"crop": {"x": 9, "y": 9, "width": 50, "height": 40}}]
    server.run({"stages": stages, "output": "crop.tif"})


def test_a_job_waits_for_memory_and_one_that_never_fits_fails_at_once(server):
    server.start("--threads", 2, "--device-memory", DEVICE_CAP, "--host-memory", "64MiB")
    first = server.keep_busy(greedy("first.tif"))
    second = server.submit(greedy("second.tif"))
    until(lambda: server.job(second)["state"] == "running")
    whole_in_memory = endless("never.jxl", LARGE_PX)
    whole_in_memory["stages"].append({"rescale": "uint8"})
    assert "does not fit in 64 MiB" in server.run(whole_in_memory, "failed")["error"]
    until(lambda: server.job(first)["progress"] > 0)
    assert server.metric(GRANTED) == GREEDY_BYTES
    assert server.job(second)["progress"] == 0
    server.cancel(first)
    until(lambda: server.job(second)["progress"] > 0)


def test_a_job_that_needs_all_the_memory_gets_it(server):
    server.start("--host-memory", "9MiB")
    memory = server.run(adding("a.webp"))["report"]["memory"]
    assert 0.75 * 9 * 2**20 < memory["host_peak_bytes"] <= 9 * 2**20


def test_a_job_may_lower_the_caps_but_not_raise_them(server):
    server.start("--device-memory", DEVICE_CAP)
    for asked, most in [("1MiB", 2**20), ("1GiB", DEVICE_CAP)]:
        job = {"input": "in.tif", "output": "a.tif", "resources": {"device_memory": asked}}
        assert 0 < server.run(job)["report"]["memory"]["device_budget_bytes"] <= most


def test_an_idle_server_gives_its_buffers_back_and_stays_warm(server):
    kept = 'memory_kept_bytes{pool="device"}'
    worker = server.start("--idle", 2).worker()
    server.run(adding("a.tif"))
    until(lambda: server.metric(kept) > 0)
    until(lambda: server.metric(kept) == 0)
    server.run(adding("b.tif"))
    assert server.worker() == worker
