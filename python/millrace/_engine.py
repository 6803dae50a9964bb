"""Engines, and which of them a call uses."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from typing import Any, Self, Unpack

from . import _native
from ._errors import JobError, RunError
from ._stages import Resources


class Engine:
    """Keeps a device open and its kernels compiled, and caps the memory of all its runs together.

    Calls inside `with engine:` use it, and so do other threads while the main thread is there. All
    other calls use one engine that lasts as long as the process.

    Parameters
    ----------
    progress
        Whether long runs show a progress bar. By default they do in a terminal or a notebook.
    **resources
        Any key of a job's `resources`, such as `device="gpu"` or `device_memory="1 GiB"`.
    """

    def __init__(self, *, progress: bool | None = None, **resources: Unpack[Resources]) -> None:
        self._progress = progress
        self._resources = {
            key: _resource_text(key, value) for key, value in resources.items() if value is not None
        }
        self._configure(_native.Job.from_yaml(b"{input: a, output: b.tif}", "")).check()
        device_bytes, host_bytes = (
            _native.parse_memory_size(self._resources[key], key) if key in self._resources else None
            for key in ("device_memory", "host_memory")
        )
        self._native = _native.Engine(device_bytes, host_bytes)
        # The depths of the runs that now wait for the body of a loop over tiles, or for a function.
        self._depths_in_loops: dict[object, int] = {}
        self._depths_in_functions: dict[object, int] = {}
        process.engines.add(self)

    def __enter__(self) -> Self:
        _entered.append((threading.current_thread(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        with _leaving:
            entry = (threading.current_thread(), self)
            del _entered[max(index for index, each in enumerate(_entered) if each == entry)]
        self.free_buffers()

    def free_buffers(self) -> None:
        """Frees the device memory that is kept for the next run. Leaving `with` does so too."""
        if not process.is_unusable:
            self._native.free_buffers()

    def __repr__(self) -> str:
        return f"Engine({', '.join(f'{key}={value!r}' for key, value in self._resources.items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A process that receives an engine uses its own, with the same resources."""
        return _engine_with, (tuple(sorted(self._resources.items())),)

    def _configure(self, job: _native.Job) -> _native.Job:
        for key, value in self._resources.items():
            job.resource(key, os.fsencode(value))
        return job


def _resource_text(key: str, value: object) -> str:
    """Writes a resource as the command's flag would take it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ("," if key == "device" else "x").join(map(str, value))
    if key not in Resources.__annotations__:
        known = ", ".join(Resources.__annotations__)
        raise JobError(f"an engine has no resource {key!r}; it has {known}")
    return str(value)


_entered: list[tuple[threading.Thread, Engine]] = []
_leaving = threading.Lock()
_lasting: dict[tuple[tuple[str, str], ...], Engine] = {}


def _engine_with(resources: tuple[tuple[str, str], ...]) -> Engine:
    """The engine with these resources that lasts as long as the process."""
    if resources not in _lasting:
        keys: Any = dict(resources)
        _lasting.setdefault(resources, Engine(**keys))
    return _lasting[resources]


def current_engine() -> Engine:
    entered = _entered[::-1]
    for thread in (threading.current_thread(), threading.main_thread()):
        for owner, engine in entered:
            if owner is thread:
                return engine
    return _engine_with(())


class Process:
    """Knows what this process holds of the driver, which a forked child cannot use."""

    def __init__(self) -> None:
        self.engines: weakref.WeakSet[Engine] = weakref.WeakSet()
        self.unfinished_calls: set[Any] = set()
        self.is_unusable = False
        self.is_exiting = False
        self._has_run = False
        os.register_at_fork(after_in_child=self._after_fork)

    def note_use_of_device(self) -> None:
        """Call this before each run. It raises in a process that cannot use a device."""
        if self.is_unusable:
            raise RunError(
                "this process was forked after Millrace had run a job, and OpenCL does not survive "
                "a fork; start it with multiprocessing's 'spawn' or 'forkserver' method, or use "
                "threads"
            )
        self.end_thread_if_exiting()
        self._has_run = True

    def end_thread_if_exiting(self) -> None:
        """Ends a daemon thread without a traceback, once its runs are stopped for the exit."""
        if self.is_exiting and threading.current_thread().daemon:
            raise SystemExit

    def _after_fork(self) -> None:
        self.is_unusable = self._has_run
        if self.is_unusable:
            # Freeing these, even at exit, would wait for threads that the child does not have.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object([*self.engines, *self.unfinished_calls]))


process = Process()
