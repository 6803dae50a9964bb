"""mypy on the package, with its generated methods, and on a user's program."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import millrace as mr

pytest.importorskip("mypy")
PACKAGE = Path(mr.__file__).parent


def mypy(*arguments):
    command = [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", *arguments]
    environment = {**os.environ, "MYPYPATH": str(PACKAGE.parent), "PYTHONPATH": ""}
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout


def test_the_package_is_typed_and_a_users_mistakes_are_found():
    Path("program.py").write_text(
        """import millrace as mr
scan = mr.open("scan.tif", nodata=0)
clean: mr.Image = (scan.median(1).unsharp(sigma=3, amount=0.8) - scan) * 2
mr.where(clean > 0, clean, 0).resize(0.5, filter="cubic").save("clean.tif", layout="cog")
mr.stack([scan, mr.mandelbrot(64, height=48)]).numpy().mean()
scan.unsharp(sigma="3")
scan.resize(2, filter="best")
scan.save("a.tif", layot="cog")
mr.Engine(devise="gpu")
"""
    )
    output = mypy(
        "--untyped-calls-exclude=dask", "--untyped-calls-exclude=distributed", "program.py"
    )
    places = [line.split(": ")[0] for line in output.splitlines() if ": error: " in line]
    assert places == [f"program.py:{line}" for line in range(6, 10)], output
