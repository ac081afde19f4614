"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

_OPEN = np.array([1])
# Control point k is a matrix of k's, so the kernel at u is 4 u. It fills the widest vectors.
_WEIGHT = floats(np.arange(5)[:, None, None] * np.ones((2, 20)))

ANSWERS = [
    KnownAnswer(
        "spline_basis",
        (floats([[0.25]]), np.array([4]), _OPEN, 2),
        [[1 / 8, 3 / 4, 1 / 8]],
        0,
        part=0,
    ),
    KnownAnswer(
        "spline_conv",
        (
            floats([[1, 2], [3, 4]]),
            np.array([[0, 0], [0, 1]]),
            floats([0.125, 0.75]),
            _WEIGHT,
            np.array([5]),
            _OPEN,
        ),
        [[(3 * 0.5 + 7 * 3) / 2] * 20, [0] * 20],
        [[5], [30]],
    ),
]
