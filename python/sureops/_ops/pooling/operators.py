"""include/sureops/pooling.h as PyTorch operators."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import size, working_dtype
from sureops._torch.operator import define


def _working(input: Tensor, *shape: int) -> Tensor:
    return input.new_empty(shape, dtype=working_dtype(input))


def _fake(
    input: Tensor, normalize: bool, weight: Tensor | None, dim_size: int | None
) -> tuple[Tensor, ...]:
    rows, normalized = size(input, 0), size(input, 1) if normalize else 0
    channels = size(input, 1) if weight is None else size(weight, 0)
    return (
        input.new_empty(rows if dim_size is None else dim_size, channels),
        _working(input, normalized),
        _working(input, normalized),
        input.new_empty(0 if dim_size is None else rows, (channels + 63) // 64, dtype=torch.int64),
        _working(input, 0 if dim_size is None else dim_size, channels),
    )


def _fake_gradients(
    input: Tensor, mean: Tensor | None, weight: Tensor | None
) -> tuple[Tensor, ...]:
    shapes = [size(mean, 0)], [size(mean, 0)], [size(weight, 0), size(input, 1)], [size(weight, 0)]
    return input.new_empty(input.shape), *[_working(input, *shape) for shape in shapes]


def _backward(
    names: str,
    grad_out: Tensor,
    input: Tensor,
    normalize: bool,
    mean_shape: Sequence[int] | None,
    out_mean: Tensor,
    out_variance: Tensor,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    eps: float,
    negative_slope: float,
    weight: Tensor | None,
    index: Tensor | None,
    winners: Tensor,
    counts: Tensor,
    needs: dict[str, bool],
) -> dict[str, Tensor]:
    inputs = ("input", "norm_weight", "norm_bias", "weight", "bias")
    statistics = (out_mean, out_variance) if normalize else (None, None)
    norm = *statistics, mean_shape is None, norm_weight, norm_bias, eps
    rest = negative_slope, weight, index, winners, counts
    wanted = [needs[name] for name in inputs]
    grads = shared_mlp_layer_backward(names, grad_out, input, *norm, *rest, *wanted)
    return dict(zip(inputs, grads, strict=True))


shared_mlp_layer = define("shared_mlp_layer", _fake, Derivatives(_backward))
shared_mlp_layer_backward = define(
    "shared_mlp_layer_backward", _fake_gradients, NO_SECOND_DERIVATIVE, optional_results=True
)
