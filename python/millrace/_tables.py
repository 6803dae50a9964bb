"""Reads a table that the engine has written."""

from __future__ import annotations

import csv
import itertools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WHOLE_COLUMNS = {"series", "page", "t", "label", "area"} | {
    f"{end}_{axis}" for end in ("min", "max") for axis in "xyz"
}
_ROWS_AT_ONCE = 65_536


def read_columns(path: Path) -> dict[str, NDArray[Any]]:
    """Counts and positions are int64. All other columns are float64, with NaN where empty."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        names = next(csv.reader(file))
        parts = [np.empty((0, len(names)))]
        while lines := list(itertools.islice(file, _ROWS_AT_ONCE)):
            # loadtxt refuses empty fields. A run of commas takes two rounds to fill.
            text = ("\n" + "".join(lines)).replace("\n,", "\nnan,").replace(",\n", ",nan\n")
            text = text.replace(",,", ",nan,").replace(",,", ",nan,")
            parts.append(np.loadtxt(text.splitlines(), delimiter=",", ndmin=2))
    return {
        name: column.astype(
            np.int64 if name in _WHOLE_COLUMNS and np.isfinite(column).all() else float
        )
        for name, column in zip(names, np.concatenate(parts).T, strict=True)
    }
