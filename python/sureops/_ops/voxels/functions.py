"""Sorting points into the cells of a grid. docs/operators/voxels.md gives the rules."""

from collections.abc import Sequence

from ..backend import Array, public
from . import operators

__all__ = ["scatter_voxels", "voxel_cells", "voxelize"]


@public
def voxel_cells(points: Array, voxel_size: Sequence[float], point_range: Sequence[float]) -> Array:
    """Find the cell of a regular grid that holds each point (dynamic voxelisation).

        cell = floor((point - least) / voxel_size)

    An axis has `(greatest - least) / voxel_size` cells, rounded half up. Sizes and range are first
    rounded to float32.

    Parameters
    ----------
    points : Tensor or ndarray
        Of shape (N, F). The first D columns are coordinates.
    voxel_size : sequence of float
        A cell's size on each of the D axes, for D from 1 to 4.
    point_range : sequence of float
        The D least coordinates of the grid, and then the D greatest.

    Returns
    -------
    cells : Tensor or ndarray
        int32 of shape (N, D), with the axes reversed: z, y, x. A point that is outside the grid,
        or not finite, gets -1 on every axis.

    Raises
    ------
    InputError
        If `points` has too few columns, a size is not positive, or the range holds no cell.

    See Also
    --------
    voxelize : Also groups the points of each cell.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import voxel_cells
    >>> points = torch.tensor([[2.5, 0.5, 1.5], [9, 9, 9]])
    >>> voxel_cells(points, (1, 1, 1), (0, 0, 0, 4, 4, 2)).tolist()
    [[1, 0, 2], [-1, -1, -1]]
    """
    return operators.voxel_cells("voxel_cells", points, voxel_size, point_range)


@public
def voxelize(
    points: Array,
    voxel_size: Sequence[float],
    point_range: Sequence[float],
    max_points: int,
    max_voxels: int | None = None,
    *,
    pad_with_mean: bool = False,
) -> tuple[Array, Array, Array, Array]:
    """Group points by the cell of a regular grid that holds them (hard voxelisation).

    Cells are those of `voxel_cells`. Each of the M that hold a point is a voxel, and voxels are
    numbered in the order of their first points. There is no gradient.

    Parameters
    ----------
    points : Tensor or ndarray
        Of shape (N, F). The first D columns are coordinates.
    voxel_size : sequence of float
        A cell's size on each of the D axes, for D from 1 to 4.
    point_range : sequence of float
        The D least coordinates of the grid, and then the D greatest.
    max_points : int
        A voxel stores its first so many points.
    max_voxels : int, optional
        Once there are so many voxels, points only join existing ones.
    pad_with_mean : bool, default False
        Fill a voxel's unused rows with the mean of its stored points, instead of zeros.

    Returns
    -------
    voxels : Tensor or ndarray
        The stored points, of shape (M, max_points, F). It is float64 if `points` is, else float32.
    cells : Tensor or ndarray
        int32 of shape (M, D): each voxel's cell, with the axes reversed.
    counts : Tensor or ndarray
        int32 of shape (M,): how many points each voxel stores.
    ids : Tensor or ndarray
        int64 of shape (N,): each point's voxel, even if that was already full, or -1.

    Raises
    ------
    InputError
        If `points` has too few columns, a size is not positive, the range holds no cell, or a cap
        is below 1.

    See Also
    --------
    Voxelize : The layer.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import voxelize
    >>> points = torch.tensor([[2.5, 0.5], [0.5, 1.5], [2.25, 0.75]])
    >>> voxels, cells, counts, ids = voxelize(points, (1, 1), (0, 0, 4, 4), max_points=2)
    >>> voxels.tolist()
    [[[2.5, 0.5], [2.25, 0.75]], [[0.5, 1.5], [0.0, 0.0]]]
    >>> cells.tolist(), counts.tolist(), ids.tolist()
    ([[0, 2], [1, 0]], [2, 1], [0, 1, 0])
    """
    cap = 2**31 if max_voxels is None else max_voxels  # There are fewer points.
    results: tuple[Array, Array, Array, Array] = operators.voxelize(
        "voxelize", points, voxel_size, point_range, max_points, cap, pad_with_mean
    )
    return results


@public
def scatter_voxels(
    features: Array, cells: Array, reduce: str = "mean"
) -> tuple[Array, Array, Array, Array]:
    """Reduce the features of the points that share a cell (dynamic scatter).

    The M voxels are the distinct rows of `cells`, in lexicographic order. A point with a negative
    entry is in none. Unlike `voxelize`, this has no caps and no padding, and it has a gradient.

    Parameters
    ----------
    features : Tensor or ndarray
        Floats of shape (N, C).
    cells : Tensor or ndarray
        int32 or int64 of shape (N, D), as from `voxel_cells`. For a batch, put each point's sample
        in a first column.
    reduce : str, default "mean"
        "sum", "mean" or "max". A maximum ignores NaN, and its gradient goes to the first point
        that has it.

    Returns
    -------
    reduced : Tensor or ndarray
        Of shape (M, C), in the dtype of `features`.
    out_cells : Tensor or ndarray
        Each voxel's cell, of shape (M, D), in the dtype of `cells`.
    ids : Tensor or ndarray
        int32 of shape (N,): each point's voxel, or -1.
    counts : Tensor or ndarray
        int32 of shape (M,): how many points each voxel has.

    Raises
    ------
    InputError
        If the shapes disagree, `cells` are not integers, or `reduce` is unknown.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import scatter_voxels
    >>> cells = torch.tensor([[1, 0], [0, 5], [-1, -1], [1, 0]])
    >>> [part.tolist() for part in scatter_voxels(torch.tensor([[1.0], [2], [3], [4]]), cells)]
    [[[2.0], [2.5]], [[0, 5], [1, 0]], [1, 0, -1, 1], [1, 2]]
    """
    results: tuple[Array, Array, Array, Array] = operators.scatter_voxels(
        "scatter_voxels", features, cells, reduce
    )
    return results
