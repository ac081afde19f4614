"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Four pixels, with enough channels to fill the widest vectors.
_CHANNELS = np.arange(1, 21)
_PIXELS = floats(np.outer([1, 2, 3, 4], _CHANNELS))

ANSWERS = [
    KnownAnswer(
        "ms_deform_attn",
        (
            _PIXELS.reshape(1, 4, 1, 20),
            np.array([[2, 2]]),
            np.array([0]),
            floats([0.5, 0.5, 0.75, 0.25]).reshape(1, 1, 1, 1, 2, 2),
            floats([2, 1]).reshape(1, 1, 1, 1, 2),
        ),
        7 * _CHANNELS.reshape(1, 1, 20),
        [[[0.5]], [[1.5]], [[0.5]], [[0.5]]],
    ),
    KnownAnswer(
        "dcnv3",
        (_PIXELS.reshape(1, 1, 4, 20), floats([[[[0.5, 0]] * 4]]), floats([[[[2]] * 4]]), 1),
        np.outer([3, 5, 7, 4], _CHANNELS).reshape(1, 1, 4, 20),
        [[1], [2], [2], [2]],
    ),
]
