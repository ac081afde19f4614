"""`pointnet2_batch_cuda` and `pointnet2_cuda`, which fill tensors that their callers made.

`temp` is scratch memory, which is not used.
"""

from torch import Tensor

from sureops._ops.grouping.operators import gather_points
from sureops.compat import _pointnet2
from sureops.compat._arguments import check_sizes
from sureops.compat._out_parameters import compute_into, deliver

__all__ = [
    "ball_query_wrapper",
    "farthest_point_sampling_wrapper",
    "furthest_point_sampling_wrapper",
    "gather_points_grad_wrapper",
    "gather_points_wrapper",
    "group_points_grad_wrapper",
    "group_points_wrapper",
    "three_interpolate_grad_wrapper",
    "three_interpolate_wrapper",
    "three_nn_wrapper",
]


def farthest_point_sampling_wrapper(
    b: int, n: int, m: int, points: Tensor, temp: Tensor, idx: Tensor
) -> int:
    function = "farthest_point_sampling_wrapper"
    check_sizes(function, "points", points, b=b, n=n, d=3)
    deliver(
        function, idx=(idx, _pointnet2.sample(function, "points", points, m, skip_origin=False))
    )
    return 1


furthest_point_sampling_wrapper = farthest_point_sampling_wrapper


def _gather(function: str, points: Tensor, idx: Tensor, weight: Tensor | None, out: Tensor) -> None:
    names = f"{function} {_pointnet2.GATHER_NAMES}"
    compute_into(gather_points, names, points, idx, weight, True, out=out)


def _add_gradient(
    function: str, grad_out: Tensor, idx: Tensor, weight: Tensor | None, n: int, grad: Tensor
) -> None:
    found = _pointnet2.gather_gradient(function, grad_out, idx, weight, n)
    deliver(function, ["grad_points"], grad_points=(grad, found))


def gather_points_wrapper(
    b: int, c: int, n: int, m: int, points: Tensor, idx: Tensor, out: Tensor
) -> int:
    function = "gather_points_wrapper"
    points = check_sizes(function, "points", points, b=b, c=c, n=n)
    _gather(function, points, check_sizes(function, "idx", idx, b=b, m=m), None, out)
    return 1


def gather_points_grad_wrapper(
    b: int, c: int, n: int, m: int, grad_out: Tensor, idx: Tensor, grad_points: Tensor
) -> int:
    function = "gather_points_grad_wrapper"
    check_sizes(function, "grad_out", grad_out, b=b, c=c, m=m)
    _add_gradient(function, grad_out, idx, None, n, grad_points)
    return 1


def group_points_wrapper(
    b: int, c: int, n: int, m: int, k: int, points: Tensor, idx: Tensor, out: Tensor
) -> int:
    function = "group_points_wrapper"
    points = check_sizes(function, "points", points, b=b, c=c, n=n)
    _gather(function, points, check_sizes(function, "idx", idx, b=b, m=m, k=k), None, out)
    return 1


def group_points_grad_wrapper(
    b: int, c: int, n: int, m: int, k: int, grad_out: Tensor, idx: Tensor, grad_points: Tensor
) -> int:
    function = "group_points_grad_wrapper"
    check_sizes(function, "grad_out", grad_out, b=b, c=c, m=m, k=k)
    _add_gradient(function, grad_out, idx, None, n, grad_points)
    return 1


def three_interpolate_wrapper(
    b: int, c: int, n: int, m: int, points: Tensor, idx: Tensor, weight: Tensor, out: Tensor
) -> None:
    function = "three_interpolate_wrapper"
    points = check_sizes(function, "points", points, b=b, c=c, n=n)
    _gather(function, points, idx, check_sizes(function, "weight", weight, b=b, m=m, k=3), out)


def three_interpolate_grad_wrapper(
    b: int,
    c: int,
    m: int,
    n: int,
    grad_out: Tensor,
    idx: Tensor,
    weight: Tensor,
    grad_points: Tensor,
) -> None:
    function = "three_interpolate_grad_wrapper"
    check_sizes(function, "grad_out", grad_out, b=b, c=c, m=m)
    check_sizes(function, "weight", weight, b=b, m=m, k=3)
    _add_gradient(function, grad_out, idx, weight, n, grad_points)


def three_nn_wrapper(
    b: int, m: int, n: int, unknown: Tensor, known: Tensor, dist2: Tensor, idx: Tensor
) -> None:
    function = "three_nn_wrapper"
    check_sizes(function, "unknown", unknown, b=b, m=m, d=3)
    check_sizes(function, "known", known, b=b, n=n, d=3)
    distances, indices = _pointnet2.three_nearest(function, unknown, known)
    deliver(function, dist2=(dist2, distances), idx=(idx, indices))


def ball_query_wrapper(
    b: int, n: int, m: int, radius: float, nsample: int, new_xyz: Tensor, xyz: Tensor, idx: Tensor
) -> int:
    function = "ball_query_wrapper"
    check_sizes(function, "new_xyz", new_xyz, b=b, m=m, d=3)
    check_sizes(function, "xyz", xyz, b=b, n=n, d=3)
    deliver(function, idx=(idx, _pointnet2.ball(function, new_xyz, xyz, radius, nsample)))
    return 1
