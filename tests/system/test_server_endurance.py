"""Many jobs and many requests."""

import http.client
import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from pictures import Picture, noise
from serving import adding, until

MIB = 2**20
OVERHEAD_BYTES = 256 * MIB
"""As docs/reference/resources.md has it."""


def status_bytes(process_id, field):
    lines = Path(f"/proc/{process_id}/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])


def submit_through_crashes(server, index):
    while True:
        try:
            job = {"preset": "flip", "input": f"in/{index}.tif", "output": f"out/{index}.tif"}
            return server.submit(job, headers={"Idempotency-Key": str(index)})
        except (OSError, http.client.HTTPException):
            time.sleep(0.05)


def test_a_thousand_jobs_outlast_twelve_kills(server, record_property):
    jobs, cap_bytes = 1000, 8 * MIB
    (server.root / "in").mkdir()
    for index in range(jobs):
        Picture(noise(200, 150, seed=index)).write(server.root / f"in/{index}.tif")
    server.add_preset("flip", {"stages": [{"expr": "255 - v"}], "output": {"type": "uint8"}})
    server.start("--device-memory", cap_bytes, "--host-memory", cap_bytes, "--threads", 8)
    # The clients are let in between the kills, so that each kill meets requests and running jobs.
    tickets = threading.Semaphore(0)
    peaks = []

    def client(index):
        tickets.acquire()
        return submit_through_crashes(server, index)

    with ThreadPoolExecutor(32) as pool:
        accepted = pool.map(client, range(jobs))
        try:
            for turn in range(12):
                before = len(list(server.root.glob("out/*")))
                tickets.release(jobs // 12)
                until(lambda before=before: len(list(server.root.glob("out/*"))) > before + 5)
                peaks.append(status_bytes(server.worker(), "VmHWM"))
                if turn % 2 == 0:
                    os.kill(server.worker(), signal.SIGKILL)
                else:
                    server.stop(signal.SIGKILL)
                    server.start()
        finally:
            tickets.release(jobs)
        ids = list(accepted)

    for index, job_id in enumerate(ids):
        server.wait(job_id)
        assert np.array_equal(server.read(f"out/{index}.tif"), 255 - noise(200, 150, seed=index))
    assert server.metric('jobs{state="done"}') == len(set(ids)) == jobs
    peaks.append(status_bytes(server.worker(), "VmHWM"))
    record_property("peak_mib", max(peaks) / MIB)
    assert max(peaks) < 2 * cap_bytes + OVERHEAD_BYTES


def test_memory_and_descriptors_are_flat_over_ten_thousand_requests(server, record_property):
    server.start("--idle", 0.5)
    image = (server.root / "in.tif").read_bytes()

    def ten_requests(index):
        job_id = server.submit(adding(f"out/{index % 20}.tif"))
        statuses = [
            server.upload("add?format=png", image).status,
            server.upload("add?format=jpg", image).status,
            server.upload("add", image[:300]).status,
            server.upload("nothing", image).status,
            server.post(json.dumps(adding("../a.tif"))).status,
            server.ask("GET", f"/v1/jobs/{job_id}").status,
            server.ask("GET", "/v1/jobs?limit=20").status,
            server.ask("GET", "/metrics").status,
            server.ask("GET", f"/{index}").status,
        ]
        assert statuses == [200, 200, 400, 404, 403, 200, 200, 200, 404]

    def usage_after(requests):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(ten_requests, range(requests // 10)))
        until(lambda: server.metric('jobs{state="queued"}') == 0)
        time.sleep(2)
        processes = [server.process.pid, server.worker()]
        descriptors = [len(list(Path(f"/proc/{each}/fd").iterdir())) for each in processes]
        return np.array([status_bytes(each, "VmRSS") / MIB for each in processes]), descriptors

    (warm_mib, warm_descriptors), (mib, descriptors) = usage_after(2000), usage_after(10_000)
    record_property("usage", f"{warm_mib} {warm_descriptors} -> {mib} {descriptors}")
    assert descriptors == warm_descriptors
    # SQLite's cache grows to 2 MiB.
    assert (mib - warm_mib).max() < 5
