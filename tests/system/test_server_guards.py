"""What a request may not reach, and who may not ask."""

import json
import os
import signal
import struct
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from fault_injection import injected_fault
from pictures import Picture
from serving import SAMPLES, added, adding, endless, until

KERNEL = "void pixel(Pixel p) { for (int b = 0; b < BANDS; ++b) put(p, b, get(p, 0, 0, b) + %s); }"


@pytest.fixture
def outside(server):
    """A folder beside the root, with links to it from there. No test may change it."""
    folder = server.folder / "root-outside"
    (folder / "deep").mkdir(parents=True)
    Picture(SAMPLES).write(folder / "secret.tif")
    (folder / "list").write_text("in.tif\n")
    (server.root / "links").mkdir()
    for name, target in {
        "door": folder,
        "deep": "../root-outside/deep",
        "links/file.tif": "../../root-outside/secret.tif",
        "links/dangling.tif": folder / "new.tif",
        "dangling": folder / "new",
        "chain": "door",
        "loop": "loop",
    }.items():
        (server.root / name).symlink_to(target)
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    yield folder
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


@pytest.mark.parametrize("swapped", ["b/in.tif", "b", "out/a"])
def test_a_link_that_is_swapped_in_after_the_check_is_not_followed(server, millrace, swapped):
    for name in ("a", "b", "out/a"):
        (server.root / name).mkdir(parents=True)
        Picture(SAMPLES).write(server.root / name / "in.tif")
    (server.folder / "beyond").mkdir()
    Picture(SAMPLES).write(server.folder / "beyond/in.tif")
    (server.folder / "beyond/in.tif.ovr").touch()
    before = {path: path.read_bytes() for path in (server.folder / "beyond").iterdir()}
    millrace.succeed("devices")
    with injected_fault(millrace, f"signal {signal.SIGSTOP:d}", after=0):
        server.start("--threads", 1)
        job_id = server.submit(adding("out/{rel}/in.tif", source="[ab]/in.tif"))
        worker = server.worker()
        until(lambda: ") T " in Path(f"/proc/{worker}/stat").read_text())
        link = server.root / swapped
        link.rename(server.root / "moved")
        link.symlink_to(server.folder / "beyond" / ("in.tif" if link.suffix else ""))
        os.kill(worker, signal.SIGCONT)
        record = server.wait(job_id, "failed")
    assert "leaves the server's root" in json.dumps(record)
    assert {path: path.read_bytes() for path in (server.folder / "beyond").iterdir()} == before


def test_a_slide_reads_its_other_files_only_inside_the_root(server):
    server.state = server.root / "state"
    server.start("--allow-loaders", "openslide")
    # Hamamatsu's uncompressed format has 12 bits a sample, in columns.
    pixels = np.full((64, 64, 3), 100 << 4, "<u2")
    data = b"GN\0\0" + struct.pack("<3i8xi", 64, 64, 64, 28) + pixels.tobytes()
    for folder in (server.root, server.state, server.folder):
        (folder / "data.ngr").write_bytes(data)
    (server.root / "link.ngr").symlink_to("../data.ngr")

    def job_for(name):
        (server.root / "slide.vmu").write_text(
            "[Uncompressed Virtual Microscope Specimen]\nNoLayers=1\nBitsPerPixel=36\n"
            f"PixelOrder=RGB\nImageFile={name}\nMapFile={name}\n"
        )
        return {"input": "slide.vmu", "output": "out.tif"}

    for name in ("../data.ngr", "link.ngr", "state/data.ngr"):
        assert "Permission denied" in server.run(job_for(name), "failed")["error"]
    server.run(job_for("data.ngr"))
    assert np.array_equal(server.read("out.tif"), pixels >> 4)


