"""`millrace submit`."""

import json
import signal
import socket

import numpy as np

from harness import FAILED, WRONG_JOB, assert_one_error
from serving import added, endless, until

ADD = ["--preset", "add", "-i", "in.tif", "-o", "a.tif"]


def test_a_job_file_goes_with_its_changes(server, millrace):
    token_flags = server.use_token()
    server.start(*token_flags)
    changes = ["-i", "in.tif", "-o", "a.tif", "-O", "type=uint16", "--set", "amount=0"]
    flags = ["--server", server.url + "/", *token_flags, "--priority", -3, "--wait"]
    job_id = millrace.succeed("submit", "presets/add.yaml", *changes, *flags).strip()
    assert (server.job(job_id)["state"], server.job(job_id)["priority"]) == ("done", -3)
    assert server.read("a.tif").dtype == np.uint16
    assert np.array_equal(server.read("a.tif"), added(0))
    record = json.loads(millrace.succeed("submit", *ADD, *flags, "--json"))
    assert record["report"]["items"][0]["outputs"] == ["a.tif"]


def test_a_failure_has_the_status_and_the_message_of_a_run(server, millrace):
    def submit(*arguments):
        return millrace.call("submit", *arguments, "--server", server.url, "--wait")

    server.start()
    (millrace.folder / "job.yaml").write_text("input: in.tif\nstages:\n  - gama: 2\noutput: a.tif")
    assert_one_error(submit("job.yaml"), WRONG_JOB, 'job:3: there is no stage "gama"')
    assert_one_error(submit(*ADD[:-1], "../a.tif"), WRONG_JOB, "leaves the server's root")
    assert_one_error(submit(), WRONG_JOB, "either a job file or --preset")
    assert_one_error(submit(*ADD[:-1], "a.pgm"), WRONG_JOB, "PGM holds 1 grey band")
    (server.root / "in.tif").unlink()
    assert_one_error(submit(*ADD), FAILED, "in.tif: cannot open")


def test_it_waits_for_room_and_rides_out_a_restart(server, millrace):
    busy = server.start("--max-queue", 1).keep_busy(endless("busy.tif"))
    with millrace.start("submit", *ADD, "--server", server.url, "--wait") as client:
        try:
            assert "the queue is full" in client.stderr.readline()
            server.stop(signal.SIGKILL)
            server.start().cancel(busy)
            until(lambda: client.poll() is not None)
        finally:
            client.kill()
    assert client.returncode == 0
    assert np.array_equal(server.read("a.tif"), added(1))
    assert len(server.ask("GET", "/v1/jobs").json()["jobs"]) == 2


def test_an_interrupt_leaves_the_job_running(server, millrace):
    (millrace.folder / "job.yaml").write_text(json.dumps(endless("a.tif")))
    with millrace.start("submit", "job.yaml", "--server", server.start().url, "--wait") as client:
        job_id = client.stdout.readline().strip()
        client.send_signal(signal.SIGINT)
    assert client.returncode == 130
    until(lambda: server.job(job_id)["state"] == "running")


def test_a_server_that_is_not_there_is_an_error_at_once(millrace):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        assert_one_error(millrace.call("submit", *ADD, "--server", url), FAILED, "cannot reach")
