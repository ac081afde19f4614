"""The steps of mmcv's SyncBatchNorm, between which its Python sums over processes.

PyTorch has had a layer of its own for this since, so these are its reductions and no kernels of
sureops. Features are (N, C, pixels), and statistics are float32.
"""

from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops.compat._arguments import check_axes, check_number

from ._results import check_result

__all__ = [
    "sync_bn_backward_data",
    "sync_bn_backward_param",
    "sync_bn_forward_mean",
    "sync_bn_forward_output",
    "sync_bn_forward_var",
]

_POOLED = (0, 2)


def _columns(names: str, name: str, features: Tensor, **statistics: Any) -> list[Tensor]:
    """Check tensors that have a value for each channel, and return views of shape (C, 1)."""
    check_axes(names, name, features, "N", "C", "pixels")
    if not features.is_floating_point():
        raise refusal(names, f"{name} has dtype {features.dtype}; expected floats")
    return [
        check_result(names, key, value, features.shape[1:2], features, torch.float32)[:, None]
        for key, value in statistics.items()
    ]


def sync_bn_forward_mean(input: Tensor, mean: Tensor) -> None:
    (out,) = _columns("sync_bn_forward_mean", "input", input, mean=mean)
    out[:, 0] = input.detach().mean(_POOLED, dtype=torch.float32)


def sync_bn_forward_var(input: Tensor, mean: Tensor, var: Tensor) -> None:
    mean, var = _columns("sync_bn_forward_var", "input", input, mean=mean, var=var)
    var[:, 0] = (input.detach() - mean).square_().mean(_POOLED)


def sync_bn_forward_output(
    input: Tensor, mean: Tensor, var: Tensor, weight: Tensor, bias: Tensor,
    running_mean: Tensor, running_var: Tensor, norm: Tensor, std: Tensor, output: Tensor,
    eps: float, momentum: float, group_size: int,
) -> None:  # fmt: skip
    """Fill `norm`, `std` and `output`, and update the running statistics."""
    names = "sync_bn_forward_output"
    mean, var, weight, bias = _columns(
        names, "input", input, mean=mean, var=var, weight=weight, bias=bias
    )
    running_mean, running_var, std = _columns(
        names, "input", input, running_mean=running_mean, running_var=running_var, std=std
    )
    norm = check_result(names, "norm", norm, input.shape, input, torch.float32)
    output = check_result(names, "output", output, input.shape, input)
    for name, number in (("eps", eps), ("momentum", momentum), ("group_size", group_size)):
        check_number(names, name, number)
    count = input.shape[0] * input.shape[2] * group_size
    std.copy_(var.add(eps).sqrt_())
    torch.sub(input.detach(), mean, out=norm).div_(std)
    torch.addcmul(bias, norm, weight, out=output)
    running_mean.lerp_(mean, momentum)
    running_var.lerp_(var * (count / (count - 1) if count > 1 else 1), momentum)


def sync_bn_backward_param(
    grad_output: Tensor, norm: Tensor, grad_weight: Tensor, grad_bias: Tensor
) -> None:
    names = "sync_bn_backward_param"
    results = _columns(
        names, "grad_output", grad_output, grad_weight=grad_weight, grad_bias=grad_bias
    )
    check_axes(names, "norm", norm, *grad_output.shape)
    for out, terms in zip(results, (grad_output * norm, grad_output), strict=True):
        out[:, 0] = terms.detach().sum(_POOLED, dtype=torch.float32)


def sync_bn_backward_data(
    grad_output: Tensor,
    weight: Tensor,
    grad_weight: Tensor,
    grad_bias: Tensor,
    norm: Tensor,
    std: Tensor,
    grad_input: Tensor,
) -> None:
    names = "sync_bn_backward_data"
    given = {"weight": weight, "grad_weight": grad_weight, "grad_bias": grad_bias, "std": std}
    weight, grad_weight, grad_bias, std = _columns(names, "grad_output", grad_output, **given)
    check_axes(names, "norm", norm, *grad_output.shape)
    grad_input = check_result(names, "grad_input", grad_input, grad_output.shape, grad_output)
    count = grad_output.shape[0] * grad_output.shape[2]
    through_statistics = torch.addcmul(grad_bias / count, norm.detach(), grad_weight / count)
    torch.mul(grad_output.detach() - through_statistics, weight / std, out=grad_input)
