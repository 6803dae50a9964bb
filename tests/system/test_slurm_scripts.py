"""What `submit --slurm` would submit. tests/slurm runs it on a cluster."""

import json
import os
import re
import subprocess

import pytest

from harness import FAILED, WRONG_JOB, assert_one_error, names_in
from pictures import Picture, noise
from sharding import assert_same, fake_slurm

SLURM = ["--slurm", "--shards", 2]
JOB = ["-i", "in.tif", "-o", "out.tif"]


@pytest.fixture
def image(millrace):
    millrace.write(Picture(noise(300, 200)))
    # If Slurm is installed, `scontrol` then fails at once, and asks no cluster.
    millrace.environment["SLURM_CONF"] = os.devnull
    return millrace


@pytest.fixture
def slurm(image, tmp_path_factory):
    fake_slurm(image, tmp_path_factory.mktemp("slurm"))
    return image


def scripts(millrace, *arguments, sbatch=()):
    """(step, sbatch's command line, script), in order."""
    text = millrace.succeed("submit", *arguments, *SLURM, "--dry-run", "--", *sbatch)
    return re.findall(r"^# ([^:]+): (.*)\n((?:.+\n)+)", text, re.MULTILINE)


def test_the_steps_depend_on_each_other_and_get_the_options(image):
    image.environment["OCL_ICD_VENDORS"] = str(image.folder / "none")
    blurred = ["-s", "gaussian_blur: 1", "-s", "stretch"]
    steps = scripts(image, *JOB, *blurred, sbatch=["-p", "two words"])
    names = [name for name, _, _ in steps]
    assert names == ["measure, round 1", "measure, round 2", "run", "merge"]
    assert all("-p 'two words'" in line for _, line, _ in steps)
    waits = [re.findall(r"--dependency=(\w+)", line) for _, line, _ in steps]
    assert waits == [[], ["afterok"], ["afterok"], ["afterany"]]
    assert ["--array=0-1" in script for _, _, script in steps] == [True, True, True, False]
    assert names_in(image.folder) == ["in.tif"]


@pytest.mark.parametrize(
    "name", ["a b'c\"d $(touch x) `touch y`; touch z", "-rf", "a\r\n#SBATCH -p x\n", "%j \\ *é"]
)
def test_any_name_stays_a_name(image, name):
    image.run("-i", "in.tif", "-s", "stretch", "-o", "one.tif", "-O", "tile=64", "--fast-math")
    top = image.folder
    image.folder = top / name
    image.folder.mkdir()
    (top / "in.tif").rename(image.folder / f"{name}.tif")
    job = [f"--input={name}.tif", "-s", "stretch", f"--output={name}.out.tif", "-O", "tile=64"]
    for step, _, script in scripts(image, *job, "--fast-math", "--threads", 2):
        assert "\r" not in script
        assert "\n#SBATCH -p" not in script
        for task in range(1 if step == "merge" else 2):
            granted = {"SLURM_ARRAY_TASK_ID": str(task), "SLURM_CPUS_ON_NODE": "1"}
            subprocess.run(
                ["bash"], input=script.encode(), env=os.environ | granted, cwd=top, check=True
            )
    assert names_in(image.folder) == sorted([f"{name}.tif", f"{name}.out.tif"])
    assert_same(image, "../one.tif", f"{name}.out.tif")


def test_a_task_uses_the_gpus_that_it_is_granted_unless_the_job_names_a_device(image):
    [(_, _, granted), _] = scripts(image, *JOB)
    [(_, _, named), _] = scripts(image, *JOB, "--device", "0,1")

    def devices(script, **slurm):
        shown = re.sub(r"^exec \S+", "echo", script, flags=re.MULTILINE)
        slurm |= {"SLURM_ARRAY_TASK_ID": "0", "SLURM_CPUS_ON_NODE": "1"}
        words = subprocess.check_output(["bash", "-c", shown], env=slurm, text=True)
        return re.findall(r"--device=(\S+)", words)

    assert devices(granted) == ["cpu"]
    assert devices(granted, SLURM_JOB_GPUS="0") == ["all"]
    assert devices(named, SLURM_JOB_GPUS="0") == ["0,1"]


