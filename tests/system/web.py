"""An HTTP server on loopback that serves ranges of files, and can be slow or faulty."""

import contextlib
import http.server
import threading
import time
from urllib.parse import unquote, urlsplit

ISOLATED = {
    "PROJ_NETWORK": "OFF",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
    "CPL_AWS_AUTODETECT_EC2": "NO",
    "CPL_MACHINE_IS_GCE": "NO",
    "CPL_GCE_SKIP": "YES",
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "hunter2",
    "AWS_VIRTUAL_HOSTING": "FALSE",
    "AWS_HTTPS": "NO",
}
"""The environment that keeps GDAL and PROJ from reaching any other host."""


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        web = self.server
        with web.lock:
            web.requests.append((self.command, self.path, dict(self.headers)))
            fault = web.fault_of(len(web.requests), self.command)
            web.in_flight += 1
            web.most_in_flight = max(web.most_in_flight, web.in_flight)
        time.sleep(web.delay_s)
        with web.lock:
            web.in_flight -= 1
        path = web.folder / unquote(urlsplit(self.path).path).lstrip("/")
        if fault == "drop":
            self.close_connection = True
        elif fault == "busy" or not path.is_file():
            self.answer(503 if fault == "busy" else 404, {"Content-Length": 0})
        else:
            self.send_file(path, fault)

    def send_file(self, path, fault):
        status = path.stat()
        first, last = 0, status.st_size - 1
        headers = {"ETag": f'"{status.st_mtime_ns}"', "Accept-Ranges": "bytes"}
        if wanted := self.headers["Range"]:
            first, end = map(int, wanted.removeprefix("bytes=").split("-"))
            last = min(last, (first + end) // 2 if fault == "less" else end)
            headers["Content-Range"] = f"bytes {first}-{last}/{status.st_size}"
        self.answer(206 if wanted else 200, {**headers, "Content-Length": last + 1 - first})
        if self.command == "GET":
            with path.open("rb") as file:
                file.seek(first)
                body = file.read(last + 1 - first)
            self.close_connection = fault == "cut"
            with self.server.lock:
                self.server.sent_bytes += len(body)
            self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()


class Web(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock = threading.Lock()
        self.requests = []
        self.sent_bytes = self.in_flight = self.most_in_flight = self.delay_s = 0
        self.fault_of = lambda _number, _method: None
        """Chooses how a request fails: "busy", "drop", "cut", "less" or not at all."""


@contextlib.contextmanager
def serving_files(folder):
    with Web(folder) as web:
        threading.Thread(target=web.serve_forever, args=[0.01]).start()
        try:
            yield web
        finally:
            web.shutdown()
