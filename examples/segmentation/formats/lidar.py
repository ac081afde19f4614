"""Rows of float32 with no header: four a point in KITTI, five in nuScenes, six in Waymo."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.cloud import CloudError, Table

_WIDTHS = range(3, 11)
_SAMPLE = 100_000
_CHANCE = 70  # No width scores this much on numbers that have no columns.


def _contrast(values: NDArray[Any], width: int) -> float:
    """How far the columns' mean ranks lie apart at this width: the Kruskal-Wallis statistic."""
    ordered, values = np.sort(values), values[: len(values) // width * width]
    if len(values) == 0:
        return 0
    ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")
    between = ranks.reshape(-1, width).mean(axis=0).var()
    return float(len(values) * between / max(ranks.var(), 1))


def _find_width(values: NDArray[Any], usual: int) -> int:
    """Heights, intensities and ring numbers differ in range, and a wrong width mixes them."""
    sample = values[:_SAMPLE]
    scores = {w: _contrast(sample, w) + _contrast(np.abs(sample), w) for w in _WIDTHS}
    if (best := max(scores.values())) > _CHANCE:
        # Multiples of the width score as well.
        return min(width for width, score in scores.items() if score > 0.9 * best)
    if [width for width in (4, 5) if len(values) % width == 0] == [usual]:
        return usual
    raise CloudError("its numbers do not show how many make a point; give --bin-width")


def read(path: Path, width: int | None = None) -> Table:
    data = path.read_bytes()
    if len(data) % 4:
        raise CloudError(f"its {len(data)} bytes are not a number of float32; is it cut short?")
    values = np.frombuffer(data, "<f4")
    if np.mean(np.isfinite(values) & (np.abs(values) > 1e20)) > 0.02:
        raise CloudError("it does not hold float32 coordinates; was it saved as float64?")
    width = width or _find_width(values, 5 if path.name.lower().endswith(".pcd.bin") else 4)
    if len(values) % width:
        raise CloudError(f"its {len(data)} bytes are not rows of {width} float32; is it cut short?")
    return Table([], list(values.reshape(-1, width).T))


def write(path: Path, table: Table) -> None:
    np.stack(table.columns, axis=1).astype("<f4").tofile(path)
