"""The C operators, bound to NumPy arrays."""

import operator
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sureops import _C
from sureops._errors import InputError

Array = NDArray[Any]

_DTYPES = tuple(None if name in ("", "bfloat16") else np.dtype(name) for name in _C.DTYPES)
_CODES = {dtype: code for code, dtype in enumerate(_DTYPES) if dtype is not None}
_threads = 0


def set_num_threads(threads: int) -> None:
    """Limit the threads of the NumPy functions. `sureops.torch` follows PyTorch's setting."""
    global _threads
    if operator.index(threads) < 1:
        raise InputError(f"set_num_threads: threads is {threads}; it must be at least 1")
    _threads = operator.index(threads)


def get_num_threads() -> int:
    """Return the threads that the NumPy functions may use: by default, one per core."""
    if _threads:
        return _threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _describe(
    value: Any, is_written: bool
) -> tuple[Array, int, int, tuple[int, ...], tuple[int, ...]] | str:
    if is_written and not (isinstance(value, np.ndarray) and value.flags.writeable):
        return "must be a writable NumPy array"
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        return f"cannot be read as an array: {error}"
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    if dtype not in _CODES:
        return f"has dtype {dtype}; expected one of {', '.join(map(str, _CODES))}"
    size = dtype.itemsize
    # Such as one field of the packed records in a PLY file.
    if not (array.dtype.isnative and array.flags.aligned) or any(s % size for s in array.strides):
        if is_written:
            return "is misaligned or byte-swapped, so it cannot be written in place"
        array = array.astype(dtype)
    strides = tuple([stride // size for stride in array.strides])
    return array, array.__array_interface__["data"][0], _CODES[dtype], array.shape, strides


def _allocator(dtype: np.dtype[Any]) -> Callable[..., Array]:
    return lambda *shape: np.empty(() if shape == ((),) else shape, dtype)


_allocators = tuple(None if dtype is None else _allocator(dtype) for dtype in _DTYPES)
kernels = SimpleNamespace(
    **_C.bind(InputError, _describe, _allocators, lambda: _threads, None, _DTYPES, 0, None)
)
