"""Python's operators and NumPy's functions, as formulas of the `expr` stage."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence

from ._arrays import NamedArray
from ._errors import JobError
from ._nodes import Formula, Node, Source, Stage

Operand = Node | float | Sequence[float]
"""An image, a number, or a number for each band."""

# The formula for each of NumPy's universal functions that has one, by the function's name.
_ARITHMETIC = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "floor_divide": "({} // {})",
    "remainder": "({} % {})",
    "power": "({} ** {})",
    "negative": "(-{})",
    "positive": "({})",
    "bitwise_and": "({} & {})",
    "bitwise_or": "({} | {})",
    "bitwise_xor": "({} ^ {})",
    "invert": "(~{})",
    "left_shift": "({} << {})",
    "right_shift": "({} >> {})",
    "square": "({} ** 2)",
    "absolute": "abs({})",
    "minimum": "min({}, {})",
    "maximum": "max({}, {})",
    "rint": "round({})",
    "arctan2": "atan2({}, {})",
    "where": "where({}, {}, {})",
    "floor": "floor({})",
    "ceil": "ceil({})",
    "sqrt": "sqrt({})",
    "exp": "exp({})",
    "log": "log({})",
    "log10": "log10({})",
    "sin": "sin({})",
    "cos": "cos({})",
    "tan": "tan({})",
}
_CONDITIONS = {
    "less": "({} < {})",
    "less_equal": "({} <= {})",
    "greater": "({} > {})",
    "greater_equal": "({} >= {})",
    "equal": "({} == {})",
    "not_equal": "({} != {})",
    "logical_and": "({} and {})",
    "logical_or": "({} or {})",
    "logical_not": "(not {})",
    "isnan": "(not valid({}))",
}
# As in NumPy, the bitwise operators of conditions are logical ones.
_LOGICAL = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "not_equal",
    "invert": "logical_not",
}
_SELECTING_STAGES = {
    *("bands", "close", "crop", "dilate", "erode", "fill_holes", "flip"),
    *("median", "open", "pad", "sieve"),
}
# A longer operand stays a stage of its own, so that no formula passes the limit on nesting, and one
# that is squared again and again does not double each time. The stages still fuse.
_MOST_INLINED_PARTS = 80

# A band's name in quotes is matched whole, so that no image is found in it.
_NAME = re.compile(r"""("[^"]*"|'[^']*'|(?<![\w.])[A-Za-z_]\w*(?!\w|\s*\())""")


def has_formula(operation: str) -> bool:
    return operation in _ARITHMETIC or operation in _CONDITIONS


def combine(operation: str, operands: Sequence[Operand]) -> Stage:
    """The stage that applies one of NumPy's functions to the operands, of which one is an image."""
    if operation in _LOGICAL and all(map(is_condition, operands)):
        operation = _LOGICAL[operation]
    first, *rest = (_CONDITIONS.get(operation) or _ARITHMETIC[operation]).split("{}")
    parts: list[str | Node] = [first]
    for operand, after in zip(operands, rest, strict=True):
        parts += [*_parts_of(operand), after]
    source = next(part for part in parts if not isinstance(part, str))
    formula = Formula(tuple(parts), is_operator=True, is_condition=operation in _CONDITIONS)
    return Stage("expr", source, {"formula": formula})


def with_images(texts: str | list[str], images: Mapping[str, Node]) -> Formula | list[Formula]:
    """Puts images in place of their names in a user's formulas."""
    used: set[str] = set()

    def bound(text: str) -> Formula:
        words = _NAME.split(str(text))
        used.update(words[1::2])
        return Formula(tuple(images.get(w, w) if n % 2 else w for n, w in enumerate(words)))

    formulas = list(map(bound, texts)) if isinstance(texts, list) else bound(texts)
    for name in images.keys() - used:
        raise JobError(f"expr has no parameter {name}, and its formula names no such image")
    return formulas


def _operator_formula(operand: Operand) -> Formula | None:
    formula = operand.arguments.get("formula") if isinstance(operand, Stage) else None
    return formula if isinstance(formula, Formula) and formula.is_operator else None


def is_condition(operand: Operand) -> bool:
    """Whether NumPy would have booleans here: a comparison, a bool array, or a slice of one."""
    while isinstance(operand, Stage) and operand.source and _only_selects(operand):
        operand = operand.source
    if isinstance(operand, Source):
        return isinstance(operand.data, NamedArray) and operand.data.is_boolean
    if isinstance(operand, Stage) and operand.function:
        return operand.function.is_boolean
    formula = _operator_formula(operand)
    return formula.is_condition if formula else isinstance(operand, bool)


def _only_selects(stage: Stage) -> bool:
    return (
        stage.name in _SELECTING_STAGES
        or stage.arguments.get("filter") == "nearest"
        or (stage.name == "project" and stage.arguments.get("op", "max") in ("max", "min"))
    )


def _parts_of(operand: Operand) -> Sequence[str | Node]:
    if isinstance(operand, Source | Stage):
        formula = _operator_formula(operand)
        is_short = formula is not None and len(formula.parts) <= _MOST_INLINED_PARTS
        return formula.parts if formula and is_short else [operand]
    return [_by_band(operand, 0) if isinstance(operand, Sequence) else _number(operand)]


def _by_band(numbers: Sequence[float], first_band: int) -> str:
    """Chooses among the numbers by halving, which keeps the nesting shallow."""
    if len(numbers) == 1:
        return _number(numbers[0])
    half = len(numbers) // 2
    low, high = _by_band(numbers[:half], first_band), _by_band(numbers[half:], first_band + half)
    return f"where(band < {first_band + half}, {low}, {high})"


def _number(value: float) -> str:
    if math.isnan(value):
        return "nodata"
    if math.isinf(value):
        return "(1 / 0)" if value > 0 else "(-1 / 0)"
    text = repr(float(value)).removesuffix(".0")
    return f"({text})" if text.startswith("-") else text
