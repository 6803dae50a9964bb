"""Drives the built program as a user does, and checks what it writes."""

import importlib
import json
import os
import pkgutil
import subprocess
from pathlib import Path

import reference as reference_package
from pictures import Picture
from reference.image import mismatch
from tolerances import name_and_value, unless_exact

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("MILLRACE", ROOT / "build/millrace")).absolute()
DEVICE = os.environ.get("MILLRACE_TEST_DEVICE", "cpu")
HANG_S = 300

FAILED = 1
WRONG_JOB = 2


def references():
    """Each stage's reference implementation by name.

    A module of tools/reference lists its own in STAGES.
    """
    names = (module.name for module in pkgutil.iter_modules(reference_package.__path__))
    modules = [importlib.import_module(f"reference.{name}") for name in names]
    return {name: vars(each)[name] for each in modules for name in vars(each).get("STAGES", [])}


def reference(image, *stages):
    """Applies stages, written as in a job file, to a whole image."""
    for stage in stages:
        name, value = name_and_value(stage)
        function = references()[name]
        image = function(image, **value) if isinstance(value, dict) else function(image, value)
    return image


def assert_all_match(cases, *, within=None):
    """Takes (label, written picture, reference image), and reports every case that is wrong.

    The comparison is exact unless `within` is a Tolerance, or gives one for a label.
    """
    tolerance_of = within if callable(within) else lambda _: within
    verdicts = [
        (label, mismatch(actual.image, expected, tolerance_of(label)))
        for label, actual, expected in cases
    ]
    faults = [f"{label}: {fault}" for label, fault in verdicts if fault]
    assert not faults, "\n".join(faults)


def assert_matches(actual, expected, *, within=None):
    assert_all_match([("the output", actual, expected)], within=within)


def names_in(folder):
    """The sorted relative paths of the files at any depth."""
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def assert_one_error(process, status, *words):
    errors = [line for line in process.stderr.splitlines() if not line.startswith(NOT_ERRORS)]
    assert process.returncode == status, process.stderr
    assert len(errors) == 1, process.stderr
    for word in words:
        assert word in errors[0]


NOT_ERRORS = ("millrace: warning:", "warning:")


class Millrace:
    """The program and a working folder. Jobs read in.tif and write out.tif unless they say."""

    def __init__(self, folder):
        self.folder = folder
        self.device = DEVICE
        self.launcher = []
        """Words to put before the program's name."""
        self.environment = dict(os.environ)

    def start(self, *arguments):
        # Python ignores SIGXFSZ. Inheriting that makes a file size limit act like a full disk.
        return subprocess.Popen(
            [*self.launcher, PROGRAM, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            restore_signals=False,
        )

    def call(self, *arguments):
        with self.start(*arguments) as process:
            try:
                stdout, stderr = process.communicate(timeout=HANG_S)
            finally:
                process.kill()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def succeed(self, *arguments):
        """Returns standard output."""
        process = self.call(*arguments)
        assert process.returncode == 0, process.stderr
        return process.stdout

    def attempt(self, *arguments):
        """`millrace run`, which may fail."""
        return self.call("run", *arguments, "--device", self.device, "--quiet")

    def run(self, *arguments):
        """`millrace run`, which must succeed. Returns the report."""
        process = self.attempt(*arguments, "--report", "report.json")
        assert process.returncode == 0, process.stderr
        return self.report()

    def refuse(self, arguments, status, *words):
        """`millrace run`, which must fail with one message and leave every file as it was."""
        before = self.files()
        process = self.attempt(*arguments)
        assert_one_error(process, status, *words)
        assert self.files() == before
        return process.stderr

    def job(self, stages=(), **keys):
        """Writes job.yaml, and returns its name. A key that is None is left out."""
        job = {"stages": list(stages), **keys}
        if "inputs" not in job:
            job.setdefault("input", "in.tif")
        # tifffile alone cannot undo the floating-point predictor, so nothing is compressed.
        if "outputs" in job:
            job["outputs"] = [{"compression": "none", **output} for output in job["outputs"]]
        else:
            output = {"path": "out.tif", "compression": "none", **job.get("output", {})}
            job["output"] = {key: value for key, value in output.items() if value is not None}
        job = {key: value for key, value in job.items() if value is not None}
        (self.folder / "job.yaml").write_text(json.dumps(job, indent=1))
        return "job.yaml"

    def write(self, picture, name="in.tif", **options):
        picture.write(self.folder / name, **options)

    def read(self, name="out.tif"):
        return Picture.read(self.folder / name)

    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def files(self):
        paths = (path for path in self.folder.rglob("*") if path.is_file())
        return {path: hash(path.read_bytes()) for path in paths}

    def chain(self, picture, stages, *flags, **output):
        """The result of the stages, one after another."""
        self.write(picture)
        self.run(self.job(stages, output=output), *flags)
        return self.read()

    def branches(self, picture, stages, *flags, **output):
        """The result of each stage on its own, from one run."""
        names = [f"result{index}" for index in range(len(stages))]
        steps = [
            {**stage, "from": "input", "as": name}
            for stage, name in zip(stages, names, strict=True)
        ]
        outputs = [{"from": name, "path": f"{name}.tif", **output} for name in names]
        self.write(picture)
        self.run(self.job(steps, outputs=outputs), *flags)
        return [self.read(f"{name}.tif") for name in names]

    def check_chain(self, picture, stages, *flags, within=None):
        """Compares the result of the stages, one after another, with the reference."""
        actual = self.chain(picture, stages, *flags)
        assert_matches(
            actual, reference(picture.image, *stages), within=unless_exact(within, *stages)
        )
        return actual

    def check_branches(self, picture, stages, *flags, within=None, **output):
        """Compares the result of each stage on its own with the reference.

        The tolerance does not apply to a stage that only moves or chooses samples.
        """
        results = self.branches(picture, stages, *flags, **output)
        expected = [reference(picture.image, stage) for stage in stages]
        if "type" in output:
            expected = [image.with_type(output["type"]) for image in expected]
        cases = zip(stages, results, expected, strict=True)
        assert_all_match(cases, within=lambda stage: unless_exact(within, stage))
        return results


EXAMPLE_PLACE = {"crs": "EPSG:32633", "transform": [600_000, 10, 0, 5_000_000, 0, -10]}
"""The input keys that put an image where the stages' declared examples expect it."""


def write_example_field(folder):
    corners = [[599_990, 5_000_010], [600_200, 4_999_980], [600_050, 4_999_800]]
    polygon = {"type": "Polygon", "coordinates": [[*corners, corners[0]]]}
    crs = {"type": "name", "properties": {"name": EXAMPLE_PLACE["crs"]}}
    (folder / "field.geojson").write_text(json.dumps({**polygon, "crs": crs}))
