"""Lazy images as Dask arrays."""

from __future__ import annotations

import uuid
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._engine import Engine, current_engine
from ._errors import JobError
from ._running import Call, native_job

if TYPE_CHECKING:
    import dask.array

    from ._image import Image

_CHUNK_PX = 2048
_STRIP_BYTES = 128 * 2**20


class _Regions:
    """Computes regions of one image. Each process measures the image's statistics only once."""

    def __init__(self, image: Image, engine: Engine) -> None:
        self._image = image
        self._engine = engine
        self._stack_axes = len(image._stack)
        self._job = native_job(image._graph.text)
        self._job.share_statistics()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Regions, (self._image, self._engine)

    def compute(self, block: dict[str, Any]) -> NDArray[Any]:
        """`block` is Dask's description of a chunk, which is one plane deep."""
        corner = [start for start, _ in block["array-location"]]
        depth = self._stack_axes
        plane = int(np.ravel_multi_index([0, *corner[:depth]], [1, *block["shape"][:depth]]))
        out = np.empty(block["chunk-shape"], block["dtype"])
        call = Call(self._engine, self._job.copy(), self._image._graph, shows_progress=False)
        call.write_to(self._image._as_output(out), (corner[depth + 1], corner[depth], plane)).run()
        return out


def _chunk_of(regions: _Regions, block_info: Any) -> NDArray[Any]:
    return regions.compute(block_info[None])


def dask_array(image: Image, chunks: Any) -> dask.array.Array:
    import dask.array
    from dask.delayed import delayed

    description = image._description()
    size = (description["height"], description["width"])
    if chunks is None and description["sequential"]:
        # Each chunk decodes such a file from its top, so the chunks are few and full-width.
        chunks = (max(_STRIP_BYTES * size[0] // description["decoded_bytes"], 1), -1)
    if isinstance(chunks, tuple) and len(chunks) == image.ndim:
        chunks = chunks[len(image._stack) :][:2]
    try:
        rows, columns = dask.array.core.normalize_chunks(
            chunks or _CHUNK_PX, size, dtype=image.dtype
        )
    except (TypeError, ValueError) as error:
        raise JobError(f"chunks must give the sizes along y and x: {error}") from None
    planes = [(1,) * axis.size for axis in image._stack]
    bands = [(description["bands"],)] if description["bands"] > 1 else []
    name = f"millrace-{uuid.uuid4().hex}"
    regions = delayed(_Regions(image, current_engine()), f"{name}-job", traverse=False)
    array: dask.array.Array = dask.array.map_blocks(
        _chunk_of,
        regions,
        name=name,
        chunks=(*planes, rows, columns, *bands),
        meta=np.empty((0,) * image.ndim, image.dtype),
        dtype=image.dtype,
    )
    return array
