"""Maxima by the rules of `scatter_reduce`, which PyG uses on the CPU, with second derivatives."""

import functools
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sureops._ops.messages.operators import neighbor_max
from sureops._ops.pooling.operators import shared_mlp_layer
from sureops.compat._accelerate.replacing import is_finite
from sureops.compat._accelerate.second_derivatives import twice_differentiable

_NAMES = "accelerate"


def _scatter_max(src: Tensor, index: Tensor, dim_size: int) -> Tensor:
    zeros = src.new_zeros(dim_size, src.shape[1])
    return zeros.scatter_reduce(0, index[:, None].expand_as(src), src, "amax", include_self=False)


@functools.cache
def _zero_ties() -> bool:
    """Return whether this PyTorch shares the gradient of a maximum of 0 with the initial zero."""
    hooks = torch.autograd.graph.saved_tensors_hooks(
        lambda x: x, lambda x: x
    )  # Not a checkpoint's.
    with torch.inference_mode(False), torch.enable_grad(), hooks:
        src = torch.zeros(1, 1, dtype=torch.float32, device="cpu", requires_grad=True)
        out = _scatter_max(src, torch.zeros(1, dtype=torch.int64, device="cpu"), 1)
        return bool(torch.autograd.grad(out.sum(), src)[0] < 1)


def over_neighbors(rowptr: Tensor, col: Tensor, x: Tensor) -> Tensor:
    def fast(x: Tensor) -> Any:
        return neighbor_max(_NAMES, rowptr, col, x, _zero_ties())[0]

    def slow(x: Tensor) -> Tensor:
        return _scatter_max(x[col], torch.repeat_interleave(rowptr.diff()), len(rowptr) - 1)

    return twice_differentiable(fast, slow, x)


def mlp_layer(
    input: Tensor,
    *,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    index: Tensor | None = None,
    dim_size: Any = None,
    normalize: bool = False,
    mean: Tensor | None = None,
    variance: Tensor | None = None,
    norm_weight: Tensor | None = None,
    norm_bias: Tensor | None = None,
    eps: float = 0.0,
    negative_slope: float = 1.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """Like `sureops.torch.shared_mlp_layer`."""
    used: list[Tensor] = []  # The mean and the variance.

    def fast(x: Tensor, weight: Any, bias: Any, gain: Any, shift: Any) -> Any:
        norm = normalize, mean, variance, gain, shift, eps
        groups = index, dim_size, _zero_ties()
        results = shared_mlp_layer(_NAMES, x, *norm, negative_slope, weight, bias, *groups)
        used.extend(results[1:3])
        return results[0]

    def slow(x: Tensor, weight: Any, bias: Any, gain: Any, shift: Any) -> Tensor:
        if normalize:
            centre, spread = (None, None) if mean is None else (used[0], used[1])
            x = functional.batch_norm(
                x, centre, spread, gain, shift, training=mean is None, eps=eps
            )
        x = functional.leaky_relu(x, negative_slope) if negative_slope else x.relu()
        x = x if weight is None else functional.linear(x, weight, bias)
        return x if index is None else _scatter_max(x, index, dim_size)

    inputs = input, weight, bias, norm_weight, norm_bias
    out = twice_differentiable(fast, slow, *inputs)
    # PyTorch's gradient of the weight also has the losers' terms: 0 times their infinities.
    if weight is not None and index is not None and not is_finite(out):
        out = slow(*inputs)
    return out, used[0], used[1]
