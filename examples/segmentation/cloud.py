"""A point cloud in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

UNLABELLED = -1


class CloudError(Exception):
    """A file or cloud that cannot be used. The message is one line, for the user."""


@dataclass
class Cloud:
    """`points` is (N, 3) float64, with z up. `labels` (N,) index `classes`, or are UNLABELLED."""

    points: NDArray[np.float64]
    labels: NDArray[np.int64]
    classes: list[str]


def number_labels(values: NDArray[Any]) -> tuple[NDArray[np.int64], list[str]]:
    """Number the classes from 0. A blank, NaN or negative value means no label."""
    if values.dtype.kind == "U":
        try:
            values = np.where(values == "", "nan", np.char.replace(values, ",", ".")).astype(float)
        except ValueError:
            known = ~np.isin(values, ["", "-1"])
    if values.dtype.kind != "U":
        known = values >= 0
        fractional = np.flatnonzero(known & ~(np.isfinite(values) & (values == np.floor(values))))
        if len(fractional):
            row = fractional[0]
            raise CloudError(f"point {row} has the label {values[row]:g}; expected a whole number")
        values = np.where(known, values, 0).astype(np.int64)
    names, numbers = np.unique(values[known], return_inverse=True)
    labels = np.full(len(values), UNLABELLED, dtype=np.int64)
    labels[known] = numbers
    return labels, [str(name) for name in names]
