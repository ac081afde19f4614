"""Farthest point sampling. docs/operators/sampling.md gives its rules."""

from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._shared.sampling import clouds_to_draw_for
from sureops.torch._kernels import kernels
from sureops.torch._operator import define, dynamic_size, is_eager
from sureops.torch._script import scriptable

__all__ = ["fps", "fps_by_count"]

_CPU = torch.device("cpu")


def _listed(values: Tensor | None, otherwise: Any) -> Any:
    return otherwise if values is None else values.flatten().tolist()


def _fps_kernel(*args: Any) -> Any:
    *clouds, ratio, ratios, draws = args
    return kernels.fps(*clouds, _listed(ratios, ratio), draws, True)


_fps = define(
    "_fps(str names, Tensor src, Tensor? batch, Tensor? ptr, SymInt? batch_size, float ratio, "
    "Tensor? ratios, Tensor? draws) -> Tensor",
    _fps_kernel,
    lambda names, src, *rest: src.new_empty(dynamic_size(), dtype=torch.int64),
    anywhere=("ptr", "ratios", "draws"),
)


def _fake_by_count(names: str, src: Tensor, ptr: Tensor | None, *rest: Any) -> Tensor:
    count, counts, _, as_int32 = rest
    if counts is not None:
        size = dynamic_size()
    elif len(count) == 1:
        size = torch.sym_max(count[0] * (1 if ptr is None else ptr.numel() - 1), 0)
    else:
        size = torch.sym_max(sum(count), 0)
    return src.new_empty(size, dtype=torch.int32 if as_int32 else torch.int64)


def _by_count_kernel(*args: Any) -> Any:
    names, src, ptr, count, counts, draws, as_int32 = args
    return kernels.fps_by_count(names, src, ptr, _listed(counts, count), draws, as_int32, True)


# `counts`, a tensor, overrides `count`, a list. Either has one entry, or one for each cloud.
sample_by_count = define(
    "_fps_by_count(str names, Tensor src, Tensor? ptr, SymInt[] count, Tensor? counts, "
    "Tensor? draws, bool as_int32) -> Tensor",
    _by_count_kernel,
    _fake_by_count,
    anywhere=("ptr", "counts", "draws"),
)

# Carries a number that depends on the data as a shape, so that tracers see the random draw itself.
_one_per_cloud = define(
    "_one_per_cloud(str names, Tensor batch) -> Tensor",
    lambda names, batch: torch.zeros(
        clouds_to_draw_for(names, batch, None, None), dtype=torch.float64, device=_CPU
    ),
    lambda names, batch: torch.empty(dynamic_size(), dtype=torch.float64, device=_CPU),
)


def _draws(names: str, batch: Tensor | None, ptr: Tensor | None, batch_size: int | None) -> Tensor:
    if is_eager((batch, ptr)):
        clouds = clouds_to_draw_for(names, batch, ptr, batch_size)
    elif ptr is not None:
        clouds = ptr.numel() - 1
    elif batch_size is None and batch is not None and not batch.is_meta:
        return torch.rand_like(_one_per_cloud(names, batch))
    else:
        clouds = 1 if batch_size is None else batch_size
    return torch.rand(clouds, dtype=torch.float64, device=_CPU)


def _boundaries(names: str, ptr: Any) -> Any:
    if not isinstance(ptr, (list, tuple)):
        return ptr
    try:
        return torch.tensor(ptr, device=_CPU)
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise refusal(names, f"{{ptr}} cannot be read as a list of integers: {error}") from None


@scriptable
def fps(
    src: Tensor,
    batch: Tensor | None = None,
    ratio: Tensor | float | None = None,
    random_start: bool = True,
    batch_size: int | None = None,
    ptr: Tensor | list[int] | None = None,
) -> Tensor:
    """Return the rows of a share `ratio` of each cloud, half by default, spread as far as can be.

    The clouds are given by a sorted `batch` vector or by boundaries `ptr`. A tensor `ratio` may
    have an entry for each.
    """
    ptr = _boundaries("fps", ptr)
    draws = _draws("fps", batch, ptr, batch_size) if random_start else None
    shares = (0.5, ratio) if ratio is None or isinstance(ratio, Tensor) else (ratio, None)
    samples: Tensor = _fps("fps", src, batch, ptr, batch_size, *shares, draws)
    return samples


@scriptable
def fps_by_count(
    src: Tensor,
    count: int | list[int] | Tensor,
    ptr: Tensor | list[int] | None = None,
    random_start: bool = True,
) -> Tensor:
    """Return the rows of `count` points of each cloud, spread as far as can be.

    `count` may have an entry for each cloud. Unless it is a tensor, the result's shape is fixed.
    """
    names = "fps_by_count"
    ptr = _boundaries(names, ptr)
    draws = _draws(names, None, ptr, None) if random_start else None
    counts: tuple[Any, Tensor | None]
    if isinstance(count, Tensor):
        counts = [], count
    else:
        counts = count if isinstance(count, (list, tuple)) else [count], None
    samples: Tensor = sample_by_count(names, src, ptr, *counts, draws, False)
    return samples
