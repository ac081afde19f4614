"""include/sureops/scatter.h as PyTorch operators.

The registered operators never write an argument, so that compilers may reorder them. The functions
here are called as the C kernels are, where `out` is `initial` itself, or True if there is none.
"""

from typing import Any

from torch import Tensor

from sureops._torch.exporters import overwrite
from sureops._torch.kernels import kernels
from sureops._torch.modes import can_record_in_place, is_unobserved, mark_written

from . import linear, traced
from .smooth import smooth_reduction
from .softmax import softmax_slots as softmax_slots
from .winners import slot_winners


def _store(initial: Tensor | None, result: Tensor) -> Tensor:
    return result if initial is None else overwrite(initial, result)


def _copy_of(initial: Any) -> Tensor | None:
    return initial.clone() if isinstance(initial, Tensor) else None


def reduce_slots(
    names: str,
    src: Any,
    index: Any,
    slots: str,
    dim: int,
    dim_size: int | None,
    reduce: str,
    initial: Any,
    out: Any,
    arg: bool,
) -> tuple[Tensor, Tensor | None]:
    if is_unobserved(src, index, initial):
        results = kernels.reduce_slots(
            names, src, index, slots, dim, dim_size, reduce, initial, out, arg
        )
        if initial is not None:
            mark_written(initial)
        return results
    call = names, src, index, slots, dim, dim_size
    if slots == "scatter" and reduce in ("sum", "mean") and traced.is_wanted():
        return _store(
            initial, traced.reduction(names, src, index, dim, dim_size, initial, reduce)
        ), None
    if reduce == "sum":
        if initial is not None and can_record_in_place(initial, src, index):
            # A few rows then cost no pass over all of `initial`.
            return linear.add_to_slots(*call, initial), None
        return _store(initial, linear.sum_slots(*call, initial)), None
    if reduce in ("min", "max"):
        values, positions = slot_winners(*call, initial, reduce)
        return _store(initial, values), positions
    kept = _copy_of(initial) if reduce == "mul" else None
    return _store(initial, smooth_reduction(*call, initial, reduce, 0.0, kept)), None


def gather_slots(
    names: str,
    src: Any,
    index: Any,
    slots: str,
    dim: int,
    length: int | None,
    initial: Any,
    out: Any,
) -> Any:
    call = names, src, index, slots, dim, length, initial
    if initial is not None and is_unobserved(src, index, initial):
        return mark_written(kernels.gather_slots(*call, out))
    return _store(initial, linear.gather_slots(*call))


def logsumexp_slots(
    names: str,
    src: Any,
    index: Any,
    dim: int,
    dim_size: int | None,
    eps: float,
    initial: Any,
    out: Any,
) -> Any:
    if initial is not None and is_unobserved(src, index, initial):
        kernels.logsumexp_slots(names, src, index, dim, dim_size, eps, initial, out)
        return mark_written(initial)
    call = names, src, index, "scatter", dim, dim_size, initial
    return _store(initial, smooth_reduction(*call, "logsumexp", eps, _copy_of(initial)))


def std_slots(
    names: str,
    src: Any,
    index: Any,
    dim: int,
    dim_size: int | None,
    unbiased: bool,
    initial: Any,
    out: Any,
) -> Any:
    if initial is not None and is_unobserved(src, index, initial):
        kernels.std_slots(names, src, index, dim, dim_size, unbiased, initial, out)
        return mark_written(initial)
    correction = 1.0 if unbiased else 0.0
    if traced.is_wanted():
        return _store(
            initial, traced.reduction(names, src, index, dim, dim_size, initial, "std", correction)
        )
    call = names, src, index, "scatter", dim, dim_size, initial
    return _store(initial, smooth_reduction(*call, "std", correction))
