"""The extension of the first Point Transformer, which fills tensors that its caller made.

Offsets are the cumulative ends of the clouds, and indices are rows of the whole batch.
"""

from typing import Any

from torch import Tensor

from sureops._errors import refusal
from sureops._ops.grouping.operators import attention, linear
from sureops._ops.neighbors.operators import knn_points, radius_points
from sureops._torch.modes import is_eager
from sureops.compat import _weighted_rows
from sureops.compat._arguments import check_rank, check_sizes, widened
from sureops.compat._offsets import farthest_points, lengths_of, search_arguments, search_on_gpu
from sureops.compat._out_parameters import compute_into, deliver

__all__ = [
    "aggregation_backward_cuda",
    "aggregation_forward_cuda",
    "ballquery_cuda",
    "furthestsampling_cuda",
    "grouping_backward_cuda",
    "grouping_forward_cuda",
    "interpolation_backward_cuda",
    "interpolation_forward_cuda",
    "knnquery_cuda",
    "subtraction_backward_cuda",
    "subtraction_forward_cuda",
]

_NAMES = "features=input index=idx grad=grad_output"


def furthestsampling_cuda(
    b: int, n_max: Any, xyz: Tensor, offset: Tensor, new_offset: Tensor, tmp: Tensor, idx: Tensor
) -> None:
    function = "furthestsampling_cuda"
    check_sizes(function, "offset", offset, b=b)
    deliver(function, idx=(idx, farthest_points(function, xyz, offset, new_offset)))


def _stacks(
    function: str, xyz: Tensor, offset: Tensor, new_xyz: Tensor, new_offset: Tensor
) -> tuple[str, Tensor, Tensor, Tensor, Tensor]:
    """Return the first arguments of a search."""
    x, y, ptr, new_ptr = search_arguments(function, xyz, offset, new_xyz, new_offset)
    names = f"{function} x=xyz y=new_xyz k=nsample r=radius"
    return names, x.detach(), y.detach(), lengths_of(ptr), lengths_of(new_ptr)


def knnquery_cuda(
    m: int,
    nsample: int,
    xyz: Tensor,
    new_xyz: Tensor,
    offset: Tensor,
    new_offset: Tensor,
    idx: Tensor,
    dist2: Tensor,
) -> None:
    """A small cloud pads with its first row, at a squared distance of 1e10."""
    function = "knnquery_cuda"
    check_sizes(function, "new_xyz", new_xyz, m=m, d=3)
    clouds, slots = (
        (xyz, offset, new_xyz, new_offset),
        {"k": nsample, "fill": "start", "padding": 1e10},
    )
    if found := search_on_gpu(f"{function} k=nsample", *clouds, kind="knn", squared=True, **slots):
        rows, distances = found
    else:
        distances, rows = knn_points(
            *_stacks(function, *clouds), norm=2, batch_wide=True, int32=True, **slots
        )
    deliver(function, idx=(idx, rows), dist2=(dist2, distances))


def ballquery_cuda(
    m: int,
    radius: float,
    nsample: int,
    xyz: Tensor,
    new_xyz: Tensor,
    offset: Tensor,
    new_offset: Tensor,
    idx: Tensor,
) -> int:
    function = "ballquery_cuda"
    check_sizes(function, "new_xyz", new_xyz, m=m, d=3)
    clouds, slots = (
        (xyz, offset, new_xyz, new_offset),
        {"k": nsample, "r": radius, "fill": "repeat"},
    )
    if found := search_on_gpu(f"{function} k=nsample r=radius", *clouds, kind="radius", **slots):
        rows = found[0]
    else:
        _, rows = radius_points(
            *_stacks(function, *clouds), batch_wide=True, int32=True, distance=False, **slots
        )
    deliver(function, idx=(idx, rows))
    return 1


def _index(function: str, idx: Tensor, m: int, k: int) -> Tensor:
    """The kernels take -1 as padding, which this extension lacks. A GPU would wait to be asked."""
    check_sizes(function, "idx", idx, m=m, nsample=k)
    is_readable = idx.is_cpu and is_eager((idx,))
    if is_readable and idx.numel() and not idx.is_floating_point() and idx.min() < 0:
        raise refusal(function, f"idx holds {int(idx.min())}; a row must be at least 0")
    return idx


def _table(function: str, name: str, value: Tensor, c: int) -> Tensor:
    return check_sizes(function, name, value, n=check_rank(function, name, value, 2).shape[0], c=c)


def grouping_forward_cuda(
    m: int, nsample: int, c: int, input: Tensor, idx: Tensor, output: Tensor
) -> None:
    function = "grouping_forward_cuda"
    features, index = _table(function, "input", input, c), _index(function, idx, m, nsample)
    names = f"{function} {_NAMES} out=output"
    compute_into(linear.grouping, names, features, index, None, None, True, out=output)


