"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Long enough to fill the widest vectors.
_LINE = floats(np.arange(65)[:, None] * [1, 0, 0])

# In these graphs a node has one edge, so chance decides nothing.
_CYCLE = np.arange(4), np.array([1, 2, 0])
_PAIRS = np.arange(40), np.arange(40) ^ 1
_SEEDED = {"rng": 0}

ANSWERS = [
    KnownAnswer("grid_cluster", (_LINE, floats([8, 1, 1])), np.arange(65) // 8),
    KnownAnswer("random_walk_csr", (*_CYCLE, np.array([2]), 3), [[2, 0, 1, 2]], options=_SEEDED),
    KnownAnswer("graclus_cluster", _PAIRS, np.arange(40) // 2 * 2, options=_SEEDED),
]
