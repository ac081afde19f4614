"""`torch.ops.torch_scatter`, which saved TorchScript models call."""

import sureops.torch as native
from sureops.compat._torch_ops import cuda_version as cuda_version
from sureops.compat._torch_ops import provide

_REDUCTIONS = ("sum", "mean", "min", "max")
_NAMES = (
    *(f"scatter_{reduce}" for reduce in (*_REDUCTIONS, "mul")),
    *(f"segment_{reduce}_{form}" for reduce in _REDUCTIONS for form in ("coo", "csr")),
    "gather_coo",
    "gather_csr",
)


provide("torch_scatter", cuda_version, *(getattr(native, name) for name in _NAMES))
