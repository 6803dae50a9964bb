"""Lazy images."""

from __future__ import annotations

import copy
import functools
import numbers
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _formulas, _slicing
from ._arrays import NamedArray, filled_with_nodata, sample_type
from ._engine import current_engine
from ._errors import Error, JobError, whole_number
from ._masks import is_inside, tile_cover
from ._nodes import (
    JobText,
    Node,
    Source,
    StackAxis,
    Stage,
    StrPath,
    TileFunction,
    absolute_path,
    job_text,
    path_or_url,
    plain_keys,
    plain_value,
)
from ._running import Call, describe, native_job
from ._stages import FILE_CHOICES, PARAMETER_KINDS, InputKeys, OutputKeys, Stages
from ._tables import read_columns

if TYPE_CHECKING:
    import dask.array

ImageLike: TypeAlias = "Image | NDArray[Any]"
OperandLike: TypeAlias = "ImageLike | float | list[float] | tuple[float, ...]"

# These fields of a description are about the first input's file, not about the image.
_NOT_METADATA = frozenset(
    [
        *("path", "format", "compression", "block", "sequential", "levels", "series"),
        *("unread_metadata", "decoded_bytes"),
    ]
)
_MASK_BLOCK_PX = 1024


def _operator(name: str, *, is_reflected: bool = False) -> Callable[[Image, OperandLike], Image]:
    def method(self: Image, other: OperandLike) -> Any:
        if not _is_operand(other):
            return NotImplemented
        return _combine(name, (other, self) if is_reflected else (self, other))

    return method


