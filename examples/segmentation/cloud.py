"""A point cloud in memory."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

UNLABELLED = -1


class CloudError(Exception):
    """A file or cloud that cannot be used. The message is one line, for the user."""


@dataclass
class Table:
    """Every field of a file's points. Columns without a header have no `names`."""

    names: list[str]
    columns: list[NDArray[Any]]
    line_numbers: list[int] = field(default_factory=list)  # Of each row, in a file of text.
    original: Any = None  # What a LAS or PCD file holds beside its points.


@dataclass
class Cloud:
    """`points` is (N, 3) float64. `labels` (N,) index `classes`, or are UNLABELLED.

    A cloud from a file has its `table`, and the `rows` of that whose coordinates are finite.
    """

    points: NDArray[np.float64]
    labels: NDArray[np.int64]
    classes: list[str]
    table: Table | None = None
    rows: NDArray[np.int64] | None = None

    @property
    def skipped(self) -> int:
        return len(self.table.columns[0]) - len(self.points) if self.table else 0


def parse_cells(cells: NDArray[np.str_]) -> NDArray[np.float64]:
    """Read numbers with either decimal mark. A blank is NaN, and a word raises ValueError."""
    return np.where(cells == "", "nan", np.char.replace(cells, ",", ".")).astype(np.float64)


def number_labels(column: NDArray[Any], rows: NDArray[Any]) -> tuple[NDArray[np.int64], list[str]]:
    """Number the classes of those rows from 0. A blank, NaN or negative value means no label."""
    values = column[rows].astype(str) if column.dtype.kind == "S" else column[rows]
    if values.dtype.kind == "U":
        try:
            values = parse_cells(values)
        except ValueError:
            known = ~np.isin(values, ["", "-1"])
    if values.dtype.kind != "U":
        known = values >= 0
        fractional = np.flatnonzero(known & ~(np.isfinite(values) & (values == np.floor(values))))
        if len(fractional):
            row, value = rows[fractional[0]], values[fractional[0]]
            raise CloudError(f"point {row} has the label {value:g}; expected a whole number")
        values = np.where(known, values, 0).astype(np.int64)
    names, numbers = np.unique(values[known], return_inverse=True)
    labels = np.full(len(values), UNLABELLED, dtype=np.int64)
    labels[known] = numbers
    return labels, [str(name) for name in names]
