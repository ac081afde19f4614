"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# A row of four pixels, with enough channels to fill the widest vectors.
_CHANNELS = np.arange(1, 21).reshape(1, 20, 1, 1)
_IMAGE = floats(_CHANNELS * [1, 2, 4, 3])
_PAIRS = floats([[0, i // 2, 3 + i % 2, i // 2 + 1] for i in range(40)])  # With an IoU of 3/4.
_UNSURE = np.log(2) / 4  # The loss of a logit of 0, before alpha.

ANSWERS = [
    KnownAnswer(
        "roi_align",
        (_IMAGE, floats([[0, 0, 0, 4, 1]]), (1, 2), 1.0, 2, True),
        _CHANNELS * [1.5, 3.5],
        0.5,
    ),
    KnownAnswer(
        "roi_pool", (_IMAGE, floats([[0, 0, 0, 3, 0]]), (1, 2)), _CHANNELS * [2, 4], [0, 1, 1, 0]
    ),
    KnownAnswer(
        "roi_align_max",
        (_IMAGE, floats([[0, 0, 0, 4, 1]]), (1, 2), 1.0, 2, True),
        _CHANNELS * [2, 4],
        [0, 1, 1, 0],
    ),
    KnownAnswer(
        "soft_nms",
        (_PAIRS, floats(np.arange(40) + 41)),
        [*range(80, 40, -2), *np.arange(79, 40, -2) / 4],
        part=1,
    ),
    KnownAnswer("box_overlaps", (_PAIRS[1:2], _PAIRS), [[0.75, 1] + [0] * 38]),
    KnownAnswer(
        "pixel_nms",
        (floats([[0, 0, 1, 1], [1, 0, 2, 1], [5, 5, 5, 5]]), floats([1, 2, 3]), 0.3),
        [2, 1],
    ),
    KnownAnswer(
        "sigmoid_focal_loss",
        (floats([0, -200] * 10), floats([0, 1] * 10)),
        [0.75 * _UNSURE, 50] * 10,
        [0.75 * (_UNSURE + 0.125), -0.25] * 10,
    ),
    KnownAnswer(
        "class_focal_loss", (floats([[0, 0]]), np.array([0])), [[0.25 * _UNSURE, 0.75 * _UNSURE]]
    ),
]
