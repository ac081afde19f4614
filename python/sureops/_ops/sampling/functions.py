"""Farthest point sampling. docs/operators/sampling.md gives its rules."""

from typing import Any

from sureops._errors import refusal
from sureops._warnings import warn

from ..backend import Array, Random, Seed, from_list, is_captured, is_eager, public, shape_of
from . import operators
from .starts import clouds_to_draw_for, clouds_within_limit

__all__ = ["fps", "fps_by_count", "fps_distances", "fps_points"]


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
    """Choose a well-spread share of each cloud, by farthest point sampling.

    After its first sample, a cloud keeps taking the point that is farthest from all taken so far,
    the lowest row on a tie:

        next = argmax over i of (min over taken j of |src[i] - src[j]|)

    When no distinct point is left, it repeats its first row.

    Parameters
    ----------
    src : Tensor or ndarray
        The points, of shape (n, d), finite. Further axes are flattened into coordinates, so a batch
        of shape (B, N, 3) must be reshaped to (B * N, 3); three axes give a warning.
    batch : Tensor or ndarray, optional
        The cloud of each point, of shape (n,), sorted. By default there is one cloud.
    ratio : float, Tensor or ndarray, optional
        The share to take, in (0, 1]: one value, or one for each cloud. None means 0.5. A cloud of m
        points gives `ceil(m * ratio)` samples, with the product in float32.
    random_start : bool, default True
        Whether each cloud starts at a random point, or else at its first.
    batch_size : int, optional
        The number of clouds. By default, the greatest entry of `batch` + 1.
    ptr : Tensor, ndarray or list of int, optional
        Boundaries from 0 to n: cloud b is `src[ptr[b]:ptr[b + 1]]`. It overrides `batch`.
    rng : int or Generator, optional
        A seed or a generator. Without it, tensors draw from PyTorch's global generator, and arrays
        from a fresh one.

    Returns
    -------
    rows : Tensor or ndarray
        Rows of `src`, int64 and 1-D: cloud by cloud, in the order taken.

    Raises
    ------
    InputError
        If a coordinate is not finite, `ratio` is outside (0, 1], `batch` is unsorted or of the
        wrong length, or `ptr` does not rise from 0 to n.

    See Also
    --------
    fps_by_count : Takes a number of samples in place of a share.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import fps
    >>> points = torch.tensor([[0.0, 0], [1, 0], [4, 0], [9, 0]])
    >>> fps(points, ratio=0.75, random_start=False).tolist()
    [0, 3, 2]
    """
    _warn_of_dense_batch("fps", src)
    ptr = from_list("fps", "ptr", ptr)
    if random_start and rng is None and is_captured(src):
        raise refusal(
            "fps",
            "random_start draws on the CPU, so every replay of a CUDA graph would start at the "
            "same points; use fps_by_count or fps_points, which draw on the GPU",
        )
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
    """Choose a number of well-spread points of each cloud, by farthest point sampling.

    After its first sample, a cloud keeps taking the point that is farthest from all taken so far,
    as in `fps`.

    Parameters
    ----------
    src : Tensor or ndarray
        The points, of shape (n, d), finite. Further axes are flattened into coordinates, so a batch
        of shape (B, N, 3) must be reshaped to (B * N, 3); three axes give a warning.
    count : int, list of int, Tensor or ndarray
        The samples to take: one number for all clouds, or one for each. A cloud that runs out of
        distinct points repeats its first row.
    ptr : Tensor, ndarray or list of int, optional
        Boundaries from 0 to n: cloud b is `src[ptr[b]:ptr[b + 1]]`. By default there is one cloud.
    random_start : bool, default True
        Whether each cloud starts at a random point, or else at its first.
    rng : int or Generator, optional
        A seed or a generator. Without it, tensors draw from PyTorch's global generator, and arrays
        from a fresh one.

    Returns
    -------
    rows : Tensor or ndarray
        Rows of `src`, int64 and 1-D: cloud by cloud, in the order taken.

    Raises
    ------
    InputError
        If a coordinate is not finite, a count is negative, an empty cloud is asked for samples, or
        `ptr` does not rise from 0 to n.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import fps_by_count
    >>> points = torch.tensor([[0.0], [1], [4], [0], [7], [2]])
    >>> fps_by_count(points, 2, ptr=[0, 3, 6], random_start=False).tolist()
    [0, 2, 3, 4]
    """
    names = "fps_by_count"
    _warn_of_dense_batch(names, src)
    ptr = from_list(names, "ptr", ptr)
    if random_start and rng is None and is_captured(src):
        return operators.captured_fps_by_count(names, src, ptr, count, Random(names, rng))
    draws = _draws(names, rng, None, ptr, None) if random_start else None
    return operators.fps_by_count(names, src, ptr=ptr, count=count, draws=draws)


