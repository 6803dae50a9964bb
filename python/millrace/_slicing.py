"""NumPy's basic indexing, as stages of a job and keys of its inputs."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ._errors import JobError
from ._nodes import Node, Source, StackAxis, Stage, in_order, with_sources

Index = int | range | list[int]
StackOf = Callable[[Source], tuple[StackAxis, ...]]

_CROP_KEYS = {"Z": ("z", "depth"), "T": ("t", "duration")}


def _input_axes(root: Node, stack_of: StackOf) -> tuple[StackAxis, ...]:
    """As in the engine, the input with the most planes gives the job its axes."""
    stacks = [stack_of(node) for node in in_order(root) if isinstance(node, Source)]
    return max(
        stacks, key=lambda stack: (math.prod(axis.size for axis in stack), len(stack)), default=()
    )


def _changes_planes(node: Node) -> bool:
    keys = {"scale_z", *_CROP_KEYS["Z"], *_CROP_KEYS["T"]}
    return isinstance(node, Stage) and (node.name == "project" or bool(keys & {*node.arguments}))


def _joins_planes(node: Node) -> bool:
    """Whether a plane of the node may depend on other planes than its own."""
    return isinstance(node, Stage) and (
        _changes_planes(node)
        or node.name in ("stretch", "label", "fill_holes", "sieve", "distance", "watershed")
        or node.arguments.get("value") == "otsu"
        or bool({"sigma_z", "radius_z"} & {*node.arguments})
    )


def stack_axes(
    root: Node, stack_of: StackOf, describe: Callable[[], Mapping[str, Any]]
) -> tuple[StackAxis, ...]:
    """The axes of a result's planes. `describe` gives the engine's description of that result."""
    inputs, nodes = _input_axes(root, stack_of), in_order(root)
    if not any(map(_changes_planes, nodes)):
        return inputs
    description = describe()
    sizes = {axis["name"]: axis["size"] for axis in description["axes"]} or {
        "I" if description["series"] > 1 else "Z": description["planes"]
    }
    # The engine has no axes of one position, but a slice such as [3:4] must keep its own.
    kept: dict[Node, set[str]] = {}
    for node in nodes:
        if isinstance(node, Source):
            kept[node] = {axis.name for axis in stack_of(node)}
            continue
        kept[node] = {name for operand in node.operands for name in kept[operand]}
        kept[node] -= set(node.dropped_axes)
        if node.name == "project":
            kept[node] -= {node.arguments.get("along", "z").upper()} if len(inputs) > 1 else {*"TZ"}
    names = dict.fromkeys([*(axis.name for axis in inputs), *sizes])
    axes = (StackAxis(name, sizes.get(name, 1)) for name in names)
    return tuple(axis for axis in axes if axis.size > 1 or axis.name in kept[root])


def indices_of(key: Any, axes: str, shape: tuple[int, ...]) -> dict[str, Index]:
    """Checks a subscript, and returns the positions that it takes along each axis."""
    items = list(key) if isinstance(key, tuple) else [key]
    ellipses = [index for index, item in enumerate(items) if item is Ellipsis]
    if len(ellipses) > 1 or len(items) - len(ellipses) > len(axes):
        raise IndexError(f"too many indices for an image with the axes {axes}")
    at = ellipses[0] if ellipses else len(items)
    items[at : at + 1] = [slice(None)] * (len(axes) - len(items) + len(ellipses))
    return {
        name: _index_of(item, name, size)
        for item, name, size in zip(items, axes, shape, strict=True)
    }


def _index_of(item: Any, axis: str, size: int) -> Index:
    if isinstance(item, slice):
        if not range(size)[item]:
            raise IndexError(f"the slice takes nothing of the {size} positions along {axis}")
        return range(size)[item]
    if axis == "C" and isinstance(item, list | np.ndarray) and np.ndim(item) == 1 and len(item):
        return [_position_of(each, axis, size) for each in item]
    return _position_of(item, axis, size)


def _position_of(item: Any, axis: str, size: int) -> int:
    if isinstance(item, bool) or not hasattr(item, "__index__") or getattr(item, "shape", None):
        raise IndexError(
            "an image takes integers, slices, an ellipsis and a list of bands as indices, not "
            f"{type(item).__name__}; for any other, index its numpy()"
        )
    if not -size <= operator.index(item) < size:
        raise IndexError(f"the index {item} is outside the {size} positions along {axis}")
    return operator.index(item) % size


def select_region(node: Node, rows: range, columns: range, size: tuple[int, int]) -> Node:
    """Takes rows and columns of an image whose height and width are `size`."""
    height, width = size
    rising_rows, rising_columns = (
        each if each.step > 0 else each[::-1] for each in (rows, columns)
    )
    top, bottom = _cells_around(rising_rows)
    left, right = _cells_around(rising_columns)
    x, y = max(left, 0), max(top, 0)
    region = {"x": x, "y": y, "width": min(right, width) - x, "height": min(bottom, height) - y}
    if (region["height"], region["width"]) != size:
        node = Stage("crop", node, region)
    border = {"left": -left, "top": -top, "right": right - width, "bottom": bottom - height}
    if max(border.values()) > 0:
        node = Stage("pad", node, {side: max(count, 0) for side, count in border.items()})
    if (bottom - top, right - left) != (len(rows), len(columns)):
        picking = {"width": len(columns), "height": len(rows), "fit": "stretch"}
        node = Stage("resize", node, {**picking, "filter": "nearest"})
    for axis, positions in (("y", rows), ("x", columns)):
        if positions.step < 0 and len(positions) > 1:
            node = Stage("flip", node, {"axis": axis})
    return node


def _cells_around(positions: range) -> tuple[int, int]:
    """The span of equal cells of which `nearest` picks these positions, each from the middle."""
    step = positions.step if len(positions) > 1 else 1
    start = positions.start - step // 2
    return start, start + step * len(positions)


def select_planes(
    root: Node, stack: tuple[StackAxis, ...], indices: dict[str, Index], stack_of: StackOf
) -> Node:
    """Takes positions along the stack's axes. If planes are independent, the inputs do that."""
    changed = [axis for axis in stack if indices[axis.name] != range(axis.size)]
    if not changed:
        return root
    if any(map(_joins_planes, in_order(root))):
        return _crop_planes(root, {axis.name: indices[axis.name] for axis in changed})

    def select(source: Source) -> Source:
        source = replace(source, stack=stack_of(source))
        for axis in changed:
            source = _select_along(source, axis, indices[axis.name], len(stack) == 1)
        return source

    return with_sources(root, select)


