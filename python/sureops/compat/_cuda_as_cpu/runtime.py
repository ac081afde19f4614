"""What `torch.cuda` says of the device, its memory and its random numbers."""

import os
import sys
from collections.abc import Callable
from types import FrameType, SimpleNamespace
from typing import Any

import torch

from sureops.compat._choice import is_in_a_library
from sureops.compat._cuda_as_cpu.replacing import Function, answer, nothing, replace

_NAME = "CPU"
_CAPABILITY = (0, 0)  # Below any that code asks for before it uses a feature of newer GPUs.
_IGNORED = (
    "empty_cache",
    "init",
    "ipc_collect",
    "reset_accumulated_memory_stats",
    "reset_max_memory_allocated",
    "reset_max_memory_cached",
    "reset_peak_memory_stats",
    "set_device",
    "set_per_process_memory_fraction",
    "set_rng_state_all",
    "synchronize",
)
_ZERO = (
    "current_device",
    "max_memory_allocated",
    "max_memory_cached",
    "max_memory_reserved",
    "memory_allocated",
    "memory_cached",
    "memory_reserved",
)


def _total_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else 0


def _properties() -> SimpleNamespace:
    return SimpleNamespace(
        name=_NAME,
        major=_CAPABILITY[0],
        minor=_CAPABILITY[1],
        total_memory=_total_memory(),
        multi_processor_count=os.cpu_count() or 1,
    )


def _is_pytorch(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("torch.")


def _describing(description: Function) -> Callable[[Function], Function]:
    """PyTorch's compiler takes any answer as proof of a GPU, so it still gets the error."""
    return lambda original: (
        lambda *args, **kwargs: (
            original(*args, **kwargs) if _is_pytorch(sys._getframe(1)) else description()
        )
    )


def _device_count() -> int:
    """Under torchrun, scripts compute `rank % device_count()`. Libraries still see no GPU."""
    processes = os.environ.get("LOCAL_WORLD_SIZE", "")
    if not processes.isdecimal():
        return 0
    caller = sys._getframe(1)
    return 0 if is_in_a_library(caller) or _is_pytorch(caller) else int(processes)


def _set_rng_state(new_state: torch.Tensor, device: Any = None) -> None:
    if new_state.shape == torch.get_rng_state().shape:  # A real GPU's state means nothing here.
        torch.set_rng_state(new_state)


def patch() -> None:
    answers: dict[str, Function] = {
        # This turns off DataParallel, autocast, GradScaler and a loader's pinning.
        "is_available": lambda: False,
        "is_bf16_supported": lambda: False,
        "memory_summary": str,
        "get_rng_state": torch.get_rng_state,
        "get_rng_state_all": list,
        **dict.fromkeys(_IGNORED, nothing),
        **dict.fromkeys(_ZERO, int),
    }
    for name, function in answers.items():
        answer(torch.cuda, name, function)
    descriptions: dict[str, Function] = {
        "get_device_name": lambda: _NAME,
        "get_device_capability": lambda: _CAPABILITY,
        "get_device_properties": _properties,
        "mem_get_info": lambda: (_total_memory(), _total_memory()),
    }
    for name, function in descriptions.items():
        replace(torch.cuda, name, _describing(function))
    for name in ("mark", "range_end", "range_pop", "range_push", "range_start"):
        answer(torch.cuda.nvtx, name, nothing)
    replace(torch.cuda, "device_count", lambda _: _device_count)
    replace(torch.cuda, "set_rng_state", lambda _: _set_rng_state)
