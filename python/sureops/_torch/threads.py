"""Borrowing PyTorch's OpenMP workers, which would otherwise spin beside ours."""

import contextlib
import ctypes
import os
from pathlib import Path

import torch

from sureops import _C
from sureops._torch.private import library_path

_FORKED_WITHOUT_EXEC = 0x40


def was_forked(stat: Path, by_libc: bool | None) -> bool:
    """Ask the kernel's flags for the process, and the C library, since either may not know."""
    flags = 0  # Which is also what gVisor reports for every process.
    with contextlib.suppress(OSError, IndexError, ValueError):
        flags = int(stat.read_bytes().rpartition(b")")[2].split()[6])
    if by_libc is None and flags == 0:
        return True  # No way to tell, so take the safe side.
    return bool(by_libc or flags & _FORKED_WITHOUT_EXEC)


# libgomp hangs in a forked child, even one that imports us after the fork.
_forked = was_forked(Path("/proc/self/stat"), _C.was_forked())


def _note_fork() -> None:
    global _forked
    _forked = True


os.register_at_fork(after_in_child=_note_fork)


def lendable_workers() -> int:
    """Return the address of PyTorch's GOMP_parallel, or 0 if it has none."""
    with contextlib.suppress(OSError, AttributeError):
        function = ctypes.CDLL(library_path()).GOMP_parallel
        return ctypes.cast(function, ctypes.c_void_p).value or 0
    return 0


def thread_count() -> int:
    """Return PyTorch's thread count, negated if its workers must not be used."""
    return -torch.get_num_threads() if _forked else torch.get_num_threads()
