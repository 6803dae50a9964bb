"""The graph behind lazy images, and the job file that it becomes."""

from __future__ import annotations

import functools
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ._arrays import NamedArray
from ._errors import JobError

StrPath: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class StackAxis:
    """An axis of planes. Its name is T or Z, or I for the planes of a file of several stacks."""

    name: str
    size: int


@dataclass(frozen=True, eq=False)
class Source:
    """An input of the job."""

    data: str | NamedArray
    """An absolute path, a URL or an array."""
    keys: Mapping[str, Any]
    stack: tuple[StackAxis, ...] | None = None
    """The axes of its planes, or None if only the file knows them."""


@dataclass(frozen=True, eq=False)
class Stage:
    """A use of a stage. Its arguments may hold other nodes, alone, in lists or in formulas."""

    name: str
    source: Node | None
    arguments: Mapping[str, Any]
    function: TileFunction | None = None
    dropped_axes: str = ""
    """The axes of the stack along which it takes one index, as in `image[3]`."""

    @functools.cached_property
    def operands(self) -> list[Node]:
        return list(_nodes_in([self.source, *self.arguments.values()]))

    def entry(self, name: str, name_of: Callable[[Node], str]) -> str:
        """The stage's line in a job file."""

        def text_of(value: Node | Formula) -> str:
            if not isinstance(value, Formula):
                return name_of(value)
            return "".join(
                part if isinstance(part, str) else "v" if part is self.source else name_of(part)
                for part in value.parts
            )

        return f"  - {name}: {_yaml(self.arguments, text_of)}\n"


Node: TypeAlias = Source | Stage


@dataclass(frozen=True, eq=False)
class Formula:
    """The text of a formula, with nodes in place of the names of images."""

    parts: tuple[str | Node, ...]
    is_operator: bool = False
    """Python's operators have built it, so it can become part of a longer formula."""
    is_condition: bool = False


@dataclass(frozen=True)
class TileFunction:
    """The checked arguments of map_tiles()."""

    apply: Callable[..., Any]
    tile: int
    halo: int
    batch: int | None
    bands: int | None
    dtype: np.dtype[Any] | None
    labels: bool
    is_boolean: bool


def _nodes_in(values: Iterable[object]) -> Iterator[Node]:
    for value in values:
        if isinstance(value, (Source, Stage)):
            yield value
        elif isinstance(value, (list, Formula)):
            yield from _nodes_in(value if isinstance(value, list) else value.parts)


def in_order(root: Node) -> list[Node]:
    """All the nodes that `root` depends on, each after its operands, and then `root`."""
    ordered: dict[Node, None] = {}
    pending = [(root, False)]
    while pending:
        node, has_operands = pending.pop()
        if has_operands:
            ordered[node] = None
        elif node not in ordered:
            pending.append((node, True))
            if isinstance(node, Stage):
                pending += [(operand, False) for operand in reversed(node.operands)]
    return list(ordered)


def _with_operands(stage: Stage, replacements: Mapping[Node, Node]) -> Stage:
    """A copy of the stage that reads other nodes."""

    def copy_of(value: Any) -> Any:
        if isinstance(value, Formula):
            return replace(value, parts=tuple(map(copy_of, value.parts)))
        if isinstance(value, list):
            return list(map(copy_of, value))
        return replacements[value] if isinstance(value, Source | Stage) else value

    arguments = {name: copy_of(value) for name, value in stage.arguments.items()}
    return replace(stage, source=copy_of(stage.source), arguments=arguments)


def with_sources(root: Node, change: Callable[[Source], Source]) -> Node:
    """A copy of the graph, in which each source is changed."""
    copies: dict[Node, Node] = {}
    for node in in_order(root):
        copies[node] = change(node) if isinstance(node, Source) else _with_operands(node, copies)
    return copies[root]


