"""The picture that a notebook shows for an image."""

from __future__ import annotations

import base64
import html
import tempfile
from pathlib import Path

import numpy as np

from ._engine import current_engine
from ._errors import Error
from ._image import Image, asarray
from ._nodes import Source
from ._running import Call

_SIDE_PX = 512
# Showing an image must not start hours of work. This leaves time for a first compile.
_TIMEOUT_S = 10.0


def thumbnail_html(image: Image) -> str:
    caption = html.escape(repr(image))
    try:
        picture = base64.b64encode(_thumbnail_png(image)).decode()
    except TimeoutError:
        return f"<pre>{caption}\nA thumbnail takes more than {_TIMEOUT_S:g} s; show a slice.</pre>"
    except Error as error:
        return f"<pre>{caption}\nThere is no thumbnail: {html.escape(str(error))}</pre>"
    return f'<pre>{caption}</pre><img src="data:image/png;base64,{picture}" alt="A thumbnail">'


def _thumbnail_png(image: Image) -> bytes:
    small = _reduced(image)
    fields = small._description()
    if fields["colour"] == "cmyk":
        small = small.colorspace("srgb")
    elif (
        fields["type"] != "uint8"
        or fields["bands"] > (4 if fields["alpha"] else 3)
        or (fields["bands"] == 2 and not fields["alpha"])
    ):
        small = _stretched(small.bands([0, 1, 2] if fields["bands"] > 2 else 0))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "thumbnail.png"
        _quiet_call(small, {"path": str(path), "sync": False}).run(timeout_s=_TIMEOUT_S)
        return path.read_bytes()


def _reduced(image: Image) -> Image:
    """The middle plane at a small size, from a reduced level if the image is a file with levels."""
    if isinstance(source := image._node, Source) and "level" not in source.keys:
        sizes = image._description()["levels"]
        if level := sum(max(size) >= _SIDE_PX for size in sizes[1:]):
            image = Image(Source(source.data, {**source.keys, "level": level}))
    plane: Image = image[tuple(axis.size // 2 for axis in image._stack)]
    return plane.resize(width=_SIDE_PX, height=_SIDE_PX, enlarge=False)


def _stretched(small: Image) -> Image:
    """Stretches a copy in memory, since a stretch in the job would compute the image again."""
    pixels = np.empty(small.shape, np.float32)
    call = _quiet_call(small, {"type": "float32", "nodata": "nan"})
    call.write_to(small._as_output(pixels)).run(timeout_s=_TIMEOUT_S)
    return asarray(pixels).stretch([0.5, 99.5], type="uint8")


def _quiet_call(image: Image, output: dict[str, object]) -> Call:
    return Call.of(current_engine(), image._graph, output, shows_progress=False, warns=False)
