"""The operators with gradients, and the layers that group neighbours."""

import types
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from sureops._errors import refusal
from sureops._ops.grouping.operators import gather_points
from sureops._torch.modes import is_eager
from sureops.compat import _pointnet2
from sureops.compat._arguments import check_rank

from . import _ext as _ext

__all__ = [
    "BallQuery",
    "FurthestPointSampling",
    "GatherOperation",
    "GroupAll",
    "GroupingOperation",
    "QueryAndGroup",
    "ThreeInterpolate",
    "ThreeNN",
    "ball_query",
    "furthest_point_sample",
    "gather_operation",
    "grouping_operation",
    "three_interpolate",
    "three_nn",
]


def furthest_point_sample(xyz: Tensor, npoint: int) -> Tensor:
    """(B, n, 3) to indices (B, npoint). After the first, none is within 0.0316 of the origin."""
    return _pointnet2.sample("furthest_point_sample", "xyz", xyz, npoint, skip_origin=True)


def ball_query(radius: float, nsample: int, xyz: Tensor, new_xyz: Tensor) -> Tensor:
    """Return indices (B, m, nsample). Spare slots repeat the first."""
    return _pointnet2.ball("ball_query", new_xyz, xyz, radius, nsample)


def three_nn(unknown: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distances to the three nearest of `known`, and their indices."""
    dist2, idx = _pointnet2.three_nearest("three_nn", unknown, known)
    return dist2.sqrt_(), idx


def _gather(
    function: str, features: Tensor, idx: Tensor, rank: int, weight: Tensor | None = None
) -> Tensor:
    check_rank(function, "idx", idx, rank)
    out: Tensor = gather_points(f"{function} index=idx", features, idx, weight, widen=True)
    return out


def gather_operation(features: Tensor, idx: Tensor) -> Tensor:
    """(B, c, n) and (B, m) to (B, c, m)."""
    return _gather("gather_operation", features, idx, 2)


def grouping_operation(features: Tensor, idx: Tensor) -> Tensor:
    """(B, c, n) and (B, m, k) to (B, c, m, k)."""
    return _gather("grouping_operation", features, idx, 3)


def three_interpolate(features: Tensor, idx: Tensor, weight: Tensor) -> Tensor:
    """(B, c, n) and two of (B, m, 3) to (B, c, m). The gradient of `weight` is zeros."""
    function = "three_interpolate"
    return _gather(function, features, idx, 3, check_rank(function, "weight", weight, 3))


def _applying(function: Callable[..., Any]) -> types.SimpleNamespace:
    """The original has an autograd.Function for each, which programs use only through `apply`."""
    return types.SimpleNamespace(apply=function)


FurthestPointSampling = _applying(furthest_point_sample)
BallQuery = _applying(ball_query)
ThreeNN = _applying(three_nn)
GatherOperation = _applying(gather_operation)
GroupingOperation = _applying(grouping_operation)
ThreeInterpolate = _applying(three_interpolate)


class QueryAndGroup(nn.Module):
    """Gathers each centre's ball into (B, 3 + c, m, nsample), with offsets from it first."""

    def __init__(self, radius: float, nsample: int, use_xyz: bool = True) -> None:
        super().__init__()
        self.radius, self.nsample, self.use_xyz = radius, nsample, use_xyz

    def forward(self, xyz: Tensor, new_xyz: Tensor, features: Tensor | None = None) -> Tensor:
        if features is None and not self.use_xyz:
            raise refusal("QueryAndGroup", "features is needed, since use_xyz is False")
        idx = ball_query(self.radius, self.nsample, xyz, new_xyz)
        if features is not None and not self.use_xyz:
            return grouping_operation(features, idx)
        # One gather of everything spares joining two large results.
        table = xyz.transpose(1, 2) if features is None else _joined("QueryAndGroup", xyz, features)
        grouped = grouping_operation(table, idx)
        if not is_eager((grouped, new_xyz)):  # Exporters cannot follow the edit in place.
            offsets = grouped[:, :3] - new_xyz.transpose(1, 2)[..., None]
            return torch.cat([offsets.to(grouped.dtype), grouped[:, 3:]], 1)
        centred: Tensor = _Centred.apply(grouped, new_xyz)
        return centred


class _Centred(torch.autograd.Function):
    """Subtracts the centres from the first three channels, without a copy in either pass."""

    @staticmethod
    def forward(ctx: Any, grouped: Tensor, new_xyz: Tensor) -> Tensor:
        grouped[:, :3] -= new_xyz.mT[..., None]
        ctx.mark_dirty(grouped)
        return grouped

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        return grad, -grad[:, :3].sum(3).mT if ctx.needs_input_grad[1] else None


def _joined(function: str, xyz: Tensor, features: Tensor) -> Tensor:
    if features.dim() != 3 or features.shape[::2] != xyz.shape[:2]:
        raise refusal(
            function,
            f"features has shape {tuple(features.shape)}, but xyz has shape {tuple(xyz.shape)}; "
            "expected (clouds, channels, points)",
        )
    return torch.cat([xyz.transpose(1, 2), features], 1)


class GroupAll(nn.Module):
    """Makes one group of each whole cloud: (B, 3 + c, 1, n)."""

    def __init__(self, use_xyz: bool = True) -> None:
        super().__init__()
        self.use_xyz = use_xyz

    def forward(
        self, xyz: Tensor, new_xyz: Tensor | None, features: Tensor | None = None
    ) -> Tensor:
        if features is None:
            return xyz.transpose(1, 2)[:, :, None]
        return (_joined("GroupAll", xyz, features) if self.use_xyz else features)[:, :, None]
