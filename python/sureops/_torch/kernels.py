"""The C operators, bound to PyTorch tensors. They know nothing of autograd or tracing."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from sureops import _C
from sureops._errors import InputError
from sureops._torch.cuda import DTYPES, allocators_on, lend_gpu
from sureops._torch.devices import run_elsewhere
from sureops._torch.private import is_zero_tensor
from sureops._torch.threads import lendable_workers, thread_count


def _describe(
    value: Any, is_written: bool
) -> tuple[Tensor, int, int, tuple[int, ...], tuple[int, ...]] | str:
    """Deal with whatever the extension could not read as a plain tensor."""
    if not isinstance(value, Tensor):
        return f"is of type {type(value).__name__}; expected a torch.Tensor"
    if value.is_nested or value.layout != torch.strided:
        return f"is {'nested' if value.is_nested else value.layout}; expected a dense tensor"
    if value.dtype not in DTYPES:
        return f"has dtype {value.dtype}; expected one of {', '.join(_C.DTYPES[1:])}"
    if value.is_neg() or value.is_conj() or is_zero_tensor(value):
        if is_written:
            return "is a lazily negated or conjugated view, so it cannot be written in place"
        copy = value.detach().clone()
        return copy, copy.data_ptr(), DTYPES.index(copy.dtype), tuple(copy.shape), copy.stride()
    return (
        f"has shape {tuple(value.shape)}, but no memory of that size behind it; "
        "its storage may have been resized or freed"
    )


def _elsewhere(name: str, arguments: tuple[Any, ...]) -> Any:
    return run_elsewhere(getattr(kernels, name), _C.OPERATORS[name], arguments)


kernels = SimpleNamespace(
    **_C.bind(
        InputError,
        _describe,
        allocators_on(torch.device("cpu")),
        thread_count,
        Tensor,
        DTYPES,
        lendable_workers(),
        _elsewhere,
        lend_gpu,
    )
)
