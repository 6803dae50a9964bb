"""Starts a server whose root is the bench's folder, and talks to it."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from benchmark.bench import ROOT, UNTUNED, Bench
from benchmark.timing import Command

POLL_S = 0.005


@dataclass(frozen=True)
class Client:
    address: str

    def ask(self, method: str, target: str, body: bytes | None = None) -> bytes:
        """On a new connection, as a script's `curl` would."""
        with closing(HTTPConnection(self.address)) as connection:
            connection.request(method, target, body)
            response = connection.getresponse()
            answer = response.read()
        if response.status >= 400:
            raise OSError(f"{method} {target}: {answer.decode()}")
        return answer

    def submit(self, job: dict[str, Any]) -> str:
        return str(json.loads(self.ask("POST", "/v1/jobs", json.dumps(job).encode()))["id"])

    def record(self, job_id: str) -> dict[str, Any]:
        return dict(json.loads(self.ask("GET", f"/v1/jobs/{job_id}")))

    def wait(self, job_id: str) -> dict[str, Any]:
        """For a job that must not fail."""
        while not (record := self.record(job_id))["ended"]:
            time.sleep(POLL_S)
        if record["error"]:
            raise OSError(record["error"])
        return record


@contextmanager
def serving(bench: Bench) -> Iterator[Client]:
    folders: Command = ["--root", bench.folder, "--state", bench.folder / "state"]
    flags: Command = ["--presets", ROOT / "configs", "--listen", "127.0.0.1:0", *UNTUNED]
    command: Command = [bench.millrace, "serve", *folders, *flags, "--device", bench.device]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stderr.readline() if server.stderr else ""
            if "listening on " not in line:
                raise OSError(f"the server did not start: {line}")
            yield Client(urlsplit(line.split()[3].rstrip(",")).netloc)
        finally:
            server.terminate()