def test_no_input_lies_outside_the_root(server, outside):
    (server.root / "list").write_text("in.tif\n../root-outside/secret.tif\n")
    server.start()
    for path in [
        "../root-outside/secret.tif",
        "../root-outside/missing.tif",
        "../root/in.tif",
        str(outside / "secret.tif"),
        f"{server.root}/../root-outside/secret.tif",
        "door/secret.tif",
        "chain/secret.tif",
        "deep/../secret.tif",
        "loop/in.tif",
        "links/file.tif",
        "links",
        "door/",
        "links/*.tif",
        "**/*.tif",
        "d*r/*.tif",
        "d*r/*.nothing",
        "l?nks/../../*/secret.tif",
        "../*/secret.tif",
        "@list",
        "@door/list",
        ["in.tif", "door/secret.tif"],
    ]:
        server.post({"input": path, "output": "out/"}).assert_error(403, "root")
        server.post(adding("out/", source=path)).assert_error(403, "root")
    for path in ["{dir}/../root-outside/secret.tif", "{dir}/door/s*.tif", "$up/secret.tif"]:
        job = {"vars": {"up": "door"}, "inputs": {"a": "in.tif", "b": path}, "output": "a.tif"}
        server.post(job).assert_error(403, "root")


def test_no_output_lies_outside_the_root(server, outside):
    (server.root / "...tif").hardlink_to(server.root / "in.tif")
    server.start()
    for path in [
        "../a.tif",
        str(outside / "a.tif"),
        "door/",
        "door/new/a.tif",
        "links/file.tif",
        "links/dangling.tif",
        "dangling/a.tif",
        "new/../door/a.tif",
        "new/../deep/../a.tif",
        "door/new/../../root/a.tif",
        "{dir}/../a.tif",
        "{stem}/a.tif",
        "door/{page}.tif",
    ]:
        server.post({"input": "...tif", "output": path}).assert_error(403, "root")
        server.post(adding(path, source="...tif")).assert_error(403, "root")


def test_no_file_of_a_stage_lies_outside_the_root(server, outside):
    server.add_preset("profile", {"stages": [{"icc": {"to": "$to"}}]})
    server.start("--allow-kernels")
    for stage in [
        {"icc": {"to": "door/list"}},
        {"kernel": {"source": str(outside / "list")}},
        {"kernel": {"code": KERNEL % 1, "tables": {"t": "../root-outside/list"}}},
    ]:
        job = {"input": "in.tif", "stages": [stage], "output": "a.tif"}
        server.post(job).assert_error(403, "root")
    server.upload("profile?set.to=door/list").assert_error(403, "root")


def test_a_link_made_while_a_job_waits_leads_nowhere(server, outside):
    server.start("--threads", 2)
    busy = [server.keep_busy(endless(f"{index}.tif")) for index in range(2)]
    job_id = server.submit(adding("later/a.tif"))
    (server.root / "later").symlink_to(outside)
    server.cancel(busy[0])
    assert "leaves the server's root by a link" in server.wait(job_id, "failed")["error"]


def test_links_dots_and_templates_work_inside_the_root(server):
    (server.root / "real").mkdir()
    (server.root / "alias").symlink_to(server.root / "real")
    (server.root / "real/link.tif").symlink_to("../in.tif")
    server.start().run(adding("{dir}/../{stem}_out.tif", source="alias/*.tif"))
    assert np.array_equal(server.read("link_out.tif"), added(1))


def test_the_state_and_the_presets_are_closed_inside_the_root(server):
    server.state = server.root / "state"
    server.presets = server.presets.rename(server.root / "presets")
    server.start()
    server.post(adding("out/", source="@state/queue.sqlite")).assert_error(403, "own files")
    server.post(adding("presets/flat.tif")).assert_error(403, "own files")
    assert np.array_equal(server.upload("add?format=tif").tiff(), added(1))
    (server.root / "scans").mkdir()
    for folder in (server.presets, server.root / "scans"):
        (folder / "a.tif").hardlink_to(server.root / "in.tif")
    assert server.run(adding("{stem}.png", source="*/*.tif"))["items"] == 1


