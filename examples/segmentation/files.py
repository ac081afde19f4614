"""Reading a cloud: PLY, NPY, KITTI or nuScenes .bin, or a table in text."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from trimesh.exchange.ply import load_ply

from segmentation.cloud import UNLABELLED, Cloud, CloudError, number_labels
from segmentation.text import read_table, to_numbers

_LABEL_NAMES = ("label", "labels", "class", "classification", "scalar_label", "scalar_class")
_OTHER_FORMATS = (".las", ".laz", ".pcd", ".e57", ".obj", ".off", ".npz", ".xlsx", ".gz", ".zip")

# Column names, of which there may be none, and the columns.
Table = tuple[list[str], list[NDArray[Any]]]


def _read_ply(path: Path) -> Table:
    with path.open("rb") as file:
        if file.read(3).lower() != b"ply":
            raise CloudError("it does not start with 'ply', as a PLY file does")
        file.seek(0)
        try:
            vertex = load_ply(file, skip_materials=True)["metadata"]["_ply_raw"]["vertex"]
            names = list(vertex["properties"])
            columns = [np.asarray(vertex["data"][name]).reshape(-1) for name in names]
        except Exception as error:  # The reader raises whatever its parsing runs into.
            raise CloudError(f"it is a damaged PLY file, or has no points ({error!r})") from None
    if any(len(column) != vertex["length"] or column.dtype == object for column in columns):
        raise CloudError(f"its header promises {vertex['length']} points, but it is cut short")
    return names, columns


def _read_npy(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
    except Exception as error:  # Its header is parsed as Python source.
        raise CloudError(f"it is not an NPY file of numbers ({error})") from None
    if array.dtype.names and array.ndim == 1:
        return list(array.dtype.names), [array[name] for name in array.dtype.names]
    if array.ndim != 2 or array.shape[1] < 3 or array.dtype.kind not in "fiu":
        raise CloudError(f"it holds {array.dtype} of shape {array.shape}; expected (N, 3) numbers")
    if array.shape[0] <= 6 < array.shape[1]:
        raise CloudError(f"it has shape {array.shape}; expected a row per point, so transpose it")
    return [], list(array.T)


def _read_lidar(path: Path) -> Table:
    width = 5 if path.name.lower().endswith(".pcd.bin") else 4
    data = path.read_bytes()
    if len(data) % (4 * width):
        raise CloudError(f"its {len(data)} bytes are not rows of {width} float32; is it cut short?")
    return [], list(np.frombuffer(data, "<f4").reshape(-1, width).T)


def _plain(name: str) -> str:
    """ "X (m)" becomes "x"."""
    return re.sub(r"[(\[].*", "", name).strip().lower()


def _coordinate_columns(names: list[str]) -> list[int]:
    if not names:
        return [0, 1, 2]
    plain = [_plain(name) for name in names]
    for axes in (("x", "y", "z"), ("easting", "northing", "elevation")):
        if all(plain.count(axis) == 1 for axis in axes):
            return [plain.index(axis) for axis in axes]
    if len(names) == 3:
        return [0, 1, 2]
    raise CloudError(f"its columns are {', '.join(names)}; name three of them x, y and z")


def _label_column(names: list[str], count: int, wanted: str | None) -> int | None:
    """A column without a name is never guessed: a fourth one is as often intensity as a label."""
    plain = [_plain(name) for name in names]
    if wanted is None:
        return next((plain.index(name) for name in _LABEL_NAMES if name in plain), None)
    if _plain(wanted) in plain:
        return plain.index(_plain(wanted))
    if wanted.isdecimal() and 1 <= int(wanted) <= count:
        return int(wanted) - 1
    raise CloudError(
        f"it has no column {wanted!r}; its columns are {', '.join(names) or f'1 to {count}'}"
    )


def _read(path: Path, label_column: str | None) -> Cloud:
    if path.stat().st_size == 0:
        raise CloudError("the file is empty")
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise CloudError(f"{suffix} is not read; save it as PLY, NPY, KITTI .bin or text")
    if reader := {".ply": _read_ply, ".npy": _read_npy, ".bin": _read_lidar}.get(suffix):
        names, columns = reader(path)
        points = np.stack([columns[i] for i in _coordinate_columns(names)], axis=1).astype(float)
    else:
        names, cells, line_numbers = read_table(path.read_bytes())
        columns = list(cells.T)
        points = to_numbers(cells[:, _coordinate_columns(names)], line_numbers)
    for row in np.flatnonzero(~np.isfinite(points).all(axis=1))[:1]:
        raise CloudError(f"point {row} is at {points[row].tolist()}; coordinates must be finite")
    labelled_by = _label_column(names, len(columns), label_column)
    if labelled_by is None:
        return Cloud(points, np.full(len(points), UNLABELLED, dtype=np.int64), [])
    return Cloud(points, *number_labels(columns[labelled_by]))


def read_cloud(path: Path, label_column: str | None = None) -> Cloud:
    """`label_column` is a name, or a number from 1; by default one named label or class."""
    try:
        return _read(path, label_column)
    except OSError as error:
        raise CloudError(f"{path}: {error.strerror}") from None
    except CloudError as error:
        raise CloudError(f"{path}: {' '.join(str(error).split())}") from None
