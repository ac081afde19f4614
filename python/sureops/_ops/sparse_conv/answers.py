"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Three voxels in a row, and the links of a kernel of three taps. 20 channels fill any vector.
_FEATURES = floats(np.outer([1, 2, 3], np.ones(20)))
_LINKS = np.array([0, 1, 0, 1, 2, 1, 2]), np.array([1, 2, 0, 1, 2, 0, 1]), np.array([0, 2, 5, 7])
_WEIGHT = floats(np.eye(20)[:, None] * np.array([1, 10, 100])[:, None])

ANSWERS = [
    KnownAnswer(
        "sparse_conv",
        (_FEATURES, _WEIGHT, *_LINKS, 3),
        np.outer([210, 321, 32], np.ones(20)),
        [[11], [111], [110]],
    ),
    KnownAnswer(
        "sparse_pool", (_FEATURES, *_LINKS, 3), np.outer([2, 3, 3], np.ones(20)), [[0], [1], [2]]
    ),
    KnownAnswer(
        "sparse_to_dense",
        (floats([[1], [2]]), np.array([[0, 2], [0, 0]]), [3], 1),
        [[[2, 0, 1]]],
        1,
    ),
]
