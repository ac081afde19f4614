"""The C operators, bound to NumPy arrays."""

import functools
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sureops import _C
from sureops._errors import InputError, allocation_error
from sureops._masks import MASKED, has_masked_entries

Array = NDArray[Any]

_DTYPES = tuple(None if name in ("", "bfloat16") else np.dtype(name) for name in _C.DTYPES)
_CODES = {dtype: code for code, dtype in enumerate(_DTYPES) if dtype is not None}
_threads = 0


def set_num_threads(threads: int) -> None:
    """Limit the threads of the NumPy functions.

    `sureops.torch` follows `torch.set_num_threads` instead. No result depends on the number.

    Parameters
    ----------
    threads : int
        The most threads that one call may use.

    Raises
    ------
    InputError
        If `threads` is below 1.

    Examples
    --------
    >>> from sureops import get_num_threads, set_num_threads
    >>> before = get_num_threads()
    >>> set_num_threads(1)
    >>> get_num_threads()
    1
    >>> set_num_threads(before)
    """
    global _threads
    if operator.index(threads) < 1:
        raise InputError(f"set_num_threads: threads is {threads}; it must be at least 1")
    _threads = operator.index(threads)


def get_num_threads() -> int:
    """Return the threads that the NumPy functions may use.

    Returns
    -------
    threads : int
        What `set_num_threads` set. The default is OMP_NUM_THREADS, or else one for each core that
        the affinity mask and a container's CPU quota allow.

    Examples
    --------
    >>> from sureops import get_num_threads
    >>> get_num_threads() >= 1
    True
    """
    return _threads or _C.default_threads()


def _describe(value: Any, is_written: bool) -> tuple[Any, ...] | str:
    if is_written and not (isinstance(value, np.ndarray) and value.flags.writeable):
        return "must be a writable NumPy array"
    array = value
    if type(value) is not np.ndarray:
        try:
            # The second look finds a masked array that an object's __array__() returned.
            if has_masked_entries(value) or has_masked_entries(array := np.asanyarray(value)):
                return MASKED
        except (TypeError, ValueError, RuntimeError) as error:
            return f"cannot be read as an array: {error}"
        array = np.asarray(array)
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    if dtype not in _CODES:
        return f"has dtype {dtype}; expected one of {', '.join(map(str, _CODES))}"
    size, write_back = dtype.itemsize, None
    # Such as one field of the packed records in a PLY file.
    if not (array.dtype.isnative and array.flags.aligned) or any(s % size for s in array.strides):
        stored = array[(*[slice(None if stride else 1) for stride in array.strides], ...)]
        copy = stored.astype(dtype)
        write_back = functools.partial(np.copyto, stored, copy) if is_written else None
        array = np.broadcast_to(copy, array.shape)
    address = array.__array_interface__["data"][0]
    strides = tuple([stride // size for stride in array.strides])
    return array, address, _CODES[dtype], array.shape, strides, write_back


def _allocation_error(names: str, message: str, cause: Exception | None) -> Exception | None:
    if cause is None or isinstance(cause, MemoryError):
        return allocation_error(names, message, cause)
    return None


def _allocator(dtype: np.dtype[Any]) -> Callable[..., Array]:
    return lambda *shape: np.empty(() if shape == ((),) else shape, dtype)


_allocators = tuple(None if dtype is None else _allocator(dtype) for dtype in _DTYPES)
kernels = SimpleNamespace(
    **_C.bind(
        InputError,
        _allocation_error,
        _describe,
        _allocators,
        lambda: _threads,
        None,
        _DTYPES,
        0,
        None,
    )
)
