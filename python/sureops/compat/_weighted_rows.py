"""Interpolation with given weights, which `pointops_cuda` and `pointnet2_stack_cuda` share.

out[i] = sum over s of weight[i, s] * features[idx[i, s]]
"""

from torch import Tensor

from sureops._ops.grouping.operators.attention import aggregation, aggregation_backward
from sureops.compat._arguments import widened


def interpolate(names: str, features: Tensor, idx: Tensor, weight: Tensor) -> Tensor:
    factors = weight.detach()[..., None]
    out: Tensor = aggregation(names, features.detach(), None, factors, idx, widen=True)
    return out


def gradient(names: str, grad_out: Tensor, idx: Tensor, weight: Tensor, like: Tensor) -> Tensor:
    """`like` has the shape of the features."""
    grad, factors = widened(grad_out.detach(), weight.detach()[..., None])
    found: Tensor = aggregation_backward(
        names, grad, like.detach(), None, factors, idx, grad_position=False, grad_weight=False
    )[0]
    return found
