"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Wide enough to fill the widest vectors.
_ROWS = floats(np.arange(4 * 33).reshape(4, 33))

ANSWERS = [
    KnownAnswer("scatter_sum", (_ROWS, np.array([1, 0, 1, 0]), 0), _ROWS[1::-1] + _ROWS[:1:-1], 1),
    KnownAnswer(
        "segment_csr",
        (_ROWS, np.array([0, 3, 4]), None, "max"),
        _ROWS[2:],
        [[0], [0], [1], [1]],
    ),
]
