"""The server and its worker are stopped, killed and broken, and no job is lost."""

import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from fault_injection import build_driver
from harness import DEVICE, FAILED, assert_one_error
from pictures import Picture, noise
from serving import added, adding, endless, until, vast

HERE = Path(__file__).parent
DEATHS = "worker_deaths_total"
STRAY_WRITE = "*(volatile __global float*)(size_t)(8 + 4 * p.x) = 1;"


def with_kernel(body, side=64):
    kernel = {"width": side, "height": side, "code": f"void pixel(Pixel p) {{ {body} }}"}
    return {"stages": [{"kernel": kernel}], "output": "kernel.tif"}


def is_gone(process_id):
    try:
        return "State:\tZ" in Path(f"/proc/{process_id}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize(("how", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_unfinished_jobs_go_on_after_a_restart(server, how, status):
    server.start("--threads", 2)
    busy = [server.keep_busy(endless(f"{index}.tif")) for index in range(2)]
    queued = server.submit(adding("a.tif"))
    worker = server.worker()
    assert server.stop(how) == status
    until(lambda: is_gone(worker))
    assert [path.name for path in server.root.iterdir()] == ["in.tif"]

    server.start()
    until(lambda: {server.job(each)["state"] for each in busy} == {"running"})
    server.cancel(busy[0])
    server.wait(queued)
    assert np.array_equal(server.read("a.tif"), added(1))


def test_an_upload_in_flight_is_finished_at_sigterm(server):
    body = (server.root / "in.tif").read_bytes()
    connection = server.start().connect()
    connection.request("POST", "/v1/process/add", headers={"Content-Length": str(len(body))})
    until(lambda: list(server.state.glob("millrace-uploads/*")))
    server.process.terminate()
    until(lambda: server.ask("GET", "/healthz").status == 503)
    connection.send(body)
    assert connection.getresponse().read().startswith(b"\x89PNG")
    assert server.process.wait() == 0


def test_a_batch_that_runs_again_keeps_what_it_has_finished(server):
    for index in range(600):
        (server.root / f"{index}.tif").hardlink_to(server.root / "in.tif")
    job_id = server.start().submit(adding("out/", source="*.tif"))
    until(lambda: len(list(server.root.glob("out/*.tif"))) > 5)
    os.kill(server.worker(), signal.SIGKILL)
    statuses = [item["status"] for item in server.wait(job_id)["report"]["items"]]
    assert statuses.count("skipped") > 5
    assert len(list(server.root.glob("out/*.tif"))) == 601


@pytest.mark.parametrize("side", [64, 9000])
def test_a_job_that_keeps_killing_workers_fails_alone(server, side):
    server.start("--allow-kernels")
    bystander = server.keep_busy(endless("bystander.tif", 9000))
    culprit = server.submit(with_kernel(STRAY_WRITE, side), "?priority=1")
    with ThreadPoolExecutor(4) as pool:
        uploads = list(pool.map(server.upload, ["add?format=tif"] * 8))
        list(pool.map(server.run, [adding(f"{index}.tif") for index in range(8)]))
    error = server.wait(culprit, "failed")["error"]
    assert "keeps killing the worker" in error
    assert "SIGSEGV" in error
    assert all(np.array_equal(each.tiff(), added(1)) for each in uploads)
    server.run(adding("after.tif"))
    assert server.job(bystander)["state"] == "running"


def test_a_long_suspect_keeps_others_waiting_only_for_its_trial(server):
    suspect = server.start().keep_busy(endless("suspect.tif"))
    os.kill(server.worker(), signal.SIGALRM)
    until(lambda: server.metric(DEATHS) == 1)
    server.run(adding("a.tif"))
    assert server.job(suspect)["state"] == "running"


def test_a_fault_on_the_chosen_device_fails_its_job_and_no_other(server):
    server.device = DEVICE
    server.start("--allow-kernels")
    assert "keeps killing the worker" in server.run(with_kernel(STRAY_WRITE), "failed")["error"]
    server.run(adding("a.tif"))
    assert np.array_equal(server.read("a.tif"), added(1))


def test_a_spoiled_device_gets_a_new_worker(server):
    library = build_driver("spoiled_driver", server.folder)
    fault = server.folder / "fault"
    server.environment.update(LD_PRELOAD=library, FAULT_FILE=str(fault))
    server.start().run(adding("a.tif"))
    fault.touch()
    server.run(adding("b.tif", 2))
    assert np.array_equal(server.read("b.tif"), added(2))
    assert server.metric(DEATHS) == 1
    assert "CL_INVALID_COMMAND_QUEUE" in server.log()


def test_a_job_for_a_missing_device_costs_no_worker(server):
    server.device = None
    job = {"input": "in.tif", "output": "a.tif", "resources": {"device": 99}}
    assert "no OpenCL device 99" in server.start().run(job, "failed")["error"]
    assert server.metric(DEATHS) == 0


def test_a_kernel_that_never_ends_can_be_cancelled(server):
    server.start("--allow-kernels", "--grace", 1)
    stuck = server.keep_busy(with_kernel("for (volatile int i = 1; i; ) {}"))
    other = server.submit(adding("a.tif"))
    server.cancel(stuck)
    server.wait(stuck, "cancelled")
    server.wait(other)


def test_a_slow_codec_that_is_cancelled_undoes_no_other_job(server):
    Picture(noise(600, 600)).write(server.root / "noise.tif")
    other = server.start("--grace", 1).submit(vast("large.tif"))
    until(lambda: server.job(other)["progress"] > 0)
    slow = server.submit({"input": "noise.tif", "output": "a.heic"})
    until(lambda: server.job(slow)["progress"] > 0)
    server.cancel(slow)
    server.wait(slow, "cancelled")
    assert server.metric(DEATHS) == 0


def test_a_cancellation_outlasts_the_server(server):
    job_id = server.start().keep_busy(endless("a.tif"))
    worker = server.worker()
    os.kill(worker, signal.SIGSTOP)
    assert server.cancel(job_id).json(202)["state"] == "running"
    os.kill(worker, signal.SIGKILL)
    server.stop(signal.SIGKILL)
    assert server.start().job(job_id)["state"] == "cancelled"


def test_jobs_wait_while_no_worker_can_start(server):
    server.start()
    lock = server.state / "worker.lock"
    lock.unlink()
    lock.mkdir()
    os.kill(server.worker(), signal.SIGKILL)
    until(lambda: server.ask("GET", "/healthz").status == 503)
    server.upload("add").assert_error(503, "the worker cannot start")
    job_id = server.submit(adding("a.tif"))
    lock.rmdir()
    server.wait(job_id)
    assert server.ask("GET", "/healthz").json() == {"status": "ok"}


def test_a_server_that_cannot_start_says_why(server, millrace):
    process = millrace.call(*server.arguments(), "--device", 99)
    assert_one_error(process, FAILED, "there is no OpenCL device 99")
    server.start()
    assert_one_error(millrace.call(*server.arguments()), FAILED, "another server is using")
    server.state = server.folder / "other"
    assert_one_error(millrace.call(*server.arguments()), FAILED, "Address already in use")


def test_a_queue_of_version_1_opens_whole(server):
    server.state.mkdir()
    with closing(sqlite3.connect(server.state / "queue.sqlite")) as database:
        database.executescript((HERE / "queue-1.sql").read_text())
    (server.presets / "add.yaml").unlink()
    server.start()
    assert server.job("ended")["report"] == {"version": 1}
    assert (
        server.submit("input: in.tif\noutput: a.tif", headers={"Idempotency-Key": "k"}) == "ended"
    )
    server.wait("was-cancelled", "cancelled")
    server.wait("was-running")
    server.wait("was-queued")
    assert np.array_equal(server.read("b.tif"), added(0))
    assert np.array_equal(server.read("c.tif"), added(4))


@pytest.mark.parametrize(
    ("change", "words"),
    [("user_version = 2", "needs a newer Millrace"), ("application_id = 1", "not Millrace's")],
)
def test_a_database_of_another_kind_is_left_alone(server, millrace, change, words):
    server.start().stop()
    file = server.state / "queue.sqlite"
    with closing(sqlite3.connect(file)) as database:
        database.execute(f"PRAGMA {change}")
    before = file.read_bytes()
    assert_one_error(millrace.call(*server.arguments()), FAILED, words)
    assert file.read_bytes() == before
