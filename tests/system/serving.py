"""Starts a server as a user does, and talks to it over HTTP."""

import http.client
import io
import json
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tifffile

from harness import HANG_S, PROGRAM
from pictures import Picture, noise

GRANTED = 'memory_granted_bytes{pool="device"}'
SAMPLES = noise()
PRESETS = {
    "add": {
        "vars": {"amount": 1},
        "stages": [{"expr": "v + $amount"}],
        "output": {"type": "uint8"},
    },
}


def added(amount, samples=SAMPLES):
    return (samples.astype(int) + amount).clip(0, 255)


def adding(output, amount=1, source="in.tif"):
    return {"preset": "add", "input": source, "output": output, "vars": {"amount": amount}}


def endless(output, side=8000):
    """A job that takes minutes on a CPU, though the server still counts it as small."""
    inside_the_set = {"center": [-0.1, 0.1], "span": 0.01, "iterations": 65535}
    stage = {"mandelbrot": {"width": side, "height": side, **inside_the_set}}
    return {"stages": [stage], "output": output}


def vast(output):
    """A large job that takes minutes too, but whose chunks are quick."""
    stage = {"mandelbrot": {"width": 200_000, "height": 200_000, "iterations": 20}}
    return {"stages": [stage], "output": output, "resources": {"chunk": "512x512"}}


def until(condition):
    """Polls a condition, and returns its first true result."""
    deadline = time.monotonic() + HANG_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self, status=200):
        assert self.status == status, self.body
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.body)

    def assert_error(self, status, *words):
        message = self.json(status)["error"]
        for word in words:
            assert word in message

    def tiff(self):
        assert self.status == 200, self.body
        return tifffile.imread(io.BytesIO(self.body))


class Server:
    """A server whose root holds in.tif. A restart keeps its port and its flags."""

    def __init__(self, millrace):
        self.environment = millrace.environment
        self.folder = millrace.folder
        self.root, self.state, self.presets = (
            self.folder / n for n in ("root", "state", "presets")
        )
        self.root.mkdir()
        self.presets.mkdir()
        Picture(SAMPLES).write(self.root / "in.tif")
        for name, job in PRESETS.items():
            self.add_preset(name, job)
        self.device = millrace.device
        self.flags = ()
        self.port = 0
        self.headers = {}
        self.process = None

    def add_preset(self, name, job):
        (self.presets / f"{name}.yaml").write_text(json.dumps(job, indent=1))

    def use_token(self, token="s3cret"):
        """Makes requests carry a token, and returns the flags that make the server demand it."""
        (self.folder / "token").write_text(token + "\n")
        self.headers = {"Authorization": f"Bearer {token}"}
        return "--token-file", self.folder / "token"

    def arguments(self):
        folders = ("--root", self.root, "--state", self.state, "--presets", self.presets)
        device = ("--device", self.device) if self.device else ()
        return ["serve", *folders, "--listen", f"127.0.0.1:{self.port}", *device]

    def start(self, *flags):
        self.flags = flags or self.flags
        with (self.folder / "log").open("w") as log:
            words = [PROGRAM, *map(str, [*self.arguments(), *self.flags])]
            self.process = subprocess.Popen(words, stderr=log, env=self.environment)

        def announcement():
            assert self.process.poll() is None, self.log()
            return re.search(r"listening on http://127.0.0.1:(\d+),", self.log())

        self.port = int(until(announcement)[1])
        return self

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(HANG_S)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def log(self):
        return (self.folder / "log").read_text()

    def worker(self):
        """The id of the server's child, once it has one."""
        tasks = Path(f"/proc/{self.process.pid}/task")

        def children():
            try:
                return " ".join(path.read_text() for path in tasks.glob("*/children")).split()
            except (FileNotFoundError, ProcessLookupError):
                return []

        return int(until(children)[0])

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=HANG_S)

    def ask(self, method, target, body=None, headers=None):
        connection = self.connect()
        try:
            body = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method, target, body, {**self.headers, **(headers or {})})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def post(self, job, query="", headers=None):
        return self.ask("POST", "/v1/jobs" + query, job, headers)

    def upload(self, target, body=None):
        body = (self.root / "in.tif").read_bytes() if body is None else body
        return self.ask("POST", "/v1/process/" + target, body)

    def submit(self, job, query="", headers=None):
        return self.post(job, query, headers).json(202)["id"]

    def job(self, job_id):
        return self.ask("GET", f"/v1/jobs/{job_id}").json()

    def cancel(self, job_id):
        return self.ask("DELETE", f"/v1/jobs/{job_id}")

    def wait(self, job_id, state="done"):
        """Waits for a job to end in the given state, and returns its record."""
        until(lambda: self.job(job_id)["ended"])
        record = self.job(job_id)
        assert record["state"] == state, record["error"]
        return record

    def run(self, job, state="done"):
        return self.wait(self.submit(job), state)

    def keep_busy(self, job):
        """Submits a job, and returns its id once the job holds memory."""
        before = self.metric(GRANTED)
        job_id = self.submit(job)
        until(lambda: self.metric(GRANTED) > before)
        return job_id

    def metric(self, name):
        text = self.ask("GET", "/metrics").body.decode()
        return float(re.search(f"^millrace_{re.escape(name)} (.*)$", text, re.MULTILINE)[1])

    def read(self, name):
        return Picture.read(self.root / name).samples


@contextmanager
def unstarted_server(millrace):
    """Gives a server on the CPU, and kills it afterwards if it was started."""
    # A GPU would soon finish the jobs that are meant to keep it busy.
    millrace.device = "cpu"
    server = Server(millrace)
    try:
        yield server
    finally:
        if server.process:
            server.process.kill()
            server.process.wait()
