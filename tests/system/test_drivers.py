"""Drivers that do not load, that give wrong results, or that take for ever to compile."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from fault_injection import build_driver
from harness import FAILED, HANG_S, assert_one_error
from pictures import Picture, noise
from serving import added, until

SAMPLES = noise(128, 128)
JOB = ["-i", "in.tif", "-o", "out.tif", "-O", "tile=64"]
POCL = "/etc/OpenCL/vendors/pocl.icd"
STALLING = {
    "kernel": {"code": "void pixel(Pixel p) { int stall_here = 1; put(p, 0, stall_here); }"}
}


@pytest.fixture
def vendors(millrace):
    """An empty folder of drivers, in place of the system's."""
    folder = millrace.folder / "vendors"
    folder.mkdir()
    millrace.environment["OCL_ICD_VENDORS"] = str(folder)
    millrace.write(Picture(SAMPLES))
    millrace.device = "auto"
    return folder


@pytest.fixture
def launches(millrace, vendors, tmp_path_factory):
    """PoCL behind wrong_driver.c, with an empty cache. Gives the file of its launches."""
    shutil.copy(POCL, vendors)
    folder = tmp_path_factory.mktemp("driver")
    millrace.environment |= {
        "LD_PRELOAD": build_driver("wrong_driver", folder),
        "XDG_CACHE_HOME": str(folder),
        "POCL_CACHE_DIR": str(tmp_path_factory.getbasetemp() / "pocl"),
        "LAUNCHES": str(folder / "launches"),
        "WRONG_DEVICE": "",
        "WRONG_KERNEL": "",
    }
    return folder / "launches"


@pytest.fixture
def stalled_process(millrace):
    """Gives a function that waits for the id of the process that stalled_driver.c has stalled."""
    file = millrace.folder / "stalled"
    file.touch()
    library = build_driver("stalled_driver", millrace.folder)
    millrace.environment |= {"LD_PRELOAD": library, "STALL_FILE": str(file)}
    return lambda: int(until(file.read_text))


def test_a_driver_that_fails_to_load_is_named_with_the_reason(millrace, vendors):
    library = vendors / "libneedy.so"
    source = "extern int from_a_newer_library; int get(void) { return from_a_newer_library; }"
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(compiler, input=source, text=True, check=True)
    (vendors / "needy.icd").write_text(f"{library}\n")
    words = [str(library), "undefined symbol: from_a_newer_library"]
    assert_one_error(millrace.call("devices"), FAILED, *words)
    millrace.refuse(JOB, FAILED, *words)

    shutil.copy(POCL, vendors)
    assert words[1] in millrace.call("devices").stderr
    [warning] = millrace.run(*JOB)["warnings"]
    assert words[1] in warning
    millrace.device = "gpu"
    millrace.refuse(JOB, FAILED, *words)
    millrace.device = "cpu"
    assert millrace.run(*JOB)["warnings"] == []


@pytest.mark.parametrize("device", ["auto", "all", "cpu", "0"])
def test_a_device_that_miscomputes_is_rejected(millrace, launches, device):
    millrace.environment["WRONG_KERNEL"] = "self_test"
    millrace.device = device
    millrace.refuse(JOB, FAILED, "wrong results", "self-test")
    assert launches.read_text().split() == ["self_test"]


@pytest.mark.usefixtures("launches")
def test_another_device_takes_the_place_of_one_that_miscomputes(millrace):
    millrace.environment |= {
        "POCL_DEVICES": "pthread basic",
        "WRONG_DEVICE": "pthread",
        "WRONG_KERNEL": "self_test",
    }
    report = millrace.run(*JOB)
    assert [device["name"][:5] for device in report["devices"]] == ["basic"]
    assert ["self-test" in warning for warning in report["warnings"]] == [True]
    assert np.array_equal(millrace.read().samples, SAMPLES)
    listed = json.loads(millrace.succeed("devices", "--json"))
    assert [device["name"][:5] for device in listed if device["default"]] == ["basic"]


