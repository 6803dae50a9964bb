"""Arrays as the engine sees them: in place where they are in memory, and otherwise by blocks."""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._errors import JobError, RunError

_SAMPLE_TYPES = {np.dtype(each.name): each for each in _native.SampleType}
# The engine has no such samples, so they are converted block by block.
_NARROWED: dict[np.dtype[Any], np.dtype[Any]] = {
    np.dtype(np.int64): np.dtype(np.int32),
    np.dtype(np.uint64): np.dtype(np.uint32),
    np.dtype(np.float16): np.dtype(np.float32),
    np.dtype(bool): np.dtype(np.uint8),
}
_DEFAULT_AXES = {2: "YX", 3: "YXC", 4: "ZYXC", 5: "TZYXC"}
_MOST_BANDS = 4096
_MOST_COUNT = 2**62
_BLOCK_PX = 512


def sample_type(name: str, dtype: DTypeLike) -> _native.SampleType:
    """The engine's type for the argument `name`."""
    try:
        return _SAMPLE_TYPES[np.dtype(dtype).newbyteorder("=")]
    except (KeyError, TypeError):
        known = ", ".join(_native.SampleType.__members__)
        raise JobError(f"{name} must be one of {known}, not {dtype!r}") from None


def converted_exactly(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any] | None:
    """Returns contiguous samples of `dtype`, or None if an integer type would lose any value."""
    if values.dtype.kind not in ("buif" if dtype.kind == "f" else "bui"):
        return None
    if dtype.kind != "f" and not np.can_cast(values.dtype, dtype):
        limits = np.iinfo(dtype)
        if int(values.min()) < limits.min or int(values.max()) > limits.max:
            return None
    return np.ascontiguousarray(values, dtype)


def filled_with_nodata(array: Any, nodata: Any) -> tuple[NDArray[Any], Any]:
    """Copies a masked array, and returns it with the value that stands for its masked samples."""
    if nodata in (None, "none", "nan"):
        if array.dtype.kind == "f":
            return array.filled(np.nan), "nan"
        if array.dtype.kind == "b":
            array = array.astype(np.uint8)
            array.fill_value = 255
        # rasterio makes a file's nodata the fill value. NumPy's own default may not fit the type.
        limits = np.iinfo(_NARROWED.get(array.dtype, array.dtype))
        fill = min(int(array.fill_value), limits.max)
        if (array.compressed() == fill).any():
            return array.astype(np.result_type(array.dtype, np.float32)).filled(np.nan), "nan"
        nodata = fill
    return array.filled(nodata), nodata


def empty_like_request(shape: _native.Shape) -> NDArray[Any]:
    """An array with an axis for planes, and one for bands if there are several."""
    bands = (shape.bands,) if shape.bands > 1 else ()
    return np.empty((shape.planes, shape.height, shape.width, *bands), shape.type.name)


