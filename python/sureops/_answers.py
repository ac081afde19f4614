"""Finds and checks the known answers of each family, in `_ops/FAMILY/answers.py`."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sureops

Array = NDArray[Any]


@dataclass(frozen=True)
class KnownAnswer:
    """`gradient` is that of the result's sum, for the first argument.

    `part` picks one of several results. A random call needs an `rng` in `options`, or it would use
    up the program's own numbers.
    """

    operator: str
    arguments: tuple[Any, ...]
    result: Any
    gradient: Any = None
    part: int | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def result_of(self, module: Any, *arguments: Any) -> Any:
        result = getattr(module, self.operator)(*arguments, **self.options)
        return result if self.part is None else result[self.part]


# Makes a known answer's call, and returns the result and the gradient, or None for that.
Backend = Callable[[KnownAnswer], tuple[Array, Array | None]]


def floats(values: Any) -> Array:
    return np.array(values, dtype=np.float32)


def families() -> list[str]:
    return sorted(path.parent.name for path in Path(__file__).parent.glob("_ops/*/answers.py"))


def call_numpy(answer: KnownAnswer) -> tuple[Array, None]:
    return np.asarray(answer.result_of(sureops, *answer.arguments)), None


def call_torch(device: str, answer: KnownAnswer) -> tuple[Array, Array | None]:
    import torch

    import sureops.torch

    def moved(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(moved, value))
        return torch.tensor(value, device=device) if isinstance(value, np.ndarray) else value

    with torch.inference_mode(False), torch.enable_grad():  # The caller may have autograd off.
        first, *rest = map(moved, answer.arguments)
        first.requires_grad_(answer.gradient is not None)
        result = answer.result_of(sureops.torch, first, *rest)
        if answer.gradient is not None:
            result.sum().backward()
    return result.detach().cpu().numpy(), None if first.grad is None else first.grad.cpu().numpy()


def _agrees(found: Array, expected: Any) -> bool:
    # A GPU may multiply matrices in TF32.
    return bool(np.allclose(found, expected, rtol=1e-3, atol=1e-5))


def fault_in(answer: KnownAnswer, backend: Backend) -> str | None:
    """Return what is wrong with a call's outcome. A lack of memory is no fault, and is raised."""
    try:
        result, gradient = backend(answer)
    except Exception as error:
        if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
            raise
        return f"{answer.operator} raised {type(error).__name__}: {error}"
    if result.shape != np.shape(answer.result) or not _agrees(result, answer.result):
        return f"{answer.operator} gave a wrong result"
    if gradient is not None and not _agrees(gradient, answer.gradient):
        return f"{answer.operator} gave a wrong gradient"
    return None


def answers_of(family: str) -> list[KnownAnswer]:
    return list(importlib.import_module(f"sureops._ops.{family}.answers").ANSWERS)


def check_family(family: str, backend: Backend) -> str:
    """Return "ok", or the family's first fault."""
    try:
        faults = (fault_in(answer, backend) for answer in answers_of(family))
        return next(filter(None, faults), "ok")
    except (MemoryError, RuntimeError) as error:
        return f"there was no memory for the check: {error}"
