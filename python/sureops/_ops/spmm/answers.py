"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Row 0 is empty, row 1 has the columns 0 and 1, and row 2 has column 1 so often that it is split.
_ROWPTR, _COL = np.array([0, 0, 2, 1102]), np.array([0] + [1] * 1101)
# Enough channels to fill the widest vectors.
_MAT = floats([range(20), [5] * 20])
_ROWS, _COLUMNS = np.array([2, 0, 2, 2]), np.array([7, 8, 5, 7])
_PATH = np.array([0, 1, 3, 4]), np.array([1, 0, 2, 1]), floats([1, 2, 3, 4])

ANSWERS = [
    KnownAnswer("spmm", (_ROWPTR, _COL, None, _MAT), [[0] * 20, range(5, 25), [5500] * 20]),
    KnownAnswer(
        "spmm_winners",
        (_ROWPTR, _COL, None, _MAT),
        [[1102] * 20, [1] * 5 + [0] * 15, [2] * 20],
        part=1,
    ),
    KnownAnswer("sddmm", (np.array([0, 1, 2]), np.array([1, 1]), _MAT, _MAT), [950, 500]),
    KnownAnswer("spspmm", (*_PATH, *_PATH), [2, 3, 14, 8, 12], part=2),
    KnownAnswer("coo_coalesce", (_ROWS, _COLUMNS), [2, 0, 1, 2], part=2),
]