@pytest.mark.usefixtures("launches")
@pytest.mark.parametrize("kernel", ["deflate_write", "deflate_place"])
def test_the_host_encodes_for_a_device_that_deflates_wrongly(millrace, kernel):
    millrace.environment["WRONG_KERNEL"] = kernel
    [warning] = millrace.run(*JOB, "-O", "encoder=device")["warnings"]
    assert "self-test" in warning
    assert np.array_equal(millrace.read().samples, SAMPLES)


@pytest.mark.usefixtures("launches")
def test_the_host_encodes_jpeg_for_a_device_that_does_so_wrongly(millrace):
    millrace.environment["WRONG_KERNEL"] = "jpeg_forward"
    report = millrace.run(*JOB, "-O", "encoder=device", "-O", "compression=jpeg")
    assert ["self-test" in warning for warning in report["warnings"]] == [True]
    assert report["items"][0]["encoders"] == ["host"]


@pytest.mark.usefixtures("launches")
@pytest.mark.parametrize(
    ("compression", "kernel"),
    [("deflate", "unpredict"), ("lzw", "lzw_phrases"), ("jpeg", "jpeg_pixels")],
)
def test_the_host_decodes_for_a_device_that_does_so_wrongly(millrace, compression, kernel):
    millrace.run("-i", "in.tif", "-o", "packed.tif", "-O", f"compression={compression}")
    millrace.environment["WRONG_KERNEL"] = kernel
    report = millrace.run("-i", "packed.tif", "-I", "decoder=device", "-o", "out.tif")
    assert ["self-test" in warning for warning in report["warnings"]] == [True]
    assert report["items"][0]["decoders"] == ["host"]


def test_a_warm_start_repeats_no_self_test(millrace, launches):
    for self_tests in (1, 0):
        launches.write_text("")
        report = millrace.run(*JOB, "-O", "encoder=device")
        kernels = launches.read_text().split()
        assert kernels.count("self_test") == self_tests
        assert kernels.count("deflate_write") == report["items"][0]["chunks"] + self_tests


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_compile(millrace, stalled_process, number):
    millrace.write(Picture(SAMPLES))
    flags = ["--device", millrace.device, "--report", "report.json"]
    with millrace.start("run", millrace.job([STALLING]), *flags) as process:
        try:
            stalled_process()
            process.send_signal(number)
            assert process.wait(HANG_S / 10) == 128 + number
        finally:
            process.kill()
    assert millrace.report()["items"][0]["status"] == "failed"
    assert not (millrace.folder / "out.tif").exists()


def test_an_upload_waits_for_no_other_jobs_compile_and_cancelling_ends_it(server, stalled_process):
    server.start("--allow-kernels")
    job_id = server.submit({"input": "in.tif", "stages": [STALLING], "output": "out.tif"})
    compiler = Path(f"/proc/{stalled_process()}")
    assert np.array_equal(server.upload("add?format=tif").tiff(), added(1))
    server.cancel(job_id)
    server.wait(job_id, "cancelled")
    until(lambda: not compiler.exists())
    assert server.metric("worker_deaths_total") == 0


@pytest.mark.parametrize("is_registered", [False, True])
def test_a_driver_that_only_the_environment_names_is_found_once(millrace, vendors, is_registered):
    if is_registered:
        shutil.copy(POCL, vendors)
    millrace.environment["OCL_ICD_FILENAMES"] = f"libmissing.so:{Path(POCL).read_text().strip()}"
    assert millrace.succeed("devices").count("(cpu") == 1
    millrace.run("-i", "in.tif", "-s", "flip", "-o", "out.tif")
    np.testing.assert_array_equal(millrace.read().samples, SAMPLES[:, ::-1])


@pytest.mark.usefixtures("vendors")
def test_the_list_of_drivers_survives_a_loader_that_splits_it_in_place(millrace):
    millrace.environment |= {
        "OCL_ICD_FILENAMES": f"libmissing.so:{Path(POCL).read_text().strip()}",
        "LD_PRELOAD": build_driver("splitting_driver", millrace.folder),
    }
    assert millrace.succeed("devices").count("(cpu") == 1
