import shutil

import pytest

pytest.register_assert_rewrite("harness", "measured", "patterns", "serving", "soaks")

from harness import Millrace  # noqa: E402 (must follow the line above)
from measured import MeasuredMillrace  # noqa: E402
from serving import unstarted_server  # noqa: E402


@pytest.fixture
def millrace(tmp_path):
    """The program, working in an empty folder that goes when the test ends."""
    yield MeasuredMillrace(tmp_path)
    shutil.rmtree(tmp_path)


@pytest.fixture
def server(tmp_path):
    """A server that the test has yet to start."""
    with unstarted_server(Millrace(tmp_path)) as made:
        yield made
