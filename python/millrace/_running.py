"""Runs a job on the engine's threads, while the calling thread serves it.

The calling thread calls the user's functions, shows progress, issues warnings and takes signals. So
a function sees that thread's state, such as torch.no_grad(), and its exceptions pass straight up.
"""

from __future__ import annotations

import atexit
import contextlib
import contextvars
import json
import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import NamedArray, converted_exactly, empty_like_request, sample_type
from ._engine import Engine, process
from ._errors import Error, JobError, message_of, warn
from ._nodes import JobText, TileFunction

_POLL_S = 0.1
_BAR_DELAY_S = 2.0
_MOST_READERS = 8
_MOST_LISTED_FAILURES = 10
_MOST_KEPT_DESCRIPTIONS = 64

# In code that a run has called and is waiting for, that run's depth.
_callers_depth = contextvars.ContextVar("callers_depth", default=-1)
_descriptions: dict[tuple[Any, ...], dict[str, Any]] = {}


def native_job(text: str, folder: str | os.PathLike[str] = "") -> _native.Job:
    return _native.Job.from_yaml(text.encode(errors="surrogateescape"), folder)


class Call:
    """One use of an engine: a job, and the Python objects that it reads, calls and writes."""

    def __init__(
        self,
        engine: Engine,
        job: _native.Job,
        graph: JobText | None = None,
        *,
        shows_progress: bool = True,
        warns: bool = True,
    ) -> None:
        self.job = engine._configure(job)
        self._engine = engine
        self._shows_progress = shows_progress
        self._warns = warns
        self._requests = _native.Channel()
        self._reads = _native.Channel()
        self._functions: list[TileFunction] = []
        self._arrays: list[NamedArray] = []
        self._output: NamedArray | None = None
        self._read_failure: BaseException | None = None
        self._bar: Any = None
        if graph:
            for name, array in graph.arrays.items():
                self._add_input(name, array)
            for name, function in graph.functions.items():
                self._add_function(name, function)

    @classmethod
    def of(
        cls, engine: Engine, graph: JobText, output_keys: Mapping[str, Any], **options: bool
    ) -> Call:
        return cls(engine, native_job(graph.with_output(output_keys)), graph, **options)

    def write_to(self, array: NamedArray, offset: tuple[int, int, int] = (0, 0, 0)) -> Call:
        self._output = array
        self.job.output_array(array.native_array(), *offset)
        return self

    def run(self, phase: _native.Phase = _native.Phase.run, timeout_s: float | None = None) -> Call:
        with self._running(phase):
            while not self._requests.is_closed:
                self._serve()
                if timeout_s is not None and time.monotonic() > self._start_time + timeout_s:
                    raise TimeoutError
        return self

    def report(self) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(self._run.report())
        return report

    def tiles(self, tile: int, wanted: bytes) -> Iterator[tuple[int, int, NDArray[Any]]]:
        """Runs the job, and yields its result's tiles. The engine works ahead meanwhile."""
        self.job.output_tiles(tile, wanted, self._requests, len(self._functions))
        with self._running(_native.Phase.run):
            while not self._requests.is_closed:
                if request := self._serve():
                    pixels = empty_like_request(request.source)
                    if self._requests.read(request, pixels):
                        self._requests.answer(request)
                        with self._waiting(self._engine._depths_in_loops):
                            yield request.offset[0], request.offset[1], pixels[0]
                        process.note_use_of_device()

    def _add_input(self, name: str, array: NamedArray) -> None:
        if array.is_in_place:
            self.job.input_array(name, array.native_array())
        else:
            shape, block = array.native_shape(), array.block_size()
            axes = [_native.StackAxis(letter, size, 0) for letter, size in array.stack]
            self.job.input_reader(name, shape, axes, block, self._reads, len(self._arrays))
        self._arrays.append(array)

    def _add_function(self, name: str, function: TileFunction) -> None:
        self.job.define_stage(
            name,
            function.tile,
            function.halo,
            function.batch or 1,
            (
                function.bands,
                None if function.dtype is None else sample_type("dtype", function.dtype),
            ),
            function.labels,
            self._requests,
            len(self._functions),
        )
        self._functions.append(function)

    @contextlib.contextmanager
    def _running(self, phase: _native.Phase) -> Iterator[None]:
        """Starts the run, and stops it however the block ends."""
        process.note_use_of_device()
        self._depth = self._nesting_depth()
        self.job.nested(self._depth)
        self._start_time = time.monotonic()
        memory = [self._arrays, self._output]
        channels = [self._requests, self._reads]
        self._run = _native.Run(self._engine._native, self.job, phase, channels, memory)
        try:
            process.unfinished_calls.add(self)
            process.end_thread_if_exiting()
            self._start_readers()
            yield
            self._show_progress()
        finally:
            self._stop()
        process.end_thread_if_exiting()
        if self._read_failure is not None:
            try:
                raise self._read_failure
            finally:
                self._read_failure = None
        self._issue_warnings()
        self._raise_error()

    def _nesting_depth(self) -> int:
        """One more than the depth of any run that may be waiting for this one."""
        depths = [_callers_depth.get(), *self._engine._depths_in_loops.copy().values()]
        # A function may hand its work to other threads. But runs with functions of their own are
        # more likely to be its peers, which must share its caps.
        if not self._functions:
            depths += self._engine._depths_in_functions.copy().values()
        return max(depths) + 1

    @contextlib.contextmanager
    def _waiting(self, depths: dict[object, int]) -> Iterator[None]:
        depths[self] = self._depth
        try:
            yield
        finally:
            del depths[self]

    def _stop(self) -> None:
        if not process.is_unusable:
            self._run.stop()
            process.unfinished_calls.discard(self)
            if self._bar is not None:
                self._bar.close()

    def _serve(self) -> _native.Request | None:
        """Waits briefly for a request. It returns a tile of the output, and serves any other."""
        request = self._requests.take(_POLL_S)
        self._issue_warnings()
        self._show_progress()
        if request is None or request.callback == len(self._functions):
            return request
        tiles = empty_like_request(request.source)
        if self._requests.read(request, tiles):
            token = _callers_depth.set(self._depth)
            try:
                with self._waiting(self._engine._depths_in_functions):
                    results = _results_of(self._functions[request.callback], tiles, request.target)
            finally:
                _callers_depth.reset(token)
            self._requests.answer(request, results)
        return None

    def _start_readers(self) -> None:
        """Libraries such as Zarr decode without the GIL, so several threads read their arrays."""
        if not all(array.is_in_place for array in self._arrays):
            for _ in range(min(len(os.sched_getaffinity(0)), _MOST_READERS)):
                context = contextvars.copy_context()
                threading.Thread(target=context.run, args=[self._serve_reads], daemon=True).start()

    def _serve_reads(self) -> None:
        _callers_depth.set(self._depth)
        try:
            while not self._reads.is_closed:
                if request := self._reads.take(_POLL_S):
                    array = self._arrays[request.callback]
                    self._reads.answer(request, array.read(request.offset, request.target))
        except BaseException as failure:
            self._read_failure = self._read_failure or failure
            self._run.stop()

    def _issue_warnings(self) -> None:
        for message in self._run.take_warnings():
            if self._warns:
                warn(message_of(message))

    def _show_progress(self) -> None:
        if self._bar is None:
            is_long = time.monotonic() > self._start_time + _BAR_DELAY_S
            if not (is_long and self._shows_progress and _shows_bars(self._engine)):
                return
            self._bar = _new_bar(self._run.progress[0])
        done, self._bar.total = self._run.progress
        self._bar.update(done - self._bar.n)

    def _raise_error(self) -> None:
        try:
            self._run.raise_error()
        except Error as error:
            error.report = self.report()
            if len(items := error.report["items"]) > 1:
                failures = dict.fromkeys(item["error"] for item in items if item["error"])
                for failure in list(failures)[:_MOST_LISTED_FAILURES]:
                    error.add_note(failure)
            raise


