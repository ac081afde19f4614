"""Convolution and pooling on sparse voxels. docs/operators/sparse_conv.md gives the rules."""

from typing import Any

from ..backend import Array, public
from ..deform.functions import per_axis
from . import operators

__all__ = ["sparse_conv", "sparse_pool", "sparse_to_dense", "strided_links", "submanifold_links"]


def _for_each_axis(spatial_shape: Any, **settings: Any) -> dict[str, Any]:
    axes = len(spatial_shape) if hasattr(spatial_shape, "__len__") else 1
    return {name: per_axis(value, axes) for name, value in settings.items()}


@public
def submanifold_links(
    indices: Array,
    spatial_shape: list[int],
    batch_size: int,
    kernel_size: int | list[int],
    dilation: int | list[int] | None = None,
) -> tuple[Array, Array, Array]:
    """Find the links of a submanifold convolution, whose output voxels are its input voxels.

    On each axis, tap `t` of the voxel at `o` reads the voxel of the same sample at

        o + (t - kernel_size // 2) * dilation

    The centre tap reads the row itself. Any other reads the lowest row at its place.

    Parameters
    ----------
    indices : Tensor or ndarray
        int32 or int64 of shape (N, 1 + D): each voxel's sample, then its coordinates. Rows come in
        any order, and may repeat.
    spatial_shape : list of int
        The grid's extent on each of its D axes, where D is 1, 2 or 3.
    batch_size : int
        The number of samples.
    kernel_size : int or list of int
        Odd on every axis.
    dilation : int or list of int, optional
        The distance between taps; 1 by default.

    Returns
    -------
    source, target : Tensor or ndarray
        int32 of shape (L,). Link `e` carries input row `source[e]` to output row `target[e]`.
    ptr : Tensor or ndarray
        int32 of shape (taps + 1,). Tap `t`, in row-major order, has links `ptr[t]:ptr[t + 1]`.

    Raises
    ------
    InputError
        If a voxel is outside the grid or the batch, or `kernel_size` is even.

    See Also
    --------
    sparse_conv : Convolves along the links.
    SubmanifoldConv : The layer.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import submanifold_links
    >>> indices = torch.tensor([[0, 4], [0, 5], [0, 9]])
    >>> [part.tolist() for part in submanifold_links(indices, [10], 1, kernel_size=3)]
    [[0, 0, 1, 2, 1], [1, 0, 1, 2, 0], [0, 1, 4, 5]]
    """
    dilation = 1 if dilation is None else dilation
    settings = _for_each_axis(spatial_shape, kernel_size=kernel_size, dilation=dilation)
    return operators.submanifold_links(
        "submanifold_links", indices, spatial_shape, batch_size, **settings
    )


@public
def strided_links(
    indices: Array,
    spatial_shape: list[int],
    batch_size: int,
    kernel_size: int | list[int],
    stride: int | list[int] | None = None,
    padding: int | list[int] | None = None,
    dilation: int | list[int] | None = None,
    transposed: bool = False,
) -> tuple[Array, Array, Array, Array]:
    """Find the output voxels and links of an ordinary or transposed convolution, or of pooling.

    On an axis of extent `S`, with kernel size `k`, stride `s`, padding `p` and dilation `d`:

                    tap t links input i to output o if    the output's extent
        ordinary    i = o * s - p + t * d                 (S + 2p - d(k - 1) - 1) // s + 1
        transposed  o = i * s - p + t * d                 (S - 1)s - 2p + k

    Parameters
    ----------
    indices : Tensor or ndarray
        int32 or int64 of shape (N, 1 + D): each voxel's sample, then its coordinates. Every copy
        of a repeated voxel has its links.
    spatial_shape : list of int
        The input's extent on each of its D axes, where D is 1, 2 or 3.
    batch_size : int
        The number of samples.
    kernel_size : int or list of int
        `k`.
    stride : int or list of int, optional
        `s`; 1 by default.
    padding : int or list of int, optional
        `p`; 0 by default.
    dilation : int or list of int, optional
        `d`; 1 by default.
    transposed : bool, default False
        Which row of the table applies.

    Returns
    -------
    out_indices : Tensor or ndarray
        int32 of shape (M, 1 + D): each cell of the output that has a link, sorted.
    source, target : Tensor or ndarray
        int32 of shape (L,). Link `e` carries input row `source[e]` to output row `target[e]`.
    ptr : Tensor or ndarray
        int32 of shape (taps + 1,). Tap `t`, in row-major order, has links `ptr[t]:ptr[t + 1]`.

    Raises
    ------
    InputError
        If a voxel is outside the grid or the batch, or the output has an extent below 1.

    See Also
    --------
    sparse_conv, sparse_pool : Work along the links.
    SparseConv : The layer.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import strided_links
    >>> indices = torch.tensor([[0, 4], [0, 5], [0, 9]])
    >>> [part.tolist() for part in strided_links(indices, [10], 1, kernel_size=2, stride=2)]
    [[[0, 2], [0, 4]], [0, 1, 2], [0, 0, 1], [0, 1, 3]]
    """
    settings = _for_each_axis(
        spatial_shape,
        kernel_size=kernel_size,
        stride=1 if stride is None else stride,
        padding=0 if padding is None else padding,
        dilation=1 if dilation is None else dilation,
    )
    return operators.strided_links(
        "strided_links", indices, spatial_shape, batch_size, **settings, transposed=transposed
    )


