"""Scatter and segment reductions. docs/operators/scatter.md gives their rules."""

from typing import Any

from numpy.typing import ArrayLike

from sureops._shared.scatter import check_reduce
from sureops.numpy._kernels import Array, kernels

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


def _target(out: Array | None) -> Array | bool:
    return True if out is None else out


def _winners(*args: Any) -> tuple[Array, Array]:
    *slots, out, reduce = args
    values, arg = kernels.reduce_slots(*slots, reduce, out, _target(out), True)
    return values, arg


def _values(*args: Any) -> Array:
    *slots, out, reduce = args
    values: Array = kernels.reduce_slots(*slots, reduce, out, _target(out), False)[0]
    return values


def _chosen(names: str, src: ArrayLike, index: ArrayLike, form: str, *rest: Any) -> Array:
    return _values(names, src, index, form, *rest[:-1], check_reduce(names, form, rest[-1]))


def _gathered(names: str, src: ArrayLike, index: ArrayLike, form: str, out: Array | None) -> Array:
    result: Array = kernels.gather_slots(names, src, index, form, 0, None, out, _target(out))
    return result


def scatter(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Array:
    """Reduce each slot that `index` names along `dim` by sum, mul, mean, min or max."""
    return _chosen("scatter initial=out", src, index, "scatter", dim, dim_size, out, reduce)


def scatter_sum(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Return the sum of each slot that `index` names along `dim`."""
    return _values("scatter_sum initial=out", src, index, "scatter", dim, dim_size, out, "sum")


def scatter_add(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Return the sum of each slot that `index` names along `dim`."""
    return _values("scatter_add initial=out", src, index, "scatter", dim, dim_size, out, "sum")


def scatter_mul(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Return the product of each slot that `index` names along `dim`."""
    return _values("scatter_mul initial=out", src, index, "scatter", dim, dim_size, out, "mul")


def scatter_mean(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Return the mean of each slot that `index` names along `dim`."""
    return _values("scatter_mean initial=out", src, index, "scatter", dim, dim_size, out, "mean")


def scatter_min(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> tuple[Array, Array]:
    """Return the minimum of each slot that `index` names along `dim`, and its position."""
    return _winners("scatter_min initial=out", src, index, "scatter", dim, dim_size, out, "min")


def scatter_max(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> tuple[Array, Array]:
    """Return the maximum of each slot that `index` names along `dim`, and its position."""
    return _winners("scatter_max initial=out", src, index, "scatter", dim, dim_size, out, "max")


def segment_coo(
    src: ArrayLike,
    index: ArrayLike,
    out: Array | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Array:
    """Reduce each run of the sorted `index` by sum, mean, min or max."""
    return _chosen("segment_coo initial=out", src, index, "coo", 0, dim_size, out, reduce)


def segment_sum_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Return the sum of each run of the sorted `index`."""
    return _values("segment_sum_coo initial=out", src, index, "coo", 0, dim_size, out, "sum")


def segment_add_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Return the sum of each run of the sorted `index`."""
    return _values("segment_add_coo initial=out", src, index, "coo", 0, dim_size, out, "sum")


def segment_mean_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Return the mean of each run of the sorted `index`."""
    return _values("segment_mean_coo initial=out", src, index, "coo", 0, dim_size, out, "mean")


def segment_min_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> tuple[Array, Array]:
    """Return the minimum of each run of the sorted `index`, and its position."""
    return _winners("segment_min_coo initial=out", src, index, "coo", 0, dim_size, out, "min")


def segment_max_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> tuple[Array, Array]:
    """Return the maximum of each run of the sorted `index`, and its position."""
    return _winners("segment_max_coo initial=out", src, index, "coo", 0, dim_size, out, "max")


def segment_csr(
    src: ArrayLike, indptr: ArrayLike, out: Array | None = None, reduce: str = "sum"
) -> Array:
    """Reduce each range that `indptr` delimits by sum, mean, min or max."""
    return _chosen("segment_csr initial=out index=indptr", src, indptr, "csr", 0, None, out, reduce)


def segment_sum_csr(src: ArrayLike, indptr: ArrayLike, out: Array | None = None) -> Array:
    """Return the sum of each range that `indptr` delimits."""
    return _values(
        "segment_sum_csr initial=out index=indptr", src, indptr, "csr", 0, None, out, "sum"
    )


def segment_add_csr(src: ArrayLike, indptr: ArrayLike, out: Array | None = None) -> Array:
    """Return the sum of each range that `indptr` delimits."""
    return _values(
        "segment_add_csr initial=out index=indptr", src, indptr, "csr", 0, None, out, "sum"
    )


def segment_mean_csr(src: ArrayLike, indptr: ArrayLike, out: Array | None = None) -> Array:
    """Return the mean of each range that `indptr` delimits."""
    return _values(
        "segment_mean_csr initial=out index=indptr", src, indptr, "csr", 0, None, out, "mean"
    )


def segment_min_csr(
    src: ArrayLike, indptr: ArrayLike, out: Array | None = None
) -> tuple[Array, Array]:
    """Return the minimum of each range that `indptr` delimits, and its position."""
    return _winners(
        "segment_min_csr initial=out index=indptr", src, indptr, "csr", 0, None, out, "min"
    )


def segment_max_csr(
    src: ArrayLike, indptr: ArrayLike, out: Array | None = None
) -> tuple[Array, Array]:
    """Return the maximum of each range that `indptr` delimits, and its position."""
    return _winners(
        "segment_max_csr initial=out index=indptr", src, indptr, "csr", 0, None, out, "max"
    )


def gather_coo(src: ArrayLike, index: ArrayLike, out: Array | None = None) -> Array:
    """Return `src[index]` along the last axis of `index`."""
    return _gathered("gather_coo initial=out", src, index, "coo", out)


def gather_csr(src: ArrayLike, indptr: ArrayLike, out: Array | None = None) -> Array:
    """Repeat each entry of `src` over the range that `indptr` gives it."""
    return _gathered("gather_csr initial=out index=indptr", src, indptr, "csr", out)


def scatter_softmax(
    src: ArrayLike, index: ArrayLike, dim: int = -1, dim_size: int | None = None
) -> Array:
    """Return the softmax within each slot, in the shape of `src`."""
    result: Array = kernels.softmax_slots(
        "scatter_softmax", src, index, dim, dim_size, False, 0.0, True
    )
    return result


def scatter_log_softmax(
    src: ArrayLike, index: ArrayLike, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Array:
    """Return the logarithm of the softmax within each slot, in the shape of `src`."""
    result: Array = kernels.softmax_slots(
        "scatter_log_softmax", src, index, dim, dim_size, True, eps, True
    )
    return result


def scatter_logsumexp(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Array:
    """Return the logarithm of the sum of exponentials of each slot."""
    result: Array = kernels.logsumexp_slots(
        "scatter_logsumexp initial=out", src, index, dim, dim_size, eps, out, _target(out)
    )
    return result


def scatter_std(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Array:
    """Return the standard deviation of each slot."""
    result: Array = kernels.std_slots(
        "scatter_std initial=out", src, index, dim, dim_size, unbiased, out, _target(out)
    )
    return result
