"""Gathers and sums over the rows of one table."""

from collections.abc import Sequence

from sureops._errors import refusal

from ...backend import Array, is_tensor, public, shape_of
from ...neighbors import operators as searches
from .. import operators


def check_same_rows(names: str, features: Sequence[int], points: Sequence[int]) -> None:
    """Compare two shapes. No kernel sees both, when one searches and another gathers."""
    if features and points and features[0] != points[0]:
        raise refusal(
            names,
            f"{{features}} has shape {tuple(features)}, but {{points}} has shape {tuple(points)}; "
            "they need the same number of rows",
        )


@public
def grouping(
    features: Array | None,
    index: Array,
    points: Array | None = None,
    centers: Array | None = None,
) -> Array:
    """Gather the features of each query's neighbours, and optionally their relative positions.

    With `j = index[i, s]`, and all zeros for padding:

        out[i, s] = concatenate([points[j] - centers[i], features[j]])

    Parameters
    ----------
    features : Tensor, ndarray or None
        A row for each point, of shape (n, c). None gives the positions alone.
    index : Tensor or ndarray
        The k neighbours of each of m queries, as rows in [0, n): int32 or int64, of shape (m, k).
        -1 is padding.
    points : Tensor or ndarray, optional
        Coordinates, floats of shape (n, d). Without them, d is 0.
    centers : Tensor or ndarray, optional
        The queries' coordinates, of shape (m, d), only with `points`. By default, `points` itself.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (m, k, d + c). Without `points` it has the dtype of `features`. With them it is
        float64 if any input is, else float32.

    Raises
    ------
    InputError
        If an index is outside [-1, n), or the shapes disagree.

    See Also
    --------
    knn_padded, ball_query : Searches that give an `index`.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import grouping
    >>> grouping(torch.tensor([[1, 2], [3, 4]]), torch.tensor([[1, 0, -1]])).tolist()
    [[[3, 4], [1, 2], [0, 0]]]
    """
    if centers is None:
        return operators.grouping("grouping centers=points", features, index, points, points)
    return operators.grouping("grouping", features, index, points, centers)


@public
def subtraction(centers: Array, features: Array, index: Array) -> Array:
    """Subtract the features of each query's neighbours from its own.

    `out[i, s] = centers[i] - features[index[i, s]]`, where padding reads zeros.

    Parameters
    ----------
    centers : Tensor or ndarray
        A row for each query, of shape (m, c).
    features : Tensor or ndarray
        A row for each point, of shape (n, c).
    index : Tensor or ndarray
        The k neighbours of each of m queries, as rows in [0, n): int32 or int64, of shape (m, k).
        -1 is padding.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (m, k, c).

    Raises
    ------
    InputError
        If an index is outside [-1, n), or the shapes disagree.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import subtraction
    >>> index = torch.tensor([[1, 0, -1]])
    >>> subtraction(torch.tensor([[5.0]]), torch.tensor([[1.0], [3]]), index).tolist()
    [[[2.0], [4.0], [5.0]]]
    """
    return operators.subtraction("subtraction", centers, features, index)


@public
def interpolation(features: Array, index: Array, distances: Array, power: float = 1.0) -> Array:
    """Average the features of each query's neighbours, weighted by inverse distance.

    With `w = (distances[i] + 1e-8)**-power`:

        out[i] = sum over s of w[s] * features[index[i, s]] / sum(w)

    Padding and infinite distances have no weight, and a query with no weight at all gives zeros.

    Parameters
    ----------
    features : Tensor or ndarray
        A row for each point, of shape (n, c).
    index : Tensor or ndarray
        The k neighbours of each of m queries, as rows in [0, n): int32 or int64, of shape (m, k).
        -1 is padding.
    distances : Tensor or ndarray
        Floats of shape (m, k), not squared. They get no gradient.
    power : float, default 1.0
        The exponent of the weights, finite and at least 0. PointNet++ uses 2.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (m, c).

    Raises
    ------
    InputError
        If an index is outside [-1, n), a neighbour's distance is negative or NaN, `power` is
        negative or not finite, or the shapes disagree.

    See Also
    --------
    knn_interpolation : Does the search too.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import interpolation
    >>> interpolation(torch.tensor([[0.0], [8]]), torch.tensor([[0, 1]]), torch.tensor([[1.0, 3]]))
    tensor([[2.]])
    """
    constant = distances.detach() if is_tensor(distances) and distances.requires_grad else distances
    return operators.interpolation("interpolation", features, index, constant, power)


