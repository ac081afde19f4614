"""OpenPCDet's PointNet++ for clouds that follow each other, with a count of rows for each."""

from math import inf

from torch import Tensor

from sureops._errors import refusal
from sureops._ops.grouping.operators.points import gather_rows, gather_rows_backward
from sureops._ops.neighbors.operators import knn_points, radius_points
from sureops._ops.sampling.operators import fps_by_count, fps_points
from sureops._torch.modes import is_eager
from sureops.compat import _weighted_rows
from sureops.compat._arguments import check_coordinates, check_rank, check_sizes
from sureops.compat._missing import not_provided
from sureops.compat._offsets import boundaries
from sureops.compat._out_parameters import compute_into, deliver
from sureops.compat.stand_ins.pointnet2_batch_cuda import (
    farthest_point_sampling_wrapper,
    furthest_point_sampling_wrapper,
)

__all__ = [
    "ball_query_wrapper",
    "farthest_point_sampling_wrapper",
    "furthest_point_sampling_wrapper",
    "group_points_grad_wrapper",
    "group_points_wrapper",
    "query_stacked_local_neighbor_idxs_wrapper_stack",
    "query_three_nn_by_stacked_local_idxs_wrapper_stack",
    "stack_farthest_point_sampling_wrapper",
    "three_interpolate_grad_wrapper",
    "three_interpolate_wrapper",
    "three_nn_wrapper",
    "vector_pool_grad_wrapper",
    "vector_pool_wrapper",
    "voxel_query_wrapper",
]

_GROUP_NAMES = "index=idx lengths=features_batch_cnt index_lengths=idx_batch_cnt grad=grad_out"


def ball_query_wrapper(
    b: int,
    m: int,
    radius: float,
    nsample: int,
    new_xyz: Tensor,
    new_xyz_batch_cnt: Tensor,
    xyz: Tensor,
    xyz_batch_cnt: Tensor,
    idx: Tensor,
) -> int:
    """An empty ball is [-1, 0, 0, ...]."""
    function = "ball_query_wrapper"
    _, found = radius_points(
        f"{function} x=xyz y=new_xyz lengths_x=xyz_batch_cnt lengths_y=new_xyz_batch_cnt "
        "r=radius k=nsample",
        check_coordinates(function, "xyz", xyz).detach(),
        check_sizes(function, "new_xyz", new_xyz, M=m, d=3),
        check_sizes(function, "xyz_batch_cnt", xyz_batch_cnt, B=b),
        check_sizes(function, "new_xyz_batch_cnt", new_xyz_batch_cnt, B=b),
        k=nsample,
        r=radius,
        fill="mark",
        int32=True,
        distance=False,
    )
    deliver(function, idx=(idx, found))
    return 1


def group_points_wrapper(
    b: int,
    m: int,
    c: int,
    nsample: int,
    features: Tensor,
    features_batch_cnt: Tensor,
    idx: Tensor,
    idx_batch_cnt: Tensor,
    out: Tensor,
) -> int:
    function = "group_points_wrapper"
    rows = check_rank(function, "features", features, 2).shape[0]
    names = f"{function} {_GROUP_NAMES}"
    target = check_sizes(function, "out", out, M=m, C=c, nsample=nsample)
    arguments = (
        check_sizes(function, "features", features, N=rows, C=c),
        check_sizes(function, "idx", idx, M=m, nsample=nsample),
        check_sizes(function, "features_batch_cnt", features_batch_cnt, B=b),
        idx_batch_cnt,
        True,
    )
    if is_eager((out,)):
        compute_into(gather_rows, names, *arguments, out=target.mT)
    else:  # The older ONNX exporter loses a write to a view.
        deliver(names, out=(out, gather_rows(names, *arguments).transpose(1, 2)))
    return 1


