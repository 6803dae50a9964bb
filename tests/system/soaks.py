"""Many jobs, requests or files. tests/system runs these loads briefly, and tests/slow at length."""

import http.client
import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import PIL.Image

from harness import names_in
from pictures import Picture, noise
from serving import adding, until

MIB = 2**20
OVERHEAD_BYTES = 256 * MIB
"""What a process may hold beyond its budgets, by docs/reference/resources.md."""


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


def check_jobs_outlast_kills(server, jobs, kills):
    """Kills the worker and the server in turn, while clients submit jobs."""
    cap_bytes = 8 * MIB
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
            for turn in range(kills):
                before = len(list(server.root.glob("out/*")))
                tickets.release(jobs // kills)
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
    assert max(peaks) < 2 * cap_bytes + OVERHEAD_BYTES


def usage_after_requests(server, *counts):
    """Sends each count of mixed requests in turn, and measures the server and its worker after it.

    Returns, for each count, the resident MiB and the open descriptors of the two processes.
    """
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

    return [usage_after(count) for count in counts]


def most_held(millrace, folder):
    """The most resident KiB, threads and descriptors that a run is seen to have."""
    blur = ["-s", "gaussian_blur: 1", "-O", "sync=false"]
    arguments = ["-i", folder, *blur, "-o", f"{folder}-out/", "--threads", 2, "--quiet"]
    most = np.zeros(3, int)
    with millrace.start("run", *arguments, "--device", millrace.device) as process:
        while process.poll() is None:
            try:
                status = Path(f"/proc/{process.pid}/status").read_text().split()
                held = [int(status[status.index(key) + 1]) for key in ("VmHWM:", "Threads:")]
                most = np.maximum(
                    most, [*held, len(list(Path(f"/proc/{process.pid}/fd").iterdir()))]
                )
            except (OSError, ValueError):
                pass  # It has just ended.
            time.sleep(0.002)
    assert process.returncode == 0
    return most


def check_batch_holds_no_more_than_a_hundred_files(millrace, many_files):
    millrace.write(Picture(noise(20, 20)), "0.tif")
    PIL.Image.fromarray(noise(20, 20)).save(millrace.folder / "1.png")
    for count in (100, many_files):
        (millrace.folder / str(count)).mkdir()
        for index in range(count):
            model = millrace.folder / ("1.png" if index % 10 == 0 else "0.tif")
            os.link(model, millrace.folder / f"{count}/{index}{model.suffix}")
    most_held(millrace, "100")  # Compiles the kernels.
    few, many = most_held(millrace, "100"), most_held(millrace, str(many_files))
    rows_kib, passing_threads, passing_descriptors = 10_000, 6, 6
    assert all(many <= few + np.array([rows_kib, passing_threads, passing_descriptors]))
    assert len(names_in(millrace.folder / f"{many_files}-out")) == many_files