@public
def knn_interpolation(
    features: Array,
    points: Array,
    queries: Array,
    k: int = 3,
    ptr: Array | None = None,
    query_ptr: Array | None = None,
    power: float = 1.0,
) -> Array:
    """Interpolate the features of points at queries, from each query's `k` nearest.

    This is `knn_padded` and then `interpolation`: a mean weighted by `(distance + 1e-8)**-power`.
    Only `features` gets a gradient.

    Parameters
    ----------
    features : Tensor or ndarray
        A row for each point, of shape (n, c).
    points : Tensor or ndarray
        Coordinates, of shape (n, d), finite.
    queries : Tensor or ndarray
        Where to interpolate, of shape (m, d), finite.
    k : int, default 3
        The neighbours for each query. A smaller cloud gives all its points.
    ptr : Tensor or ndarray, optional
        Boundaries from 0 to n: cloud b is `points[ptr[b]:ptr[b + 1]]`. By default there is one
        cloud.
    query_ptr : Tensor or ndarray, optional
        The same for the queries, from 0 to m. A query sees only its own cloud.
    power : float, default 1.0
        The exponent of the weights, finite and at least 0. PointNet++ uses 2.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (m, c), with zeros for a query whose cloud is empty.

    Raises
    ------
    InputError
        If a coordinate is not finite, boundaries do not rise from 0 to the number of rows, `power`
        is negative or not finite, or the shapes disagree.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import knn_interpolation
    >>> features, known = torch.tensor([[0.0], [8]]), torch.tensor([[0.0], [4]])
    >>> knn_interpolation(features, known, torch.tensor([[1.0]]))
    tensor([[2.]])
    """
    names = "knn_interpolation x=points y=queries ptr_x=ptr ptr_y=query_ptr index=points"
    index, distances = searches.knn_padded(names, points, queries, ptr, query_ptr, k, padding=0.0)
    check_same_rows(names, shape_of(features), shape_of(points))
    return operators.interpolation(names, features, index, distances, power)


@public
def aggregation(features: Array, position: Array | None, weight: Array, index: Array) -> Array:
    """Sum the features of each query's neighbours, with weights that channels share.

    This is the last step of Point Transformer's vector attention. Padding reads zeros from
    `features`, but its `position` still counts:

        out[i, j] = sum over s of
            (features[index[i, s], j] + position[i, s, j]) * weight[i, s, j % w]

    Parameters
    ----------
    features : Tensor or ndarray
        A row for each point, of shape (n, c).
    position : Tensor, ndarray or None
        An encoding of each neighbour's position, of shape (m, k, c). None stands for zeros.
    weight : Tensor or ndarray
        Of shape (m, k, w), with w at least 1.
    index : Tensor or ndarray
        The k neighbours of each of m queries, as rows in [0, n): int32 or int64, of shape (m, k).
        -1 is padding.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (m, c).

    Raises
    ------
    InputError
        If an index is outside [-1, n), or the shapes disagree.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import aggregation
    >>> features, weight = torch.tensor([[1.0, 2], [3, 4]]), torch.tensor([[[0.25], [0.75]]])
    >>> aggregation(features, None, weight, torch.tensor([[0, 1]])).tolist()
    [[2.5, 3.5]]
    """
    return operators.aggregation("aggregation", features, position, weight, index)