class NamedArray:
    """An array-like object with a letter for each of its axes: T, Z, Y, X, and C for bands."""

    def __init__(self, data: Any, axes: str) -> None:
        self.data = data
        self.axes = axes
        self.sizes = dict(zip(axes, map(int, data.shape), strict=True))
        self.stack = [(name, self.sizes[name]) for name in "TZ" if name in axes]
        stored = np.dtype(data.dtype).newbyteorder("=")
        self.dtype = _NARROWED.get(stored, stored)
        """The type of the samples that the engine gets."""
        self.is_boolean = stored.kind == "b"
        self.is_in_place = isinstance(data, np.ndarray) and self.dtype.itemsize == stored.itemsize
        self._sample_type = sample_type("the array's dtype", self.dtype)

    @classmethod
    def of(cls, data: Any, axes: str | None) -> NamedArray:
        """Checks the arguments of asarray()."""
        if not all(hasattr(data, name) for name in ("shape", "dtype", "__getitem__")):
            data = np.asarray(data)
        elif not isinstance(data.dtype, np.dtype) and hasattr(data, "__array__"):
            # A tensor of PyTorch has a type of its own, and gives NumPy its memory with no copy.
            data = data.__array__()
        if isinstance(data, np.ndarray):
            # Nobody else can reshape this view, and it keeps the array from being resized.
            data = np.asarray(data).view()
        return cls(data, _checked_axes(axes, tuple(data.shape)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A file's mapping may be larger than memory, so another process maps the file again."""
        whole = self.data
        while isinstance(whole, np.ndarray) and not isinstance(whole.base, mmap.mmap):
            whole = whole.base
        if not isinstance(whole, np.memmap) or whole.mode == "c" or not whole.filename:
            return NamedArray, (self.data, self.axes)
        data = self.data
        offset = whole.offset + data.ctypes.data - whole.ctypes.data
        return _mapped, (whole.filename, offset, data.shape, data.dtype, data.strides, self.axes)

    def native_shape(self) -> _native.Shape:
        sizes = self.sizes
        planes = sizes.get("T", 1) * sizes.get("Z", 1)
        return _native.Shape(sizes["X"], sizes["Y"], sizes.get("C", 1), self._sample_type, planes)

    def native_array(self) -> _native.Array:
        """Describes the memory of an array that is in place."""
        strides = dict(zip(self.axes, self.data.strides, strict=True))
        return _native.Array(
            self.data.__array_interface__["data"][0],
            self.native_shape(),
            (strides["Y"], strides["X"], strides.get("C", 0)),
            [_native.StackAxis(name, size, strides[name]) for name, size in self.stack],
            not self.data.dtype.isnative,
        )

    def block_size(self) -> tuple[int, int]:
        """The width and height in which to read the array: whole chunks, where it has any."""
        chunks = getattr(self.data, "chunksize", None) or getattr(self.data, "chunks", None)
        if not isinstance(chunks, tuple):
            return _BLOCK_PX, _BLOCK_PX
        sides = (chunks[self.axes.index(name)] for name in "XY")
        # Dask lists the size of every chunk along an axis.
        width, height = (int(np.max(side)) for side in sides)
        return width * max(_BLOCK_PX // width, 1), height * max(_BLOCK_PX // height, 1)

    def read(self, offset: tuple[int, int, int], shape: _native.Shape) -> NDArray[Any]:
        """Reads a block as contiguous rows of pixels."""
        x, y, plane = offset
        key = {"X": slice(x, x + shape.width), "Y": slice(y, y + shape.height), "C": slice(None)}
        for name, size in reversed(self.stack):
            plane, position = divmod(plane, size)
            key[name] = slice(position, position + 1)
        block = np.asarray(self.data[tuple(key[name] for name in self.axes)])
        sizes = {"X": shape.width, "Y": shape.height, "C": shape.bands}
        if block.shape != (expected := tuple(sizes.get(name, 1) for name in self.axes)):
            raise RunError(f"a slice of the array has the shape {block.shape}, not {expected}")
        order = [self.axes.index(name) for name in "TZYXC" if name in self.axes]
        pixels = converted_exactly(block.transpose(order), self.dtype)
        if pixels is None:
            raise RunError(
                f"the array has a value that {self.dtype} cannot hold, and integers have at most "
                "32 bits; convert it to float64"
            )
        return pixels


def _mapped(
    file: str, offset: int, shape: Any, dtype: np.dtype[Any], strides: Any, axes: str
) -> NamedArray:
    return NamedArray(np.ndarray(shape, dtype, np.memmap(file, mode="r"), offset, strides), axes)


def _checked_axes(given: object, shape: tuple[Any, ...]) -> str:
    if len(shape) not in _DEFAULT_AXES:
        raise JobError(f"the array must have 2 to 5 axes, but its shape is {shape}")
    if not all(isinstance(size, int | np.integer) and 0 < size < _MOST_COUNT for size in shape):
        raise JobError(
            f"the array must have a known size and some pixels, but its shape is {shape}"
        )
    # tifffile calls the bands of a pixel S.
    axes = _DEFAULT_AXES[len(shape)] if given is None else str(given).upper().replace("S", "C")
    if not len(axes) == len(set(axes)) == len(shape) or not set("YX") <= set(axes) <= set("TZYXC"):
        raise JobError(
            f"axes must name each of the array's {len(shape)} axes, with Y, X and any of T, Z and "
            f"C, as in {_DEFAULT_AXES[len(shape)]!r}; it is {given!r}"
        )
    if "C" in axes and shape[axes.index("C")] > _MOST_BANDS:
        raise JobError(
            f"an array of shape {shape} with axes {axes!r} has more than {_MOST_BANDS} bands; "
            "name its axes, as with axes='ZYX' or axes='CYX'"
        )
    return axes
