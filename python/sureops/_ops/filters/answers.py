"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Long enough to fill the widest vectors.
_RAMP = floats(np.arange(1, 81).reshape(1, 1, 1, 80))
_TENT = floats([[0.5, 1, 0.5]])

ANSWERS = [
    KnownAnswer(
        "upfirdn2d",
        (_RAMP, _TENT, (2, 1), 1, (2, 0, 0, 0)),
        np.arange(1, 161).reshape(1, 1, 1, 160) / 2,
        [2] * 79 + [1.5],
    ),
    KnownAnswer(
        "fused_leaky_relu",
        (_RAMP, floats([-30.5]), 0.25, 2.0),
        np.where(_RAMP > 30.5, 2, 0.5) * (_RAMP - 30.5),
        np.where(_RAMP > 30.5, 2, 0.5),
    ),
]
