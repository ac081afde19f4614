"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Long enough to fill the widest vectors.
_LINE = floats(np.arange(65)[:, None] * [1, 0, 0])

ANSWERS = [
    KnownAnswer("fps_by_count", (_LINE, 3, None, False), [0, 64, 32]),
    KnownAnswer("fps_points", (_LINE[None], 3, None, False), [[0, 64, 32]]),
    KnownAnswer("fps_distances", (abs(_LINE[:, :1] - _LINE[:, 0])[None], 3), [[0, 64, 32]]),
]