@pytest.mark.parametrize("memory", [{"SLURM_MEM_PER_NODE": "600"}, {"SLURM_MEM_PER_CPU": "300"}])
def test_the_default_budgets_follow_what_slurm_has_granted(image, memory):
    image.device = "cpu"
    image.environment |= {"SLURM_CPUS_ON_NODE": "2", **memory}
    budgets = image.run(*JOB)["memory"]
    assert (budgets["host_budget_bytes"], budgets["device_budget_bytes"]) == (300 << 20, 150 << 20)


def test_what_cannot_work_is_refused_before_anything_is_submitted(image):
    def submit(*arguments):
        return image.call("submit", *arguments)

    image.environment["PATH"] = str(image.folder)
    assert_one_error(submit(*JOB, *SLURM), FAILED, "cannot run sbatch")
    assert_one_error(submit(*JOB, *SLURM, "-s", "gama: 2"), WRONG_JOB, "gama")
    assert_one_error(submit("-i", "no.tif", "-o", "a.tif", *SLURM), FAILED, "no.tif")
    assert_one_error(submit(*JOB, "--slurm"), WRONG_JOB, "--shards")
    assert_one_error(submit(*JOB, *SLURM, "--", "--array=0-9"), WRONG_JOB, "--array")
    assert_one_error(submit(*JOB, *SLURM, "--server", "x"), WRONG_JOB, "--server")
    assert_one_error(submit(*JOB), WRONG_JOB, "--server or --slurm")


def test_the_arrays_keep_to_slurms_default_size_if_it_cannot_be_asked(image):
    image.environment["PATH"] = str(image.folder)
    text = image.succeed("submit", *JOB, "--slurm", "--shards", 2500, "--dry-run")
    assert re.findall(r"--array=0-(\d+)", text) == ["1000", "1000", "497"]
    assert re.findall(r"\+ (\d+)\)\)/2500", text) == ["0", "1001", "2002"]


@pytest.mark.parametrize(
    ("configuration", "ids"),
    [
        ("MaxArraySize      = 2", "1:2"),
        ("MaxArraySize = 9\nSchedulerParameters = bf_continue,max_array_tasks=2", "1:2"),
        ("MaxArraySize = 0", "1:2:3"),
    ],
)
def test_shards_are_split_among_arrays_and_the_merge_waits_for_all(slurm, configuration, ids):
    slurm.environment["CONFIGURATION"] = configuration
    slurm.run("-i", "in.tif", "-o", "one.tif", "-O", "tile=64")
    slurm.succeed("submit", *JOB, "-O", "tile=64", "--slurm", "--shards", 3)
    assert re.findall(r"afterany:(\S+)", (slurm.folder / "calls").read_text()) == [ids]
    assert_same(slurm, "one.tif", "out.tif")


@pytest.mark.parametrize("complaint", ["", "slurm_load_jobs error: Invalid job id specified"])
def test_the_outputs_tell_how_a_job_has_ended_that_slurm_has_forgotten(slurm, complaint):
    slurm.environment["COMPLAINT"] = complaint
    wait = [*JOB, *SLURM, "--wait", "--json"]
    assert json.loads(slurm.succeed("submit", *wait))["failures"] == []
    slurm.environment["SHELL_OF_TASKS"] = "false"
    process = slurm.call("submit", *wait, "-s", "gamma: 2")
    assert process.returncode == FAILED
    assert "has not left the outputs" in process.stderr


def test_a_failed_task_of_a_later_array_is_named_by_its_shard(slurm):
    slurm.environment |= {
        "CONFIGURATION": "MaxArraySize = 2",
        "QUEUE": "2_1 TIMEOUT\n3 FAILED",
        "SHELL_OF_TASKS": "false",
    }
    process = slurm.call("submit", *JOB, "--slurm", "--shards", 4, "--wait")
    assert "run: shard 3 (job 2_1) ended as TIMEOUT" in process.stderr
