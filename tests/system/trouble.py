"""A driver that fails, dawdles or has its process killed, at a launch of the test's choosing."""

import subprocess
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

LOST_QUEUE = "status -36"
NO_MEMORY = "status -4"


def build_driver(source, folder):
    library = folder / f"{source}.so"
    source_path = Path(__file__).with_name(f"{source}.c")
    subprocess.run(["cc", "-shared", "-fPIC", source_path, "-o", library], check=True)
    return str(library)


@contextmanager
def trouble(millrace, what, after, device=0):
    """See troubled_driver.c."""
    library = build_driver("troubled_driver", millrace.folder)
    settings = {"TROUBLE": what, "TROUBLE_AFTER": str(after), "TROUBLE_DEVICE": str(device)}
    with patch.dict(millrace.environment, LD_PRELOAD=library, **settings):
        yield
    Path(library).unlink()
