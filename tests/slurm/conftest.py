import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "sharding")

from cluster import Cluster  # noqa: E402 (must follow the line above)

from harness import Millrace  # noqa: E402


@pytest.fixture(scope="session")
def cluster():
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        pytest.exit("run tests/slurm/run, which gives the cluster a network of its own")
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)).running() as started:
        yield started


@pytest.fixture
def millrace(tmp_path, cluster):
    """The program, working in an empty folder on the cluster's login node."""
    made = Millrace(tmp_path)
    made.device = "cpu"
    made.environment = dict(cluster.environment)
    return made
