"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Enough to fill the widest vectors.
_POINTS = floats([[i + 0.5, 1] for i in range(40)])

ANSWERS = [
    KnownAnswer(
        "voxel_cells",
        (_POINTS, (2.0, 1.0), (0.0, 0.0, 36.0, 2.0)),
        [[1, i // 2] for i in range(36)] + [[-1, -1]] * 4,
    ),
    KnownAnswer(
        "scatter_voxels",
        (_POINTS.T.copy(), np.array([[7, 2], [7, 2]])),
        [_POINTS.mean(1)],
        0.5,
        part=0,
    ),
]
