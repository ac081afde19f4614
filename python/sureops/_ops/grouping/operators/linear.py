"""The operators that are linear in their features. Each is the gradient of its own adjoint."""

from collections.abc import Sequence

from torch import Size, Tensor

from sureops._torch.autograd import Derivatives
from sureops._torch.fakes import size
from sureops._torch.operator import define

from .dtypes import result_dtype

Gradients = dict[str, Tensor]
Shapes = list[tuple[int, int]]


def _or_zeros(grads: Sequence[Tensor], wanted: list[bool], shapes: Shapes) -> list[Tensor]:
    """Replace the gradients of results that were skipped."""
    parts = zip(grads, wanted, shapes, strict=True)
    return [grad if was_wanted else grad.new_zeros(shape) for grad, was_wanted, shape in parts]


def _fake_grouping(
    features: Tensor | None,
    index: Tensor,
    points: Tensor | None,
    centers: Tensor | None,
    widen: bool,
) -> Tensor:
    shape = size(index, 0), size(index, 1), size(points, 1) + size(features, 1)
    if features is not None and points is None and not widen:
        return features.new_empty(shape)
    return index.new_empty(shape, dtype=result_dtype(True, index, features, points, centers))


def _grouping_backward(
    names: str,
    grad_out: Tensor,
    index: Tensor,
    features_shape: Size | None,
    points_shape: Size | None,
    needs: dict[str, bool],
) -> Gradients:
    rows, dims = (0, 0) if points_shape is None else points_shape
    grad_features, grad_points, grad_centers = grouping_backward(
        names,
        grad_out,
        index,
        rows=rows if features_shape is None else features_shape[0],
        dims=dims,
        grad_features=needs["features"],
        grad_points=needs["points"],
        grad_centers=needs["centers"],
    )
    return {"features": grad_features, "points": grad_points, "centers": grad_centers}


def _grouping_jvp(
    names: str,
    tangent_features: Tensor | None,
    index: Tensor,
    tangent_points: Tensor | None,
    tangent_centers: Tensor | None,
    widen: bool,
) -> Tensor:
    return grouping(names, tangent_features, index, tangent_points, tangent_centers, widen)


def _ungrouped_shapes(grad_shape: Size, rows: int, dims: int) -> Shapes:
    return [(rows, grad_shape[2] - dims), (rows, dims), (grad_shape[0], dims)]


def _grouping_double_backward(
    names: str,
    grad_shape: Size,
    index: Tensor,
    rows: int,
    dims: int,
    wanted: list[bool],
    grad_grad_features: Tensor,
    grad_grad_points: Tensor,
    grad_grad_centers: Tensor,
) -> Gradients:
    grads = grad_grad_features, grad_grad_points, grad_grad_centers
    features, points, centers = _or_zeros(grads, wanted, _ungrouped_shapes(grad_shape, rows, dims))
    return {"grad": grouping(names, features, index, points, centers)}


def _grouping_backward_jvp(
    names: str, tangent_grad: Tensor, index: Tensor, rows: int, dims: int, wanted: list[bool]
) -> tuple[Tensor | None, ...]:
    return grouping_backward(names, tangent_grad, index, rows, dims, *wanted)


grouping = define("grouping", _fake_grouping, Derivatives(_grouping_backward, _grouping_jvp))
grouping_backward = define(
    "grouping_backward",
    lambda grad, rows, dims: map(grad.new_empty, _ungrouped_shapes(grad.shape, rows, dims)),
    Derivatives(_grouping_double_backward, _grouping_backward_jvp),
    optional_results=True,
)


def _fake_subtraction(centers: Tensor, features: Tensor, index: Tensor, widen: bool) -> Tensor:
    shape = size(index, 0), size(index, 1), size(features, 1)
    return index.new_empty(shape, dtype=result_dtype(widen, centers, features))


def _subtraction_backward(
    names: str, grad_out: Tensor, index: Tensor, features_shape: Size, needs: dict[str, bool]
) -> Gradients:
    grad_centers, grad_features = subtraction_backward(
        names,
        grad_out,
        index,
        rows=features_shape[0],
        grad_centers=needs["centers"],
        grad_features=needs["features"],
    )
    return {"centers": grad_centers, "features": grad_features}


def _subtraction_jvp(
    names: str, tangent_centers: Tensor, tangent_features: Tensor, index: Tensor, widen: bool
) -> Tensor:
    return subtraction(names, tangent_centers, tangent_features, index, widen)


def _unsubtracted_shapes(grad_shape: Size, rows: int) -> Shapes:
    return [(grad_shape[0], grad_shape[2]), (rows, grad_shape[2])]


def _subtraction_double_backward(
    names: str,
    grad_shape: Size,
    index: Tensor,
    rows: int,
    wanted: list[bool],
    grad_grad_centers: Tensor,
    grad_grad_features: Tensor,
) -> Gradients:
    grads = grad_grad_centers, grad_grad_features
    centers, features = _or_zeros(grads, wanted, _unsubtracted_shapes(grad_shape, rows))
    return {"grad": subtraction(names, centers, features, index)}


def _subtraction_backward_jvp(
    names: str, tangent_grad: Tensor, index: Tensor, rows: int, wanted: list[bool]
) -> tuple[Tensor | None, ...]:
    return subtraction_backward(names, tangent_grad, index, rows, *wanted)


subtraction = define(
    "subtraction", _fake_subtraction, Derivatives(_subtraction_backward, _subtraction_jvp)
)
subtraction_backward = define(
    "subtraction_backward",
    lambda grad, rows: map(grad.new_empty, _unsubtracted_shapes(grad.shape, rows)),
    Derivatives(_subtraction_double_backward, _subtraction_backward_jvp),
    optional_results=True,
)


def _fake_interpolation(features: Tensor, index: Tensor, widen: bool) -> Tensor:
    return index.new_empty((size(index, 0), size(features, 1)), dtype=result_dtype(widen, features))


def _interpolation_backward(
    names: str,
    grad_out: Tensor,
    index: Tensor,
    distances: Tensor,
    power: float,
    features_shape: Size,
) -> Gradients:
    rows = features_shape[0]
    return {"features": interpolation_backward(names, grad_out, index, distances, power, rows)}


def _interpolation_jvp(
    names: str,
    tangent_features: Tensor,
    index: Tensor,
    distances: Tensor,
    power: float,
    widen: bool,
) -> Tensor:
    return interpolation(names, tangent_features, index, distances, power, widen)


def _interpolation_double_backward(
    names: str, grad_grad_features: Tensor, index: Tensor, distances: Tensor, power: float
) -> Gradients:
    return {"grad": interpolation(names, grad_grad_features, index, distances, power)}


def _interpolation_backward_jvp(
    names: str, tangent_grad: Tensor, index: Tensor, distances: Tensor, power: float, rows: int
) -> Tensor:
    return interpolation_backward(names, tangent_grad, index, distances, power, rows)


interpolation = define(
    "interpolation", _fake_interpolation, Derivatives(_interpolation_backward, _interpolation_jvp)
)
interpolation_backward = define(
    "interpolation_backward",
    lambda grad, rows: grad.new_empty((rows, grad.shape[1])),
    Derivatives(_interpolation_double_backward, _interpolation_backward_jvp),
)
