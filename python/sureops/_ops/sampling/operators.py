"""include/sureops/sampling.h as PyTorch operators.

C takes ratios and counts as lists. Here they may also be tensors, which a trace must not freeze, so
the registered operators have a parameter for each form.
"""

from functools import reduce
from typing import Any

import torch
from torch import Tensor

from sureops._torch.fakes import dynamic_size, size
from sureops._torch.kernels import kernels
from sureops._torch.operator import define, define_function

from .starts import clouds_to_draw_for


def _listed(values: Tensor | None, otherwise: Any) -> Any:
    return otherwise if values is None else values.flatten().tolist()


def _fps(
    names: str,
    src: Tensor,
    batch: Tensor | None,
    ptr: Tensor | None,
    batch_size: int | None,
    ratio: float,
    ratios: Tensor | None,
    draws: Tensor | None,
) -> Tensor:
    return kernels.fps(names, src, batch, ptr, batch_size, _listed(ratios, ratio), draws)


_sample_share = define_function(
    _fps,
    lambda src: src.new_empty(dynamic_size(), dtype=torch.int64),
    on_any_device=("ptr", "ratios", "draws"),
)


def fps(names: str, src: Any, batch: Any, ptr: Any, batch_size: Any, ratio: Any, draws: Any) -> Any:
    ratio, ratios = (0.5, ratio) if isinstance(ratio, Tensor) else (ratio, None)
    return _sample_share(names, src, batch, ptr, batch_size, ratio, ratios, draws)


def _fps_by_count(
    names: str,
    src: Tensor,
    ptr: Tensor | None,
    count: list[int],
    counts: Tensor | None,
    draws: Tensor | None,
    as_int32: bool,
) -> Tensor:
    return kernels.fps_by_count(names, src, ptr, _listed(counts, count), draws, as_int32)


def _fake_by_count(
    src: Tensor, ptr: Tensor | None, count: list[int], counts: Tensor | None, as_int32: bool
) -> Tensor:
    if counts is not None:
        length = dynamic_size()
    elif len(count) == 1:
        length = torch.sym_max(count[0] * (1 if ptr is None else ptr.numel() - 1), 0)
    else:
        length = torch.sym_max(sum(count), 0)
    return src.new_empty(length, dtype=torch.int32 if as_int32 else torch.int64)


_sample_count = define_function(
    _fps_by_count, _fake_by_count, on_any_device=("ptr", "counts", "draws")
)


def fps_by_count(
    names: str, src: Any, ptr: Any, count: Any, draws: Any = None, as_int32: bool = False
) -> Any:
    if isinstance(count, Tensor):
        return _sample_count(names, src, ptr, [], count, draws, as_int32)
    count = count if isinstance(count, (list, tuple)) else [count]
    return _sample_count(names, src, ptr, count, None, draws, as_int32)


def _fake_points(points: Tensor, lengths: Tensor | None, count: list[int], int32: bool) -> Tensor:
    shape = size(points if lengths is None else lengths, 0), reduce(torch.sym_max, count, 0)
    return points.new_empty(shape, dtype=torch.int32 if int32 else torch.int64)


fps_points = define("fps_points", _fake_points)


def _fake_distances(distances: Tensor, count: int, int32: bool) -> Tensor:
    return _fake_points(distances, None, [count], int32)


fps_distances = define("fps_distances", _fake_distances)


def captured_fps_by_count(names: str, src: Any, ptr: Any, count: Any, random: Any) -> Any:
    """fps_by_count() with starts that are drawn on the GPU, so that each replay has new ones."""
    points = src.flatten(1) if src.dim() > 1 else src[:, None]
    points = points if points.is_floating_point() else points.double()
    lengths = torch.tensor([len(src)], device="cpu") if ptr is None else ptr.diff()
    counts = torch.as_tensor(count, device="cpu").flatten().tolist()
    draws = random.uniform_beside(len(lengths), src)
    names += " points=src lengths=ptr"
    rows: Tensor = fps_points(names, points, lengths, counts, draws, repeat=True, batch_wide=True)
    if len(set(counts)) < 2:
        return rows.flatten()
    return torch.cat([row[:wanted] for row, wanted in zip(rows, counts, strict=True)])


def _one_per_cloud(names: str, batch: Tensor) -> Tensor:
    clouds = clouds_to_draw_for(names, batch, None, None)
    return torch.zeros(clouds, dtype=torch.float64, device="cpu")


# Carries a number that depends on the data as a shape, so that tracers see the random draw itself.
_zero_per_cloud = define_function(
    _one_per_cloud, lambda: torch.empty(dynamic_size(), dtype=torch.float64, device="cpu")
)


def traced_draws(
    names: str, random: Any, batch: Tensor | None, ptr: Tensor | None, batch_size: int | None
) -> Tensor:
    """Return a random number for each cloud, where the tensors' values cannot be read."""
    if ptr is not None:
        return random.uniform(ptr.numel() - 1)
    if batch_size is None and batch is not None and not batch.is_meta:
        return random.uniform_like(_zero_per_cloud(names, batch))
    return random.uniform(1 if batch_size is None else batch_size)
