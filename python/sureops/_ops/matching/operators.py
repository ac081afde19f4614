"""include/sureops/matching.h as PyTorch operators."""

from collections.abc import Sequence

import torch
from torch import Size, Tensor

from sureops._ops.neighbors.operators import point_distances_backward
from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import like, size, working_dtype
from sureops._torch.operator import define

Gradients = dict[str, Tensor]


def _reals(shape: Sequence[int], *inputs: Tensor) -> Tensor:
    return inputs[0].new_empty(shape, dtype=working_dtype(*inputs))


def _cost_backward(
    names: str,
    grad_cost: Tensor,
    x: Tensor,
    y: Tensor,
    match: Tensor,
    lengths_x: Tensor | None,
    lengths_y: Tensor | None,
) -> Gradients:
    grad_x, grad_y = match_cost_backward(names, grad_cost, x, y, match, lengths_x, lengths_y)
    return {"x": grad_x, "y": grad_y}


def _fake_auction(x: Tensor, y: Tensor, int32: bool) -> tuple[Tensor, Tensor]:
    assignment = x.new_empty(x.shape[:2], dtype=torch.int32 if int32 else torch.int64)
    return _reals(x.shape[:2], x, y), assignment


def _auction_backward(
    names: str,
    grad_distance: Tensor,
    x: Tensor,
    y: Tensor,
    assignment: Tensor,
    needs: dict[str, bool],
) -> Gradients:
    grad_y, grad_x = point_distances_backward(
        names, grad_distance, y, x, assignment, 2, grad_x=needs["y"], grad_y=needs["x"]
    )
    return {"x": grad_x, "y": grad_y}


def _mean_backward(grad_mean: Tensor, lengths: Tensor | None, distance_shape: Size) -> Gradients:
    points = distance_shape[1] if lengths is None else lengths.clamp(min=1).to(grad_mean.device)
    return {"distance": (grad_mean / points)[:, None].expand(distance_shape)}


approximate_match = define(
    "approximate_match", lambda x, y: _reals((size(x, 0), size(y, 1), size(x, 1)), x, y)
)
match_cost = define(
    "match_cost", lambda x, y: _reals(x.shape[:1], x, y), Derivatives(_cost_backward)
)
match_cost_backward = define("match_cost_backward", lambda x, y: like(x, y), NO_SECOND_DERIVATIVE)
auction_match = define("auction_match", _fake_auction, Derivatives(_auction_backward))
mean_distance = define(
    "mean_distance",
    lambda distance: _reals(distance.shape[:1], distance),
    Derivatives(_mean_backward),
)
