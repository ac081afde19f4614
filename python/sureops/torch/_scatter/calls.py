"""Chooses the operator for a public call, and writes `out`."""

from typing import Any

from torch import Tensor
from torch.autograd.graph import increment_version

from sureops._shared.scatter import check_reduce
from sureops.torch._kernels import kernels
from sureops.torch._operator import in_forward_mode, is_eager, needs_grad
from sureops.torch._scatter.linear import gather_slots, sum_slots
from sureops.torch._scatter.smooth import reduce_kernel, reduce_slots
from sureops.torch._scatter.winners import slot_winners


def _unobserved(src: Tensor, index: Tensor, out: Tensor | None) -> bool:
    """Return whether a kernel may write `out` itself, with no graph to record."""
    return is_eager((src, index, out)) and not needs_grad(src, out) and not in_forward_mode()


def _written(out: Tensor | None, result: Tensor) -> Tensor:
    if out is None:
        return result
    if result is out:
        increment_version(out)
        return out
    return out.copy_(result)


def winners(
    names: str,
    src: Tensor,
    index: Tensor,
    form: str,
    dim: int,
    size: int | None,
    out: Tensor | None,
    reduce: str,
) -> tuple[Tensor, Tensor]:
    if out is not None and _unobserved(src, index, out):
        values, arg = kernels.reduce_slots(
            names, src, index, form, dim, size, reduce, out, out, True
        )
    else:
        values, arg = slot_winners(names, src, index, form, dim, size, out, reduce)
    return _written(out, values), arg


def values(
    names: str,
    src: Tensor,
    index: Tensor,
    form: str,
    dim: int,
    size: int | None,
    out: Tensor | None,
    reduce: str,
    parameter: float = 0.0,
) -> Tensor:
    args = (names, src, index, form, dim, size, out)
    if _unobserved(src, index, out):
        return _written(out, reduce_kernel(*args, reduce, parameter, True if out is None else out))
    if reduce in ("min", "max"):
        return winners(*args, reduce)[0]
    if reduce == "sum":
        return _written(out, sum_slots(*args))
    kept = out.clone() if isinstance(out, Tensor) and reduce in ("mul", "logsumexp") else None
    return _written(out, reduce_slots(*args, reduce, parameter, kept))


def chosen(
    names: str,
    src: Tensor,
    index: Tensor,
    form: str,
    dim: int,
    size: int | None,
    out: Tensor | None,
    reduce: Any,
) -> Tensor:
    return values(names, src, index, form, dim, size, out, check_reduce(names, form, reduce))


def gathered(names: str, src: Tensor, index: Tensor, form: str, out: Tensor | None) -> Tensor:
    if out is not None and _unobserved(src, index, out):
        return _written(out, kernels.gather_slots(names, src, index, form, 0, None, out, out))
    return _written(out, gather_slots(names, src, index, form, 0, None, out))
