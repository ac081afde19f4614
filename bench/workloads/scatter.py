"""Scatter reductions, beside torch_scatter and PyTorch's own operators."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Contest, Workload, close, close_in_16_bits, peer, with_backward

ROWS, CHANNELS, SLOTS = 500_000, 64, 16_384
_TORCH_NAMES = {"sum": "sum", "mean": "mean", "max": "amax"}


def _plain_pytorch(reduce: str, src: Tensor, index: Tensor, dim: int, dim_size: int) -> Tensor:
    out = src.new_zeros(dim_size, *src.shape[1:])
    index = index.view(-1, *[1] * (src.dim() - 1)).expand_as(src)
    return out.scatter_reduce_(dim, index, src, _TORCH_NAMES[reduce], include_self=False)


def _index_add(src: Tensor, index: Tensor, dim: int, dim_size: int) -> Tensor:
    return src.new_zeros(dim_size, *src.shape[1:]).index_add_(dim, index, src)


def _first(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    return result[0] if isinstance(result, tuple) else result


def contest(
    reduce: str,
    *,
    shape: tuple[int, ...] = (ROWS, CHANNELS),
    slots: int = SLOTS,
    ordered: bool = True,
    dtype: torch.dtype = torch.float32,
    backward: bool = False,
    with_arg: bool = False,
    step: int = 1,
) -> Contest:
    src = torch.randn(*shape[:-1], shape[-1] * step).to(dtype)[..., ::step]
    index = torch.randint(slots, shape[:1])
    index = index.sort().values if ordered else index
    name, old = f"scatter_{reduce}", peer("torch_scatter")
    functions = {"sureops": getattr(ops, name), "torch_scatter": old and getattr(old, name)}
    if reduce == "max" and not with_arg:
        functions["sureops"] = partial(ops.scatter, reduce="max")
    if reduce in _TORCH_NAMES and not with_arg:
        functions["scatter_reduce_"] = partial(_plain_pytorch, reduce)
    if reduce == "sum":
        functions["index_add_"] = _index_add

    def bind(function: Any) -> Any:
        function = function if with_arg and not backward else partial(_first, function)
        call = partial(function, index=index, dim=0, dim_size=slots)
        return with_backward(call, src) if backward else partial(call, src)

    calls = {key: bind(function) for key, function in functions.items() if function}
    passes = 2 if backward or "softmax" in reduce else 1
    compare = close_in_16_bits if src.element_size() == 2 else close
    return Contest(calls.pop("sureops"), calls, compare, bytes_moved=passes * src.nbytes)


def _around(reduce: str, label: str, **options: Any) -> Workload:
    return Workload(f"scatter_{reduce}, {label}", partial(contest, reduce, **options))


_SIZES = "500,000 x 64 into 16,384"
WORKLOADS = [
    Workload(f"scatter_max with arg, {_SIZES}, sorted", partial(contest, "max", with_arg=True), 15),
    Workload(
        f"scatter_max with backward, {_SIZES}, sorted",
        partial(contest, "max", with_arg=True, backward=True),
        5,
    ),
    Workload(f"scatter_sum, {_SIZES}, unsorted", partial(contest, "sum", ordered=False), 1.5),
    Workload(f"scatter_softmax, {_SIZES}, sorted", partial(contest, "softmax"), 12),
    *[
        _around(reduce, label, **options)
        for reduce in ("sum", "max", "softmax")
        for label, options in dict[str, dict[str, Any]](
            {
                "1 channel, unsorted": {"shape": (2_000_000,), "ordered": False},
                "1 channel, sorted": {"shape": (2_000_000,)},
                "1 channel, 2 a slot": {"shape": (10**6,), "slots": 500_000, "ordered": False},
                "3 channels, unsorted": {"shape": (ROWS, 3), "ordered": False},
                "8 channels, unsorted": {"shape": (ROWS, 8), "ordered": False},
                "48 channels, 4 rows a slot": {"shape": (100_000, 48), "slots": 25_000},
                "1,024 channels into 32": {"shape": (4096, 1024), "slots": 32},
                "one slot": {"shape": (100_000, 64), "slots": 1},
                "1,000 x 16 into 100": {"shape": (1000, 16), "slots": 100, "ordered": False},
                "float64": {"shape": (100_000, 64), "dtype": torch.float64, "ordered": False},
                "bfloat16": {"shape": (100_000, 64), "dtype": torch.bfloat16, "ordered": False},
                "every other column": {"shape": (100_000, 64), "step": 2},
            }
        ).items()
    ],
    *[
        _around(reduce, "100,000 x 64 with backward", shape=(100_000, 64), backward=True)
        for reduce in ("sum", "mean", "softmax", "logsumexp")
    ],
]
