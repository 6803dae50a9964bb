"""The job file's schema and the stage reference, which are made from the declarations."""

import json

import jsonschema
import pytest
import yaml

from harness import ROOT, WRONG_JOB
from pictures import Picture, noise

SCHEMA = json.loads((ROOT / "docs/job.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)


@pytest.mark.parametrize(
    ("flag", "page"), [("--schema", "job.schema.json"), ("--markdown", "reference/stages.md")]
)
def test_the_manual_has_the_latest(millrace, flag, page):
    remedy = f"run: build/millrace stages {flag} > docs/{page}"
    assert millrace.succeed("stages", flag) == (ROOT / "docs" / page).read_text(), remedy


def test_it_takes_every_example(millrace):
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    for stage in json.loads(millrace.succeed("stages", "--json")):
        for example in stage["examples"]:
            VALIDATOR.validate({"stages": [{stage["name"]: yaml.safe_load(example), "as": "a"}]})
    for path in ROOT.glob("configs/*.yaml"):
        VALIDATOR.validate(yaml.safe_load(path.read_text()))
    VALIDATOR.validate(
        {"input": ["a.tif"], "stages": ["sobel", {"median": "$r"}], "output": "b.tif"}
    )


@pytest.mark.parametrize(
    "job",
    [
        {"stage": []},
        {"stages": ["median"]},
        {"stages": [{"blur": 2}]},
        {"stages": [{"median": 51}]},
        {"stages": [{"median": {"radius": 1, "edge": "wrap"}}]},
        {"stages": [{"median": 1, "gamma": 2}]},
        {"stages": [{"stretch": [1, 2, 3]}]},
        {"input": {"path": "in.tif", "pages": 1}},
        {"output": {"path": "out.tif", "layout": "tiled"}},
        {"resources": {"memory": "1GB"}},
    ],
)
def test_it_refuses_what_the_program_does(millrace, job):
    assert not VALIDATOR.is_valid(job)
    millrace.write(Picture(noise()))
    (millrace.folder / "job.yaml").write_text(
        json.dumps({"input": "in.tif", "output": "out.tif", **job})
    )
    millrace.refuse(["job.yaml"], WRONG_JOB)
