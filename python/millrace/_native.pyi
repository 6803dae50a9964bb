# The types of python/native/module.cpp.
import enum
import os
from collections.abc import Sequence
from typing import Any, overload

from numpy.typing import NDArray

_Path = str | os.PathLike[str]

def version() -> str: ...
def parse_memory_size(text: str, name: str, /) -> int: ...

class SampleType(enum.Enum):
    uint8 = 0
    int8 = 1
    uint16 = 2
    int16 = 3
    uint32 = 4
    int32 = 5
    float32 = 6
    float64 = 7

class Shape:
    width: int
    height: int
    bands: int
    type: SampleType
    planes: int
    def __init__(
        self, width: int, height: int, bands: int, type: SampleType, planes: int, /
    ) -> None: ...

class StackAxis:
    def __init__(self, name: str, size: int, stride_bytes: int, /) -> None: ...

class Array:
    def __init__(
        self,
        address: int,
        shape: Shape,
        strides: tuple[int, int, int],
        axes: Sequence[StackAxis],
        is_swapped: bool,
        /,
    ) -> None: ...

class Request:
    callback: int
    offset: tuple[int, int, int]
    source: Shape
    target: Shape

class Channel:
    is_closed: bool
    def take(self, timeout_s: float, /) -> Request | None: ...
    def read(self, request: Request, pixels: NDArray[Any], /) -> bool: ...
    @overload
    def answer(self, request: Request, pixels: NDArray[Any], /) -> None: ...
    @overload
    def answer(self, request: Request, /) -> None: ...

class Job:
    @staticmethod
    def load(file: _Path, /) -> Job: ...
    @staticmethod
    def from_yaml(text: bytes, folder: _Path, /) -> Job: ...
    def copy(self) -> Job: ...
    def check(self) -> None: ...
    def input(self, name: str, path: _Path, /) -> None: ...
    def inputs(self, paths: Sequence[_Path], /) -> None: ...
    def output(self, path: _Path, /) -> None: ...
    def variable(self, name: str, value: bytes, /) -> None: ...
    def resource(self, key: str, value: bytes, /) -> None: ...
    def resume(self) -> None: ...
    def shard(self, index: int, count: int, /) -> None: ...
    def nested(self, depth: int, /) -> None: ...
    def share_statistics(self) -> None: ...
    def input_array(self, name: str, array: Array, /) -> None: ...
    def output_array(self, array: Array, x: int, y: int, plane: int, /) -> None: ...
    def input_reader(
        self,
        name: str,
        shape: Shape,
        axes: Sequence[StackAxis],
        block: tuple[int, int],
        channel: Channel,
        callback: int,
        /,
    ) -> None: ...
    def output_tiles(
        self, tile: int, wanted: bytes, channel: Channel, callback: int, /
    ) -> None: ...
    def define_stage(
        self,
        name: str,
        tile: int,
        halo: int,
        batch: int,
        bands_and_type: tuple[int | None, SampleType | None],
        gives_labels: bool,
        channel: Channel,
        callback: int,
        /,
    ) -> None: ...

class Engine:
    def __init__(self, device_bytes: int | None, host_bytes: int | None, /) -> None: ...
    def describe(self, job: Job, /) -> str: ...
    def sharding(self, job: Job, /) -> tuple[int, int]: ...
    def free_buffers(self) -> None: ...

class Phase(enum.Enum):
    run = 0
    measure = 1
    merge = 2

class Run:
    progress: tuple[int, int]
    def __init__(
        self, engine: Engine, job: Job, phase: Phase, channels: Sequence[Channel], owner: object, /
    ) -> None: ...
    def take_warnings(self) -> list[bytes]: ...
    def stop(self) -> None: ...
    def raise_error(self) -> None: ...
    def report(self) -> str: ...
