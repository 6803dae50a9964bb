"""Runs enhance through an installed package and its command, and lists the loaded libraries."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import millrace as mr


def enhance(image):
    return image.median(1).unsharp(sigma=3, amount=0.8).gamma(1.1)


assert Path(mr.__file__).is_relative_to(sys.prefix)
samples = np.random.default_rng(1).integers(0, 256, (300, 400, 3), np.uint8)
from_array = enhance(mr.asarray(samples)).numpy()
assert from_array.shape == samples.shape
assert from_array.std() < samples.std()

mr.asarray(samples).save("in.png")
clean = enhance(mr.open("in.png"))
clean.save("package.tif")
Path("job.yaml").write_text(clean.to_job("command.tif"))
subprocess.run([Path(sys.prefix) / "bin/millrace", "run", "job.yaml", "--quiet"], check=True)
for name in ("package.tif", "command.tif"):
    assert np.array_equal(mr.open(name), from_array)

for library in sorted(
    {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
):
    print(library)
