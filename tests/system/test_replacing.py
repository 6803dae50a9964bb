"""What becomes of the files that are already there: originals, older outputs and their sidecars."""

import os
import shutil
import signal
import stat
import struct
import subprocess
import time

import numpy as np
import pytest
from osgeo import gdal

from fault_injection import build_driver, injected_fault, paused
from harness import FAILED, WRONG_JOB, assert_one_error, names_in
from pictures import Picture, noise
from sharding import on_every_shard, step

SAMPLES = noise(96, 64)
JOB = ["-i", "in.tif", "-s", "gamma: 2"]
ACL = "system.posix_acl_access"
STRANGER = 54321
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")


@pytest.fixture
def folder(millrace):
    millrace.write(Picture(SAMPLES))
    return millrace.folder


@pytest.fixture
def network(millrace, tmp_path_factory):
    """See network_files.c."""
    library = build_driver("network_files", tmp_path_factory.mktemp("library"))
    millrace.environment["LD_PRELOAD"] = library


def acl_of(user, group):
    """The owner may read and write. A stranger and the file's group have these permissions."""
    nobody = 0xFFFFFFFF
    entries = [(1, 6, nobody), (2, user, STRANGER), (4, group, nobody), (16, 6, nobody)]
    entries.append((32, 0, nobody))
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def older(path, mode):
    path.write_text("older")
    path.chmod(mode)
    return path


@pytest.mark.parametrize("source", ["*.tif", ".", "**/*.tif", "@list"])
def test_an_original_is_not_taken_for_an_earlier_output(millrace, folder, source):
    shutil.copy(folder / "in.tif", folder / "in_2.tif")
    (folder / "list").write_text("*.tif\n")
    millrace.refuse(["-i", source, "-o", "{stem}_2.tif"], WRONG_JOB, "in_2.tif", "same file")


def test_an_original_is_not_left_out_of_a_later_input(millrace, folder):
    for name in ("in_flat.tif", "in_2.tif"):
        shutil.copy(folder / "in.tif", folder / name)
    inputs = {"a": "in.tif", "b": "{stem}_*.tif"}
    job = millrace.job([{"expr": "a + b"}], inputs=inputs, output={"path": "{stem}_2.tif"})
    millrace.refuse([job], WRONG_JOB, "in_2.tif")
    (folder / "in_2.tif").unlink()
    millrace.run(job)
    millrace.run(job)


