"""Calls that PyTorch accepts only on a GPU."""

from typing import Any

import torch
from torch import Tensor

from sureops.compat._cuda_as_cpu.replacing import Function, replace


def _with_integers(histc: Function) -> Function:
    def count(input: Tensor, *args: Any, out: Tensor | None = None, **kwargs: Any) -> Any:
        if not isinstance(input, Tensor) or input.is_floating_point() or input.is_complex():
            return histc(input, *args, **kwargs, **({} if out is None else {"out": out}))
        counts = histc(input.double(), *args, **kwargs).to(input.dtype)
        return counts if out is None else out.resize_(counts.shape).copy_(counts)

    return count


def patch() -> None:
    replace(torch, "histc", _with_integers)
    replace(Tensor, "histc", _with_integers)