def test_the_files_of_the_state_are_closed_if_its_folder_is_the_root(server):
    server.state = server.root
    server.start().run(adding("a.tif"))
    for source in ["@queue.sqlite", "millrace-uploads/*/input"]:
        server.post(adding("a.tif", source=source)).assert_error(403, "own files")


def test_a_number_in_a_path_is_a_clients_text_too(server, outside):
    (server.root / "7.tif").symlink_to(outside / "secret.tif")
    (server.root / "8.tif").symlink_to("in.tif")
    server.add_preset("numbered", {"input": "$id.tif", "output": "a.tif"})
    server.start().run({"preset": "numbered", "vars": {"id": 8}})
    server.post({"preset": "numbered", "vars": {"id": 7}}).assert_error(403, "by a link")


def test_a_root_that_is_replaced_is_the_one_that_is_used(server):
    server.start().run(adding("a.tif"))
    old = server.root.rename(server.folder / "old")
    server.root.mkdir()
    (old / "in.tif").rename(server.root / "in.tif")
    server.run(adding("b.tif", source="*.tif"))
    assert np.array_equal(server.read("b.tif"), added(1))


def test_a_batch_is_refused_before_it_grows_past_the_limits(server):
    (server.root / "many").mkdir()
    for index in range(1000):
        (server.root / f"many/{index}.tif").touch()
    os.mkfifo(server.root / "pipe")
    server.start()
    server.post(adding("out/", source=["many"] * 101)).assert_error(413, "100000 files")
    deep = ("x" * 200 + "/") * 15
    server.post(adding(deep, source=["many"] * 99)).assert_error(413, "32 MiB of paths")
    server.post(adding("out/", source="@pipe")).assert_error(400, "a pipe")
    assert server.metric('resident_bytes{process="server"}') < 200 * 2**20


def test_a_preset_has_its_own_files_but_lends_them_to_no_request(server):
    Picture(SAMPLES * 0 + 5).write(server.presets / "five.tif")
    (server.presets / "add.cl").write_text(KERNEL % "p.table[0]")
    (server.presets / "table.txt").write_text("2\n")
    preset = {
        "vars": {"other": "five.tif"},
        "inputs": {"input": None, "other": "$other"},
        "stages": [
            {"expr": "input + other"},
            {"kernel": {"source": "add.cl", "tables": {"table": "table.txt"}}},
        ],
        "output": {"path": "{stem}_seven.tif", "type": "uint8"},
    }
    server.add_preset("seven", preset)
    server.start().run({"preset": "seven", "input": "in.tif"})
    assert np.array_equal(server.read("in_seven.tif"), added(7))
    assert np.array_equal(server.upload("seven?format=tif").tiff(), added(7))
    server.upload("seven?set.other=five.tif").assert_error(400, "five.tif: cannot open")
    server.upload("seven?set.other=../presets/five.tif").assert_error(403)


def test_kernels_come_from_presets_only(server):
    (server.root / "add.cl").write_text(KERNEL % 2)
    output = {"type": "uint8"}
    presets = {
        "code": {"stages": [{"kernel": {"code": KERNEL % "$x"}}]},
        "indirect": {"vars": {"y": "($x)"}, "stages": [{"kernel": {"code": KERNEL % "$y"}}]},
        "source": {"stages": [{"kernel": "$x"}]},
        "stages": {"stages": "$x"},
    }
    for name, preset in presets.items():
        server.add_preset(name, {**preset, "output": output})
    files = {"input": "in.tif", "output": {"path": "a.tif", **output}}
    requests = [
        {**files, "stages": [{"kernel": {"code": KERNEL % 2}}]},
        {**files, "stages": [{"kernel": "add.cl"}]},
        {**files, "job": "stages: [kernel: add.cl]"},
        {**files, "preset": "code", "vars": {"x": "1 + 1"}},
        {**files, "preset": "indirect", "vars": {"x": "1 + 1"}},
        {**files, "preset": "source", "vars": {"x": "add.cl"}},
        {**files, "preset": "source", "vars": {"x": {"code": KERNEL % 2}}},
        {**files, "preset": "stages", "vars": {"x": [{"kernel": "add.cl"}]}},
    ]
    server.start()
    for request in requests:
        server.post(request).assert_error(403, "--allow-kernels")
    server.upload("code?set.x=1%2B1").assert_error(403, "--allow-kernels")
    assert np.array_equal(server.upload("code?format=tif&set.x=2").tiff(), added(2))

    server.stop()
    server.start("--allow-kernels")
    for request in requests:
        server.run(request)
        assert np.array_equal(server.read("a.tif"), added(2))
        (server.root / "a.tif").unlink()