@public
def fps_points(
    points: Array,
    count: int | list[int],
    lengths: Array | None = None,
    random_start: bool = True,
    *,
    rng: Seed = None,
) -> Array:
    """Choose well-spread points of each cloud of a dense batch, by farthest point sampling.

    After its first sample, a cloud keeps taking the point that is farthest from all taken so far,
    as in `fps`. It gives at most as many samples as it has points.

    Parameters
    ----------
    points : Tensor or ndarray
        Finite floats, of shape (B, n, d).
    count : int or list of int
        The samples to take: one number for all clouds, or one for each.
    lengths : Tensor or ndarray, optional
        The number of points in each cloud, of shape (B,). Those beyond may hold anything.
    random_start : bool, default True
        Whether each cloud starts at a random point, or else at its first.
    rng : int or Generator, optional
        A seed or a generator. Without it, tensors draw from PyTorch's global generator, and arrays
        from a fresh one.

    Returns
    -------
    index : Tensor or ndarray
        Positions within each cloud, int64, of shape (B, max(count)), in the order taken. Unused
        slots come last, and hold -1.

    Raises
    ------
    InputError
        If a coordinate is not finite, a count is negative, or a length is outside [0, n].

    See Also
    --------
    gather_points : Gathers the samples by `index`.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import fps_points
    >>> points = torch.tensor([[0.0, 1, 4, 9], [5, 6, 0, 0]])[..., None]
    >>> fps_points(points, 3, torch.tensor([4, 2]), random_start=False).tolist()
    [[0, 3, 2], [0, 1, -1]]
    """
    names = "fps_points"
    shape = shape_of(points if lengths is None else lengths)
    draws = None
    if random_start and shape:
        draws = Random(names, rng).uniform_beside(
            clouds_within_limit(names, "points", shape[0]), points
        )
    counts = count if isinstance(count, (list, tuple)) else [count]
    return operators.fps_points(names, points, lengths, counts, draws)


@public
def fps_distances(distances: Array, count: int) -> Array:
    """Sample clouds that are given by the distances between their points, in any metric.

    Each cloud starts with point 0. It then repeatedly takes the point whose least distance to those
    taken is greatest, the lowest on a tie. 3DSSD samples so, by distances between features.

    Parameters
    ----------
    distances : Tensor or ndarray
        Floats of shape (B, n, n). Row i has the distances from point i. NaN counts as infinite.
    count : int
        The samples of each cloud. If that is more than n, points repeat.

    Returns
    -------
    index : Tensor or ndarray
        int64 of shape (B, count), in the order taken.

    Raises
    ------
    InputError
        If the matrices are not square, `count` is negative, or there is no point to take.

    See Also
    --------
    fps_points : For coordinates, which needs no matrix.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import fps_distances
    >>> x = torch.tensor([[0.0, 1, 4, 9]])
    >>> fps_distances((x[:, :, None] - x[:, None]).abs(), 3).tolist()
    [[0, 3, 2]]
    """
    return operators.fps_distances("fps_distances", distances, count)
