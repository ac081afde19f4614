"""What PyTorch lends to a call on CUDA tensors, and when bad values there are reported."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor

from sureops import _C
from sureops._errors import InputError
from sureops._torch import private, self_check

DTYPES = tuple(getattr(torch, name) if name else None for name in _C.DTYPES)

Allocators = tuple[Callable[..., Tensor] | None, ...]
_Matrices = tuple[int, tuple[int, ...], tuple[int, ...]]  # Address, shape and strides.
_Equipment = tuple[Allocators, Callable[..., None]]
_equipped: dict[int, _Equipment] = {}
_deferred = False


def allocators_on(device: torch.device) -> Allocators:
    return tuple(
        None if dtype is None else torch.empty(0, dtype=dtype, device=device).new_empty
        for dtype in DTYPES
    )


def device_path(device: torch.device | str) -> tuple[Literal["cpu", "cuda", "fallback"], str]:
    """Tell how operators run on a device, and why if it is not with kernels of their own.

    Parameters
    ----------
    device : torch.device or str
        Such as "cuda:0".

    Returns
    -------
    path : str
        "cpu", "cuda", or "fallback", which copies the tensors to the CPU and the results back.
    reason : str
        Why it is "fallback"; otherwise "".

    Examples
    --------
    >>> from sureops.torch import device_path
    >>> device_path("cpu")
    ('cpu', '')
    >>> device_path("mps")
    ('fallback', 'it has no kernels for mps')
    """
    device = torch.device(device)
    if device.type == "cpu":
        return "cpu", ""
    if device.type != "cuda" or torch.version.hip:
        return (
            "fallback",
            f"it has no kernels for {'ROCm' if device.type == 'cuda' else device.type}",
        )
    reason = _C.why_unusable(_index_of(device))
    return ("cuda", "") if reason is None else ("fallback", reason)


def set_fault_mode(mode: Literal["sync", "deferred"]) -> None:
    """Choose when a bad value in a CUDA tensor, such as an index out of range, is reported.

    The setting holds for the whole process. Calls that are captured into a CUDA graph always defer.

    Parameters
    ----------
    mode : str
        With "sync", the initial mode, a call waits for its checks and raises. With "deferred" it
        does not wait. A faulty call then leaves `out` as it was and returns zeros, and a later call
        on that device, or `check_faults`, raises.

    Raises
    ------
    InputError
        If `mode` is unknown.

    Examples
    --------
    >>> from sureops.torch import set_fault_mode
    >>> set_fault_mode("deferred")  # For a training loop that must not wait for the GPU.
    >>> set_fault_mode("sync")
    """
    global _deferred
    if mode not in ("sync", "deferred"):
        raise InputError(f"set_fault_mode: mode is {mode!r}; expected 'sync' or 'deferred'")
    _deferred = mode == "deferred"


def faults_are_deferred() -> bool:
    return _deferred


def check_faults(device: torch.device | str = "cuda") -> None:
    """Wait for the current stream of a device, and raise its deferred fault if it has one.

    Parameters
    ----------
    device : torch.device or str, default "cuda"
        The device. Nothing happens for one that does not run the CUDA kernels.

    Raises
    ------
    InputError
        The error of an earlier call, which `set_fault_mode("deferred")` or a CUDA graph put off.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import check_faults
    >>> check_faults("cuda" if torch.cuda.is_available() else "cpu")
    """
    if device_path(device)[0] == "cuda":
        index = _index_of(torch.device(device))
        _C.check_faults(InputError, index, private.current_cuda_stream(index))


def _index_of(device: torch.device) -> int:
    index: int | None = device.index
    if index is not None:
        return index
    return torch.cuda.current_device() if torch.cuda.is_initialized() else 0


def is_current(index: int) -> bool:
    return not torch.cuda.is_initialized() or torch.cuda.current_device() == index


def _view(device: torch.device, dtype: torch.dtype, matrices: _Matrices) -> Tensor:
    address, shape, strides = matrices
    reach = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    storage = private.cuda_storage_at(address, device, reach * dtype.itemsize)
    return torch.empty(0, dtype=dtype, device=device).set_(storage, 0, shape, strides)


def _multiply(
    device: torch.device,
    dtype: torch.dtype,
    out: _Matrices,
    a: _Matrices,
    b: _Matrices,
    accumulate: int,
) -> None:
    _view(device, dtype, out).baddbmm_(
        _view(device, dtype, a), _view(device, dtype, b), beta=accumulate
    )


def _equipment(index: int) -> _Equipment | None:
    """Only success is remembered, since a GPU may be unusable for a while, such as when full."""
    if index not in _equipped:
        device = torch.device("cuda", index)
        if device_path(device)[0] != "cuda":
            return None
        _equipped[index] = allocators_on(device), functools.partial(_multiply, device)
    return _equipped[index]


def lend_gpu(index: int, family: str) -> tuple[Any, ...] | None:
    """Return what _C.bind() asks for, or None if the call cannot run on that GPU as it is."""
    if private.in_bad_cuda_fork():
        raise RuntimeError(
            "sureops cannot use CUDA tensors in a process that was forked after CUDA had started; "
            "start workers with 'spawn', or keep their tensors on the CPU"
        )
    equipment = _equipment(index) if is_current(index) else None
    if equipment is None:
        return None
    stream = private.current_cuda_stream(index)
    if not self_check.is_trusted(index, family, stream):
        return None
    return *equipment, stream, torch.are_deterministic_algorithms_enabled(), _deferred
