"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Wide enough to fill the widest vectors. Each column has mean 1 and variance 4.
_ROWS = floats(np.repeat([[3], [-1], [3], [-1]], 20, axis=1))
_MAP_AND_POOL = floats(np.ones((1, 20))), floats([1]), np.array([0, 0, 0, 1]), 2

ANSWERS = [
    KnownAnswer(
        "shared_mlp_layer", (_ROWS, *_MAP_AND_POOL), [[61], [-19]], [[0.5], [0], [0.5], [1]], part=0
    ),
    KnownAnswer(
        "shared_mlp_layer",
        (_ROWS, *_MAP_AND_POOL),
        [[21], [1]],
        part=0,
        options={"normalize": True, "negative_slope": 0.0},
    ),
]