def grouping_backward_cuda(
    m: int, nsample: int, c: int, grad_output: Tensor, idx: Tensor, grad_input: Tensor
) -> None:
    function = "grouping_backward_cuda"
    grad, _, _ = linear.grouping_backward(
        f"{function} {_NAMES}",
        *widened(check_sizes(function, "grad_output", grad_output, m=m, nsample=nsample, c=c)),
        _index(function, idx, m, nsample),
        rows=len(_table(function, "grad_input", grad_input, c)),
        dims=0,
        grad_points=False,
        grad_centers=False,
    )
    deliver(function, ["grad_input"], grad_input=(grad_input, grad))


def interpolation_forward_cuda(
    m: int, c: int, k: int, input: Tensor, idx: Tensor, weight: Tensor, output: Tensor
) -> None:
    function = "interpolation_forward_cuda"
    found = _weighted_rows.interpolate(
        f"{function} {_NAMES}",
        _table(function, "input", input, c),
        _index(function, idx, m, k),
        check_sizes(function, "weight", weight, m=m, k=k),
    )
    deliver(function, ["output"], output=(output, found))


def interpolation_backward_cuda(
    m: int, c: int, k: int, grad_output: Tensor, idx: Tensor, weight: Tensor, grad_input: Tensor
) -> None:
    function = "interpolation_backward_cuda"
    grad = _weighted_rows.gradient(
        f"{function} features=grad_input index=idx grad=grad_output",
        check_sizes(function, "grad_output", grad_output, m=m, c=c),
        _index(function, idx, m, k),
        check_sizes(function, "weight", weight, m=m, k=k),
        _table(function, "grad_input", grad_input, c),
    )
    deliver(function, ["grad_input"], grad_input=(grad_input, grad))


def subtraction_forward_cuda(
    m: int, nsample: int, c: int, input1: Tensor, input2: Tensor, idx: Tensor, output: Tensor
) -> None:
    function = "subtraction_forward_cuda"
    names = f"{function} centers=input1 features=input2 index=idx out=output"
    centers = check_sizes(function, "input1", input1, m=m, c=c)
    features, index = _table(function, "input2", input2, c), _index(function, idx, m, nsample)
    compute_into(linear.subtraction, names, centers, features, index, True, out=output)


def subtraction_backward_cuda(
    m: int,
    nsample: int,
    c: int,
    idx: Tensor,
    grad_output: Tensor,
    grad_input1: Tensor,
    grad_input2: Tensor,
) -> None:
    function = "subtraction_backward_cuda"
    grad1, grad2 = linear.subtraction_backward(
        f"{function} {_NAMES}",
        *widened(check_sizes(function, "grad_output", grad_output, m=m, nsample=nsample, c=c)),
        _index(function, idx, m, nsample),
        rows=len(_table(function, "grad_input2", grad_input2, c)),
    )
    targets = {"grad_input1": (grad_input1, grad1), "grad_input2": (grad_input2, grad2)}
    deliver(function, targets, **targets)


def _attention_inputs(
    function: str, sizes: tuple[int, ...], input: Tensor, position: Tensor, weight: Tensor
) -> list[Tensor]:
    m, nsample, c, w_c = sizes
    return [
        _table(function, "input", input, c),
        check_sizes(function, "position", position, m=m, nsample=nsample, c=c),
        check_sizes(function, "weight", weight, m=m, nsample=nsample, w_c=w_c),
    ]


def aggregation_forward_cuda(
    m: int,
    nsample: int,
    c: int,
    w_c: int,
    input: Tensor,
    position: Tensor,
    weight: Tensor,
    idx: Tensor,
    output: Tensor,
) -> None:
    function = "aggregation_forward_cuda"
    inputs = _attention_inputs(function, (m, nsample, c, w_c), input, position, weight)
    index = _index(function, idx, m, nsample)
    found = attention.aggregation(f"{function} {_NAMES}", *inputs, index, widen=True)
    deliver(function, ["output"], output=(output, found))


def aggregation_backward_cuda(
    m: int,
    nsample: int,
    c: int,
    w_c: int,
    input: Tensor,
    position: Tensor,
    weight: Tensor,
    idx: Tensor,
    grad_output: Tensor,
    grad_input: Tensor,
    grad_position: Tensor,
    grad_weight: Tensor,
) -> None:
    """`grad_position` is overwritten, and the other two are added to."""
    function = "aggregation_backward_cuda"
    tensors = widened(
        check_sizes(function, "grad_output", grad_output, m=m, c=c),
        *_attention_inputs(function, (m, nsample, c, w_c), input, position, weight),
    )
    index = _index(function, idx, m, nsample)
    grads = attention.aggregation_backward(f"{function} {_NAMES}", *tensors, index)
    deliver(
        function,
        ["grad_input", "grad_weight"],
        grad_input=(grad_input, grads[0]),
        grad_position=(grad_position, grads[1]),
        grad_weight=(grad_weight, grads[2]),
    )
