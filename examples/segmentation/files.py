"""Reading a cloud from any kind of file, and finding its coordinates and labels."""

import re
from pathlib import Path

import numpy as np

from segmentation.cloud import UNLABELLED, Cloud, CloudError, Table, number_labels
from segmentation.formats import las, lidar, npy, pcd, ply, text

BINARY_FORMATS = {".ply": ply, ".las": las, ".laz": las, ".pcd": pcd, ".npy": npy, ".bin": lidar}
OTHER_FORMATS = (".e57", ".obj", ".off", ".npz", ".xlsx", ".gz", ".zip")
_LABEL_NAMES = ("label", "labels", "class", "classification")


def _plain(name: str) -> str:
    """ "X (m)" becomes "x", and CloudCompare's "scalar_Class" becomes "class"."""
    return re.sub(r"[(\[].*", "", name).strip().lower().removeprefix("scalar_")


def coordinate_columns(names: list[str]) -> list[int]:
    if not names:
        return [0, 1, 2]
    plain = [_plain(name) for name in names]
    for axes in (("x", "y", "z"), ("easting", "northing", "elevation")):
        if all(plain.count(axis) == 1 for axis in axes):
            return [plain.index(axis) for axis in axes]
    if len(names) == 3:
        return [0, 1, 2]
    raise CloudError(f"its columns are {', '.join(names)}; name three of them x, y and z")


def _label_column(table: Table, wanted: str | None) -> int | None:
    """A column without a name is never guessed: a fourth one is as often intensity as a label."""
    plain, count = [_plain(name) for name in table.names], len(table.columns)
    if wanted is None:
        named = (plain.index(name) for name in _LABEL_NAMES if name in plain)
        # Scanners fill the field with one value before anyone has classified the points.
        return next((i for i in named if (table.columns[i] != table.columns[i][0]).any()), None)
    if _plain(wanted) in plain:
        return plain.index(_plain(wanted))
    if wanted.isdecimal() and 1 <= int(wanted) <= count:
        return int(wanted) - 1
    columns = ", ".join(table.names) or f"1 to {count}"
    raise CloudError(f"it has no column {wanted!r}; its columns are {columns}")


def _read_table(path: Path, bin_width: int | None) -> Table:
    if path.stat().st_size == 0:
        raise CloudError("the file is empty")
    suffix = path.suffix.lower()
    if suffix in OTHER_FORMATS:
        raise CloudError(f"{suffix} is not read; save it as PLY, LAS, PCD, NPY or text")
    table: Table = (
        lidar.read(path, bin_width)
        if suffix == ".bin"
        else BINARY_FORMATS.get(suffix, text).read(path)
    )
    if len(table.columns) < 3:
        raise CloudError(f"its points have {len(table.columns)} fields; expected x, y and z")
    if len(table.columns[0]) == 0:
        raise CloudError("it has no points")
    return table


def _read(path: Path, label_column: str | None, bin_width: int | None) -> Cloud:
    table = _read_table(path, bin_width)
    axes = coordinate_columns(table.names)
    points = np.stack([table.columns[i] for i in axes], axis=1)
    if table.line_numbers:
        points = text.to_numbers(points, table.line_numbers)
        for i, column in zip(axes, points.T, strict=True):
            table.columns[i] = column
    elif points.dtype.kind not in "fiu":
        raise CloudError("its coordinates are not numbers")
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    if len(rows) == 0:
        raise CloudError(f"none of its {len(points)} points has finite coordinates")

    values = np.full(len(points), UNLABELLED)
    if (labelled_by := _label_column(table, label_column)) is not None:
        values = table.columns[labelled_by]
        if path.suffix.lower() in (".las", ".laz") and table.names[labelled_by] == "classification":
            values = np.where(values == 0, UNLABELLED, values.astype(int))  # "Never classified".
    return Cloud(points[rows].astype(float), *number_labels(values, rows), table, rows)


def read_cloud(path: Path, label_column: str | None = None, bin_width: int | None = None) -> Cloud:
    """`label_column` is a name, or a number from 1; by default one named label or class.

    `bin_width` is the numbers of a point in a .bin file; by default it is worked out.
    """
    try:
        return _read(path, label_column, bin_width)
    except OSError as error:
        raise CloudError(f"{path}: {error.strerror}") from None
    except ImportError as error:
        raise CloudError(f"{path}: to read it, pip install {error.name}") from None
    except CloudError as error:
        raise CloudError(f"{path}: {' '.join(str(error).split())}") from None
