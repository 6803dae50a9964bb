"""The tests of the Python package, which they import from PYTHONPATH or from an installed wheel."""

import os

import pytest

# As the command does, so that PoCL compiles each kernel once, and shares it with the system tests.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
pytest.register_assert_rewrite("harness", "helpers")

import millrace as mr  # noqa: E402 (must follow the lines above)
from harness import DEVICE, Millrace  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def engine():
    with mr.Engine(device=DEVICE) as entered:
        yield entered


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(tmp_path):
    """The program, working in the test's folder."""
    return Millrace(tmp_path)
