"""LAS and its compressed form LAZ, through laspy."""

import copy
from pathlib import Path

import numpy as np

from segmentation.cloud import CloudError, Table

_AXES = ("x", "y", "z")


def read(path: Path) -> Table:
    import laspy

    with path.open("rb") as file:
        if file.read(4) != b"LASF":
            raise CloudError("it does not start with 'LASF', as LAS and LAZ files do")
    try:
        with laspy.open(path) as reader:
            count = reader.header.point_count
            if reader.header.are_points_compressed:
                import lazrs  # noqa: F401  # Without it, laspy's complaint would read as damage.
            scan = reader.read()
    except ImportError:
        raise
    except Exception:  # The reader raises whatever its parsing runs into.
        raise CloudError("it is cut short or damaged") from None
    if len(scan) != count:
        raise CloudError(f"its header promises {count} points, but it is cut short")
    # X, Y and Z are the stored integers, and x, y and z those scaled.
    others = [name for name in scan.point_format.dimension_names if name not in ("X", "Y", "Z")]
    fields = {name: np.asarray(scan[name]) for name in (*_AXES, *others)}
    fields = {name: column for name, column in fields.items() if column.ndim == 1}
    return Table(list(fields), list(fields.values()), original=scan)


def write(path: Path, table: Table) -> None:
    """A scan that came from LAS keeps its header, with its coordinate system."""
    import laspy

    fields = dict(zip(table.names, table.columns, strict=True))
    if isinstance(table.original, laspy.LasData):
        scan = laspy.LasData(copy.deepcopy(table.original.header), table.original.points.copy())
        fields = {table.names[-1]: table.columns[-1]}
    else:
        points = np.stack([fields.pop(axis) for axis in _AXES], axis=1).astype(float)
        finite = np.isfinite(points).all(axis=1)  # LAS has no place for the others.
        points, fields = points[finite], {name: fields[name][finite] for name in fields}
        header = laspy.LasHeader(point_format=6, version="1.4")
        header.offsets = points.min(axis=0)
        extent = np.ptp(points, axis=0).max() or 1
        header.scales = np.full(3, 10 ** np.ceil(np.log10(extent / 2e9)))
        scan = laspy.LasData(header)
        scan.x, scan.y, scan.z = points.T
    for name, column in fields.items():
        if name in scan.point_format.standard_dimension_names:
            standard = scan.point_format.dimension_by_name(name)
            fits = (column >= standard.min) & (column <= standard.max)
            if fits.all() and (name == "gps_time" or (column % 1 == 0).all()):
                scan[name] = column if name == "gps_time" else column.astype(np.int64)
                continue
            name = f"original_{name}"
        name = name[:32]
        if name in scan.point_format.extra_dimension_names:
            scan.remove_extra_dim(name)
        scan.add_extra_dim(laspy.ExtraBytesParams(name, column.dtype))
        scan[name] = column
    scan.write(path)
