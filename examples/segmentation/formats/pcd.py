"""The Point Cloud Library's PCD, as text, binary or compressed, through pypcd4."""

import warnings
from pathlib import Path

import numpy as np

from segmentation.cloud import CloudError, Table

_PADDING = "#"  # How pypcd4's names for the fields "_" start.


def read(path: Path) -> Table:
    from pypcd4.pypcd4 import PointCloud

    with path.open("rb") as file:
        start = file.read(1 << 16)
    if b"FIELDS" not in start or b"\nDATA" not in start:
        raise CloudError("it has no header with FIELDS and DATA, as a PCD file does")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)  # Of text without rows.
            scan = PointCloud.from_path(path)
    except Exception:  # The reader raises whatever its parsing runs into.
        raise CloudError("it is cut short or damaged") from None
    records = np.atleast_1d(scan.pc_data)
    if len(records) != scan.metadata.points:
        raise CloudError(
            f"its header promises {scan.metadata.points} points, but it has {len(records)}"
        )
    names = [name for name in records.dtype.names or () if not name.startswith(_PADDING)]
    return Table(names, [records[name] for name in names], original=scan.metadata)


def write(path: Path, table: Table) -> None:
    """A scan that came from PCD keeps its rows, columns and viewpoint."""
    from pypcd4.pypcd4 import MetaData, PointCloud

    scan = PointCloud.from_points(table.columns, table.names, [c.dtype for c in table.columns])
    if isinstance(table.original, MetaData):
        for name in ("width", "height", "viewpoint"):
            setattr(scan.metadata, name, getattr(table.original, name))
    scan.save(path)