class Image(Stages):
    """An image or a stack that is described, but computed only when its pixels are asked for.

    Make one with `open` or `asarray`. Each stage's method, operator and slice gives a new image,
    and a whole chain runs as one job.
    """

    def __init__(self, node: Node) -> None:
        self._node = node

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `numpy()`: any t and z, then y and x, then bands if there are several."""
        return self._shape_of(self._description())

    @property
    def axes(self) -> str:
        """A letter for each axis of `shape`, as in "YXC" or "TZYX"."""
        bands = "C" if self._description()["bands"] > 1 else ""
        return "".join(axis.name for axis in self._stack) + "YX" + bands

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(str(self._description()["type"]))

    @property
    def metadata(self) -> dict[str, Any]:
        """What is known beside the pixels, in the fields of `millrace info --json`."""
        fields = copy.deepcopy(self._description())
        fields["nodata"] = float(value) if isinstance(value := fields["nodata"], str) else value
        return {key: value for key, value in fields.items() if key not in _NOT_METADATA}

    def numpy(self, out: NDArray[Any] | None = None, **keys: Unpack[OutputKeys]) -> NDArray[Any]:
        """Computes the image as an array.

        Parameters
        ----------
        out
            An array of the result's shape and type to fill, such as a `numpy.memmap`.
        **keys
            The output keys that choose values: `type`, `clip` and `nodata`.
        """
        engine, graph, output = current_engine(), self._graph, plain_keys(keys)
        for key in output.keys() - {"type", "clip", "nodata"}:
            raise JobError(f"an array takes only the keys type, clip and nodata, not {key}")
        description = describe(engine, graph, output)
        shape, dtype = self._shape_of(description), description["type"]
        if out is None:
            out = np.empty(shape, dtype)
        elif not isinstance(out, np.ndarray) or not out.flags.writeable:
            raise JobError("out must be a NumPy array that can be written to")
        elif (out.shape, out.dtype.name) != (shape, dtype):
            raise JobError(
                f"out must have the shape {shape} and the type {dtype}, not {out.shape} and "
                f"{out.dtype}"
            )
        Call.of(engine, graph, output).write_to(self._as_output(out)).run()
        return out

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an image becomes an array only by being computed, which is a copy")
        return np.asarray(self.numpy(), dtype)

    def save(
        self,
        path: StrPath,
        *,
        intensity: ImageLike | None = None,
        resume: bool = False,
        **keys: Unpack[OutputKeys],
    ) -> dict[str, Any]:
        """Computes the image into a file, which appears whole or not at all. Returns the report.

        Parameters
        ----------
        path
            The file. Its extension chooses the format, and `{page}` gives a file for each plane.
        intensity
            The image that a `.csv` or a `.geojson` measures under each label.
        resume
            Skips a file that is up to date, and goes on with one that a killed run has begun.
        **keys
            Any key of a job's output, such as `layout="cog"` or `quality=85`.
        """
        output = {"path": path_or_url("path", path), **plain_keys(keys)}
        call = Call.of(current_engine(), self._graph_with(intensity), output)
        if resume:
            call.job.resume()
        return call.run().report()

    def measure(self, intensity: ImageLike | None = None) -> dict[str, NDArray[Any]]:
        """Measures each label. Returns the columns of a `.csv` output, for `pandas.DataFrame`.

        Parameters
        ----------
        intensity
            An image on the same grid, whose statistics under each label are further columns.
        """
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            try:
                self.save(path, intensity=intensity, sync=False)
            except Error as error:
                error.args = (str(error).replace(str(path), "measure"),)
                raise
            return read_columns(path)

    def to_job(
        self,
        path: StrPath | None = None,
        *,
        intensity: ImageLike | None = None,
        **keys: Unpack[OutputKeys],
    ) -> str:
        """The YAML that `millrace run` would run for `save(path, **keys)`.

        Without `path`, the command needs `-o`. An array becomes an input that needs `-i`.
        """
        graph = self._graph_with(intensity)
        if graph.functions:
            raise JobError("a job file cannot hold the function of map_tiles")
        output = {} if path is None else {"path": path_or_url("path", path)}
        return graph.with_output(output | plain_keys(keys))

    def to_dask(self, chunks: Any = None) -> dask.array.Array:
        """The image as a Dask array, each of whose chunks is computed when Dask asks for it.

        Parameters
        ----------
        chunks
            The size of the chunks along y and x, in any form that Dask takes.
        """
        from ._dask_array import dask_array

        return dask_array(self, chunks)

    def map_tiles(
        self,
        function: Callable[[NDArray[Any]], Any],
        tile: int = 512,
        *,
        halo: int = 0,
        batch: int | None = None,
        dtype: DTypeLike | None = None,
        bands: int | None = None,
        labels: bool = False,
    ) -> Image:
        """Runs a function, such as a trained model, on each tile of a grid fixed to the image.

        The function is called on the thread that asks for the pixels, once for each tile that is
        needed, in no fixed order. Meanwhile the engine computes the stages before and after it.

        Parameters
        ----------
        function
            It gets an array with `tile + 2 * halo` rows and columns, and returns one as large.
        tile
            The side of the grid's squares. Beyond its edges the image is mirrored to fill them.
        halo
            The margin on every side of a tile, which is cut from the function's result.
        batch
            If it is given, the function gets and returns stacks of up to this many tiles.
        dtype, bands
            Those of the function's result. By default they are this image's.
        labels
            Whether the results are class codes, which resizing and levels must not average.
        """
        if not callable(function):
            raise JobError(f"function must be callable, not a {type(function).__name__}")
        is_boolean = dtype in (bool, np.bool_, "bool")
        dtype = np.uint8 if is_boolean else dtype
        checked = TileFunction(
            function,
            whole_number("tile", tile, 1),
            whole_number("halo", halo, 0),
            None if batch is None else whole_number("batch", batch, 1),
            None if bands is None else whole_number("bands", bands, 1),
            None if dtype is None else np.dtype(sample_type("dtype", dtype).name),
            bool(labels),
            is_boolean,
        )
        result = Image(Stage("map_tiles", self._node, {}, checked))
        result._description()
        return result

    def tiles(
        self, tile: int, *, mask: ImageLike | None = None, min_cover: float = 0
    ) -> Iterator[tuple[int, int, NDArray[Any]]]:
        """Yields `x, y, patch` for each tile of a grid, row by row, and computes ahead meanwhile.

        Parameters
        ----------
        tile
            The side of a patch. Those at the right and bottom edges may be smaller.
        mask
            An image or an array of any size that spans this image. A tile where it is all 0 is
            skipped, and not decoded.
        min_cover
            The fraction of a tile that the mask must cover, from 0 to 1.
        """
        tile = whole_number("tile", tile, 1, 2**24)
        if not isinstance(min_cover, numbers.Real) or not 0 <= float(min_cover) <= 1:
            raise JobError(f"min_cover must be a number from 0 to 1, not {min_cover!r}")
        if mask is None and min_cover:
            raise JobError("min_cover needs a mask")
        size = self._plane_size("tiles")
        wanted = b""
        if mask is not None:
            masking = _image_argument("mask", mask)
            mask_size = masking._plane_size("mask")
            # The engine would warn that masked pixels become 0, but that is wanted here.
            blocks = Call.of(current_engine(), masking._graph, {}, warns=False).tiles(
                _MASK_BLOCK_PX, b""
            )
            fields = masking.metadata
            inside = ((x, y, is_inside(block, fields)) for x, y, block in blocks)
            cover = tile_cover(inside, mask_size, size, tile)
            wanted = ((cover > 0) & (cover >= min_cover)).tobytes()
        return Call.of(current_engine(), self._graph, {}).tiles(tile, wanted)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        """Slices as NumPy does, and lazily. An integer for y or x gives an array at once."""
        indices = _slicing.indices_of(key, self.axes, self.shape)
        node = _slicing.select_planes(self._node, self._stack, indices, _stack_of)
        description = self._description()
        rows, columns = (
            range(index, index + 1) if isinstance(index, int) else index
            for index in (indices["Y"], indices["X"])
        )
        assert isinstance(rows, range)
        assert isinstance(columns, range)
        size = (description["height"], description["width"])
        node = _slicing.select_region(node, rows, columns, size)
        if (bands := indices.get("C", range(1))) != range(description["bands"]):
            node = Stage("bands", node, {"select": plain_value("bands", bands)})
        if isinstance(indices["Y"], int) or isinstance(indices["X"], int):
            shape = [len(index) for index in indices.values() if not isinstance(index, int)]
            return Image(node).numpy().reshape(shape)[()]
        return Image(node)

    __add__, __radd__ = _operator("add"), _operator("add", is_reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", is_reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", is_reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", is_reflected=True)
    __floordiv__ = _operator("floor_divide")
    __rfloordiv__ = _operator("floor_divide", is_reflected=True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", is_reflected=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", is_reflected=True)
    __and__, __rand__ = _operator("bitwise_and"), _operator("bitwise_and", is_reflected=True)
    __or__, __ror__ = _operator("bitwise_or"), _operator("bitwise_or", is_reflected=True)
    __xor__, __rxor__ = _operator("bitwise_xor"), _operator("bitwise_xor", is_reflected=True)
    __lshift__, __rlshift__ = _operator("left_shift"), _operator("left_shift", is_reflected=True)
    __rshift__, __rrshift__ = _operator("right_shift"), _operator("right_shift", is_reflected=True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__ = _operator("equal")  # type: ignore[assignment]
    __ne__ = _operator("not_equal")  # type: ignore[assignment]
    __hash__ = None  # type: ignore[assignment]

    def __neg__(self) -> Image:
        return _combine("negative", (self,))

    def __pos__(self) -> Image:
        return _combine("positive", (self,))

    def __abs__(self) -> Image:
        return _combine("absolute", (self,))

    def __invert__(self) -> Image:
        return _combine("invert", (self,))

    def __bool__(self) -> bool:
        raise TypeError("an image has no single truth value; use &, |, ~ and millrace.where")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """Functions such as `numpy.sqrt` stay lazy if a formula has them. NumPy computes others."""
        if method == "__call__" and not options and _formulas.has_formula(ufunc.__name__):
            return (
                _combine(ufunc.__name__, inputs)
                if all(map(_is_operand, inputs))
                else NotImplemented
            )
        if any(isinstance(each, Image) for each in options.get("out", ())):
            return NotImplemented
        arrays = (each.numpy() if isinstance(each, Image) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __repr__(self) -> str:
        try:
            return f"<millrace.Image shape={self.shape} dtype={self.dtype} axes={self.axes}>"
        except Error as error:
            return f"<millrace.Image that has no shape: {error}>"

    def _repr_html_(self) -> str:
        from ._thumbnail import thumbnail_html

        return thumbnail_html(self)

    def _apply(
        self, stage: str, arguments: dict[str, Any], images: Mapping[str, ImageLike]
    ) -> Image:
        return apply_stage(stage, self, arguments, images)

    @functools.cached_property
    def _graph(self) -> JobText:
        return job_text(self._node)

    def _graph_with(self, intensity: ImageLike | None) -> JobText:
        if intensity is None:
            return self._graph
        return job_text(self._node, _image_argument("intensity", intensity, self)._node)

    def _description(self) -> dict[str, Any]:
        return describe(current_engine(), self._graph, {})

    @property
    def _stack(self) -> tuple[StackAxis, ...]:
        return _slicing.stack_axes(self._node, _stack_of, self._description)

    def _shape_of(self, description: Mapping[str, Any]) -> tuple[int, ...]:
        bands = [description["bands"]] if description["bands"] > 1 else []
        planes = (axis.size for axis in self._stack)
        return (*planes, description["height"], description["width"], *bands)

    def _as_output(self, array: NDArray[Any]) -> NamedArray:
        stack = "".join(axis.name for axis in self._stack).replace("I", "Z")
        return NamedArray(array, (stack + "YXC")[: array.ndim])

    def _plane_size(self, name: str) -> tuple[int, int]:
        description = self._description()
        if description["planes"] > 1:
            raise JobError(f"{name} takes one plane, but the shape is {self.shape}; index it first")
        return description["height"], description["width"]


def open(path: StrPath, axes: str | None = None, **keys: Unpack[InputKeys]) -> Image:
    """Opens an image file lazily. This reads only its header.

    Parameters
    ----------
    path
        The file, or its URL as a string.
    axes
        "ZYX" or "TYX", which names the axis of plain pages.
    **keys
        Any key of a job's input, such as `nodata=0`, `level=2` or `page=3`.
    """
    source = Source(path_or_url("path", path), plain_keys({**keys, "axes": axes}))
    # A file whose pages differ has no one shape, but it can still be saved.
    Image(Source(source.data, {"page": 0, **source.keys}))._description()
    return Image(source)


def each(paths: StrPath | Iterable[StrPath], **keys: Unpack[InputKeys]) -> Image:
    """Takes many files as one input, for `mosaic`, `reduce` or `stack`, or as a stack.

    Parameters
    ----------
    paths
        A glob, a folder, a file or a URL, or a list of those.
    **keys
        Any key of a job's input. With `along="z"` the files are the slices of a stack.
    """
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    absolute = [path_or_url("paths", path) for path in listed]
    if not absolute:
        raise JobError("paths must name at least one file")
    return Image(
        Source(absolute[0], {"each": absolute, **plain_keys(keys)}, None if "along" in keys else ())
    )


def asarray(array: Any, axes: str | None = None, **keys: Unpack[InputKeys]) -> Image:
    """Takes an array as a lazy image. It is not copied, so later changes to it show in the image.

    Parameters
    ----------
    array
        A NumPy array of any strides and byte order, which is read in place. Or anything else with
        `shape`, `dtype` and slicing, such as a Zarr, HDF5 or Dask array, which is read by chunks.
    axes
        A letter for each axis, in any order: Y, X, C for bands, and T and Z for a stack. The
        default is the end of "TZYXC", or "YX".
    **keys
        Any key of a job's input, such as `nodata=0`, or `kind="picture"` if the last band is alpha.
    """
    if isinstance(array, Image) and axes is None and not keys:
        return array
    if isinstance(array, str | os.PathLike):
        raise JobError("array is a path; use millrace.open for a file")
    checked = plain_keys(keys)
    if np.ma.isMaskedArray(array):
        array, checked["nodata"] = filled_with_nodata(array, checked.get("nodata"))
    named = NamedArray.of(array, axes)
    if not checked:
        return Image(Source(named, {}, tuple(StackAxis(*axis) for axis in named.stack)))
    image = Image(Source(named, checked))
    image._description()
    return image


def where(condition: OperandLike, a: OperandLike, b: OperandLike) -> Image:
    """Takes `a` where `condition` is not 0, and `b` elsewhere. `numpy.nan` stands for nodata."""
    for name, operand in (("condition", condition), ("a", a), ("b", b)):
        if not _is_operand(operand):
            raise JobError(f"{name} must be an image or a number, not a {type(operand).__name__}")
    return _combine("where", (condition, a, b))


def _stack_of(source: Source) -> tuple[StackAxis, ...]:
    if source.stack is not None:
        return source.stack
    description = Image(source)._description()
    if description["axes"]:
        return tuple(StackAxis(axis["name"], axis["size"]) for axis in description["axes"])
    name = "I" if description["series"] > 1 else "Z"
    return (StackAxis(name, description["planes"]),) if description["planes"] > 1 else ()


def _is_operand(value: object) -> bool:
    return isinstance(value, numbers.Real | list | tuple) or hasattr(value, "shape")


def _as_operand(value: Any, images: list[Image]) -> Any:
    """Makes an array an image, whose axes line up with those of the others as they do in NumPy."""
    if isinstance(value, Image) or (ndim := np.ndim(value)) < 2:
        return value
    if set(np.shape(value)[:-1]) == {1} and any(each.axes.endswith("C") for each in images):
        return np.ravel(value)
    axes = max((each.axes for each in images), key=len, default="").replace("I", "Z")[-ndim:]
    return asarray(value, axes if len(axes) == ndim and "Y" in axes else None)


def _combine(operation: str, values: tuple[Any, ...]) -> Image:
    given = [value for value in values if isinstance(value, Image)]
    values = tuple(_as_operand(value, given) for value in values)
    images = [value for value in values if isinstance(value, Image)]
    if not images:
        raise JobError(f"{operation} needs an image among its arguments")
    if operation == "invert" and not _formulas.is_condition(images[0]._node):
        dtype = images[0].dtype
        if dtype.kind == "u":
            return _combine("subtract", (np.iinfo(dtype).max, images[0]))

    def operand_of(value: Any) -> _formulas.Operand:
        if isinstance(value, Image):
            return value._node
        array = np.asarray(value)
        if array.dtype.kind not in "buif":
            raise JobError(f"{operation} takes images and real numbers, not {value!r}")
        if array.size != 1 and array.size != max(each._description()["bands"] for each in images):
            raise JobError(f"{operation} has a list of {array.size} numbers, not one for each band")
        operand: float | list[float] = array.item() if array.size == 1 else array.tolist()
        return operand

    return Image(_formulas.combine(operation, [operand_of(value) for value in values]))


def _axes_like(shape: tuple[int, ...], like: Image | None) -> str | None:
    """The axes of the stack `like`, if an array has its shape, with or without bands."""
    if like is None or not like._stack:
        return None
    axes = like.axes.replace("I", "Z").removesuffix("C")
    is_alike = shape[: len(axes)] == like.shape[: len(axes)] and len(shape) <= len(axes) + 1
    return (axes + "C")[: len(shape)] if is_alike else None


def _image_argument(name: str, value: Any, like: Image | None = None) -> Image:
    if isinstance(value, Image):
        return value
    if not hasattr(value, "shape"):
        raise JobError(f"{name} must be an image or an array, not a {type(value).__name__}")
    try:
        return asarray(value, _axes_like(tuple(value.shape), like))
    except JobError as error:
        raise JobError(f"{name}: {error}") from None


def apply_stage(
    stage: str, source: Image | None, given: dict[str, Any], images: Mapping[str, ImageLike]
) -> Image:
    """Adds a stage to an image's job. The generated methods and functions call this."""
    arguments: dict[str, Any] = {}
    node = None if source is None else source._node
    for key, value in given.items():
        name, kind = f"{stage}'s {key}", PARAMETER_KINDS[stage][key]
        if value is None:
            continue
        if kind == "image":
            arguments[key] = _image_argument(name, value, source)._node
        elif kind == "images":
            if not isinstance(value, list | tuple):
                raise JobError(f"{name} must be a list of images")
            listed = [_image_argument(f"each of {name}", each, source)._node for each in value]
            arguments[key] = listed if node is None or node in listed else [node, *listed]
            node = node or next(iter(listed), None)
        elif kind == "formula":
            named = {
                each: _image_argument(each, image, source)._node for each, image in images.items()
            }
            arguments[key] = _formulas.with_images(plain_value(name, value), named)
        elif kind == "file" and value not in FILE_CHOICES.get((stage, key), ()):
            arguments[key] = str(absolute_path(name, value))
        elif kind == "tables" and isinstance(value, Mapping):
            arguments[key] = {
                table: str(absolute_path(name, item)) if isinstance(item, str) else item
                for table, item in plain_value(name, value).items()
            }
        else:
            arguments[key] = plain_value(name, value)
    result = Stage(stage, node, arguments)
    _check_alone(result.entry(stage, lambda _: "input"))
    return Image(result)


@functools.lru_cache(maxsize=256)
def _check_alone(entry: str) -> None:
    """Checks a stage's arguments without its images, so that an error arises at the faulty line."""
    native_job(f"input: image\noutput: result.tif\nstages:\n{entry}").check()
