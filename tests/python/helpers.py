"""What the tests of the Python package share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import tifffile

import millrace as mr
from harness import DEVICE, HANG_S

MIB = 2**20


def enhance(image):
    return image.median(1).unsharp(sigma=3, amount=0.8).gamma(1.1)


def assert_same(actual, expected):
    """Exactly, in shape and type too. NaN equals NaN."""
    np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)


def capped(mebibytes, **resources):
    cap = f"{mebibytes} MiB"
    return mr.Engine(device=DEVICE, device_memory=cap, host_memory=cap, **resources)


def write_tiled(name, samples, tile=256, **options):
    tifffile.imwrite(name, samples, tile=(tile, tile), compression="zlib", metadata=None, **options)
    return name


class Recording:
    """An array that has only what asarray() asks for, and lists the slices that are read of it."""

    def __init__(self, samples, chunks=None):
        self.samples, self.shape, self.dtype = samples, samples.shape, samples.dtype
        self.chunks = chunks
        self.keys = []

    def __getitem__(self, key):
        self.keys.append(key)
        return self.samples[key]

    @property
    def samples_read(self):
        return sum(self.samples[key].size for key in self.keys)


def start_script(text, **options):
    """Starts a Python process that has imported the package, and has an engine for the device."""
    start = f"import millrace as mr, numpy as np\nmr.Engine(device={DEVICE!r}).__enter__()\n"
    path = Path(mr.__file__).parents[1]
    options["env"] = {**os.environ, "PYTHONPATH": str(path), **options.get("env", {})}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-c", start + textwrap.dedent(text)], **pipes | options
    )


def script_output(text, **options):
    """The standard output of a script that must succeed, and write no error."""
    with start_script(text, **options) as process:
        try:
            output, errors = process.communicate(timeout=HANG_S)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, "")
    return output