def test_an_earlier_output_is_replaced_unless_it_has_been_edited(millrace, folder):
    job = ["-i", "*.tif", "-o", "{stem}_2.tif"]
    for stages in ([], [], ["-s", "gamma: 2"]):
        assert len(millrace.run(*job, *stages)["items"]) == 1
    millrace.write(Picture(SAMPLES // 2), "in_2.tif")
    millrace.refuse(job, WRONG_JOB, "in_2.tif", "record")


@pytest.mark.parametrize("name", ["out.tif", "out.png", "out.jpg", "out.webp", "report.json"])
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_rerun_keeps_the_mode(millrace, folder, name, mode):
    path = older(folder / name, mode)
    millrace.run(*JOB, "-o", "out.tif" if name == "report.json" else name)
    assert path.read_bytes() != b"older"
    assert mode_of(path) == mode


def test_a_rerun_keeps_the_acl_and_adds_none(millrace, folder):
    os.setxattr(older(folder / "with.tif", 0o600), ACL, acl_of(user=4, group=0))
    older(folder / "without.tif", 0o640)
    os.setxattr(folder, "system.posix_acl_default", acl_of(user=6, group=6))
    for name in ("with.tif", "without.tif"):
        millrace.run(*JOB, "-o", name)
    assert os.getxattr(folder / "with.tif", ACL) == acl_of(user=4, group=0)
    assert ACL not in os.listxattr(folder / "without.tif")
    assert mode_of(folder / "without.tif") == 0o640


@as_root
def test_a_rerun_keeps_the_owner_and_the_group_and_can_still_be_resumed(millrace, folder):
    os.chown(older(folder / "target.tif", 0o640), STRANGER, STRANGER + 1)
    (folder / "out.tif").symlink_to("target.tif")
    millrace.run(*JOB, "-o", "out.tif")
    status = (folder / "target.tif").stat()
    assert (status.st_uid, status.st_gid) == (STRANGER, STRANGER + 1)
    assert millrace.run(*JOB, "-o", "out.tif", "--resume")["items"][0]["status"] == "skipped"


@as_root
def test_another_group_does_not_inherit_the_permissions_of_one_that_is_lost(millrace, folder):
    os.chown(older(folder / "mode.tif", 0o664), 0, STRANGER)
    os.chown(older(folder / "acl.tif", 0o600), 0, STRANGER)
    os.setxattr(folder / "acl.tif", ACL, acl_of(user=6, group=6))
    millrace.launcher = ["setpriv", "--bounding-set=-chown"]
    for name in ("mode.tif", "acl.tif"):
        millrace.run(*JOB, "-o", name)
    assert mode_of(folder / "mode.tif") == 0o644
    assert os.getxattr(folder / "acl.tif", ACL) == acl_of(user=6, group=0)


@pytest.mark.parametrize(
    "flags",
    [
        ["-o", "kept.tif"],
        ["-o", "kept.png"],
        ["-o", "kept.tif", "--shard", "0/2"],
        ["-o", "out.tif", "--report", "kept.json"],
        ["-o", "out.tif", "--trace", "kept.json"],
    ],
)
def test_a_read_only_file_is_refused(millrace, folder, flags):
    [name] = [word for word in flags if word.startswith("kept")]
    older(folder / name, 0o444)
    millrace.refuse([*JOB, *flags], FAILED, name, "read-only")


def test_the_parts_of_a_private_output_are_private(millrace, folder):
    job = [*JOB, "-o", "out.tif"]
    older(folder / "out.tif", 0o600)
    on_every_shard(millrace, "run", job, 2)
    assert [mode_of(part) for part in folder.glob("out.tif.parts/*")] == [0o600] * 2
    (folder / "out.tif").chmod(0o400)
    assert_one_error(millrace.call("merge", *job, "--quiet"), FAILED, "read-only")
    (folder / "out.tif").chmod(0o600)
    step(millrace, "merge", job)
    assert mode_of(folder / "out.tif") == 0o600


@pytest.mark.usefixtures("network")
def test_the_new_pixels_are_private_until_they_get_the_latest_mode(millrace, folder):
    older(folder / "out.tif", 0o640)
    with paused(millrace, *JOB, "-o", "out.tif") as process:
        assert [mode_of(path) for path in folder.glob(".millrace-*")] == [0o600]
        (folder / "out.tif").chmod(0o660)
    assert process.returncode == 0, process.stderr
    assert mode_of(folder / "out.tif") == 0o660


@pytest.mark.parametrize("name", ["out.tif", "out.png"])
@pytest.mark.parametrize("use_rrd", ["NO", "YES"])
def test_gdal_sees_nothing_of_the_older_output(millrace, folder, name, use_rrd):
    millrace.run(*JOB, "-o", name)
    with_files_beside = gdal.Open(str(folder / name))
    with_files_beside.CreateMaskBand(gdal.GMF_PER_DATASET)
    with_files_beside.GetRasterBand(1).ComputeStatistics(False)
    with_files_beside = None
    overviews = ["gdaladdo", "-q", "-ro", "--config", "USE_RRD", use_rrd, name, "2"]
    subprocess.run(overviews, cwd=folder, check=True)
    assert len(gdal.Open(str(folder / name)).GetFileList()) >= 3

    before = millrace.files()
    assert millrace.attempt("-i", "absent.tif", "-o", name).returncode == FAILED
    assert millrace.files() == before
    assert millrace.run("-i", "in.tif", "-o", name)["warnings"] == []
    assert names_in(folder) == ["in.tif", name, "report.json"]


def test_sidecars_go_from_beside_a_link_and_its_target_and_other_files_stay(millrace, folder):
    (folder / "out.tif").symlink_to("target.tif")
    kept = ["in.tif.ovr", "out.aux", "out.png.msk", "out.tif.txt"]
    for name in ["out.tif.ovr", "target.tif.aux.xml", "target.tif.MSK", *kept]:
        (folder / name).write_text("text")
    millrace.run(*JOB, "-o", "out.tif")
    assert names_in(folder) == sorted(["in.tif", "out.tif", "report.json", "target.tif", *kept])


def test_an_input_is_not_removed_as_a_sidecar(millrace, folder):
    (folder / "in.tif").rename(folder / "out.tif.ovr")
    millrace.refuse(["-i", "out.tif.ovr", "-o", "out.tif"], WRONG_JOB, "sidecar")


@pytest.mark.usefixtures("network")
def test_shards_that_see_no_lock_leave_each_others_outputs(millrace, folder):
    shutil.copy(folder / "in.tif", folder / "other.tif")
    job = ["-i", "*.tif", "-s", "gamma: 2", "-o", "out/"]
    plain = dict(millrace.environment)
    with paused(millrace, *job, "--shard", "0/2") as first:
        faulty, millrace.environment = millrace.environment, plain
        millrace.run(*job, "--shard", "1/2")
        millrace.environment = faulty
    assert first.returncode == 0, first.stderr
    assert names_in(folder / "out") == ["in.tif", "other.tif"]


@pytest.mark.usefixtures("network")
def test_a_leftover_goes_once_its_writer_is_known_to_be_dead(millrace, folder):
    job = [*JOB, "-o", "out/"]
    millrace.device = "0"
    millrace.succeed("devices")
    with injected_fault(millrace, f"signal {signal.SIGKILL:d}", after=0):
        millrace.attempt(*job)
    assert len(list(folder.glob("out/.millrace-*"))) == 1
    busy, idle = (folder / f"out/.millrace-0f0f-99999999-{n}.tmp" for n in ("busy", "idle"))
    busy.touch()
    idle.touch()
    os.utime(idle, (0, time.time() - 8 * 24 * 3600))
    millrace.run(*job)
    assert names_in(folder / "out") == [busy.name, "in.tif"]


@pytest.mark.parametrize(
    "url",
    ["http://127.0.0.1:9/o.tif", "S3://bucket/", "gs:/bucket/o.png", "zip+x://o.tif"],
)
def test_a_url_is_no_output(millrace, folder, url):
    for flags in (["-o", url], ["-o", "out.tif", "--report", url]):
        millrace.refuse([*JOB, *flags], WRONG_JOB, url, "only local files")
    millrace.refuse([millrace.job(output={"path": url})], WRONG_JOB, "only local files")
    assert sorted(path.name for path in folder.iterdir()) == ["in.tif", "job.yaml"]


@pytest.mark.usefixtures("folder")
def test_one_of_gdals_virtual_paths_is_no_output(millrace):
    process = millrace.call("plan", *JOB, "-o", "/vsimem/o.tif")
    assert_one_error(process, WRONG_JOB, "virtual")


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("name", ["12:30.tif", "run:/o.tif", "./http:/o.tif"])
def test_a_colon_makes_no_url(millrace, name):
    millrace.run("-i", "in.tif", "-o", name)
    assert np.array_equal(millrace.read(name).samples, SAMPLES)
