"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Long enough to fill the widest vectors.
_X = np.arange(1, 41)
_RAMP = floats(np.tile(_X, (1, 4, 1, 1)))
_SHIFTED = np.stack([_X - 1, _X, (_X + 1) % 41])

ANSWERS = [
    KnownAnswer(
        "correlation",
        (_RAMP, _RAMP, 1, (1, 3)),
        (4 * _X * _SHIFTED).reshape(1, 1, 3, 1, 40),
        _SHIFTED.sum(0),
    ),
    KnownAnswer(
        "warp",
        (_RAMP, floats(np.full((1, 2, 1, 40), 0.25))),
        np.minimum(_RAMP + 0.25, 40),
        [0.75] + [1] * 38 + [1.25],
    ),
    KnownAnswer("channel_norm", (_RAMP,), 2 * _RAMP[:, :1], 0.5),
]
