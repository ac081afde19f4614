"""Farthest point sampling. docs/operators/sampling.md gives its rules."""

from typing import Any

from sureops._warnings import warn

from ..backend import Array, Random, Seed, from_list, is_eager, public, shape_of
from . import operators
from .starts import clouds_to_draw_for

__all__ = ["fps", "fps_by_count"]


def _warn_of_dense_batch(names: str, src: Any) -> None:
    """As in torch_cluster, further axes count as coordinates. That is seldom what is meant."""
    shape = shape_of(src)
    if len(shape) == 3:
        clouds, points, dims = shape
        warn(
            f"{names}: src has shape {tuple(shape)}, which is read as {clouds} points with "
            f"{points * dims} coordinates. For {clouds} clouds of {points} points, call "
            f"fps_by_count(src.reshape(-1, {dims}), count, ptr=list(range(0, "
            f"{clouds * points + 1}, {max(points, 1)}))); to silence this, flatten src first",
            UserWarning,
        )


def _draws(names: str, rng: Seed, batch: Any, ptr: Any, batch_size: int | None) -> Any:
    """Return a random number for each cloud, which picks its first sample."""
    random = Random(names, rng)
    if is_eager((batch, ptr)):
        return random.uniform(clouds_to_draw_for(names, batch, ptr, batch_size))
    return operators.traced_draws(names, random, batch, ptr, batch_size)


@public
def fps(
    src: Array,
    batch: Array | None = None,
    ratio: Array | float | None = None,
    random_start: bool = True,
    batch_size: int | None = None,
    ptr: Array | list[int] | None = None,
    *,
    rng: Seed = None,
) -> Array:
    """Return the rows of a share `ratio` of each cloud, spread as far as can be."""
    _warn_of_dense_batch("fps", src)
    ptr = from_list("fps", "ptr", ptr)
    draws = _draws("fps", rng, batch, ptr, batch_size) if random_start else None
    ratio = 0.5 if ratio is None else ratio
    return operators.fps("fps", src, batch, ptr, batch_size, ratio=ratio, draws=draws)


@public
def fps_by_count(
    src: Array,
    count: int | list[int] | Array,
    ptr: Array | list[int] | None = None,
    random_start: bool = True,
    *,
    rng: Seed = None,
) -> Array:
    """Return the rows of `count` points of each cloud, spread as far as can be."""
    names = "fps_by_count"
    _warn_of_dense_batch(names, src)
    ptr = from_list(names, "ptr", ptr)
    draws = _draws(names, rng, None, ptr, None) if random_start else None
    return operators.fps_by_count(names, src, ptr=ptr, count=count, draws=draws)
