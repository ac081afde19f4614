"""The C operators, bound to PyTorch tensors. They know nothing of autograd or tracing."""

import functools
import re
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from sureops import _C
from sureops._errors import AllocationError, InputError, allocation_error
from sureops._torch.cuda import DTYPES, allocators_on, lend_gpu
from sureops._torch.devices import run_elsewhere
from sureops._torch.private import is_zero_tensor
from sureops._torch.threads import lendable_workers, thread_count

# PyTorch reports a lack of host memory as a plain RuntimeError.
_NO_HOST_MEMORY = re.compile("can't allocate memory|not enough memory|bad_alloc")


class DeviceAllocationError(AllocationError, torch.cuda.OutOfMemoryError):
    """What PyTorch's own `except` clauses for a full GPU catch too."""


def _allocation_error(names: str, message: str, cause: Exception | None) -> Exception | None:
    if isinstance(cause, torch.cuda.OutOfMemoryError):
        return allocation_error(names, message, cause, DeviceAllocationError)
    if cause is None or isinstance(cause, MemoryError) or _NO_HOST_MEMORY.search(str(cause)):
        return allocation_error(names, message, cause)
    return None


def _is_unaligned(tensor: Tensor) -> bool:
    """Such as torch.frombuffer() at an odd offset. False if its storage is too small for it."""
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    needed = (tensor.storage_offset() + last + 1) * tensor.element_size() if tensor.numel() else 0
    try:
        address, stored = tensor.data_ptr(), tensor.untyped_storage().nbytes()
    except RuntimeError:  # It has no storage.
        return False
    return bool(address % tensor.element_size() and needed <= stored)


def _write_back(tensor: Tensor, copy: Tensor) -> None:
    with torch.inference_mode():  # Like a kernel's own writes, this is not for autograd to see.
        tensor.data.copy_(copy)


def _describe_copy(tensor: Tensor, is_written: bool) -> tuple[Any, ...]:
    """Broadcast axes are not expanded."""
    stored = tensor.detach()[tuple(slice(None if step else 1) for step in tensor.stride())]
    copy = stored.clone()
    view = copy.expand(tensor.shape)
    write_back = functools.partial(_write_back, stored, copy) if is_written else None
    dtype = DTYPES.index(view.dtype)
    return view, view.data_ptr(), dtype, tuple(view.shape), view.stride(), write_back


def _describe(value: Any, is_written: bool) -> tuple[Any, ...] | str:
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
        return _describe_copy(value, is_written)
    if _is_unaligned(value):
        return _describe_copy(value, is_written)
    return (
        f"has shape {tuple(value.shape)}, but no memory of that size behind it; "
        "its storage may have been resized or freed"
    )


def _elsewhere(name: str, arguments: tuple[Any, ...]) -> Any:
    return run_elsewhere(getattr(kernels, name), name, arguments)


kernels = SimpleNamespace(
    **_C.bind(
        InputError,
        _allocation_error,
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