def test_untrusted_loaders_are_off_until_they_are_named(server):
    for name in ("a.ppm", "a.jp2"):
        PIL.Image.fromarray(SAMPLES).save(server.root / name)
    Picture(SAMPLES).write(server.root / "a.tif", software="MedScan")
    server.start()
    for name, loader in {"a.ppm": "ppm", "a.jp2": "jp2k", "a.tif": "openslide"}.items():
        remedy = f"--allow-loaders {loader}"
        assert remedy in server.run(adding("out.tif", source=name), "failed")["error"]
        server.upload("add", (server.root / name).read_bytes()).assert_error(400, remedy)
    server.upload("add", b"\xff\x0a" + bytes(99)).assert_error(400, "--allow-loaders jxl")

    server.stop()
    server.start("--allow-loaders", "jxl,ppmload").run(adding("out.tif", source="a.ppm"))
    assert np.array_equal(server.read("out.tif"), added(1))
    server.run(adding("out.tif", source="a.jp2"), "failed")


def test_every_route_but_health_needs_the_token(server):
    server.start(*server.use_token("s3cret"))
    job_id = server.run(adding("a.tif"))["id"]
    api = server.ask("GET", "/openapi.json").json()
    server.headers = {}
    routes = [(p, m) for p, item in api["paths"].items() for m in item if m != "parameters"]
    for wrong in ["", "Bearer", "Bearer s3cre", "Bearer s3crets3cret", "Basic s3cret", "s3cret"]:
        for path, method in [*routes, ("/nothing", "get")]:
            target = path.format(id=job_id, preset="add")
            answer = server.ask(method.upper(), target, headers={"Authorization": wrong})
            assert answer.status == (200 if path == "/healthz" else 401)
    assert server.post(adding("b.tif")).headers["WWW-Authenticate"] == "Bearer"
    server.submit(adding("b.tif"), headers={"Authorization": "bearer s3cret", "Host": "gpu.lab"})


def test_other_sites_cannot_use_the_server(server):
    job_id = server.start().run(adding("a.tif"))["id"]
    rebound = f"evil.test:{server.port}"
    for headers in [
        {"Origin": "http://evil.test"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{server.port + 1}"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": rebound, "Origin": f"http://{rebound}", "Sec-Fetch-Site": "same-origin"},
        {"Host": "127.0.0.1.evil.test"},
    ]:
        server.post(adding("b.tif"), headers=headers).assert_error(403)
        server.ask("POST", "/v1/process/add", b"x", headers).assert_error(403)
        server.ask("DELETE", f"/v1/jobs/{job_id}", headers=headers).assert_error(403)
    server.ask("GET", "/v1/jobs", headers={"Host": rebound}).assert_error(403, "localhost")
    assert len(server.ask("GET", "/v1/jobs").json()["jobs"]) == 1
    for host in ["localhost", f"localhost:{server.port}", "[::1]:9000"]:
        server.submit(adding("b.tif"), headers={"Host": host, "Origin": f"http://{host}"})


def test_a_name_forges_no_line_of_the_log(server):
    server.start().run(adding("a.tif", source="a\nmillrace: forged \x1b[2J\u009b.tif"), "failed")
    server.stop()
    _, failure = server.log().splitlines()
    assert r"a\nmillrace: forged \u001b[2J\u009b.tif" in failure