@public
def sparse_conv(
    features: Array,
    weight: Array,
    source: Array,
    target: Array,
    ptr: Array,
    rows: int,
    bias: Array | None = None,
) -> Array:
    """Convolve the features of voxels along links.

    Each row of `out` starts as `bias`. Then, for each link `e` of each tap `t`:

        out[target[e]] += weight[:, t, :] @ features[source[e]]

    Swapping `source` and `target` gives the inverse convolution, back to a layer's input voxels.
    There is no second derivative.

    Parameters
    ----------
    features : Tensor or ndarray
        Floats of shape (N, C).
    weight : Tensor or ndarray
        Of shape (K, *kernel_size, C), or (K, taps, C).
    source, target : Tensor or ndarray
        int32 or int64 of shape (L,): the input row and the output row of each link.
    ptr : Tensor or ndarray
        int32 or int64 of shape (taps + 1,). Tap `t` has links `ptr[t]:ptr[t + 1]`, in any order.
    rows : int
        The number of output voxels.
    bias : Tensor or ndarray, optional
        Of shape (K,).

    Returns
    -------
    out : Tensor or ndarray
        Of shape (rows, K), in the dtype of `features`.

    Raises
    ------
    InputError
        If the shapes disagree, a link is out of range, or float64 is mixed with another dtype.

    See Also
    --------
    submanifold_links, strided_links : Find the links.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import sparse_conv, submanifold_links
    >>> links = submanifold_links(torch.tensor([[0, 4], [0, 5], [0, 9]]), [10], 1, kernel_size=3)
    >>> weight = torch.tensor([1.0, 10, 100]).view(1, 3, 1)
    >>> sparse_conv(torch.tensor([[1.0], [2], [3]]), weight, *links, rows=3).flatten().tolist()
    [210.0, 21.0, 30.0]
    """
    return operators.sparse_conv("sparse_conv", features, weight, source, target, ptr, rows, bias)


@public
def sparse_pool(
    features: Array, source: Array, target: Array, ptr: Array, rows: int, reduce: str = "max"
) -> Array:
    """Reduce, for each output voxel, the features that are linked to it.

    A row without links is 0. Every input that equals a maximum gets all of its gradient. There is
    no second derivative.

    Parameters
    ----------
    features : Tensor or ndarray
        Floats of shape (N, C).
    source, target : Tensor or ndarray
        int32 or int64 of shape (L,): the input row and the output row of each link.
    ptr : Tensor or ndarray
        int32 or int64 of shape (taps + 1,). Tap `t` has links `ptr[t]:ptr[t + 1]`.
    rows : int
        The number of output voxels.
    reduce : str, default "max"
        "sum", "mean", "max", or "rectified_max", which is the greater of the maximum and 0.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (rows, C), in the dtype of `features`.

    Raises
    ------
    InputError
        If the shapes disagree, a link is out of range, or `reduce` is unknown.

    See Also
    --------
    strided_links : Finds the links.
    SparsePool : The layer.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import sparse_pool, strided_links
    >>> coarse, *links = strided_links(torch.tensor([[0, 4], [0, 5], [0, 9]]), [10], 1, 2, stride=2)
    >>> sparse_pool(torch.tensor([[1.0], [2], [3]]), *links, len(coarse), "mean").tolist()
    [[1.5], [3.0]]
    """
    return operators.sparse_pool("sparse_pool", features, source, target, ptr, rows, reduce)


@public
def sparse_to_dense(
    features: Array,
    indices: Array,
    spatial_shape: list[int],
    batch_size: int,
    channels_first: bool = True,
) -> Array:
    """Write the features of voxels into a grid of zeros.

    Of repeated voxels, the highest row wins and gets the gradient.

    Parameters
    ----------
    features : Tensor or ndarray
        Floats of shape (N, C).
    indices : Tensor or ndarray
        int32 or int64 of shape (N, 1 + D): each voxel's sample, then its coordinates.
    spatial_shape : list of int
        The grid's extent on each of its D axes, where D is 1, 2 or 3.
    batch_size : int
        The number of samples.
    channels_first : bool, default True
        Whether the channels come before the grid's axes, or after them.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (batch_size, C, *spatial_shape) or (batch_size, *spatial_shape, C).

    Raises
    ------
    InputError
        If a voxel is outside the grid or the batch, or the numbers of rows differ.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import sparse_to_dense
    >>> sparse_to_dense(torch.tensor([[1.0], [2]]), torch.tensor([[0, 2], [0, 0]]), [3], 1).tolist()
    [[[2.0, 0.0, 1.0]]]
    """
    return operators.sparse_to_dense(
        "sparse_to_dense", features, indices, spatial_shape, batch_size, channels_first
    )
