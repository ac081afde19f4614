"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats


def _convolution(rank: int) -> KnownAnswer:
    """One tap, half a cell along the last axis, that sums 20 channels."""
    shape = (*[1] * (rank - 1), 3)
    input = floats(np.broadcast_to([2, 4, 6], (1, 20, *shape)))
    offset = np.zeros((1, rank, *shape), np.float32)
    offset[:, -1] = 0.5
    arguments = input, offset, np.ones((1, 20, *[1] * rank), np.float32)
    result, gradient = np.reshape([60, 100, 60], (1, 1, *shape)), [0.5, 1, 1]
    return KnownAnswer(f"deform_conv{rank}d", arguments, result, gradient)


ANSWERS = [_convolution(2), _convolution(3)]
