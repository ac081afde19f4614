"""Training in several processes, with gloo in place of NCCL."""

import warnings
from typing import Any

import torch
from torch import distributed, nn

from sureops.compat._cuda_as_cpu.devices import mapped
from sureops.compat._cuda_as_cpu.replacing import Function, editing_arguments, nothing, replace


def _forget(given: dict[str, Any], *names: str) -> None:
    given.update({name: None for name in names if name in given})


def _use_gloo(given: dict[str, Any]) -> None:
    if "nccl" in str(given.get("backend")).lower():
        given["backend"] = "gloo"
        _forget(given, "pg_options")
    if mapped(given.get("device_id")) == "cpu":
        _forget(given, "device_id")


def _use_gloo_by_default(given: dict[str, Any]) -> None:
    if given.get("backend") is None and distributed.is_nccl_available():
        given["backend"] = "gloo"  # Where there is a GPU, PyTorch would choose NCCL alone.
    _use_gloo(given)


def _without_device_ids(given: dict[str, Any]) -> None:
    _forget(given, "device_ids", "output_device")


def _unsynchronized(forward: Function) -> Function:
    """PyTorch synchronizes batch statistics only on a GPU."""

    def local(self: nn.SyncBatchNorm, input: torch.Tensor) -> Any:
        if not (self.training and distributed.is_initialized()):
            return forward(self, input)
        if distributed.get_world_size(self.process_group) > 1:
            warnings.warn(
                "with --cuda-as-cpu, SyncBatchNorm uses the statistics of each process's own batch",
                RuntimeWarning,
                stacklevel=1,
            )
        return super(nn.SyncBatchNorm, self).forward(input)

    return local


def patch() -> None:
    if not distributed.is_available():
        return
    edits = {
        "init_process_group": _use_gloo_by_default,
        "new_group": _use_gloo,
        "barrier": _without_device_ids,
    }
    for name, edit in edits.items():
        replace(distributed.distributed_c10d, name, editing_arguments(edit))
        setattr(distributed, name, getattr(distributed.distributed_c10d, name))
    parallel = nn.parallel.DistributedDataParallel
    replace(parallel, "__init__", editing_arguments(_without_device_ids))
    replace(parallel, "_passing_sync_batchnorm_handle", lambda _: nothing)  # It only refuses a CPU.
    replace(nn.SyncBatchNorm, "forward", _unsynchronized)
