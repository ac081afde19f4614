"""`torch.ops.torch_scatter`, which saved TorchScript models call."""

import sureops.torch as native
from sureops.compat._torch_ops import provide

_REDUCTIONS = ("sum", "mean", "min", "max")
_NAMES = (
    *(f"scatter_{reduce}" for reduce in (*_REDUCTIONS, "mul")),
    *(f"segment_{reduce}_{form}" for reduce in _REDUCTIONS for form in ("coo", "csr")),
    "gather_coo",
    "gather_csr",
)


def cuda_version() -> int:
    """-1 means that no CUDA version has to match PyTorch's."""
    return -1


provide("torch_scatter", cuda_version, *(getattr(native, name) for name in _NAMES))