def group_points_grad_wrapper(
    b: int,
    m: int,
    c: int,
    n: int,
    nsample: int,
    grad_out: Tensor,
    idx: Tensor,
    idx_batch_cnt: Tensor,
    features_batch_cnt: Tensor,
    grad_features: Tensor,
) -> int:
    function = "group_points_grad_wrapper"
    found = gather_rows_backward(
        f"{function} {_GROUP_NAMES} features=grad_features points=N",
        check_sizes(function, "grad_out", grad_out, M=m, C=c, nsample=nsample).mT,
        check_sizes(function, "idx", idx, M=m, nsample=nsample),
        check_sizes(function, "features_batch_cnt", features_batch_cnt, B=b),
        idx_batch_cnt,
        points=n,
        widen=True,
    )
    deliver(function, ["grad_features"], grad_features=(grad_features, found))
    return 1


def stack_farthest_point_sampling_wrapper(
    points: Tensor, temp: Tensor, xyz_batch_cnt: Tensor, idx: Tensor, num_sampled_points: Tensor
) -> int:
    """`idx` gets rows of the whole batch."""
    function = "stack_farthest_point_sampling_wrapper"
    counts = check_rank(function, "num_sampled_points", num_sampled_points, 1)
    if counts.is_floating_point():
        raise refusal(function, f"num_sampled_points has dtype {counts.dtype}; expected integers")
    names = f"{function} lengths=xyz_batch_cnt count=num_sampled_points"
    points = check_coordinates(function, "points", points).detach()
    lengths = check_rank(function, "xyz_batch_cnt", xyz_batch_cnt, 1)
    if is_eager((counts,)):
        rows = fps_points(
            names, points, lengths, counts.tolist(), repeat=True, batch_wide=True, int32=True
        )
        samples = rows[rows >= 0]
    else:  # A list would freeze the counts.
        ptr = boundaries(function, "", lengths.cumsum(0), None)
        samples = fps_by_count(names, points, ptr, counts, as_int32=True)
    deliver(function, idx=(idx, samples))
    return 1


def three_nn_wrapper(
    unknown: Tensor,
    unknown_batch_cnt: Tensor,
    known: Tensor,
    known_batch_cnt: Tensor,
    dist2: Tensor,
    idx: Tensor,
) -> None:
    """`idx` gets rows of the whole batch."""
    function = "three_nn_wrapper"
    distances, rows = knn_points(
        f"{function} x=known y=unknown lengths_x=known_batch_cnt lengths_y=unknown_batch_cnt",
        check_coordinates(function, "known", known).detach(),
        check_coordinates(function, "unknown", unknown).detach(),
        check_rank(function, "known_batch_cnt", known_batch_cnt, 1),
        check_rank(function, "unknown_batch_cnt", unknown_batch_cnt, 1),
        k=3,
        norm=2,
        fill="start",
        padding=inf,
        batch_wide=True,
        int32=True,
    )
    deliver(function, dist2=(dist2, distances), idx=(idx, rows))


def three_interpolate_wrapper(features: Tensor, idx: Tensor, weight: Tensor, out: Tensor) -> None:
    function = "three_interpolate_wrapper"
    check_rank(function, "features", features, 2)
    check_rank(function, "weight", weight, 2)
    found = _weighted_rows.interpolate(f"{function} index=idx", features, idx, weight)
    deliver(function, out=(out, found))


def three_interpolate_grad_wrapper(
    grad_out: Tensor, idx: Tensor, weight: Tensor, grad_features: Tensor
) -> None:
    function = "three_interpolate_grad_wrapper"
    tables = {"grad_out": grad_out, "weight": weight, "grad_features": grad_features}
    for name, value in tables.items():
        check_rank(function, name, value, 2)
    names = f"{function} index=idx grad=grad_out features=grad_features"
    found = _weighted_rows.gradient(names, grad_out, idx, weight, grad_features)
    deliver(function, ["grad_features"], grad_features=(grad_features, found))


def _missing(name: str) -> not_provided:
    return not_provided(f"pointnet2_stack_cuda.{name}")


voxel_query_wrapper = _missing("voxel_query_wrapper")
vector_pool_wrapper = _missing("vector_pool_wrapper")
vector_pool_grad_wrapper = _missing("vector_pool_grad_wrapper")
query_stacked_local_neighbor_idxs_wrapper_stack = _missing(
    "query_stacked_local_neighbor_idxs_wrapper_stack"
)
query_three_nn_by_stacked_local_idxs_wrapper_stack = _missing(
    "query_three_nn_by_stacked_local_idxs_wrapper_stack"
)
