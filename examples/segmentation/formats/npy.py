"""A NumPy array with a row for each point, or with named fields."""

from pathlib import Path

import numpy as np

from segmentation.cloud import CloudError, Table


def read(path: Path) -> Table:
    with path.open("rb") as file:
        if file.read(6) != np.lib.format.MAGIC_PREFIX:
            raise CloudError("it is not an NPY file, as numpy.save writes it")
        file.seek(0)
        try:
            array = np.lib.format.read_array(file, allow_pickle=False)
        except Exception as error:  # Its header is parsed as Python source.
            if "allow_pickle" in str(error):
                raise CloudError("it holds Python objects; save an (N, 3) array") from None
            raise CloudError("it is cut short or damaged") from None
    if array.dtype.names and array.ndim == 1:
        names = [name for name in array.dtype.names if array[name].ndim == 1]
        return Table(names, [array[name] for name in names])
    if array.ndim != 2 or array.shape[1] < 3 or array.dtype.kind not in "fiu":
        raise CloudError(f"it holds {array.dtype} of shape {array.shape}; expected (N, 3) numbers")
    if array.shape[0] <= 6 < array.shape[1]:
        raise CloudError(f"it has shape {array.shape}; expected a row per point, so transpose it")
    return Table([], list(array.T))


def write(path: Path, table: Table) -> None:
    fields = [(name, each.dtype) for name, each in zip(table.names, table.columns, strict=True)]
    with path.open("wb") as file:  # Given a name, NumPy would append ".npy" to ".NPY".
        np.save(file, np.rec.fromarrays(table.columns, fields))
