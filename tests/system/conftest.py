import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "serving", "sharding", "soaks")

from harness import Millrace  # noqa: E402 (must follow the line above)
from serving import unstarted_server  # noqa: E402


@pytest.fixture
def millrace(tmp_path):
    """The program, working in an empty folder."""
    return Millrace(tmp_path)


@pytest.fixture
def large(millrace):
    """The program, in a folder that is removed afterwards because its files are large."""
    yield millrace
    shutil.rmtree(millrace.folder)


@pytest.fixture
def server(millrace):
    """A server that the test has yet to start."""
    with unstarted_server(millrace) as made:
        yield made


@pytest.fixture
def in_memory():
    """The program, in a folder where uncompressed files are written through a mapping."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Millrace(Path(folder))


@pytest.fixture
def real_files():
    """The folder of real images, which are not part of the project."""
    folder = os.environ.get("MILLRACE_TEST_DATA")
    if not folder:
        pytest.skip("MILLRACE_TEST_DATA does not name a folder of images")
    return Path(folder)
