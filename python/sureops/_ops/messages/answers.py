"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

_GRAPH = np.array([0, 2, 3]), np.array([0, 1, 1])
# Wide enough to fill the widest vectors.
_KEYS = floats(np.repeat([0, np.log(3) / 20], 20).reshape(2, 1, 20))
_RAMPS = floats([np.arange(20), 19 - np.arange(20)])

ANSWERS = [
    KnownAnswer("edge_attention", (*_GRAPH, np.ones_like(_KEYS), _KEYS), [[0.25], [0.75], [1]]),
    KnownAnswer("neighbor_max", (*_GRAPH, _RAMPS), [_RAMPS.max(axis=0), _RAMPS[1]]),
]
