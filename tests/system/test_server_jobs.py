"""The routes of the queue, and those that describe the server."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import ROOT, WRONG_JOB, assert_one_error
from pictures import Picture
from serving import SAMPLES, added, adding, endless, until


def test_a_job_gives_the_pixels_of_the_command_line(server, millrace):
    text = (ROOT / "configs/enhance.yaml").read_text() + "input: in.tif\noutput: deep/out.tif\n"
    answer = server.start().post(text)
    job_id = answer.json(202)["id"]
    assert answer.headers["Location"] == f"/v1/jobs/{job_id}"
    record = server.wait(job_id)
    assert (record["progress"], record["error"]) == (1, None)
    assert record["created"] <= record["started"] <= record["ended"]
    [item] = record["report"]["items"]
    assert (item["input"], item["outputs"], item["status"]) == ("in.tif", ["deep/out.tif"], "done")
    millrace.run(ROOT / "configs/enhance.yaml", "-i", "root/in.tif", "-o", "out.tif")
    assert np.array_equal(server.read("deep/out.tif"), millrace.read().samples)


@pytest.mark.parametrize("name", ["é 😀.tif", 'a"b\\ud83d\\ude00.tif', "it's; DROP TABLE jobs.tif"])
def test_json_carries_any_name(server, name):
    (server.root / "in.tif").rename(server.root / name)
    server.start().run({"input": name, "output": "out/"})
    assert server.run(adding(f"added/{name}", 3, name))["input"] == name
    assert np.array_equal(server.read(f"out/{name}"), SAMPLES)
    assert np.array_equal(server.read(f"added/{name}"), added(3))


def test_a_request_sets_named_inputs_output_keys_and_lists(server):
    stages = [{"expr": "a - b"}, {"bands": "$order"}]
    server.add_preset("less", {"inputs": {"a": None, "b": None}, "stages": stages})
    Picture(SAMPLES // 2).write(server.root / "half.tif")
    request = {
        "preset": "less",
        "input": {"a": "in.tif", "b": "half.tif"},
        "output": {"path": "out.tif", "type": "int16"},
        "vars": {"order": [2, 0]},
    }
    server.start().run(request)
    assert server.read("out.tif").dtype == np.int16
    assert np.array_equal(server.read("out.tif"), (SAMPLES - SAMPLES // 2)[..., [2, 0]])


def test_a_bad_file_fails_alone_in_its_batch(server):
    (server.root / "bad.tif").write_text("no image")
    record = server.start().run(adding("out/", source="*.tif"), "failed")
    assert (record["items"], record["error"]) == (2, "1 of 2 files failed")
    assert [item["status"] for item in record["report"]["items"]] == ["failed", "done"]
    assert np.array_equal(server.read("out/in.tif"), added(1))


def test_a_wrong_job_gets_the_message_of_the_command_line(server, millrace):
    text = "input: in.tif\nstages:\n  - unsharp: {sigam: 3}\noutput: out.tif\n"
    (millrace.folder / "job").write_text(text)
    message = server.start().post(text).json(400)["error"]
    assert millrace.attempt("job").stderr == f"millrace: error: {message}\n"


def test_wrong_requests_are_refused_and_not_stored(server):
    server.start()
    server.post("").assert_error(400, "there is no input")
    server.post("{").assert_error(400, "not valid YAML")
    server.post(b"\xff\xfe\xfd\x00\x80").assert_error(400)
    server.post(adding("out.bmp")).assert_error(400, "the extension chooses the format")
    server.post(adding("in.tif")).assert_error(400, "the same file as the input")
    server.post(adding("out/", source="*.png")).assert_error(400, "no file matches")
    server.post({**adding("a.tif"), "vars": {"amont": 1}}).assert_error(400, '"amont"', "amount")
    server.post({**adding("a.tif"), "stages": []}).assert_error(400, 'has no key "stages"')
    server.post({**adding("a.tif"), "preset": "sub"}).assert_error(404, '"sub"', "has add")
    server.post(adding("a.tif", source={"path": "in.tif"})).assert_error(
        400, "only an input's path"
    )
    server.post(adding("a.tif"), "?priority=high").assert_error(400, "a whole number")
    server.post(adding("a.tif"), "?priorty=1").assert_error(400, '"priorty"', "takes priority")
    server.ask("GET", "/v1/jobs?state=lost").assert_error(400, "queued")
    server.ask("GET", "/v1/jobs/7").assert_error(404, 'no job "7"')
    server.cancel("7").assert_error(404, 'no job "7"')
    server.ask("GET", "/v2").assert_error(404, "no route")
    assert server.ask("PUT", "/v1/jobs", "x").headers["Allow"] == "POST, GET"
    assert server.ask("GET", "/v1/jobs").json() == {"jobs": [], "next": None}


def test_a_key_makes_one_job_however_often_it_comes(server):
    server.start()
    key = {"Idempotency-Key": "order 17"}
    with ThreadPoolExecutor(8) as pool:
        [job_id] = set(pool.map(lambda _: server.submit(adding("a.tif"), headers=key), range(16)))
    server.wait(job_id)
    server.stop()
    (server.presets / "add.yaml").unlink()
    assert server.start().submit(adding("a.tif"), headers=key) == job_id
    server.post(adding("b.tif"), headers=key).assert_error(409, job_id)
    assert len(server.ask("GET", "/v1/jobs").json()["jobs"]) == 1


def test_the_list_has_pages_and_a_filter(server):
    server.start()
    ids = [server.run(adding(f"{index}.tif"))["id"] for index in range(5)]
    failed = server.run(adding("a.tif", source="missing.tif"), "failed")
    assert "missing.tif: cannot open" in failed["error"]
    pages = [server.ask("GET", "/v1/jobs?limit=2&state=done").json()]
    while after := pages[-1]["next"]:
        pages.append(server.ask("GET", f"/v1/jobs?limit=2&state=done&after={after}").json())
    assert [len(page["jobs"]) for page in pages] == [2, 2, 1]
    assert [job["id"] for page in pages for job in page["jobs"]] == ids[::-1]
    assert server.ask("GET", "/v1/jobs").json()["jobs"][0]["id"] == failed["id"]


def test_priority_orders_the_queue_and_cancelling_frees_it(server):
    server.start("--threads", 2)
    busy = [server.keep_busy(endless(f"busy{index}.tif")) for index in range(2)]
    ids = [server.submit(adding(f"{n}.tif"), f"?priority={p}") for n, p in enumerate([0, -1, 5, 0])]
    dropped = server.submit(adding("dropped.tif"), "?priority=9")
    assert server.cancel(dropped).json()["state"] == "cancelled"
    # A job runs as it was checked.
    (server.presets / "add.yaml").unlink()
    server.cancel(busy[0])
    server.wait(busy[0], "cancelled")
    starts = [server.wait(job_id)["started"] for job_id in ids]
    assert np.argsort(starts).tolist() == [2, 0, 3, 1]
    assert server.cancel(ids[0]).json()["state"] == "done"
    assert server.job(busy[1])["state"] == "running"
    assert sorted(path.stem for path in server.root.iterdir()) == ["0", "1", "2", "3", "in"]


def test_a_full_queue_says_when_to_come_back(server):
    server.start("--max-queue", 2)
    key = {"Idempotency-Key": "first"}
    first = server.submit(endless("a.tif"), headers=key)
    server.submit(endless("b.tif"))
    answer = server.post(adding("c.tif"))
    answer.assert_error(429, "the queue is full")
    assert int(answer.headers["Retry-After"]) > 0
    assert server.submit(endless("a.tif"), headers=key) == first
    server.cancel(first)
    server.wait(first, "cancelled")
    server.run(adding("c.tif"))


def test_only_the_records_of_ended_jobs_expire(server):
    server.start("--keep-days", 2e-6)
    running = server.submit(endless("a.tif"))
    ended = server.submit(adding("b.tif"))
    until(lambda: server.ask("GET", f"/v1/jobs/{ended}").status == 404)
    assert np.array_equal(server.read("b.tif"), added(1))
    assert server.job(running)["state"] == "running"
    assert server.metric('jobs{state="done"}') == 0


def test_prometheus_reads_the_metrics(server):
    parser = pytest.importorskip("prometheus_client.parser")
    server.start().run(adding("a.tif"))
    server.upload("add")
    server.upload('x"%0Aevil%201')
    until(lambda: server.metric("pixels_total") == 2 * 67 * 45)
    text = server.ask("GET", "/metrics").body.decode()
    families = parser.text_string_to_metric_families(text)
    values = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert values["millrace_jobs_ended_total", "done"] == 1
    assert values["millrace_requests_total", "/v1/process/{preset}", "404"] == 1
    assert values["millrace_request_seconds_bucket", "/v1/process/{preset}", "+Inf"] == 2
    assert values["millrace_resident_bytes", "worker"] > 0
    assert "evil" not in text


def test_each_route_answers_as_it_is_described(server):
    jsonschema = pytest.importorskip("jsonschema")
    api = server.start().ask("GET", "/openapi.json").json()
    job_id = server.run(adding("a.tif"))["id"]
    bodies = {"submitJob": adding("b.tif"), "processImage": (server.root / "in.tif").read_bytes()}
    routes = [(p, m) for p, item in api["paths"].items() for m in item if m != "parameters"]
    assert len(routes) == 9
    for path, method in routes:
        operation = api["paths"][path][method]
        target = path.format(id=job_id, preset="add")
        answer = server.ask(method.upper(), target, bodies.get(operation["operationId"]))
        response = operation["responses"][str(answer.status)]
        if "$ref" in response:
            response = api["components"]["responses"][response["$ref"].split("/")[-1]]
        [(media_type, content)] = response["content"].items()
        assert answer.headers["Content-Type"].startswith(media_type.rstrip("*"))
        if "schema" in content:
            schema = {**content["schema"], "components": api["components"]}
            jsonschema.validate(json.loads(answer.body), schema)
    assert set(server.job(job_id)) == set(api["components"]["schemas"]["Job"]["properties"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--listen", "0.0.0.0:0"], "it needs --token-file"),
        (["--listen", "[::]:0"], "it needs --token-file"),
        (["--listen", "8470"], "must be HOST:PORT"),
        (["--token-file", "/dev/null"], "must hold one word"),
        (["--token-file", ""], "--token-file"),
        (["--presets", "missing"], '"missing": No such file'),
        (["--allow-loaders", "pdf"], "openslide"),
        (["--device-memory", "much"], "a size above 0"),
        (["--max-queue", "0"], "--max-queue"),
    ],
)
def test_a_wrong_flag_starts_no_server(millrace, flags, words):
    process = millrace.call("serve", "--root", ".", "--state", "state", *flags)
    assert_one_error(process, WRONG_JOB, words)
    assert not list(millrace.folder.iterdir())
