"""The operators that are linear in their features. Each is the gradient of its own adjoint."""

from typing import Any

from torch import Tensor

from sureops.torch._backward import backward_kernel, fake_gradients, only
from sureops.torch._grouping.results import result_dtype, size
from sureops.torch._kernels import kernels
from sureops.torch._operator import Gradient, define, keep


def _fake_group(
    names: str,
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


class _GroupGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.names, features, index, points, _, ctx.widen = inputs
        ctx.rows, ctx.dims = size(points if features is None else features, 0), size(points, 1)
        keep(ctx, index)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        wanted = [ctx.needs_input_grad[i] for i in (1, 3, 4)]
        results = _ungroup(ctx.names, grads[0], *ctx.saved_tensors, ctx.rows, ctx.dims, wanted)
        features, points, centers = only(wanted, results)
        return None, features, None, points, centers

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        return group(ctx.names, tangents[1], *ctx.saved_tensors, *tangents[3:5], ctx.widen)


group = define(
    "_grouping(str names, Tensor? features, Tensor index, Tensor? points, Tensor? centers, "
    "bool widen) -> Tensor",
    lambda *args: kernels.grouping(*args, True),
    _fake_group,
    _GroupGradient,
)


def _ungrouped_shapes(grad: Tensor, rows: int, dims: int) -> list[tuple[int, int]]:
    return [(rows, grad.shape[2] - dims), (rows, dims), (grad.shape[0], dims)]


def _or_zeros(ctx: Any, grads: tuple[Tensor, ...]) -> list[Tensor]:
    """Replace the gradients of results that were not wanted."""
    return [
        grad if wanted else grad.new_zeros(shape)
        for grad, wanted, shape in zip(grads, ctx.wanted, ctx.shapes, strict=True)
    ]


class _UngroupGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.names, grad, index, ctx.rows, ctx.dims, ctx.wanted = inputs
        ctx.shapes = _ungrouped_shapes(grad, ctx.rows, ctx.dims)
        keep(ctx, index)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        features, points, centers = _or_zeros(ctx, grads)
        return None, group(ctx.names, features, *ctx.saved_tensors, points, centers, False)

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        return _ungroup(ctx.names, tangents[1], *ctx.saved_tensors, ctx.rows, ctx.dims, ctx.wanted)


_ungroup = define(
    "_grouping_backward(str names, Tensor grad, Tensor index, SymInt rows, SymInt dims, "
    "bool[] wanted) -> (Tensor, Tensor, Tensor)",
    backward_kernel(kernels.grouping_backward),
    lambda names, grad, index, rows, dims, wanted: fake_gradients(
        grad, wanted, *_ungrouped_shapes(grad, rows, dims)
    ),
    _UngroupGradient,
)


class _SubtractGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.names, _, features, index, ctx.widen = inputs
        ctx.rows = size(features, 0)
        keep(ctx, index)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        wanted = list(ctx.needs_input_grad[1:3])
        results = _unsubtract(ctx.names, grads[0], *ctx.saved_tensors, ctx.rows, wanted)
        return None, *only(wanted, results)

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        return subtract(ctx.names, *tangents[1:3], *ctx.saved_tensors, ctx.widen)


subtract = define(
    "_subtraction(str names, Tensor centers, Tensor features, Tensor index, bool widen) -> Tensor",
    lambda *args: kernels.subtraction(*args, True),
    lambda names, centers, features, index, widen: index.new_empty(
        (size(index, 0), size(index, 1), size(features, 1)),
        dtype=result_dtype(widen, centers, features),
    ),
    _SubtractGradient,
)


def _unsubtracted_shapes(grad: Tensor, rows: int) -> list[tuple[int, int]]:
    return [(grad.shape[0], grad.shape[2]), (rows, grad.shape[2])]


class _UnsubtractGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.names, grad, index, ctx.rows, ctx.wanted = inputs
        ctx.shapes = _unsubtracted_shapes(grad, ctx.rows)
        keep(ctx, index)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return None, subtract(ctx.names, *_or_zeros(ctx, grads), *ctx.saved_tensors, False)

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        return _unsubtract(ctx.names, tangents[1], *ctx.saved_tensors, ctx.rows, ctx.wanted)


_unsubtract = define(
    "_subtraction_backward(str names, Tensor grad, Tensor index, SymInt rows, bool[] wanted) "
    "-> (Tensor, Tensor)",
    backward_kernel(kernels.subtraction_backward),
    lambda names, grad, index, rows, wanted: fake_gradients(
        grad, wanted, *_unsubtracted_shapes(grad, rows)
    ),
    _UnsubtractGradient,
)


class _InterpolateGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.names, features, index, distances, ctx.power, ctx.widen = inputs
        ctx.rows = size(features, 0)
        keep(ctx, index, distances)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return None, _spread(ctx.names, grads[0], *ctx.saved_tensors, ctx.power, ctx.rows)

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        return interpolate(ctx.names, tangents[1], *ctx.saved_tensors, ctx.power, ctx.widen)


interpolate = define(
    "_interpolation(str names, Tensor features, Tensor index, Tensor distances, float power, "
    "bool widen) -> Tensor",
    lambda *args: kernels.interpolation(*args, True),
    lambda names, features, index, distances, power, widen: index.new_empty(
        (size(index, 0), size(features, 1)), dtype=result_dtype(widen, features)
    ),
    _InterpolateGradient,
)


class _SpreadGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.names, _, index, distances, ctx.power, ctx.rows = inputs
        keep(ctx, index, distances)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return None, interpolate(ctx.names, grads[0], *ctx.saved_tensors, ctx.power, False)

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        return _spread(ctx.names, tangents[1], *ctx.saved_tensors, ctx.power, ctx.rows)


_spread = define(
    "_interpolation_backward(str names, Tensor grad, Tensor index, Tensor distances, float power, "
    "SymInt rows) -> Tensor",
    lambda *args: kernels.interpolation_backward(*args, True),
    lambda names, grad, index, distances, power, rows: grad.new_empty((rows, grad.shape[1])),
    _SpreadGradient,
)
