"""The cores and the memory that a container or Slurm grants."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from pictures import Picture, noise

JOB = ["-i", "in.tif", "-s", "gaussian_blur: 2", "-o", "out.tif", "--chunk", "64x64"]
PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]


@pytest.fixture
def image(millrace):
    millrace.write(Picture(noise(600, 600)), tile=(64, 64), compression="zlib")
    millrace.device = "cpu"
    return millrace


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "100000 100000", "a/b/cpu.max": "max 100000"}, 1),
        ("3:cpu,cpuacct:/gone", {"cpu/cpu.cfs_quota_us": "9", "cpu/cpu.cfs_period_us": "9"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_cpu_quota_limits_the_threads(image, groups, files, cores):
    all_cores = len(os.sched_getaffinity(0))
    if all_cores < 2 or subprocess.run([*PRIVATE_MOUNTS, "true"], check=False).returncode != 0:
        pytest.skip("it needs two cores and a mount namespace")
    for name, text in {"../groups": groups, **files}.items():
        path = Path(os.path.normpath(image.folder / "cgroup" / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    mounts = 'mount -B cgroup /sys/fs/cgroup && mount -B groups /proc/$$/cgroup && exec "$@"'
    image.launcher = [*PRIVATE_MOUNTS, "sh", "-c", mounts, "-"]
    [device] = json.loads(image.succeed("devices", "--json", "--device", "cpu"))
    assert device["compute_units"] == cores or (cores is None and device["compute_units"] > 1)
    if cores == 1:
        image.run(*JOB, "--trace", "trace.json")
        image.launcher = []
        image.run(*JOB, "--trace", "alone.json", "--threads", 1)
        assert threads_in(image.folder / "trace.json") == threads_in(image.folder / "alone.json")


def threads_in(trace):
    return len(set(re.findall(r'"thread \d+"', trace.read_text())))


@pytest.mark.parametrize(
    "gpus", [{"SLURM_GPUS_ON_NODE": "3"}, {"SLURM_JOB_GPUS": "0,2,5"}, {"SLURM_STEP_GPUS": "1,2,3"}]
)
def test_memory_that_slurm_grants_for_each_gpu_sets_the_budgets(image, gpus):
    image.environment |= {"SLURM_MEM_PER_GPU": "200", **gpus}
    budgets = image.run(*JOB)["memory"]
    assert (budgets["host_budget_bytes"], budgets["device_budget_bytes"]) == (300 << 20, 150 << 20)
