"""Small calls of every family whose results are known in closed form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sureops.numpy._kernels import Array


@dataclass(frozen=True)
class KnownAnswer:
    """`gradient` is that of the result's sum, for the first argument."""

    operator: str
    arguments: tuple[Any, ...]
    result: Any
    gradient: Any = None


def _floats(values: Any) -> Array:
    return np.array(values, dtype=np.float32)


def _convolution(rank: int) -> KnownAnswer:
    """One tap, half a cell along the last axis, that sums 20 channels."""
    shape = (*[1] * (rank - 1), 3)
    input = _floats(np.broadcast_to([2, 4, 6], (1, 20, *shape)))
    offset = np.zeros((1, rank, *shape), np.float32)
    offset[:, -1] = 0.5
    arguments = input, offset, np.ones((1, 20, *[1] * rank), np.float32)
    result, gradient = np.reshape([60, 100, 60], (1, 1, *shape)), [0.5, 1, 1]
    return KnownAnswer(f"deform_conv{rank}d", arguments, result, gradient)


# Wide and long enough to fill the widest vectors.
_ROWS = _floats(np.arange(4 * 33).reshape(4, 33))
_LINE = _floats(np.arange(65)[:, None] * [1, 0, 0])
_RAMP = _floats(np.arange(1, 41).reshape(1, 1, 40, 1))
_BOXES = _floats([[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]])

FAMILIES = {
    "scatter": [
        KnownAnswer(
            "scatter_sum", (_ROWS, np.array([1, 0, 1, 0]), 0), _ROWS[1::-1] + _ROWS[:1:-1], 1
        ),
        KnownAnswer(
            "segment_csr",
            (_ROWS, np.array([0, 3, 4]), None, "max"),
            _ROWS[2:],
            [[0], [0], [1], [1]],
        ),
    ],
    "neighbors": [
        KnownAnswer("knn", (_LINE, _floats([[40.25, 0, 0]]), 3), [[0, 0, 0], [40, 41, 39]]),
        KnownAnswer("radius", (_LINE, _floats([[7, 0, 0], [99, 0, 0]]), 0.5), [[0], [7]]),
    ],
    "sampling": [KnownAnswer("fps_by_count", (_LINE, 3, None, False), [0, 64, 32])],
    "cluster": [KnownAnswer("grid_cluster", (_LINE, _floats([8, 1, 1])), np.arange(65) // 8)],
    "grouping": [
        KnownAnswer(
            "grouping",
            (_ROWS, np.array([[3, 0], [3, 1]])),
            _ROWS[[[3, 0], [3, 1]], :],
            [[1], [1], [0], [2]],
        )
    ],
    "deform": [_convolution(2), _convolution(3)],
    "shift": [
        KnownAnswer(
            "shift",
            (_RAMP, _floats([0]), _floats([-0.25])),
            _RAMP - 0.25,
            [[1]] * 39 + [[0.75]],
        )
    ],
    "detect": [
        KnownAnswer("box_iou", (_BOXES[:1], _BOXES), [[1, 2 / 3, 0]]),
        KnownAnswer("nms", (_BOXES, _floats([0.5, 0.9, 0.7]), 0.5), [1, 2]),
    ],
}

# Makes a known answer's call, and returns the result and the gradient, or None for that.
Backend = Callable[[KnownAnswer], tuple[Array, Array | None]]


def _agrees(found: Array, expected: Any) -> bool:
    # A GPU may multiply matrices in TF32.
    return bool(np.allclose(found, expected, rtol=1e-3, atol=1e-5))


def _fault(answer: KnownAnswer, backend: Backend) -> str | None:
    try:
        result, gradient = backend(answer)
    except Exception as error:
        return f"{answer.operator} raised {type(error).__name__}: {error}"
    if result.shape != np.shape(answer.result) or not _agrees(result, answer.result):
        return f"{answer.operator} gave a wrong result"
    if gradient is not None and not _agrees(gradient, answer.gradient):
        return f"{answer.operator} gave a wrong gradient"
    return None


def check_families(backend: Backend) -> dict[str, str]:
    """Return "ok" for each family, or its first fault."""
    return {
        family: next(filter(None, (_fault(answer, backend) for answer in answers)), "ok")
        for family, answers in FAMILIES.items()
    }
