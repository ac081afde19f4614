"""Scatter and segment reductions. docs/operators/scatter.md gives their rules."""

from typing import Any

from sureops._errors import refusal

from ..backend import Array, public
from . import operators

__all__ = [
    "gather_coo",
    "gather_csr",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_sum_coo",
    "segment_sum_csr",
]


_SEGMENT_REDUCTIONS = ("sum", "add", "mean", "min", "max")
_SCATTER_REDUCTIONS = (*_SEGMENT_REDUCTIONS, "mul")


def _check_reduce(names: str, slots: str, reduce: Any) -> str:
    """Return the C library's name for `reduce`."""
    choices = _SCATTER_REDUCTIONS if slots == "scatter" else _SEGMENT_REDUCTIONS
    if reduce not in choices:
        raise refusal(names, f"reduce is {reduce!r}; expected one of {', '.join(choices)}")
    return "sum" if reduce == "add" else str(reduce)


def _reduce(
    names: str,
    src: Any,
    index: Any,
    slots: str,
    dim: int,
    dim_size: int | None,
    out: Any,
    reduce: str,
    arg: bool = False,
) -> tuple[Any, Any]:
    target = True if out is None else out
    return operators.reduce_slots(names, src, index, slots, dim, dim_size, reduce, out, target, arg)


