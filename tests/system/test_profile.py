"""`millrace profile`, its trace and its page."""

import json
import os
import signal
from collections import Counter, defaultdict
from html.parser import HTMLParser

import pytest

from harness import FAILED, HANG_S, WRONG_JOB, assert_one_error
from pictures import Picture, noise

ALL_FILES = ["--report", "report.json", "--trace", "trace.json", "--html", "page.html"]


class Page(HTMLParser):
    def __init__(self, millrace):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed((millrace.folder / "page.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def profile(millrace, *arguments):
    return millrace.call("profile", *arguments, "--device", millrace.device)


def events(millrace, phase):
    trace = json.loads((millrace.folder / "trace.json").read_text(encoding="utf-8"))
    return [event for event in trace["traceEvents"] if event["ph"] == phase]


def edges_ns(event):
    start = round(event["ts"] * 1000)
    return start, start + round(event["dur"] * 1000)


def profile_six_chunks(millrace):
    millrace.write(Picture(noise(384, 256)), tile=(128, 128))
    job = millrace.job([{"gamma": 2}], output={"tile": 128})
    process = profile(millrace, job, "--chunk", "128x128", *ALL_FILES)
    assert process.returncode == 0, process.stderr
    return process


def test_the_trace_accounts_for_every_block_and_chunk(millrace):
    profile_six_chunks(millrace)
    slices = events(millrace, "X")
    for lane, name in [("read", "in.tif"), ("write", "out.tif")]:
        blocks = [each["args"] for each in slices if each["cat"] == lane]
        assert sorted(block["block"] for block in blocks) == list(range(6))
        assert sum(block["bytes"] for block in blocks) == 384 * 256 * 3
        assert all(block["file"].endswith(name) for block in blocks)
    launches = [each["args"] for each in slices if each["cat"] == "compute"]
    assert Counter(launch["chunk"] for launch in launches) == Counter(range(6))
    assert all(launch["stages"] == "gamma" for launch in launches)

    memory = millrace.report()["memory"]
    peaks = defaultdict(int)
    for counter in events(millrace, "C"):
        key = counter["pid"], counter["name"]
        peaks[key] = max(peaks[key], counter["args"]["bytes"])
    assert peaks == {
        (1, "memory"): memory["host_peak_bytes"],
        (1, "memory budget"): memory["host_budget_bytes"],
        (2, "memory"): memory["device_peak_bytes"],
        (2, "memory budget"): memory["device_budget_bytes"],
    }


def test_the_slices_of_each_named_track_nest(millrace):
    profile_six_chunks(millrace)
    named = {each["tid"] for each in events(millrace, "M") if each["name"] == "thread_name"}
    open_ends = defaultdict(list)
    for event in events(millrace, "X"):
        start, end = edges_ns(event)
        around = [each for each in open_ends[event["tid"]] if each > start]
        assert all(end <= each for each in around)
        open_ends[event["tid"]] = [*around, end]
    assert set(open_ends) == named


def test_the_summary_and_the_page_give_one_verdict(millrace):
    summary = profile_six_chunks(millrace).stdout
    verdict = summary.splitlines()[-1]
    step = millrace.report()["limited_by"]
    assert verdict.startswith(
        ("Start-up", "Finishing", f"The {step}", f"The longest step is {step}")
    )
    page = Page(millrace)
    assert verdict.replace("`", "") in page.text
    for word in ("read", "compute", "write", "gamma", "group", "limit", "private", "budget"):
        assert word in page.text
    assert all(word in summary for word in ("read", "compute", "write", "gamma", "memory"))
    assert not page.tags & {"script", "link", "img"}
    assert not page.attributes & {"src", "href"}


def test_run_writes_a_trace_and_no_summary(millrace):
    millrace.write(Picture(noise()))
    process = millrace.attempt(millrace.job(), "--trace", "trace.json")
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")
    assert {"start", "read", "write", "finish"} <= {each["cat"] for each in events(millrace, "X")}


def test_file_names_stay_text(millrace):
    name = os.fsdecode(b'<script>alert("a")<!--\'&amp;\x1b\n\xff.tif')
    millrace.write(Picture(noise()))
    (millrace.folder / "in.tif").rename(millrace.folder / name)
    process = profile(millrace, "-i", name, "-o", f"o/{name}", "--quiet", *ALL_FILES)
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")
    page = Page(millrace)
    assert "script" not in page.tags
    assert '<script>alert("a")<!--\'&amp;\\x1b\\x0a\ufffd.tif' in page.text
    [read] = {each["args"]["file"] for each in events(millrace, "X") if each["cat"] == "read"}
    assert read.endswith(name.replace("\udcff", "\ufffd"))


@pytest.mark.parametrize(("stages", "status"), [([], FAILED), (["no_such_stage"], WRONG_JOB)])
def test_a_failure_is_written_too(millrace, stages, status):
    (millrace.folder / "in.tif").write_text("not an image")
    process = profile(millrace, millrace.job(stages), *ALL_FILES)
    assert_one_error(process, status)
    assert millrace.report()["error"] in Page(millrace).text
    assert not [each for each in events(millrace, "X") if each["cat"] != "start"]


def test_an_interrupted_run_is_written_too(millrace):
    job = millrace.job([{"mandelbrot": {"width": 200_000, "height": 200_000}}], input=None)
    arguments = [job, "-O", "compression=deflate", "--device", millrace.device, *ALL_FILES]
    with millrace.start("profile", *arguments) as process:
        try:
            assert "running on" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=HANG_S)
        finally:
            process.kill()
    assert process.returncode == 128 + signal.SIGINT
    assert "The run did not finish" in Page(millrace).text
    assert events(millrace, "X")
    assert not (millrace.folder / "out.tif").exists()


@pytest.mark.parametrize("flag", ["--report", "--trace", "--html"])
@pytest.mark.parametrize(
    ("path", "role"),
    [("in.tif", "input"), ("link", "input"), ("./out.tif", "output"), ("job.yaml", "job file")],
)
def test_no_file_of_the_job_is_replaced(millrace, flag, path, role):
    millrace.write(Picture(noise()))
    (millrace.folder / "link").symlink_to("in.tif")
    job = millrace.job()
    before = millrace.files()
    assert_one_error(profile(millrace, job, flag, path), WRONG_JOB, flag, role)
    assert millrace.files() == before


def test_one_refusal_does_not_hide_another(millrace):
    millrace.write(Picture(noise()))
    job = millrace.job()
    before = millrace.files()
    process = profile(millrace, job, "--report", job, "--trace", "out.tif", "--html", "in.tif")
    assert_one_error(process, WRONG_JOB, "--report")
    process = profile(millrace, job, "--trace", "same", "--html", "./same")
    assert_one_error(process, WRONG_JOB, "--trace", "page")
    assert millrace.files() == before


def test_a_wrong_job_leaves_what_may_be_its_input(millrace):
    millrace.write(Picture(noise()))
    job = millrace.job(["no_such_stage"])
    before = millrace.files()
    assert_one_error(profile(millrace, job, "--html", "in.tif"), WRONG_JOB, "no_such_stage")
    assert millrace.files() == before


def test_a_trace_that_cannot_be_written_does_not_stop_the_page(millrace):
    millrace.write(Picture(noise()))
    arguments = ["--trace", "in.tif/trace.json", "--html", "page.html", "--quiet"]
    assert_one_error(profile(millrace, millrace.job(), *arguments), FAILED, "write the trace")
    assert "out.tif" in Page(millrace).text
