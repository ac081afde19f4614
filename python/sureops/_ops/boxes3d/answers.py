"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Enough of each to fill the widest vectors.
_STEPS = np.arange(40)
_ROW = floats([[3 * i, 0, 0, 4, 2, 2, 0] for i in _STEPS])  # Neighbours share a quarter.
_CROSSING = _ROW + floats([0, 0, 0, 0, 0, 0, np.pi / 2])

ANSWERS = [
    KnownAnswer(
        "rotated_iou",
        (_ROW, _CROSSING),
        np.eye(40) / 3,
    ),
    KnownAnswer("rotated_nms", (_ROW, floats(-_STEPS), 0.1), _STEPS[::2]),
    KnownAnswer("points_in_boxes", (_ROW[:, :3] + floats([0, 1.5, 0]), _CROSSING), _STEPS),
    KnownAnswer(
        "roiaware_pool3d",
        (_ROW[:, :3], floats(_STEPS[:, None]), _ROW, (1, 1, 1)),
        _STEPS.reshape(40, 1, 1, 1, 1),
    ),
]
