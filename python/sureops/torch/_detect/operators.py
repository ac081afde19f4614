"""The registered operators, with their fake kernels and derivatives."""

from typing import Any

import torch
from torch import Tensor

from sureops.torch._kernels import kernels
from sureops.torch._operator import NO_SECOND_DERIVATIVE, Gradient, define, dynamic_size, keep
from sureops.torch._scatter.linear import place_winners, sum_slots


def _real(first: Tensor, *shape: int) -> Tensor:
    """Return an empty result in the dtype of the arithmetic."""
    wide = first.dtype == torch.float64
    return first.new_empty(shape, dtype=torch.float64 if wide else torch.float32)


def _fake_priors(names: str, like: Tensor, image_size: float, *lists: Any) -> Tensor:
    sides, ratio_counts = lists[0], lists[4]
    count = sum(side**2 * (2 + 2 * n) for side, n in zip(sides, ratio_counts, strict=False))
    return like.new_empty(count, 4, dtype=torch.float32)


# `like` gives the device, since an operator without tensors cannot be dispatched.
priors = define(
    "_ssd_priors(str names, Tensor like, float image_size, int[] feature_maps, float[] steps, "
    "float[] min_sizes, float[] max_sizes, int[] ratio_counts, float[] ratios, bool clip) "
    "-> Tensor",
    lambda names, like, *args: kernels.ssd_priors(names, *args, True).to(like.device),
    _fake_priors,
)

_iou_backward = define(
    "_box_iou_backward(str names, Tensor boxes1, Tensor boxes2, Tensor grad, int which) -> Tensor",
    lambda *args: kernels.box_iou_backward(*args[:4], args[4] == 0, args[4] == 1)[args[4]],
    lambda *args: args[1 + args[4]].new_empty(args[1 + args[4]].shape),
    NO_SECOND_DERIVATIVE,
)


class _IouGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.names = inputs[0]
        keep(ctx, *inputs[1:])

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        args = (ctx.names, *ctx.saved_tensors, *grads)
        return None, *[
            _iou_backward(*args, i) if ctx.needs_input_grad[1 + i] else None for i in (0, 1)
        ]


iou = define(
    "_box_iou(str names, Tensor boxes1, Tensor boxes2) -> Tensor",
    lambda *args: kernels.box_iou(*args, True),
    lambda names, boxes1, boxes2: _real(boxes1, boxes1.shape[0], boxes2.shape[0]),
    _IouGradient,
)


def _fake_match(names: str, boxes: Tensor, labels: Tensor, *args: Any) -> tuple[Tensor, Tensor]:
    count = args[0].shape[0]
    return _real(boxes, count, 4), boxes.new_empty(count, dtype=torch.int64)


match = define(
    "_match_priors(str names, Tensor boxes, Tensor labels, Tensor priors, float overlap_threshold, "
    "float[] variances) -> (Tensor, Tensor)",
    lambda *args: kernels.match_priors(*args, True, True),
    _fake_match,
)

_LOSS_PARAMETERS = (
    "str names, Tensor loc, Tensor conf, Tensor priors, Tensor[] targets, float[] variances"
)
_loss_backward = define(
    f"_multibox_loss_backward({_LOSS_PARAMETERS}, Tensor selection, Tensor grad_loc_loss, "
    "Tensor grad_conf_loss) -> (Tensor, Tensor)",
    lambda *args: kernels.multibox_loss_backward(*args, True, True),
    lambda names, loc, conf, *_: (loc.new_empty(loc.shape), conf.new_empty(conf.shape)),
    NO_SECOND_DERIVATIVE,
)


class _LossGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.names, loc, conf, prior_rows, targets, ctx.variances = inputs[:6]
        keep(ctx, loc, conf, prior_rows, output[2], *targets)
        ctx.mark_non_differentiable(output[2])
        ctx.set_materialize_grads(False)  # Or the selection would get a gradient of zeros.

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        loc, conf, prior_rows, selection, *targets = ctx.saved_tensors
        seeds = [loc.new_zeros(()) if grad is None else grad for grad in grads[:2]]
        return None, *_loss_backward(
            ctx.names, loc, conf, prior_rows, targets, ctx.variances, selection, *seeds
        )


def _fake_loss(names: str, loc: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
    return _real(loc), _real(loc), loc.new_empty(loc.shape[:2], dtype=torch.int32)


loss = define(
    f"_multibox_loss({_LOSS_PARAMETERS}, float overlap_threshold, float neg_pos_ratio, "
    "bool check_finite) -> (Tensor, Tensor, Tensor)",
    lambda *args: kernels.multibox_loss(*args, True, True, True),
    _fake_loss,
    _LossGradient,
)

detect = define(
    "_ssd_detect(str names, Tensor loc, Tensor scores, Tensor priors, SymInt top_k, "
    "float conf_threshold, float nms_threshold, float[] variances) -> Tensor",
    lambda *args: kernels.ssd_detect(*args, True),
    lambda names, loc, scores, *args: _real(loc, loc.shape[0], scores.shape[-1], args[1], 5),
)

suppress = define(
    "_nms(str names, Tensor boxes, Tensor scores, Tensor? idxs, float iou_threshold) -> Tensor",
    lambda *args: kernels.nms(*args, True),
    lambda names, boxes, *_: boxes.new_empty(dynamic_size(), dtype=torch.int64),
)


class _GatherGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.names, src, ctx.dim, index = inputs
        ctx.shape = src.shape
        keep(ctx, index)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,), (index,) = grads, ctx.saved_tensors
        axis, size = ctx.dim % grad.dim(), ctx.shape[ctx.dim]
        if index.shape[axis] == 1 and not grad.is_complex():  # No index can repeat.
            total = place_winners(ctx.names, grad, index.long(), axis, size)
        else:
            total = sum_slots(ctx.names, grad, index, "scatter", axis, size, None)
        if total.shape == ctx.shape:
            return None, total
        missing = [full - reached for full, reached in zip(ctx.shape, total.shape, strict=True)]
        return None, torch.constant_pad_nd(total, [n for gap in missing[::-1] for n in (0, gap)])

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        return take(ctx.names, tangents[1], ctx.dim, *ctx.saved_tensors)


take = define(
    "_gather(str names, Tensor src, int dim, Tensor index) -> Tensor",
    lambda *args: kernels.gather(*args, True),
    lambda names, src, dim, index: src.new_empty(index.shape),
    _GatherGradient,
)
