"""The gathers from a batch of clouds. Each is linear, and the gradient of its own adjoint."""

from torch import Size, Tensor

from sureops._torch.autograd import Derivatives
from sureops._torch.fakes import size
from sureops._torch.operator import define

from .dtypes import result_dtype

Gradients = dict[str, Tensor]


def _fake_points(features: Tensor, index: Tensor, weight: Tensor | None, widen: bool) -> Tensor:
    shape = size(features, 0), size(features, 1), *index.shape[1 : 3 if weight is None else 2]
    return index.new_empty(shape, dtype=result_dtype(widen, features, weight))


def _fake_points_backward(grad: Tensor, weight: Tensor | None, points: int, widen: bool) -> Tensor:
    return grad.new_empty((*grad.shape[:2], points), dtype=result_dtype(widen, grad, weight))


def _points_backward(
    names: str,
    grad_out: Tensor,
    index: Tensor,
    weight: Tensor | None,
    features_shape: Size,
    needs: dict[str, bool],
) -> Gradients:
    """The weights are constants. PointNet++ gives them zeros, if they ask."""
    grads = {}
    if weight is not None:
        if needs["weight"]:
            grads["weight"] = weight.new_zeros(weight.shape)
        weight = weight.detach()
    grads["features"] = gather_points_backward(names, grad_out, index, weight, features_shape[2])
    return grads


def _points_jvp(
    names: str, tangent_features: Tensor, index: Tensor, weight: Tensor | None, widen: bool
) -> Tensor:
    return gather_points(names, tangent_features, index, weight, widen)


def _points_double_backward(
    names: str, grad_grad_features: Tensor, index: Tensor, weight: Tensor | None
) -> Gradients:
    return {"grad": gather_points(names, grad_grad_features, index, weight)}


def _points_backward_jvp(
    names: str, tangent_grad: Tensor, index: Tensor, weight: Tensor | None, points: int, widen: bool
) -> Tensor:
    return gather_points_backward(names, tangent_grad, index, weight, points, widen)


gather_points = define("gather_points", _fake_points, Derivatives(_points_backward, _points_jvp))
gather_points_backward = define(
    "gather_points_backward",
    _fake_points_backward,
    Derivatives(_points_double_backward, _points_backward_jvp),
)


def _fake_rows(features: Tensor, index: Tensor, widen: bool) -> Tensor:
    shape = *index.shape, *features.shape[-1:]
    return index.new_empty(shape, dtype=result_dtype(widen, features))


def _fake_rows_backward(grad: Tensor, lengths: Tensor | None, points: int, widen: bool) -> Tensor:
    shape = *grad.shape[: 1 if lengths is None else 0], points, *grad.shape[-1:]
    return grad.new_empty(shape, dtype=result_dtype(widen, grad))


def _rows_backward(
    names: str,
    grad_out: Tensor,
    index: Tensor,
    lengths: Tensor | None,
    index_lengths: Tensor | None,
    features_shape: Size,
) -> Gradients:
    points = features_shape[-2]
    return {
        "features": gather_rows_backward(names, grad_out, index, lengths, index_lengths, points)
    }


def _rows_jvp(
    names: str,
    tangent_features: Tensor,
    index: Tensor,
    lengths: Tensor | None,
    index_lengths: Tensor | None,
    widen: bool,
) -> Tensor:
    return gather_rows(names, tangent_features, index, lengths, index_lengths, widen)


def _rows_double_backward(
    names: str,
    grad_grad_features: Tensor,
    index: Tensor,
    lengths: Tensor | None,
    index_lengths: Tensor | None,
) -> Gradients:
    return {"grad": gather_rows(names, grad_grad_features, index, lengths, index_lengths)}


def _rows_backward_jvp(
    names: str,
    tangent_grad: Tensor,
    index: Tensor,
    lengths: Tensor | None,
    index_lengths: Tensor | None,
    points: int,
    widen: bool,
) -> Tensor:
    return gather_rows_backward(names, tangent_grad, index, lengths, index_lengths, points, widen)


gather_rows = define("gather_rows", _fake_rows, Derivatives(_rows_backward, _rows_jvp))
gather_rows_backward = define(
    "gather_rows_backward",
    _fake_rows_backward,
    Derivatives(_rows_double_backward, _rows_backward_jvp),
)
