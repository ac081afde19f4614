"""Where pyg_lib's reductions differ from torch_scatter's, and their operators."""

import torch
from torch import Tensor

import sureops.torch as native
from sureops._errors import InputError, refusal
from sureops._ops.scatter import operators
from sureops.compat._torch_ops import provide

_REDUCTIONS = ("sum", "mean", "min", "max")
_NAMES = (
    *(f"scatter_{reduce}" for reduce in _REDUCTIONS),
    *(f"segment_{reduce}_{form}" for reduce in _REDUCTIONS for form in ("coo", "csr")),
    "gather_coo",
    "gather_csr",
)


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """As in torch_scatter, but an empty slot gives 1 even if `src` has no elements."""
    products = native.scatter_mul(src, index, dim, out, dim_size)
    return products + 1 if out is None and src.numel() == 0 else products


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduce the elements that have the same index by "sum", "mul", "mean", "min" or "max"."""
    if reduce == "mul":
        return scatter_mul(src, index, dim, out, dim_size)
    return native.scatter(src, index, dim, out, dim_size, reduce)


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """As in torch_scatter, but for floats only."""
    if not src.is_floating_point():
        raise InputError("scatter_std: src does not have a floating dtype, which it needs")
    return native.scatter_std(src, index, dim, out, dim_size, unbiased)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None, eps: float = 1e-12
) -> Tensor:
    """As in torch_scatter, but for the order of the last two arguments."""
    return native.scatter_log_softmax(src, index, dim, eps, dim_size)


def softmax_csr(src: Tensor, ptr: Tensor, dim: int = 0) -> Tensor:
    """Return the softmax within each run `ptr[i]:ptr[i + 1]` of axis `dim`."""
    out: Tensor = torch.ops.pyg.softmax_csr(src, ptr, dim)
    return out


def run_softmax(src: Tensor, ptr: Tensor, dim: int = 0) -> Tensor:
    names, ptr = "softmax_csr index=ptr", ptr.flatten()
    runs = max(ptr.shape[0] - 1, 0)
    if not -src.dim() <= dim < src.dim():
        raise refusal(names, f"dim is {dim}, but src has shape {tuple(src.shape)}")
    ends = (int(ptr[0]), int(ptr[-1])) if ptr.numel() else (0, 0)
    if ends != (0, src.shape[dim]):
        raise refusal(
            names,
            f"ptr runs from {ends[0]} to {ends[1]}, but src has {src.shape[dim]} entries on the "
            f"axis; it must start at 0 and end at {src.shape[dim]}",
        )
    numbers = torch.arange(runs, device=ptr.device)
    index = operators.linear.gather_slots(names, numbers, ptr, "csr", 0, src.shape[dim])
    return operators.softmax_slots(names, src, index, dim, runs, logarithm=False, eps=0.0)


provide(
    "pyg",
    scatter_mul,
    *(getattr(native, name) for name in _NAMES),
    softmax_csr=("(Tensor src, Tensor ptr, int dim=0) -> Tensor", run_softmax),
)
