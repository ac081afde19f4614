"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Large enough to fill the micro-kernel.
_ROWS = floats(np.arange(1, 10)[:, None] * np.ones(4))
_MATRICES = floats(np.array([1, -2])[:, None, None] * np.ones((4, 70)))
_FACTORS = np.array([1] * 7 + [-2] * 2)[:, None]

ANSWERS = [
    KnownAnswer(
        "segment_matmul",
        (_ROWS, np.array([0, 7, 9]), _MATRICES),
        4 * _ROWS[:, :1] * _FACTORS * np.ones(70),
        70 * _FACTORS,
    ),
]
