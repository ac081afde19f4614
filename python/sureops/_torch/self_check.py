"""Tries each family on its known answers the first time that it meets a GPU. See docs/cuda.md."""

import contextlib
import ctypes
import hashlib
import json
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import torch

from sureops import _C
from sureops._answers import KnownAnswer, answers_of, call_torch, fault_in
from sureops._errors import InputError
from sureops._warnings import warn

_SECONDS = 0.05


@dataclass
class Verdict:
    """How many known answers were right, and what was wrong with the next, if anything."""

    passed: int = 0
    fault: str = ""


_trusted: dict[tuple[int, str], bool] = {}  # By device and family.
_one_at_a_time = threading.Lock()
_exempt = threading.local()


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """Let this thread's calls reach the kernels, whatever their verdict."""
    before, _exempt.on = getattr(_exempt, "on", False), True
    try:
        yield
    finally:
        _exempt.on = before


def _device(index: int) -> str:
    return f"cuda:{index}"


def _is_capturing() -> bool:
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def _driver() -> list[object]:
    """The library gives only the CUDA version, which many releases of the driver share."""
    found: list[object] = []
    with contextlib.suppress(OSError, AttributeError):
        version = ctypes.c_int()
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
        found.append(version.value)
    with contextlib.suppress(OSError):
        found.append(Path("/proc/driver/nvidia/version").read_bytes())
    return found


def _record(index: int, family: str) -> Path:
    """Return the file that holds the verdict for this build, GPU and driver."""
    extension = Path(_C.__file__)
    library = os.environ.get("SUREOPS_CUDA_LIBRARY") or extension.with_name("libsureops_cuda.so")
    build = [(each.st_size, each.st_mtime_ns) for each in map(os.stat, (extension, library))]
    gpu = torch.cuda.get_device_name(index) if torch.cuda.is_initialized() else ""
    key = hashlib.sha256(repr((_C.VERSION, build, gpu, _driver())).encode()).hexdigest()[:16]
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "sureops", f"{family}-{key}.json")


def recall(index: int, family: str) -> Verdict:
    try:
        stored = json.loads(_record(index, family).read_bytes())
        return Verdict(max(0, int(stored["passed"])), str(stored["fault"]))
    except (OSError, ValueError, TypeError, KeyError, OverflowError):
        return Verdict()


def remember(index: int, family: str, verdict: Verdict) -> None:
    with contextlib.suppress(OSError):  # Without a cache, each process checks again.
        record = _record(index, family)
        record.parent.mkdir(parents=True, exist_ok=True)
        draft = record.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(asdict(verdict)))
        draft.replace(record)


def _try_answers(index: int, answers: list[KnownAnswer], verdict: Verdict) -> None:
    """Go on from the first answer that is not yet known, until the time is up."""
    deadline = time.monotonic() + _SECONDS
    # The caller may be autograd's own thread for this device, which is now waiting for us.
    with suspended(), torch.autograd.set_multithreading_enabled(False):
        while verdict.passed < len(answers) and not verdict.fault:
            try:
                fault = fault_in(answers[verdict.passed], partial(call_torch, _device(index)))
            except (MemoryError, torch.cuda.OutOfMemoryError):
                return  # That says nothing about the kernels.
            verdict.passed, verdict.fault = verdict.passed + (not fault), fault or ""
            if time.monotonic() > deadline:
                return


def _judge(index: int, family: str, stream: int) -> Verdict:
    verdict, answers = recall(index, family), answers_of(family)
    if verdict.fault or verdict.passed >= len(answers):
        return verdict
    # An earlier call's deferred fault belongs to the caller, and must not count as ours.
    _C.check_faults(InputError, index, stream)
    # A new thread is free of the caller's modes, transforms, hooks and autocast.
    thread = threading.Thread(target=_try_answers, args=(index, answers, verdict), daemon=True)
    try:
        thread.start()
    except RuntimeError:  # Python is shutting down, or has no threads left.
        return verdict
    thread.join()
    remember(index, family, verdict)
    return verdict


def has_failed(index: int, family: str) -> bool:
    return _trusted.get((index, family)) is False


def is_trusted(index: int, family: str, stream: int) -> bool:
    """Return whether the family's kernels may run on this GPU, checking them if that is due."""
    known = _trusted.get((index, family))
    if known or getattr(_exempt, "on", False):
        return True
    if known is not None:
        return False
    if os.environ.get("SUREOPS_SELF_CHECK") == "0":
        return _trusted.setdefault((index, family), True)
    if _is_capturing() and not recall(index, family).fault:
        return True
    with _one_at_a_time:
        if (index, family) not in _trusted:
            fault = _judge(index, family, stream).fault
            _trusted[index, family] = not fault
            if fault:
                warn(
                    f"sureops runs its {family} operators on cuda:{index} through the CPU, since "
                    f"they failed a check there: {fault}. Please report this, with the output of "
                    "`sureops doctor --json`",
                    RuntimeWarning,
                )
    return _trusted[index, family]
