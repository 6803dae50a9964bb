"""The long forms of tests that CI runs briefly."""

import os
import subprocess

from harness import PROGRAM, Millrace
from soaks import (
    check_batch_holds_no_more_than_a_hundred_files,
    check_jobs_outlast_kills,
    usage_after_requests,
)


def test_a_thousand_jobs_outlast_twelve_kills(server):
    check_jobs_outlast_kills(server, jobs=1000, kills=12)


def test_memory_and_descriptors_are_flat_over_ten_thousand_requests(server):
    (warm_mib, warm_descriptors), (mib, descriptors) = usage_after_requests(server, 2000, 10_000)
    print(f"{warm_mib} MiB, {warm_descriptors} descriptors -> {mib} MiB, {descriptors}")
    assert descriptors == warm_descriptors
    # SQLite's cache grows to 2 MiB.
    assert (mib - warm_mib).max() < 5


def test_ten_thousand_files_hold_no_more_than_a_hundred(tmp_path):
    check_batch_holds_no_more_than_a_hundred_files(Millrace(tmp_path), 10_000)


def test_the_unit_tests_that_are_tagged_slow():
    environment = {"POCL_WORK_GROUP_SPECIALIZATION": "0", **os.environ}
    subprocess.run([PROGRAM.parent / "tests/run_tests", "[slow]"], env=environment, check=True)
