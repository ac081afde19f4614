"""Borrowing PyTorch's OpenMP workers, which would otherwise spin beside ours."""

import contextlib
import ctypes
import os
from pathlib import Path

import torch

from sureops._torch.private import library_path

_FORKED_WITHOUT_EXEC = 0x40


def _was_forked() -> bool:
    with contextlib.suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    return True  # No way to tell, so take the safe side.


# libgomp hangs in a forked child, even one that imports us after the fork.
_forked = _was_forked()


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