def describe(engine: Engine, graph: JobText, output_keys: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `millrace info --json` for a job's result. The caller must not change them."""
    key = (
        graph.with_output(output_keys),
        engine._resources.get("precision"),
        *((each.axes, *each.sizes.values(), each.dtype) for each in graph.arrays.values()),
        *(
            (each.tile, each.halo, each.batch, each.bands, str(each.dtype), each.labels)
            for each in graph.functions.values()
        ),
        *map(_version_of, graph.files),
    )
    description = _descriptions.get(key)
    if description is None:
        description = json.loads(engine._native.describe(Call.of(engine, graph, output_keys).job))
        if len(_descriptions) >= _MOST_KEPT_DESCRIPTIONS:
            _descriptions.clear()
        _descriptions[key] = description
    return description


def _version_of(file: Path) -> object:
    """A value that changes whenever the file does. That of a glob or a URL is always new."""
    try:
        status = file.stat()
    except OSError:
        return object()
    return status.st_ino, status.st_size, status.st_ctime_ns


@atexit.register
def _stop_unfinished() -> None:
    """A run that is still going would use the driver while the process unloads it."""
    process.is_exiting = True
    for call in list(process.unfinished_calls):
        call._stop()


def _results_of(function: TileFunction, tiles: NDArray[Any], wanted: _native.Shape) -> NDArray[Any]:
    """Calls the user's function, and checks what it returns."""
    argument = tiles if function.batch else tiles[0]
    size = tiles.shape[:3] if function.batch else tiles.shape[1:3]
    results = np.asarray(function.apply(argument))
    if results.shape != (*size, wanted.bands) and (results.shape, wanted.bands) != (size, 1):
        expected = size if wanted.bands == 1 else (*size, wanted.bands)
        raise JobError(
            f"map_tiles: the function returned the shape {results.shape}, but with "
            f"bands={wanted.bands} it must return {expected}, halo included"
        )
    pixels = converted_exactly(results, np.dtype(wanted.type.name))
    if pixels is None:
        raise JobError(
            f"map_tiles: the function returned {results.dtype} values that "
            f"dtype='{wanted.type.name}' cannot hold; convert them, or give another dtype"
        )
    return pixels


def _shows_bars(engine: Engine) -> bool:
    if engine._progress is not None:
        return engine._progress
    ipython = sys.modules.get("IPython")
    is_in_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    return is_in_notebook or (sys.stderr is not None and sys.stderr.isatty())


def _new_bar(done_px: int) -> Any:
    # The widget of tqdm.auto needs ipywidgets, and this bar works in a notebook without them.
    from tqdm import tqdm

    return tqdm(desc="millrace", unit="px", unit_scale=True, initial=done_px)
