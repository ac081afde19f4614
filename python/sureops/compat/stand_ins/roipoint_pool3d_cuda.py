"""OpenPCDet's point cloud region pooling."""

from torch import Tensor

from sureops._ops.boxes3d.operators import roipoint_pool3d
from sureops.compat._arguments import check_axes
from sureops.compat._box_extensions import MARGIN
from sureops.compat._out_parameters import compute_into

__all__ = ["forward"]

_NAMES = (
    "roipoint_pool3d_cuda.forward points=xyz boxes=boxes3d features=pts_feature "
    "pooled=pooled_features empty=pooled_empty_flag num_samples=pooled_features.shape[2]"
)


def forward(
    xyz: Tensor,
    boxes3d: Tensor,
    pts_feature: Tensor,
    pooled_features: Tensor,
    pooled_empty_flag: Tensor,
) -> int:
    check_axes(_NAMES, "xyz", xyz, "B", "P", 3)
    check_axes(_NAMES, "pooled_features", pooled_features, "B", "N", "S", "3 + C")
    check_axes(_NAMES, "pooled_empty_flag", pooled_empty_flag, "B", "N")
    arguments = xyz, pts_feature, boxes3d, pooled_features.shape[2], MARGIN
    compute_into(
        roipoint_pool3d,
        _NAMES,
        *arguments,
        converts=True,
        pooled=pooled_features,
        empty=pooled_empty_flag,
    )
    return 1
