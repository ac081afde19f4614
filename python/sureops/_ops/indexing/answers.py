"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Long enough to fill the widest vectors.
_ROWS = floats(np.arange(2 * 40).reshape(2, 40))

ANSWERS = [
    # 37 * 3 is 1 modulo 110, so the order is the inverse permutation.
    KnownAnswer("index_sort", (np.arange(110) * 37 % 110,), np.arange(110) * 3 % 110, part=1),
    KnownAnswer(
        "sampled_op",
        (_ROWS, _ROWS, np.array([1, 1]), np.array([0, 1]), "sub"),
        [[40] * 40, [0] * 40],
        [[0], [2]],
    ),
]
