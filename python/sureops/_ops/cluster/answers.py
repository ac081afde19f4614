"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Long enough to fill the widest vectors.
_LINE = floats(np.arange(65)[:, None] * [1, 0, 0])

ANSWERS = [KnownAnswer("grid_cluster", (_LINE, floats([8, 1, 1])), np.arange(65) // 8)]
