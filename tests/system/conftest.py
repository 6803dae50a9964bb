import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "serving", "sharding")

from harness import Millrace  # noqa: E402 (must follow the line above)
from serving import Server  # noqa: E402


@pytest.fixture
def millrace(tmp_path):
    """The program, working in an empty folder."""
    return Millrace(tmp_path)


@pytest.fixture
def large(millrace):
    """The same, for tests whose files are too large to leave for inspection."""
    yield millrace
    shutil.rmtree(millrace.folder)


@pytest.fixture
def server(millrace):
    """It has yet to start."""
    # A GPU would soon finish the jobs that are meant to keep it busy.
    millrace.device = "cpu"
    made = Server(millrace)
    yield made
    if made.process:
        made.process.kill()
        made.process.wait()


@pytest.fixture
def in_memory():
    """The same, in a folder where uncompressed files are written through a mapping."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Millrace(Path(folder))
