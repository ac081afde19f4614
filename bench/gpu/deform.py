from functools import partial
from typing import Any

import torch

from bench.harness import Contest, Workload
from bench.workloads.deform import VIDEOS, contest

IMAGES = (16, 64, 128, 128)


def _on_gpu(shape: tuple[int, ...], **options: Any) -> Contest:
    with torch.device("cuda"):
        return contest(shape, **options)


_LAYERS: list[tuple[str, tuple[int, ...], float | None, dict[str, Any]]] = [
    ("plain", IMAGES, 2, {}),
    ("wide", (16, 512, 16, 16), None, {}),
    ("8 offset groups", IMAGES, None, {"offset_groups": 8}),
    ("depthwise", (8, 128, 32, 32), None, {"groups": 128}),
    ("plain", VIDEOS, None, {}),
]
WORKLOADS = [
    Workload(
        f"deform_conv{len(shape) - 2}d, {shape}, {title}{', with backward' * backward}",
        partial(_on_gpu, shape, backward=backward, **options),
        target,
    )
    for title, shape, target, options in _LAYERS
    for backward in (False, True)
]