def _crop_planes(root: Node, indices: dict[str, Index]) -> Stage:
    arguments: dict[str, int] = {}
    for name, index in indices.items():
        if name not in _CROP_KEYS:
            raise JobError("a stage joins the planes of several stacks, so index its numpy()")
        arguments |= zip(_CROP_KEYS[name], _first_and_count(name, index), strict=True)
    dropped = "".join(name for name, index in indices.items() if isinstance(index, int))
    return Stage("crop", root, arguments, dropped_axes=dropped)


def _first_and_count(axis: str, index: Index) -> tuple[int, int]:
    if isinstance(index, int):
        return index, 1
    if isinstance(index, range) and (index.step == 1 or len(index) == 1):
        return index.start, len(index)
    raise IndexError(f"the axis {axis} takes an index, or a slice without a step")


def _select_along(source: Source, axis: StackAxis, index: Index, is_only_axis: bool) -> Source:
    stack = list(source.stack or ())
    # The engine pairs two stacks of one axis each, whatever those axes are called.
    matches = [own for own in stack if own.name == axis.name or (is_only_axis and len(stack) == 1)]
    if not matches:
        return source
    own, keys = matches[0], dict(source.keys)
    if own.size == 1 and axis.size > 1:
        index = 0
    elif own.size != axis.size:
        raise JobError(f"the images have {own.size} and {axis.size} planes along {axis.name}")

    key = "page" if own.name == "I" else own.name.lower()
    first = keys[key][0] if key in keys else 0
    if isinstance(index, int):
        keys[key] = first + index
        stack.remove(own)
    elif key == "page":
        raise IndexError(f"the axis {axis.name} takes one index")
    else:
        start, count = _first_and_count(axis.name, index)
        keys[key] = [first + start, first + start + count]
        stack[stack.index(own)] = StackAxis(own.name, count)
    return Source(source.data, keys, tuple(stack))