@public
def scatter(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Array:
    """Reduce each slot that `index` names along `dim` by sum, mul, mean, min or max."""
    names = "scatter initial=out"
    reduce = _check_reduce(names, "scatter", reduce)
    return _reduce(names, src, index, "scatter", dim, dim_size, out, reduce)[0]


@public
def scatter_sum(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Return the sum of each slot that `index` names along `dim`."""
    names = "scatter_sum initial=out"
    return _reduce(names, src, index, "scatter", dim, dim_size, out, "sum")[0]


@public
def scatter_add(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Return the sum of each slot that `index` names along `dim`."""
    names = "scatter_add initial=out"
    return _reduce(names, src, index, "scatter", dim, dim_size, out, "sum")[0]


@public
def scatter_mul(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Return the product of each slot that `index` names along `dim`."""
    names = "scatter_mul initial=out"
    return _reduce(names, src, index, "scatter", dim, dim_size, out, "mul")[0]


@public
def scatter_mean(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Return the mean of each slot that `index` names along `dim`."""
    names = "scatter_mean initial=out"
    return _reduce(names, src, index, "scatter", dim, dim_size, out, "mean")[0]


@public
def scatter_min(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> tuple[Array, Array]:
    """Return the minimum of each slot that `index` names along `dim`, and its position."""
    names = "scatter_min initial=out"
    return _reduce(names, src, index, "scatter", dim, dim_size, out, "min", arg=True)


@public
def scatter_max(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> tuple[Array, Array]:
    """Return the maximum of each slot that `index` names along `dim`, and its position."""
    names = "scatter_max initial=out"
    return _reduce(names, src, index, "scatter", dim, dim_size, out, "max", arg=True)


@public
def segment_coo(
    src: Array,
    index: Array,
    out: Array | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Array:
    """Reduce each run of the sorted `index` by sum, mean, min or max."""
    names = "segment_coo initial=out"
    reduce = _check_reduce(names, "coo", reduce)
    return _reduce(names, src, index, "coo", 0, dim_size, out, reduce)[0]


@public
def segment_sum_coo(
    src: Array, index: Array, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Return the sum of each run of the sorted `index`."""
    names = "segment_sum_coo initial=out"
    return _reduce(names, src, index, "coo", 0, dim_size, out, "sum")[0]


@public
def segment_add_coo(
    src: Array, index: Array, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Return the sum of each run of the sorted `index`."""
    names = "segment_add_coo initial=out"
    return _reduce(names, src, index, "coo", 0, dim_size, out, "sum")[0]


@public
def segment_mean_coo(
    src: Array, index: Array, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Return the mean of each run of the sorted `index`."""
    names = "segment_mean_coo initial=out"
    return _reduce(names, src, index, "coo", 0, dim_size, out, "mean")[0]


@public
def segment_min_coo(
    src: Array, index: Array, out: Array | None = None, dim_size: int | None = None
) -> tuple[Array, Array]:
    """Return the minimum of each run of the sorted `index`, and its position."""
    names = "segment_min_coo initial=out"
    return _reduce(names, src, index, "coo", 0, dim_size, out, "min", arg=True)


@public
def segment_max_coo(
    src: Array, index: Array, out: Array | None = None, dim_size: int | None = None
) -> tuple[Array, Array]:
    """Return the maximum of each run of the sorted `index`, and its position."""
    names = "segment_max_coo initial=out"
    return _reduce(names, src, index, "coo", 0, dim_size, out, "max", arg=True)


@public
def segment_csr(src: Array, indptr: Array, out: Array | None = None, reduce: str = "sum") -> Array:
    """Reduce each range that `indptr` delimits by sum, mean, min or max."""
    names = "segment_csr initial=out index=indptr"
    reduce = _check_reduce(names, "csr", reduce)
    return _reduce(names, src, indptr, "csr", 0, None, out, reduce)[0]


@public
def segment_sum_csr(src: Array, indptr: Array, out: Array | None = None) -> Array:
    """Return the sum of each range that `indptr` delimits."""
    names = "segment_sum_csr initial=out index=indptr"
    return _reduce(names, src, indptr, "csr", 0, None, out, "sum")[0]


@public
def segment_add_csr(src: Array, indptr: Array, out: Array | None = None) -> Array:
    """Return the sum of each range that `indptr` delimits."""
    names = "segment_add_csr initial=out index=indptr"
    return _reduce(names, src, indptr, "csr", 0, None, out, "sum")[0]


@public
def segment_mean_csr(src: Array, indptr: Array, out: Array | None = None) -> Array:
    """Return the mean of each range that `indptr` delimits."""
    names = "segment_mean_csr initial=out index=indptr"
    return _reduce(names, src, indptr, "csr", 0, None, out, "mean")[0]


@public
def segment_min_csr(src: Array, indptr: Array, out: Array | None = None) -> tuple[Array, Array]:
    """Return the minimum of each range that `indptr` delimits, and its position."""
    names = "segment_min_csr initial=out index=indptr"
    return _reduce(names, src, indptr, "csr", 0, None, out, "min", arg=True)


@public
def segment_max_csr(src: Array, indptr: Array, out: Array | None = None) -> tuple[Array, Array]:
    """Return the maximum of each range that `indptr` delimits, and its position."""
    names = "segment_max_csr initial=out index=indptr"
    return _reduce(names, src, indptr, "csr", 0, None, out, "max", arg=True)


@public
def gather_coo(src: Array, index: Array, out: Array | None = None) -> Array:
    """Return `src[index]` along the last axis of `index`."""
    names, target = "gather_coo initial=out", True if out is None else out
    return operators.gather_slots(names, src, index, "coo", 0, None, out, target)


@public
def gather_csr(src: Array, indptr: Array, out: Array | None = None) -> Array:
    """Repeat each entry of `src` over the range that `indptr` gives it."""
    names, target = "gather_csr initial=out index=indptr", True if out is None else out
    return operators.gather_slots(names, src, indptr, "csr", 0, None, out, target)


@public
def scatter_softmax(src: Array, index: Array, dim: int = -1, dim_size: int | None = None) -> Array:
    """Return the softmax within each slot, in the shape of `src`."""
    return operators.softmax_slots(
        "scatter_softmax", src, index, dim, dim_size, logarithm=False, eps=0.0
    )


@public
def scatter_log_softmax(
    src: Array, index: Array, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Array:
    """Return the logarithm of the softmax within each slot, in the shape of `src`."""
    return operators.softmax_slots(
        "scatter_log_softmax", src, index, dim, dim_size, logarithm=True, eps=eps
    )


@public
def scatter_logsumexp(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Array:
    """Return the logarithm of the sum of exponentials of each slot."""
    names, target = "scatter_logsumexp initial=out", True if out is None else out
    return operators.logsumexp_slots(names, src, index, dim, dim_size, eps, out, target)


@public
def scatter_std(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Array:
    """Return the standard deviation of each slot."""
    names, target = "scatter_std initial=out", True if out is None else out
    return operators.std_slots(names, src, index, dim, dim_size, unbiased, out, target)
