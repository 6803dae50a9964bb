"""Makes the OpenCL driver fail, slow down or signal its process, at a chosen launch."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from harness import HANG_S

LOST_QUEUE = "status -36"
NO_MEMORY = "status -4"


def build_driver(source, folder):
    library = folder / f"{source}.so"
    source_path = Path(__file__).with_name(f"{source}.c")
    subprocess.run(["cc", "-shared", "-fPIC", source_path, "-o", library], check=True)
    return str(library)


@contextmanager
def injected_fault(millrace, what, after, device=0):
    """Preloads faulty_driver.c, which lists the faults, into the programs that the block starts."""
    library = build_driver("faulty_driver", millrace.folder)
    settings = {"FAULT": what, "FAULT_AFTER": str(after), "FAULT_DEVICE": str(device)}
    libraries = f"{library} {millrace.environment.get('LD_PRELOAD', '')}"
    with patch.dict(millrace.environment, LD_PRELOAD=libraries, **settings):
        yield
    Path(library).unlink()


@contextmanager
def paused(millrace, *arguments):
    """Holds a run at its first launch until the block ends, and then fills in its outcome."""
    # A driver's first use begins with the launches of its self-test.
    millrace.succeed("devices")
    ended = subprocess.CompletedProcess(arguments, None)
    with (
        injected_fault(millrace, f"signal {signal.SIGSTOP:d}", after=0),
        millrace.start("run", *arguments, "--device", "0", "--quiet") as process,
    ):
        try:
            event = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            assert event.si_code == os.CLD_STOPPED, process.stderr.read()
            yield ended
            process.send_signal(signal.SIGCONT)
            ended.stdout, ended.stderr = process.communicate(timeout=HANG_S)
            ended.returncode = process.returncode
        finally:
            process.kill()
