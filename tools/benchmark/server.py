"""The server: photos against their codec alone, and the latency of an upload."""

import json
import shutil
import statistics
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from benchmark import checking
from benchmark.bench import Bench, Figures
from benchmark.checking import Photo, check_photos
from benchmark.client import Client, serving
from benchmark.comparison import time_peer_on_photos
from benchmark.inputs import PHOTO_QUALITY, mirrored, write_jpeg, write_photos
from benchmark.windows import LargeImage, Window
from benchmark.workloads import WORKLOADS
from reference.image import Image

HEADING = "case       figures"
CASES = ("batch", "jobs", "jpg", "png", "tif")

UPLOAD_SIZE = (1000, 1000)
UPLOADS_A_RUN = 100


def study(bench: Bench, case: str) -> Figures:
    with serving(bench) as client:
        run = (
            partial(_photos, case == "batch")
            if case in ("batch", "jobs")
            else partial(_uploads, case)
        )
        line, figures = run(bench, client)
    print(f"{case:9}  {line}")
    return figures


def _keep_report(bench: Bench, record: dict[str, Any]) -> None:
    (bench.folder / "report.json").write_text(json.dumps(record["report"]))


def _photos(as_one_job: bool, bench: Bench, client: Client) -> tuple[str, Figures]:
    """From the first request until the last job is seen to be done."""
    originals, results = bench.folder / "photos", bench.folder / "enhanced"
    sources = sorted(originals.glob("*")) or write_photos(bench.photo, bench.photo_count, originals)
    output = {"path": "enhanced/", "quality": PHOTO_QUALITY}
    names = ["*.jpg"] if as_one_job else [source.name for source in sources]
    jobs = [{"preset": "enhance", "input": f"photos/{name}", "output": output} for name in names]

    runs_s = []
    for _ in range(1 + bench.runs):
        shutil.rmtree(results, ignore_errors=True)
        start = time.perf_counter()
        ids = [client.submit(job) for job in jobs]
        records = [client.wait(job_id) for job_id in ids]
        runs_s.append(time.perf_counter() - start)
    _keep_report(bench, records[-1])
    photos = [Photo(source, results / source.name) for source in sources]
    fault = check_photos(photos, checking.within_jpeg_loss)

    ours_s = statistics.median(runs_s[1:])
    codec = time_peer_on_photos(bench, "recode", sources, results)
    ratio = ours_s / codec.median_s
    line = f"{ours_s:.2f} s, which is {ratio:.2f}x the {codec.median_s:.2f} s of JPEG alone"
    figures = {"runs_s": runs_s[1:], "codec_runs_s": codec.runs_s, "ratio": ratio}
    return line, {**figures, "faults": [fault] if fault else []}


def _check_upload(source: Path, result: Path) -> str | None:
    def whole(path: Path) -> Image:
        return Image.of(np.asarray(PIL.Image.open(path)))

    image, everything = whole(source), Window(0, 0, *UPLOAD_SIZE)
    large = LargeImage(*UPLOAD_SIZE, lambda window: window.cut_from(image, everything))
    judge = checking.within_jpeg_loss if result.suffix == ".jpg" else checking.within_tolerance
    return judge(whole(result), WORKLOADS["enhance"].reference(large).read(everything))


def _uploads(extension: str, bench: Bench, client: Client) -> tuple[str, Figures]:
    """One after another: first alone, then while enhance runs on the large input."""
    source, result = (bench.folder / f"{name}.{extension}" for name in ("upload", "answer"))
    samples = mirrored(bench.photo, UPLOAD_SIZE)
    if extension == "jpg":
        write_jpeg(samples, source)
    else:
        PIL.Image.fromarray(samples).save(source)
    body = source.read_bytes()

    def upload_ms() -> float:
        start = time.perf_counter()
        answer = client.ask("POST", f"/v1/process/enhance?format={extension}", body)
        milliseconds = 1000 * (time.perf_counter() - start)
        result.write_bytes(answer)
        return milliseconds

    count = UPLOADS_A_RUN * bench.runs
    upload_ms()
    alone_ms = [upload_ms() for _ in range(count)]

    large = {"preset": "enhance", "input": bench.input_for("enhance").name}
    beside_ms: list[float] = []
    while len(beside_ms) < count:
        job_id = client.submit({**large, "output": bench.output.name})
        while len(beside_ms) < count and not client.record(job_id)["ended"]:
            beside_ms.append(upload_ms())
        client.ask("DELETE", f"/v1/jobs/{job_id}")
        _keep_report(bench, client.wait(job_id))
        bench.output.unlink(missing_ok=True)

    alone, beside = (np.percentile(each, [50, 99]) for each in (alone_ms, beside_ms))
    line = "median {:.1f} ms, p99 {:.1f}; beside the large job {:.1f} and {:.1f}"
    fault = _check_upload(source, result)
    figures = {"alone_ms": alone_ms, "beside_ms": beside_ms, "faults": [fault] if fault else []}
    return line.format(*alone, *beside), figures
