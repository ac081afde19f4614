from functools import partial
from typing import Any

from bench.gpu._moved import prepare_on_gpu
from bench.harness import Workload
from bench.workloads.deform import VIDEOS, contest

IMAGES = (16, 64, 128, 128)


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
        partial(prepare_on_gpu, contest, shape, backward=backward, **options),
        target,
    )
    for title, shape, target, options in _LAYERS
    for backward in (False, True)
]
