"""Streams and events. On the CPU a call has finished when it returns, so nothing waits."""

import contextlib
import time
from typing import Any

import torch

from sureops.compat._cuda_as_cpu.replacing import answer, nothing, replace


class _Finished:
    device = torch.device("cpu")
    synchronize = nothing

    def query(self) -> bool:
        return True


class Event(_Finished):
    wait = nothing

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._seconds: float | None = None

    def record(self, stream: Any = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end_event: "Event") -> float:
        """Return the milliseconds from this event to the other."""
        if self._seconds is None or end_event._seconds is None:
            raise RuntimeError("elapsed_time: call record() on both events first")
        return 1000 * (end_event._seconds - self._seconds)


class Stream(_Finished):
    cuda_stream = 0
    __init__ = __exit__ = wait_event = wait_stream = nothing
    __eq__, __hash__ = object.__eq__, object.__hash__  # Abstract in PyTorch 2.4's base.

    def __enter__(self) -> "Stream":
        return self

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event


def _in_place_of(original: type, ours: type) -> type:
    # PyTorch 2.4's compiler asserts that these classes have its abstract bases.
    bases = [base for base in original.__bases__ if base.__module__ == "torch._streambase"]
    return type(original.__name__, (ours, *bases), {"__module__": "torch.cuda"})


def patch() -> None:
    for ours in (Event, Stream):
        name = ours.__name__
        setattr(torch.cuda, name, _in_place_of(getattr(torch.cuda, name), ours))
    default = torch.cuda.Stream()
    answer(torch.cuda, "current_stream", lambda: default)
    answer(torch.cuda, "default_stream", lambda: default)
    answer(torch.cuda, "set_stream", nothing)
    answer(torch.cuda, "stream", contextlib.nullcontext)
    replace(torch.Tensor, "record_stream", lambda _: nothing)
