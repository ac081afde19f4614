"""PointNet++'s layers. The names of their attributes are keys in checkpoints."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from sureops._errors import refusal

from . import pointnet2_utils as pointnet2_utils

__all__ = ["PointnetFPModule", "PointnetSAModule", "PointnetSAModuleMSG", "build_shared_mlp"]


def build_shared_mlp(mlp_spec: list[int], bn: bool = True) -> nn.Sequential:
    """Return 1x1 convolutions through these widths, each with a batch norm if `bn`, and a ReLU."""
    mlp = nn.Sequential()
    for before, after in pairwise(mlp_spec):
        mlp.append(nn.Conv2d(before, after, 1, bias=not bn))
        if bn:
            mlp.append(nn.BatchNorm2d(after))
        mlp.append(nn.ReLU(inplace=True))
    return mlp


class _PointnetSAModuleBase(nn.Module):
    """Set abstraction: sample centres, group their neighbours, and pool an MLP over each group."""

    def __init__(self) -> None:
        super().__init__()
        self.npoint: int | None = None
        self.groupers: Any = None
        self.mlps: Any = None

    def forward(self, xyz: Tensor, features: Tensor | None) -> tuple[Tensor | None, Tensor]:
        centres = None
        if self.npoint is not None:
            idx = pointnet2_utils.furthest_point_sample(xyz, self.npoint)
            columns = pointnet2_utils.gather_operation(xyz.transpose(1, 2), idx)
            centres = columns.transpose(1, 2).contiguous()
        scales = zip(self.groupers, self.mlps, strict=True)
        pooled = [mlp(group(xyz, centres, features)).max(3).values for group, mlp in scales]
        return centres, torch.cat(pooled, 1)


class PointnetSAModuleMSG(_PointnetSAModuleBase):
    """Set abstraction at several scales. With `npoint=None`, each cloud is one group.

    As in the original, `use_xyz` adds 3 to the first width in each of the caller's own lists.
    """

    def __init__(
        self,
        npoint: int | None,
        radii: list[Any],
        nsamples: list[Any],
        mlps: list[list[int]],
        bn: bool = True,
        use_xyz: bool = True,
    ) -> None:
        super().__init__()
        if not len(radii) == len(nsamples) == len(mlps):
            raise refusal(
                "PointnetSAModuleMSG",
                f"radii, nsamples and mlps have {len(radii)}, {len(nsamples)} and {len(mlps)} "
                "entries; each needs one for every scale",
            )
        self.npoint, self.groupers, self.mlps = npoint, nn.ModuleList(), nn.ModuleList()
        for radius, nsample, widths in zip(radii, nsamples, mlps, strict=True):
            if npoint is None:
                self.groupers.append(pointnet2_utils.GroupAll(use_xyz))
            else:
                self.groupers.append(pointnet2_utils.QueryAndGroup(radius, nsample, use_xyz))
            if use_xyz:
                widths[0] += 3
            self.mlps.append(build_shared_mlp(widths, bn))


class PointnetSAModule(PointnetSAModuleMSG):
    """Set abstraction at one scale."""

    def __init__(
        self,
        mlp: list[int],
        npoint: int | None = None,
        radius: float | None = None,
        nsample: int | None = None,
        bn: bool = True,
        use_xyz: bool = True,
    ) -> None:
        super().__init__(npoint, [radius], [nsample], [mlp], bn, use_xyz)


class PointnetFPModule(nn.Module):
    """Feature propagation: interpolate from the three nearest known points, then apply an MLP."""

    def __init__(self, mlp: list[int], bn: bool = True) -> None:
        super().__init__()
        self.mlp = build_shared_mlp(mlp, bn)

    def forward(
        self,
        unknown: Tensor,
        known: Tensor | None,
        unknow_feats: Tensor | None,
        known_feats: Tensor,
    ) -> Tensor:
        if known is None:
            features = known_feats.expand(-1, -1, unknown.shape[1])
        else:
            distance, idx = pointnet2_utils.three_nn(unknown, known)
            # The ONNX exporter's optimiser would drop so small a term if it were a single number.
            closeness = 1 / (distance + distance.new_full((3,), 1e-8))
            weight = closeness / closeness.sum(2, keepdim=True)
            features = pointnet2_utils.three_interpolate(known_feats, idx, weight)
        if unknow_feats is not None:
            features = torch.cat([features, unknow_feats], 1)
        out: Tensor = self.mlp(features[..., None])
        return out.squeeze(3)
