"""Runs the guide's code and the notebook as they are written."""

import base64
import io
import re

import numpy as np
import PIL.Image
import pytest
import tifffile
from scipy import ndimage

import millrace as mr
from harness import HANG_S, ROOT
from helpers import assert_same, write_tiled
from pictures import noise

GUIDES = ROOT / "docs/guides"


def test_the_guide():
    pytest.importorskip("distributed")
    samples = noise(1024, 1280) // 4
    samples[:, 512:] += 190
    write_tiled("scan.tif", samples)
    blocks = re.findall(r"^```python\n(.*?)^```$", (GUIDES / "python.md").read_text(), re.M | re.S)
    names = {"__name__": "__main__"}
    exec("\n".join(blocks), names)

    clean = tifffile.imread("clean.tif")
    assert_same(names["pixels"], clean[1000:1200, 500:900])
    assert names["ndvi"].shape == (200, 400)
    scores = np.float32(ndimage.maximum_filter(clean.mean(axis=-1) / 255, 33))
    assert_same(tifffile.imread("found.tif"), np.uint8(scores > 0.5) * 255)
    assert list(names["means"]) == [(x, y) for y in range(0, 1280, 256) for x in (0, 256)]
    assert_same(tifffile.imread("capped.tif"), clean)
    assert names["capped"]["memory"]["device_budget_bytes"] == 64 << 20
    assert names["brightest"] == clean.max()
    assert_same(tifffile.imread("stretched.tif"), names["clean"].stretch().numpy())


def test_the_notebook(tmp_path):
    nbformat, nbclient = map(pytest.importorskip, ["nbformat", "nbclient"])
    notebook = nbformat.read(GUIDES / "notebook.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=HANG_S).execute(cwd=tmp_path)
    shown = [
        output["data"]
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        if output["output_type"] == "execute_result"
    ]
    pictures = [
        PIL.Image.open(
            io.BytesIO(base64.b64decode(re.search('base64,(.*?)"', data["text/html"])[1]))
        )
        for data in shown[:-1]
    ]
    assert [picture.size for picture in pictures] == [
        (512, 341),
        (512, 341),
        (500, 400),
        (512, 341),
    ]
    assert all(np.asarray(picture).std() > 20 for picture in pictures)
    assert shown[-1]["text/plain"] == "'done'"
    assert mr.open("edges.tif").shape == (2000, 3000)
