"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Points a unit apart, each with a partner a little to its side. They fill the widest vectors.
_LINE = floats(np.arange(17)[None, :, None] * [1, 0, 0])
_BESIDE = floats(_LINE[:, ::-1] + [0, 1 / 64, 0])
_PULL = np.broadcast_to([0, -2 / 64, 0], _LINE.shape)

ANSWERS = [
    KnownAnswer("chamfer_distance", (_LINE, _BESIDE), [2 / 64**2], 2 * _PULL / 17),
    KnownAnswer("earth_mover_distance", (_LINE, _BESIDE), [17 / 64**2], _PULL),
]