@public
def attention_relation(
    query: Array, key: Array, target: Array, source: Array, weight: Array | None = None
) -> Array:
    """Score each edge of a graph, for each of g attention heads.

    For edge r and head h:

        out[r, h] = sum(query[target[r], h] * key[source[r], h] * weight)

    Parameters
    ----------
    query : Tensor or ndarray
        Of shape (m, g, c).
    key : Tensor or ndarray
        Of shape (n, g, c).
    target : Tensor or ndarray
        The row that each edge leads to: int32 or int64, of shape (e,), in any order.
    source : Tensor or ndarray
        The row that each edge comes from, of shape (e,).
    weight : Tensor or ndarray, optional
        A factor for each channel, of shape (c,). By default, ones.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (e, g).

    Raises
    ------
    InputError
        If a target is outside [0, m), a source is outside [0, n), or the shapes disagree.

    See Also
    --------
    scatter_softmax : Turns the scores into weights.
    attention_fusion : Sums values by those weights.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import attention_relation
    >>> query, key = torch.tensor([[[1.0, 2]]]), torch.tensor([[[1.0, 0]], [[3, 4]]])
    >>> attention_relation(query, key, torch.tensor([0, 0]), torch.tensor([0, 1])).tolist()
    [[1.0], [11.0]]
    """
    return operators.attention_relation("attention_relation", query, key, weight, target, source)


@public
def attention_fusion(
    weight: Array, value: Array, target: Array, source: Array, rows: int | None = None
) -> Array:
    """Sum weighted values along the edges of a graph, for each of g attention heads.

    Starting from zeros, for each edge r and head h:

        out[target[r], h] += weight[r, h] * value[source[r], h]

    Parameters
    ----------
    weight : Tensor or ndarray
        Of shape (e, g).
    value : Tensor or ndarray
        Of shape (n, g, c).
    target : Tensor or ndarray
        The row that each edge leads to: int32 or int64, of shape (e,), in any order.
    source : Tensor or ndarray
        The row that each edge comes from, of shape (e,).
    rows : int, optional
        The rows of the result. By default, n.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (rows, g, c).

    Raises
    ------
    InputError
        If a target is outside [0, rows), a source is outside [0, n), or the shapes disagree.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import attention_fusion
    >>> weight, value = torch.tensor([[0.25], [0.75]]), torch.tensor([[[4.0]], [[8]]])
    >>> attention_fusion(weight, value, torch.tensor([0, 0]), torch.tensor([0, 1])).tolist()
    [[[7.0]], [[0.0]]]
    """
    return operators.attention_fusion("attention_fusion", weight, value, target, source, rows)


@public
def dilate_neighbors(index: Array, k: int, dilation: int) -> Array:
    """Thin out a table of neighbours, to reach farther with the same number.

    `out[i, s] = index[i, (dilation + 1) * s]`. A row that has too few entries before its padding
    spreads the `k` over those it has, and repeats some if need be.

    Parameters
    ----------
    index : Tensor or ndarray
        int32 or int64, of shape (m, t), with any padding of -1 last in its row.
    k : int
        The neighbours to keep.
    dilation : int
        The neighbours to skip after each one kept.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (m, k), in the dtype of `index`.

    Raises
    ------
    InputError
        If `index` is not a 2-D table of indices, or `k` or `dilation` is negative.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import dilate_neighbors
    >>> dilate_neighbors(torch.tensor([[10, 11, 12, 13, 14]]), k=3, dilation=1).tolist()
    [[10, 12, 14]]
    """
    return operators.dilate_neighbors("dilate_neighbors", index, k, dilation)


@public
def offset_to_ptr(offset: Array, points: int | None = None) -> Array:
    """Turn the cumulative ends of clouds into boundaries that start with 0.

    `ptr = [0, *offset]`, after checking. Pointcept describes a batch by `offset`, and the functions
    here take `ptr`.

    Parameters
    ----------
    offset : Tensor or ndarray
        The row at which each of B clouds ends, of shape (B,): integers or whole floats.
    points : int, optional
        The number of points, at which the last cloud must end.

    Returns
    -------
    ptr : Tensor or ndarray
        int64, of shape (B + 1,), on the CPU.

    Raises
    ------
    InputError
        If `offset` is negative, decreases, is not whole, or does not end at `points`.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import offset_to_ptr
    >>> offset_to_ptr(torch.tensor([100, 150]), points=150).tolist()
    [0, 100, 150]
    """
    return operators.offset_to_ptr("offset_to_ptr", offset, points)
