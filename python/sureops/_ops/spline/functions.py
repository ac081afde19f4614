"""B-spline convolution on graphs. docs/operators/spline.md gives its rules."""

from typing import Any

from ..backend import Array, from_list, is_tensor, public
from . import operators

__all__ = ["spline_basis", "spline_conv", "spline_weighting"]


def _per_axis(names: str, name: str, value: Any, pseudo: Any) -> Any:
    """Let a list stand for an array beside `pseudo`."""
    array = from_list(names, name, value)
    return array.to(pseudo.device) if array is not value and is_tensor(pseudo) else array


@public
def spline_basis(
    pseudo: Array, kernel_size: Array, is_open_spline: Array, degree: int = 1
) -> tuple[Array, Array]:
    """Find the control points of a B-spline that bear on each edge, and their weights.

    Along axis d, an edge lies at

        v = pseudo[e, d] * (kernel_size[d] - degree * is_open_spline[d])

    Its control points are `(floor(v) + j) % kernel_size[d]` for j from 0 to `degree`, weighted by
    the uniform B-spline. The D axes multiply to S = (degree + 1) ** D points, whose weights add up
    to 1. There is no second derivative.

    Parameters
    ----------
    pseudo : Tensor or ndarray
        The edges' coordinates, floats in [0, 1] of shape (E, D).
    kernel_size : Tensor or ndarray
        The number of control points along each axis, of shape (D,).
    is_open_spline : Tensor or ndarray
        Booleans or integers of shape (D,). An axis that is not open is periodic, as for an angle.
    degree : int, default 1
        1, 2 or 3.

    Returns
    -------
    basis : Tensor or ndarray
        Of shape (E, S), in the dtype of `pseudo`.
    weight_index : Tensor or ndarray
        The control points, int64 of shape (E, S). They are numbered with axis 0 fastest.

    Raises
    ------
    InputError
        If the shapes disagree, a coordinate lies outside [0, 1], `degree` is unknown, or an axis
        has no control points, or is open and has fewer than `degree`.

    See Also
    --------
    spline_weighting : Applies the results.

    Examples
    --------
    >>> from sureops import spline_basis
    >>> [part.tolist() for part in spline_basis([[0.3125]], [5], [True])]
    [[[0.75, 0.25]], [[1, 2]]]
    """
    names = "spline_basis"
    kernel_size = _per_axis(names, "kernel_size", kernel_size, pseudo)
    is_open_spline = _per_axis(names, "is_open_spline", is_open_spline, pseudo)
    basis, weight_index = operators.spline_basis(names, pseudo, kernel_size, is_open_spline, degree)
    return basis, weight_index


@public
def spline_weighting(x: Array, weight: Array, basis: Array, weight_index: Array) -> Array:
    """Multiply each row by its own blend of matrices.

        out[e] = sum(basis[e, s] * x[e] @ weight[weight_index[e, s]] for s in range(S))

    There is no second derivative.

    Parameters
    ----------
    x : Tensor or ndarray
        Floats of shape (E, in_channels).
    weight : Tensor or ndarray
        The matrices, of shape (K, in_channels, out_channels).
    basis : Tensor or ndarray
        Floats of shape (E, S).
    weight_index : Tensor or ndarray
        Integers in [0, K), of shape (E, S).

    Returns
    -------
    out : Tensor or ndarray
        Of shape (E, out_channels), in the dtype of `x`.

    Raises
    ------
    InputError
        If the shapes disagree, float64 is mixed with another dtype, or an index names no matrix.

    See Also
    --------
    spline_basis : Gives `basis` and `weight_index`.
    spline_conv : Both, and the sum over each node's edges.

    Examples
    --------
    >>> from sureops import spline_weighting
    >>> spline_weighting([[2.0]], [[[1.0]], [[10.0]], [[100.0]]], [[0.75, 0.25]], [[1, 2]]).tolist()
    [[65.0]]
    """
    return operators.spline_weighting("spline_weighting", x, weight, basis, weight_index)


@public
def spline_conv(
    x: Array,
    edge_index: Array,
    pseudo: Array,
    weight: Array,
    kernel_size: Array,
    is_open_spline: Array,
    degree: int = 1,
    norm: bool = True,
    root_weight: Array | None = None,
    bias: Array | None = None,
) -> Array:
    """Convolve a graph's features with a kernel that is a B-spline of the edges' coordinates.

    With W(u) the blend of `weight` that `spline_basis` gives at u:

        out[i] = mean(x[j] @ W(pseudo[e]) for each edge e = (i, j)) + x[i] @ root_weight + bias

    A node without edges has a mean of 0. There is no second derivative.

    Parameters
    ----------
    x : Tensor or ndarray
        Floats of shape (N, in_channels), or (N,) for one channel.
    edge_index : Tensor or ndarray
        Of shape (2, E): the receiving nodes i, then the sending nodes j, in any order.
    pseudo : Tensor or ndarray
        The edges' coordinates, in [0, 1], of shape (E, D), or (E,) for one axis.
    weight : Tensor or ndarray
        A matrix for each control point, of shape (prod(kernel_size), in_channels, out_channels).
    kernel_size : Tensor or ndarray
        The number of control points along each axis, of shape (D,).
    is_open_spline : Tensor or ndarray
        Booleans or integers of shape (D,). An axis that is not open is periodic, as for an angle.
    degree : int, default 1
        1, 2 or 3.
    norm : bool, default True
        False takes the sum over a node's edges instead of the mean.
    root_weight : Tensor or ndarray, optional
        Of shape (in_channels, out_channels).
    bias : Tensor or ndarray, optional
        Of shape (out_channels,).

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, out_channels), in the dtype of `x`.

    Raises
    ------
    InputError
        As for `spline_basis`, or if an edge names no node, `weight` has too few matrices, or
        float64 is mixed with another dtype.

    Examples
    --------
    >>> from sureops import spline_conv
    >>> x, edge_index, pseudo = [1.0, 2.0, 4.0], [[0, 0], [1, 2]], [0.0, 0.5]
    >>> spline_conv(x, edge_index, pseudo, [[[10.0]], [[20.0]]], [2], [True]).tolist()
    [[40.0], [0.0], [0.0]]
    """
    names = "spline_conv"
    kernel_size = _per_axis(names, "kernel_size", kernel_size, pseudo)
    is_open_spline = _per_axis(names, "is_open_spline", is_open_spline, pseudo)
    spline = kernel_size, is_open_spline, degree
    return operators.spline_conv(
        names, x, edge_index, pseudo, weight, *spline, norm, root_weight, bias
    )
