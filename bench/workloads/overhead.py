"""The fixed cost of a call: ten elements, no gradient, at most six times torch.add."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import sureops.torch as ops
from bench.harness import Contest, Workload


def tiny(name: str, *args: Any, **kwargs: Any) -> Workload:
    """Time `sureops.torch.NAME` against torch.add on its first argument."""
    ours: Callable[[], Any] = partial(getattr(ops, name), *args, **kwargs)
    add = partial(torch.add, args[0], args[0])
    return Workload(
        f"{name}, ten elements", lambda: Contest(ours, limits={"torch.add": add}), 1 / 6
    )


_VALUES, _INDEX = torch.linspace(0, 1, 10), torch.arange(10) // 3
_BOXES = _VALUES[:, None] + torch.tensor([0, 0, 0.3, 0.3])
_LOGITS, _TARGET = _BOXES[None, :, :3].clone(), torch.tensor([[0.1, 0.1, 0.5, 0.5, 1]])
_TABLE, _NEAR = _VALUES.view(5, 2), _INDEX.view(5, 2)
_HEADS = _VALUES.view(10, 1, 1)
WORKLOADS = [
    tiny("box_iou", _BOXES, _BOXES),
    tiny("nms", _BOXES, _VALUES, 0.5),
    tiny("batched_nms", _BOXES, _VALUES, _INDEX, 0.5),
    tiny("match_priors", _TARGET[:, :4], _TARGET[:, 4], _BOXES),
    tiny("multibox_loss", _BOXES[None], _LOGITS, _BOXES, [_TARGET]),
    tiny("ssd_detect", _BOXES[None], _LOGITS, _BOXES, 10),
    tiny("gather", _VALUES, 0, _INDEX),
    tiny("grouping", _TABLE, _NEAR, _TABLE),
    tiny("subtraction", _TABLE, _TABLE, _NEAR),
    tiny("interpolation", _TABLE, _NEAR, _TABLE),
    tiny("knn_interpolation", _TABLE, _TABLE, _TABLE),
    tiny("aggregation", _TABLE, None, _TABLE[..., None], _NEAR),
    tiny("attention_relation", _HEADS, _HEADS, _INDEX, _INDEX),
    tiny("attention_fusion", _VALUES[:, None], _HEADS, _INDEX, _INDEX),
    tiny("knn", _VALUES, _VALUES, 3),
    tiny("knn_graph", _VALUES, 3, _INDEX),
    tiny("knn_padded", _VALUES, _VALUES, 3),
    tiny("radius", _VALUES, _VALUES, 0.3),
    tiny("nearest", _VALUES, _VALUES),
    tiny("ball_query", _VALUES, _VALUES, 0.3, 3),
    tiny("scatter_sum", _VALUES, _INDEX),
    tiny("scatter_max", _VALUES, _INDEX),
    tiny("scatter_softmax", _VALUES, _INDEX),
    tiny("deform_conv2d", _VALUES.view(1, 1, 2, 5), torch.ones(1, 2, 2, 5), torch.ones(1, 1, 1, 1)),
    tiny("shift", _VALUES.view(1, 1, 5, 2), torch.zeros(1), torch.full((1,), 0.3)),
    tiny("fps", _VALUES, _INDEX, random_start=False),
    tiny("fps_by_count", _VALUES, 4),
    tiny("grid_cluster", _VALUES, torch.ones(1)),
    tiny("graclus_cluster", _INDEX, _INDEX.flip(0)),
    tiny("random_walk", _INDEX, _INDEX.flip(0), _INDEX, 2),
]
