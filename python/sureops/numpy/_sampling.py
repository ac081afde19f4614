"""Farthest point sampling. docs/operators/sampling.md gives its rules."""

from typing import Any

from numpy.typing import ArrayLike

from sureops._shared.sampling import clouds_to_draw_for
from sureops.numpy._kernels import Array, kernels
from sureops.numpy._random import Seed, generator

__all__ = ["fps", "fps_by_count"]


def _draws(names: str, rng: Seed, *clouds: Any) -> Array:
    return generator(names, rng).random(clouds_to_draw_for(names, *clouds))


def fps(
    src: ArrayLike,
    batch: ArrayLike | None = None,
    ratio: ArrayLike | None = None,
    random_start: bool = True,
    batch_size: int | None = None,
    ptr: ArrayLike | None = None,
    *,
    rng: Seed = None,
) -> Array:
    """Return the rows of a share `ratio` of each cloud, half by default, spread as far as can be.

    The clouds are given by a sorted `batch` vector or by boundaries `ptr`. `ratio` may have an
    entry for each. `rng`, a seed or a Generator, decides a random start.
    """
    draws = _draws("fps", rng, batch, ptr, batch_size) if random_start else None
    ratio = 0.5 if ratio is None else ratio
    samples: Array = kernels.fps("fps", src, batch, ptr, batch_size, ratio, draws, True)
    return samples


def fps_by_count(
    src: ArrayLike,
    count: ArrayLike,
    ptr: ArrayLike | None = None,
    random_start: bool = True,
    *,
    rng: Seed = None,
) -> Array:
    """Return the rows of `count` points of each cloud, spread as far as can be.

    `count` may have an entry for each cloud. `rng`, a seed or a Generator, decides a random start.
    """
    draws = _draws("fps_by_count", rng, None, ptr, None) if random_start else None
    samples: Array = kernels.fps_by_count("fps_by_count", src, ptr, count, draws, False, True)
    return samples
