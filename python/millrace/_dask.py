"""Lazy images as Dask arrays, and jobs on a Dask cluster."""

from __future__ import annotations

import uuid
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._engine import Engine, current_engine
from ._errors import JobError, warn, whole_number
from ._running import Call, native_job

if TYPE_CHECKING:
    import dask.array
    import distributed

    from ._image import Image
    from ._jobs import JobRequest

_CHUNK_PX = 2048
_BAND_OF_ROWS_BYTES = 128 * 2**20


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
        chunks = (max(_BAND_OF_ROWS_BYTES * size[0] // description["decoded_bytes"], 1), -1)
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


def _run_step(
    engine: Engine, request: JobRequest, phase: str, shard: tuple[int, int] | None
) -> dict[str, Any]:
    """Runs on a worker. A step may be repeated, so Dask can restart it if the worker dies."""
    job = request.native()
    if shard:
        job.shard(*shard)
    return Call(engine, job, shows_progress=False, warns=False).run(_native.Phase[phase]).report()


def run_in_shards(
    request: JobRequest, client: distributed.Client, shards: int | None
) -> dict[str, Any]:
    """Measures, runs and merges. The report is the merge's, with those of the runs as `shards`."""
    if not hasattr(client, "submit"):
        raise JobError(f"client must be a distributed.Client, not a {type(client).__name__}")
    engine = current_engine()
    rounds, most_shards = engine._native.sharding(engine._configure(request.native()))
    wanted = max(len(client.nthreads()), 1) if shards is None else shards
    count = min(whole_number("shards", wanted, 1, 10_000), most_shards)

    def on_workers(phase: str, each_shard: list[Any]) -> list[dict[str, Any]]:
        futures = [
            client.submit(
                _run_step, engine, request, phase, shard, key=f"millrace_{phase}-{uuid.uuid4().hex}"
            )
            for shard in each_shard
        ]
        try:
            return list(client.gather(futures))
        finally:
            # Dask would otherwise repeat a finished step if its worker died later.
            client.cancel(futures)

    every_shard = [(index, count) for index in range(count)]
    for _ in range(rounds):
        on_workers("measure", every_shard)
    reports = on_workers("run", every_shard)
    [merged] = on_workers("merge", [None])
    merged["shards"] = reports
    merged["warnings"] = list(
        dict.fromkeys(message for each in [*reports, merged] for message in each["warnings"])
    )
    for message in merged["warnings"]:
        warn(message)
    return merged
