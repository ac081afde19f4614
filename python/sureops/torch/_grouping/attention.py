"""The operators whose weights are learned. They are linear in each argument by itself."""

from typing import Any

from torch import Tensor

from sureops.torch._backward import backward_kernel, fake_gradients, only
from sureops.torch._grouping.results import result_dtype, size
from sureops.torch._kernels import kernels
from sureops.torch._operator import NO_SECOND_DERIVATIVE, Gradient, define, keep


class _AggregateGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.names, *tensors, ctx.widen = inputs
        keep(ctx, *tensors)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        wanted = list(ctx.needs_input_grad[1:4])
        return None, *only(wanted, _unaggregate(ctx.names, grads[0], *ctx.saved_tensors, wanted))

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        features, position, weight, index = ctx.saved_tensors
        by_values = aggregate(ctx.names, *tangents[1:3], weight, index, ctx.widen)
        return by_values + aggregate(ctx.names, features, position, tangents[3], index, ctx.widen)


_AGGREGATED = "Tensor features, Tensor? position, Tensor weight, Tensor index"
aggregate = define(
    f"_aggregation(str names, {_AGGREGATED}, bool widen) -> Tensor",
    lambda *args: kernels.aggregation(*args, True),
    lambda names, features, position, weight, index, widen: index.new_empty(
        (size(index, 0), size(features, 1)), dtype=result_dtype(widen, features, position, weight)
    ),
    _AggregateGradient,
)
_unaggregate = define(
    f"_aggregation_backward(str names, Tensor grad, {_AGGREGATED}, bool[] wanted) "
    "-> (Tensor, Tensor, Tensor)",
    backward_kernel(kernels.aggregation_backward),
    lambda names, grad, features, position, weight, index, wanted: fake_gradients(
        grad, wanted, features.shape, (*index.shape, features.shape[1]), weight.shape
    ),
    NO_SECOND_DERIVATIVE,
)


class _RelateGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.names, *tensors, ctx.widen = inputs
        keep(ctx, *tensors)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        wanted = list(ctx.needs_input_grad[1:4])
        return None, *only(wanted, _unrelate(ctx.names, grads[0], *ctx.saved_tensors, wanted))

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        query, key, weight, *edges = ctx.saved_tensors
        total = relate(ctx.names, tangents[1], key, weight, *edges, ctx.widen)
        total = total + relate(ctx.names, query, tangents[2], weight, *edges, ctx.widen)
        if weight is None:
            return total
        return total + relate(ctx.names, query, key, tangents[3], *edges, ctx.widen)


_RELATED = "Tensor query, Tensor key, Tensor? weight, Tensor target, Tensor source"
relate = define(
    f"_attention_relation(str names, {_RELATED}, bool widen) -> Tensor",
    lambda *args: kernels.attention_relation(*args, True),
    lambda names, query, key, weight, target, source, widen: query.new_empty(
        (size(target, 0), size(query, 1)), dtype=result_dtype(widen, query, key, weight)
    ),
    _RelateGradient,
)
_unrelate = define(
    f"_attention_relation_backward(str names, Tensor grad, {_RELATED}, bool[] wanted) "
    "-> (Tensor, Tensor, Tensor)",
    backward_kernel(kernels.attention_relation_backward),
    lambda names, grad, query, key, weight, target, source, wanted: fake_gradients(
        grad, wanted, query.shape, key.shape, query.shape[2:]
    ),
    NO_SECOND_DERIVATIVE,
)


class _FuseGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.names, *tensors, ctx.rows, ctx.widen = inputs
        keep(ctx, *tensors)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,), (weight, value, target, source) = grads, ctx.saved_tensors
        grad_weight = grad_value = None
        if ctx.needs_input_grad[1]:
            grad_weight = relate(ctx.names, grad, value, None, target, source, False)
        if ctx.needs_input_grad[2]:
            grad_value = fuse(ctx.names, weight, grad, source, target, value.shape[0], False)
        return None, grad_weight, grad_value

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        weight, value, *edges = ctx.saved_tensors
        by_weight = fuse(ctx.names, tangents[1], value, *edges, ctx.rows, ctx.widen)
        return by_weight + fuse(ctx.names, weight, tangents[2], *edges, ctx.rows, ctx.widen)


fuse = define(
    "_attention_fusion(str names, Tensor weight, Tensor value, Tensor target, Tensor source, "
    "SymInt? rows, bool widen) -> Tensor",
    lambda *args: kernels.attention_fusion(*args, True),
    lambda names, weight, value, target, source, rows, widen: value.new_empty(
        (size(value, 0) if rows is None else rows, size(value, 1), size(value, 2)),
        dtype=result_dtype(widen, weight, value),
    ),
    _FuseGradient,
)
