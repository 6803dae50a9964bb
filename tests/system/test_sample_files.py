"""Files from other programs give the pixels that other readers find in them.

MILLRACE_TEST_DATA names a folder with the files and expected.tsv: see docs/building.md.
"""

import csv
import hashlib
import os
from pathlib import Path

import numpy as np
import pytest

from reference.image import Tolerance
from tolerances import assert_close

FOLDER = os.environ.get("MILLRACE_TEST_DATA")


def expectations():
    if not FOLDER:
        return [pytest.param(None, marks=pytest.mark.skip(reason="MILLRACE_TEST_DATA is not set"))]
    with (Path(FOLDER) / "expected.tsv").open() as table:
        return [pytest.param(row, id=row["path"]) for row in csv.DictReader(table, delimiter="\t")]


@pytest.mark.parametrize("expected", expectations())
def test_sample_file(large, expected):
    path = Path(FOLDER).absolute() / expected["path"]
    large.run("-i", path, "-o", "out.tif", "-O", "compression=none")

    samples = large.read().samples
    height, width, bands = (int(expected[key]) for key in ("height", "width", "bands"))
    assert (samples.shape, samples.dtype) == ((height, width, bands), expected["type"])
    if expected["check"] == "sha256":
        if samples.dtype.kind == "f":
            samples[np.isnan(samples)] = 0
        stored = np.ascontiguousarray(samples, samples.dtype.newbyteorder("<"))
        assert hashlib.sha256(stored).hexdigest() == expected["value"]
    else:
        means = samples[: (height + 1) // 2, : (width + 1) // 2].mean(axis=(0, 1))
        within = Tolerance("Decoders of a lossy format may differ.", absolute=1)
        assert_close(means, np.array(expected["value"].split(","), float), within)
