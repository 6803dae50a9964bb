import shutil

import pytest

pytest.register_assert_rewrite("harness", "measured", "patterns")

from measured import MeasuredMillrace  # noqa: E402 (must follow the line above)


@pytest.fixture
def millrace(tmp_path):
    """The program, working in an empty folder that goes when the test ends."""
    yield MeasuredMillrace(tmp_path)
    shutil.rmtree(tmp_path)
