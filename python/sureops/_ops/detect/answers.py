"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

_BOXES = floats([[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]])
# Each box suppresses the next. A GPU needs several blocks for this many.
_CHAIN = floats(np.arange(520)[:, None] * [1, 0, 1, 0] + [0, 0, 2, 1])

# The first prior is the target's box, and the second is the one hard negative.
_PRIORS = floats([[0.5, 0.5, 0.5, 0.5], [0.125, 0.125, 0.125, 0.125]])
_TARGETS = [floats([[0.25, 0.25, 0.75, 0.75, 0]])]
_LOSS = floats([[[0.5, 0, 0, 2], [0] * 4]]), floats(np.zeros((1, 2, 2))), _PRIORS, _TARGETS
_DETECT = floats(np.zeros((1, 2, 4))), floats([[[0.25, 0.75], [1, 0]]]), _PRIORS, 1

ANSWERS = [
    KnownAnswer("box_iou", (_BOXES[:1], _BOXES), [[1, 2 / 3, 0]]),
    KnownAnswer("nms", (_BOXES, floats([0.5, 0.9, 0.7]), 0.5), [1, 2]),
    KnownAnswer("nms", (_CHAIN, -_CHAIN[:, 0], 0.3), np.arange(0, 520, 2)),
    KnownAnswer("multibox_loss", _LOSS, 1.625, [[[0.5, 0, 0, 1], [0] * 4]], part=0),
    KnownAnswer("multibox_loss", _LOSS, 2 * np.log(2), part=1),
    KnownAnswer("ssd_detect", _DETECT, [[[[0] * 5], [[0.75, 0.25, 0.25, 0.75, 0.75]]]]),
]
