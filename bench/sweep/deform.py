"""Deformable convolution: groups, channels, maps, kernels, batches, layouts and offsets."""

from functools import partial
from typing import Any

import torch

from bench.harness import Workload
from bench.workloads.deform import contest

# Small, since the rivals take up to a hundred times as long.
_LAYERS: list[tuple[str, tuple[int, ...], dict[str, Any]]] = [
    ("plain", (2, 32, 20, 20), {}),
    ("mask and bias", (2, 32, 20, 20), {"modulated": True}),
    ("depthwise", (2, 64, 14, 14), {"groups": 64}),
    ("depthwise, 8 filters each", (2, 32, 14, 14), {"groups": 32, "filters": 256}),
    ("depthwise, own offsets", (2, 32, 14, 14), {"groups": 32, "offset_groups": 32}),
    ("depthwise, one cell", (2, 1024, 1, 1), {"groups": 1024}),
    ("groups of 2", (2, 64, 14, 14), {"groups": 32}),
    ("groups of 3", (2, 48, 14, 14), {"groups": 16}),
    ("crossed groups", (2, 60, 14, 14), {"groups": 4, "offset_groups": 3}),
    ("an offset group per channel", (2, 32, 14, 14), {"offset_groups": 32}),
    ("own offsets, small map", (2, 128, 2, 2), {"offset_groups": 128}),
    ("own offsets, one cell", (1, 128, 1, 1), {"offset_groups": 128}),
    ("one channel", (1, 1, 128, 128), {}),
    ("one channel to 512", (1, 1, 48, 48), {"filters": 512}),
    ("RGB", (1, 3, 64, 64), {"filters": 64}),
    ("17 channels", (2, 17, 20, 20), {}),
    ("512 channels to one", (1, 512, 8, 8), {"filters": 1}),
    ("4,096 filters", (1, 16, 8, 8), {"filters": 4096}),
    ("wide", (1, 512, 4, 4), {}),
    ("wide, four cells", (1, 512, 2, 2), {}),
    ("wide, five cells, kernel 1", (1, 1024, 1, 5), {"kernel": 1}),
    ("wide, kernel 1", (1, 1024, 12, 12), {"kernel": 1}),
    ("wide, larger map", (1, 512, 12, 12), {}),
    ("wide, one cell", (1, 512, 1, 1), {}),
    ("wide, one cell, kernel 1", (1, 1024, 1, 1), {"kernel": 1}),
    ("wide, one cell, batch", (32, 256, 1, 1), {}),
    ("wide, small map, batch", (16, 256, 2, 2), {}),
    ("tiny", (1, 2, 3, 3), {}),
    ("one row", (2, 16, 1, 512), {}),
    ("one column", (2, 16, 512, 1), {}),
    ("kernel 1", (2, 128, 20, 20), {"kernel": 1}),
    ("kernel 7", (1, 16, 16, 16), {"kernel": 7}),
    ("kernel 31, depthwise", (1, 8, 8, 8), {"kernel": 31, "groups": 8}),
    ("stride 2", (2, 32, 40, 40), {"stride": 2}),
    ("stride 16", (2, 32, 128, 128), {"stride": 16}),
    ("stride 8, kernel 1", (2, 64, 64, 64), {"stride": 8, "kernel": 1}),
    ("stride 64", (1, 16, 512, 512), {"stride": 64}),
    ("dilation 6", (2, 32, 20, 20), {"dilation": 6}),
    ("large batch", (256, 8, 4, 4), {}),
    ("large batch of cells", (1024, 8, 1, 1), {}),
    ("large batch of one channel", (1024, 1, 2, 2), {}),
    ("zero offsets", (2, 32, 20, 20), {"spread": 0}),
    ("far offsets", (1, 8, 64, 64), {"spread": 20}),
    ("all samples outside", (2, 32, 20, 20), {"spread": 1e6}),
    ("channels last", (2, 32, 20, 20), {"channels_last": True, "modulated": True}),
    ("channels last, RGB", (1, 3, 64, 64), {"channels_last": True}),
    ("channels last, wide", (1, 512, 4, 4), {"channels_last": True}),
    ("float64", (2, 32, 20, 20), {"dtype": torch.float64}),
    ("float64, depthwise", (2, 64, 14, 14), {"dtype": torch.float64, "groups": 64}),
    ("float64, wide", (1, 256, 4, 4), {"dtype": torch.float64}),
    ("video", (1, 16, 4, 12, 12), {}),
    ("video, one channel", (1, 1, 8, 24, 24), {}),
    ("video, wide", (1, 256, 2, 3, 3), {}),
]
WORKLOADS = [
    Workload(
        f"deform_conv{len(shape) - 2}d, {shape}, {title}" + ", with backward" * backward,
        partial(contest, shape, backward=backward, **options),
    )
    for title, shape, options in _LAYERS
    for backward in (False, True)
]
