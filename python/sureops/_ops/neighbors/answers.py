"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Long enough to fill the widest vectors.
_LINE = floats(np.arange(65)[:, None] * [1, 0, 0])

ANSWERS = [
    KnownAnswer("knn", (_LINE, floats([[40.25, 0, 0]]), 3), [[0, 0, 0], [40, 41, 39]]),
    KnownAnswer("radius", (_LINE, floats([[7, 0, 0], [99, 0, 0]]), 0.5), [[0], [7]]),
    KnownAnswer(
        "shell_points", (_LINE[None], _LINE[None, 30:31], 2.0, 3.0, 4), [[[28, 30, 32, -1]]]
    ),
    KnownAnswer(
        "cylinder_query",
        (_LINE[None], floats([[[30, 0, 0]]]), floats([[np.eye(3)]]), 1.0, 0.5, 2.5, 3),
        [[[31, 32, -1]]],
    ),
]
