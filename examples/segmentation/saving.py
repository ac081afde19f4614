"""Saving a prediction in the format that the file's name says, beside the scan's own fields."""

import importlib.util
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.cloud import UNLABELLED, Cloud, CloudError, Table, parse_cells
from segmentation.files import BINARY_FORMATS, OTHER_FORMATS, coordinate_columns
from segmentation.formats import text

FIELD = "prediction"
_TEXT_TABLES = (".csv", ".xyz", ".asc")
_PACKAGES = {".las": ["laspy"], ".laz": ["laspy", "lazrs"], ".pcd": ["pypcd4"]}


def check_destination(path: Path, source: Path | None) -> None:
    """Refuse before the training what would fail after it."""
    suffix = path.suffix.lower()
    if suffix in OTHER_FORMATS:
        raise CloudError(f"{path}: {suffix} is not written; choose PLY, LAS, PCD, NPY or CSV")
    if missing := [p for p in _PACKAGES.get(suffix, []) if not importlib.util.find_spec(p)]:
        raise CloudError(f"{path}: to write it, pip install {' '.join(missing)}")
    if source and source.exists() and path.exists() and path.samefile(source):
        raise CloudError(f"{path} is the scan itself; save the labels under another name")


def _named_fields(cloud: Cloud) -> dict[str, NDArray[Any]]:
    """The scan's fields, under names that every format takes."""
    table = cloud.table or Table([], list(cloud.points.T))
    names = table.names or [""] * len(table.columns)
    axes = dict(zip(coordinate_columns(table.names), "xyz", strict=True))
    fields = {}
    for i, (name, column) in enumerate(zip(names, table.columns, strict=True)):
        name = axes.get(i) or re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
        if not name or name in fields or (name in axes.values() and i not in axes):
            name = f"column_{i + 1}"
        if name != FIELD:  # Of an earlier run.
            fields[name] = column
    return fields


def _as_numbers(column: NDArray[Any]) -> NDArray[Any] | None:
    if column.dtype.kind in "iuf":
        return column.astype("f4" if column.dtype == "f2" else column.dtype.newbyteorder("="))
    try:
        return parse_cells(column) if column.dtype.kind == "U" else column.astype(float)
    except (ValueError, TypeError):
        return None


def save_labels(path: Path, cloud: Cloud, predicted: NDArray[Any], classes: list[str]) -> str:
    """Return a line for the user. Points that were skipped keep their places, with class -1."""
    labels = np.full(len(predicted) + cloud.skipped, UNLABELLED)
    labels[cloud.rows if cloud.rows is not None else slice(None)] = predicted
    names, suffix = np.array([*classes, str(UNLABELLED)]), path.suffix.lower()
    path.parent.mkdir(parents=True, exist_ok=True)
    if suffix not in (*BINARY_FORMATS, *_TEXT_TABLES):
        path.write_text("".join(f"{name}\n" for name in names[labels]), encoding="utf-8")
        return f"saved {path}, a line for each point"

    fields, notes = _named_fields(cloud), [f"saved {path}, with the field '{FIELD}'"]
    if suffix in _TEXT_TABLES:
        fields[FIELD] = names[labels]
    else:
        numeric = {name: _as_numbers(column) for name, column in fields.items()}
        fields = {name: column for name, column in numeric.items() if column is not None}
        notes += [f"{name} holds text, and is left out" for name in numeric if name not in fields]
        if all(name.isdecimal() and int(name) < 2**31 for name in classes):
            fields[FIELD] = names.astype(np.int32)[labels]
        else:
            fields[FIELD] = labels.astype(np.int32)
            notes.append(", ".join(f"{i} is {name}" for i, name in enumerate(classes)))
    table = Table(list(fields), list(fields.values()), [], cloud.table and cloud.table.original)
    BINARY_FORMATS.get(suffix, text).write(path, table)
    return "; ".join(notes)
