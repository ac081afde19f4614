"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Wide enough to fill the widest vectors.
_ROWS = floats(np.arange(4 * 33).reshape(4, 33))

ANSWERS = [
    KnownAnswer(
        "grouping",
        (_ROWS, np.array([[3, 0], [3, 1]])),
        _ROWS[[[3, 0], [3, 1]], :],
        [[1], [1], [0], [2]],
    ),
    KnownAnswer(
        "gather_points",
        (_ROWS.T[None], np.array([[3, 0, 3]])),
        _ROWS.T[None][..., [3, 0, 3]],
        [1, 0, 0, 2],
    ),
]
