"""Small calls whose results are known in closed form."""

from sureops._answers import KnownAnswer, floats

_BOXES = floats([[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]])

ANSWERS = [
    KnownAnswer("box_iou", (_BOXES[:1], _BOXES), [[1, 2 / 3, 0]]),
    KnownAnswer("nms", (_BOXES, floats([0.5, 0.9, 0.7]), 0.5), [1, 2]),
]