def plain_value(name: str, value: Any) -> Any:
    """Converts the argument `name` to values that JSON has, and copies it."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, np.ndarray | np.generic):
        return plain_value(name, value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain_value(f"{key} in {name}", item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain_value(name, item) for item in value]
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.number)):
        return np.dtype(value).name
    raise JobError(f"{name} cannot be a value of the type {type(value).__name__}")


def plain_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments that are not None, as plain values."""
    return {key: plain_value(key, value) for key, value in keys.items() if value is not None}


def absolute_path(name: str, path: Any) -> Path:
    """The working directory may change before a lazy image is computed."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise JobError(f"{name} must be a path, not a value of the type {type(path).__name__}")
    text = os.fsdecode(path)
    if "://" in text or not text:
        shown = text and text.partition("://")[0] + "://..."
        raise JobError(f"{name} must be the path of a local file, not {shown!r}")
    return Path(text).absolute()


def path_or_url(name: str, path: Any) -> str:
    """As `absolute_path`, but a URL or one of GDAL's virtual paths stays as it is."""
    schemes = ("http://", "https://", "s3://", "gs://", "az://", "/vsi")
    is_url = isinstance(path, str) and path.startswith(schemes)
    return str(path if is_url else absolute_path(name, path))


def _yaml(value: object, text_of: Callable[[Any], str] | None = None) -> str:
    """JSON is YAML too. A dollar is doubled, since it would start a variable."""
    return json.dumps(value, ensure_ascii=False, default=text_of).replace("$", "$$")


@dataclass
class JobText:
    """A job file without its output, and what only Python can supply, by the job's names."""

    text: str = ""
    files: list[Path] = field(default_factory=list)
    arrays: dict[str, NamedArray] = field(default_factory=dict)
    functions: dict[str, TileFunction] = field(default_factory=dict)
    output_images: dict[str, str] = field(default_factory=dict)
    """The keys of the output that name images."""

    def with_output(self, keys: Mapping[str, Any]) -> str:
        keys = {**keys, **self.output_images}
        return self.text + (f"output: {_yaml(keys)}\n" if keys else "")


def job_text(root: Node, intensity: Node | None = None) -> JobText:
    """Writes the job that computes `root`, and any `intensity` that its output measures.

    It names only the results that a stage or the output refers to.
    """
    nodes = list(dict.fromkeys(in_order(root) + (in_order(intensity) if intensity else [])))
    sources = [node for node in nodes if isinstance(node, Source)]
    stages = [node for node in nodes if isinstance(node, Stage)]
    names: dict[Node, str] = {
        node: f"input{index + 1}" if index else "input" for index, node in enumerate(sources)
    }
    job = JobText()

    def name_of(node: Node) -> str:
        return names.setdefault(node, f"image{len(names) - len(sources) + 1}")

    if intensity:
        job.output_images = {"from": name_of(root), "intensity": name_of(intensity)}
    entries = []
    previous: Node | None = sources[0] if sources else None
    for stage in stages:
        name = stage.name
        if stage.function:
            name += f"_{len(job.functions) + 1}" if job.functions else ""
            job.functions[name] = stage.function
        entry = stage.entry(name, name_of)
        if stage.source is not None and stage.source is not previous:
            entry += f"    from: {name_of(stage.source)}\n"
        entries.append(entry)
        previous = stage

    if sources:
        job.text += "inputs:\n"
    for source in sources:
        keys = dict(source.keys)
        if isinstance(source.data, str):
            keys = keys if "each" in keys else {"path": source.data, **keys}
            # The files of `each` may change in any folder, so no one path vouches for them.
            job.files.append(Path(source.data, "*" if "each" in keys else ""))
        else:
            job.arrays[names[source]] = source.data
        job.text += f"  {names[source]}: {_yaml(keys)}\n"
    if stages:
        job.text += "stages:\n"
    for stage, entry in zip(stages, entries, strict=True):
        job.text += entry + (f"    as: {names[stage]}\n" if stage in names else "")
    return job
