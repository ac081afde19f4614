"""The public functions. docs/operators/scatter.md gives their rules."""

from torch import Tensor

from sureops.torch._scatter import calls
from sureops.torch._scatter.smooth import softmax_slots
from sureops.torch._script import scriptable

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


@scriptable
def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduce each slot that `index` names along `dim` by sum, mul, mean, min or max."""
    return calls.chosen("scatter initial=out", src, index, "scatter", dim, dim_size, out, reduce)


@scriptable
def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Return the sum of each slot that `index` names along `dim`."""
    return calls.values("scatter_sum initial=out", src, index, "scatter", dim, dim_size, out, "sum")


@scriptable
def scatter_add(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Return the sum of each slot that `index` names along `dim`."""
    return calls.values("scatter_add initial=out", src, index, "scatter", dim, dim_size, out, "sum")


@scriptable
def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Return the product of each slot that `index` names along `dim`."""
    return calls.values("scatter_mul initial=out", src, index, "scatter", dim, dim_size, out, "mul")


@scriptable
def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Return the mean of each slot that `index` names along `dim`."""
    return calls.values(
        "scatter_mean initial=out", src, index, "scatter", dim, dim_size, out, "mean"
    )


@scriptable
def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the minimum of each slot that `index` names along `dim`, and its position."""
    return calls.winners(
        "scatter_min initial=out", src, index, "scatter", dim, dim_size, out, "min"
    )


@scriptable
def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the maximum of each slot that `index` names along `dim`, and its position."""
    return calls.winners(
        "scatter_max initial=out", src, index, "scatter", dim, dim_size, out, "max"
    )


@scriptable
def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduce each run of the sorted `index` by sum, mean, min or max."""
    return calls.chosen("segment_coo initial=out", src, index, "coo", 0, dim_size, out, reduce)


@scriptable
def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Return the sum of each run of the sorted `index`."""
    return calls.values("segment_sum_coo initial=out", src, index, "coo", 0, dim_size, out, "sum")


@scriptable
def segment_add_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Return the sum of each run of the sorted `index`."""
    return calls.values("segment_add_coo initial=out", src, index, "coo", 0, dim_size, out, "sum")


@scriptable
def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Return the mean of each run of the sorted `index`."""
    return calls.values("segment_mean_coo initial=out", src, index, "coo", 0, dim_size, out, "mean")


@scriptable
def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Return the minimum of each run of the sorted `index`, and its position."""
    return calls.winners("segment_min_coo initial=out", src, index, "coo", 0, dim_size, out, "min")


@scriptable
def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Return the maximum of each run of the sorted `index`, and its position."""
    return calls.winners("segment_max_coo initial=out", src, index, "coo", 0, dim_size, out, "max")


@scriptable
def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduce each range that `indptr` delimits by sum, mean, min or max."""
    return calls.chosen(
        "segment_csr initial=out index=indptr", src, indptr, "csr", 0, None, out, reduce
    )


@scriptable
def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Return the sum of each range that `indptr` delimits."""
    return calls.values(
        "segment_sum_csr initial=out index=indptr", src, indptr, "csr", 0, None, out, "sum"
    )


@scriptable
def segment_add_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Return the sum of each range that `indptr` delimits."""
    return calls.values(
        "segment_add_csr initial=out index=indptr", src, indptr, "csr", 0, None, out, "sum"
    )


@scriptable
def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Return the mean of each range that `indptr` delimits."""
    return calls.values(
        "segment_mean_csr initial=out index=indptr", src, indptr, "csr", 0, None, out, "mean"
    )


@scriptable
def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return the minimum of each range that `indptr` delimits, and its position."""
    return calls.winners(
        "segment_min_csr initial=out index=indptr", src, indptr, "csr", 0, None, out, "min"
    )


@scriptable
def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return the maximum of each range that `indptr` delimits, and its position."""
    return calls.winners(
        "segment_max_csr initial=out index=indptr", src, indptr, "csr", 0, None, out, "max"
    )


@scriptable
def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """Return `src[index]` along the last axis of `index`."""
    return calls.gathered("gather_coo initial=out", src, index, "coo", out)


@scriptable
def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Repeat each entry of `src` over the range that `indptr` gives it."""
    return calls.gathered("gather_csr initial=out index=indptr", src, indptr, "csr", out)


@scriptable
def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """Return the softmax within each slot, in the shape of `src`."""
    result: Tensor = softmax_slots("scatter_softmax", src, index, dim, dim_size, False, 0.0)
    return result


@scriptable
def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """Return the logarithm of the softmax within each slot, in the shape of `src`."""
    result: Tensor = softmax_slots("scatter_log_softmax", src, index, dim, dim_size, True, eps)
    return result


@scriptable
def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """Return the logarithm of the sum of exponentials of each slot."""
    return calls.values(
        "scatter_logsumexp initial=out", src, index, "scatter", dim, dim_size, out, "logsumexp", eps
    )


@scriptable
def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """Return the standard deviation of each slot."""
    return calls.values(
        "scatter_std initial=out",
        src,
        index,
        "scatter",
        dim,
        dim_size,
        out,
        "std",
        1.0 if unbiased else 0.0,
    )
