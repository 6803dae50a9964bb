"""Runs a job's shards on the workers of dask.distributed."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _native
from ._engine import Engine, current_engine
from ._errors import JobError, warn, whole_number
from ._running import Call

if TYPE_CHECKING:
    import distributed

MakeJob = Callable[[], _native.Job]
"""Makes the job anew. Unlike a job, it can be sent to another process."""


def _run_step(
    engine: Engine, make_job: MakeJob, phase: str, shard: tuple[int, int] | None
) -> dict[str, Any]:
    """Runs on a worker. A step may be repeated, so Dask can restart it if the worker dies."""
    job = make_job()
    if shard:
        job.shard(*shard)
    return Call(engine, job, shows_progress=False, warns=False).run(_native.Phase[phase]).report()


def run_in_shards(
    make_job: MakeJob, client: distributed.Client, shards: int | None
) -> dict[str, Any]:
    """Measures, runs and merges. The report is the merge's, with those of the runs as `shards`."""
    if not hasattr(client, "submit"):
        raise JobError(f"client must be a distributed.Client, not a {type(client).__name__}")
    engine = current_engine()
    rounds, most_shards = engine._native.sharding(engine._configure(make_job()))
    wanted = max(len(client.nthreads()), 1) if shards is None else shards
    count = min(whole_number("shards", wanted, 1, 10_000), most_shards)

    def on_workers(phase: str, each_shard: list[Any]) -> list[dict[str, Any]]:
        futures = [
            client.submit(
                _run_step,
                engine,
                make_job,
                phase,
                shard,
                key=f"millrace_{phase}-{uuid.uuid4().hex}",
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
