"""include/sureops/detect.h as PyTorch operators."""

from typing import Any

import torch
from torch import Tensor

from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import dynamic_size, like, working_dtype
from sureops._torch.kernels import kernels
from sureops._torch.operator import define, define_alias, define_function
from sureops._torch.private import in_func_transform, is_batched_gradient

from ..scatter.operators.linear import place_winners, sum_slots


def _real(first: Tensor, *shape: int) -> Tensor:
    """Return an empty result in the dtype of the arithmetic."""
    return first.new_empty(shape, dtype=working_dtype(first))


def _iou_backward(
    names: str, boxes1: Tensor, boxes2: Tensor, grad_out: Tensor, needs: dict[str, bool]
) -> dict[str, Tensor]:
    grad_boxes1, grad_boxes2 = box_iou_backward(
        names, boxes1, boxes2, grad_out, grad_boxes1=needs["boxes1"], grad_boxes2=needs["boxes2"]
    )
    if grad_out.dim() > 2:  # Sum over the batch axes that were broadcast.
        grad_boxes1 = grad_boxes1.sum_to_size(boxes1.shape) if needs["boxes1"] else None
        grad_boxes2 = grad_boxes2.sum_to_size(boxes2.shape) if needs["boxes2"] else None
    return {"boxes1": grad_boxes1, "boxes2": grad_boxes2}


def _fake_iou(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    batch = torch.broadcast_shapes(boxes1.shape[:-2], boxes2.shape[:-2])
    return _real(boxes1, *batch, boxes1.shape[-2:][0], boxes2.shape[-2:][0])


def _fake_iou_backward(boxes1: Tensor, boxes2: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
    return tuple(boxes.new_empty(*grad.shape[:-2], *boxes.shape[-2:]) for boxes in (boxes1, boxes2))


box_iou = define("box_iou", _fake_iou, Derivatives(_iou_backward))
box_iou_backward = define(
    "box_iou_backward",
    _fake_iou_backward,
    NO_SECOND_DERIVATIVE,
    optional_results=True,
    overload="both",
)


@define_alias
def _box_iou_backward(
    names: str, boxes1: Tensor, boxes2: Tensor, grad: Tensor, which: int
) -> Tensor:
    wanted = {"grad_boxes1": which == 0, "grad_boxes2": which == 1}
    return box_iou_backward(names, boxes1, boxes2, grad, **wanted)[which]


nms = define("nms", lambda boxes: boxes.new_empty(dynamic_size(), dtype=torch.int64))


def _ssd_priors(
    names: str,
    like: Tensor,
    image_size: float,
    feature_maps: list[int],
    steps: list[float],
    min_sizes: list[float],
    max_sizes: list[float],
    ratio_counts: list[int],
    ratios: list[float],
    clip: bool,
) -> Tensor:
    levels = feature_maps, steps, min_sizes, max_sizes, ratio_counts
    return kernels.ssd_priors(names, image_size, *levels, ratios, clip).to(like.device)


def _fake_priors(like: Tensor, feature_maps: list[int], ratio_counts: list[int]) -> Tensor:
    levels = zip(feature_maps, ratio_counts, strict=False)
    count = sum(side**2 * (2 + 2 * ratios) for side, ratios in levels)
    return like.new_empty(count, 4, dtype=torch.float32)


_priors_beside = define_function(_ssd_priors, _fake_priors)


def ssd_priors(names: str, *, aspect_ratios: list[float], **settings: Any) -> Tensor:
    # `like` gives the device, since an operator without tensors cannot be dispatched.
    return _priors_beside(names, like=torch.empty(0), ratios=aspect_ratios, **settings)


def _fake_match(boxes: Tensor, priors: Tensor) -> tuple[Tensor, Tensor]:
    count = priors.shape[0]
    return _real(boxes, count, 4), boxes.new_empty(count, dtype=torch.int64)


match_priors = define("match_priors", _fake_match)


def _loss_backward(
    names: str,
    loc: Tensor,
    conf: Tensor,
    priors: Tensor,
    targets: list[Tensor],
    variances: list[float],
    selection: Tensor,
    grad_loc_loss: Tensor | None,
    grad_conf_loss: Tensor | None,
) -> dict[str, Tensor]:
    call = names, loc, conf, priors, targets, variances, selection
    scales = [loc.new_zeros(()) if g is None else g for g in (grad_loc_loss, grad_conf_loss)]
    if not in_func_transform() and not any(map(is_batched_gradient, scales)):
        grad_loc, grad_conf = multibox_loss_backward(*call, *scales)
        return {"loc": grad_loc, "conf": grad_conf}
    # PyTorch cannot batch an operator that takes a list, so the scales stay outside it.
    grad_loc, grad_conf = multibox_loss_backward(*call, loc.new_ones(()), loc.new_ones(()))
    return {"loc": grad_loc * scales[0], "conf": grad_conf * scales[1]}


multibox_loss = define(
    "multibox_loss",
    lambda loc: (_real(loc), _real(loc), loc.new_empty(loc.shape[:2], dtype=torch.int32)),
    Derivatives(_loss_backward),
)
multibox_loss_backward = define(
    "multibox_loss_backward", lambda loc, conf: like(loc, conf), NO_SECOND_DERIVATIVE
)
ssd_detect = define(
    "ssd_detect", lambda loc, scores, top_k: _real(loc, loc.shape[0], scores.shape[-1], top_k, 5)
)


def _gather_backward(
    names: str, src_shape: torch.Size, dim: int, index: Tensor, grad_out: Tensor
) -> dict[str, Tensor]:
    axis, size = dim % grad_out.dim(), src_shape[dim]
    if index.shape[axis] == 1 and not grad_out.is_complex():  # No index can repeat.
        total = place_winners(names, grad_out, arg=index.long(), dim=axis, length=size)
    else:
        total = sum_slots(names, grad_out, index, form="scatter", dim=axis, size=size)
    if total.shape != src_shape:
        missing = [full - reached for full, reached in zip(src_shape, total.shape, strict=True)]
        total = torch.constant_pad_nd(total, [n for gap in missing[::-1] for n in (0, gap)])
    return {"src": total}


def _gather_jvp(names: str, tangent_src: Tensor, dim: int, index: Tensor) -> Tensor:
    return gather(names, tangent_src, dim, index)


gather = define(
    "gather",
    lambda src, index: src.new_empty(index.shape),
    Derivatives(_gather_backward, _gather_jvp),
)
