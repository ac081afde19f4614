"""Distances between point clouds. docs/operators/matching.md gives their rules."""

from ..backend import Array, public
from ..neighbors import operators as searches
from . import operators

__all__ = ["approximate_match", "auction_match", "chamfer_distance", "earth_mover_distance"]


@public
def chamfer_distance(
    x: Array,
    y: Array,
    lengths_x: Array | None = None,
    lengths_y: Array | None = None,
    norm: int = 2,
) -> Array:
    """Compute the Chamfer distance between each pair of clouds.

    With `d` as the squared distance, it is

        mean over i of (min over j of d(x[b, i], y[b, j])) + the same from y to x

    Parameters
    ----------
    x : Tensor or ndarray
        Clouds of shape (B, n, d): finite floats.
    y : Tensor or ndarray
        Their partners, of shape (B, m, d): finite floats.
    lengths_x : Tensor or ndarray, optional
        The number of points in each cloud of `x`, of shape (B,). Those beyond may hold anything.
    lengths_y : Tensor or ndarray, optional
        The same for `y`.
    norm : int, default 2
        2 for squared Euclidean distances, or 1 for sums of absolute differences.

    Returns
    -------
    distance : Tensor or ndarray
        Of shape (B,). It is float64 if `x` or `y` is, else float32. Gradients reach `x` and `y`.

    Raises
    ------
    InputError
        If only one cloud of a pair is empty, a coordinate is not finite, `x` and `y` differ in B or
        d, or a length or `norm` is out of range.

    See Also
    --------
    nearest_points : The terms, for other reductions.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import chamfer_distance
    >>> chamfer_distance(torch.tensor([[[0.0], [4]]]), torch.tensor([[[1.0]]])).tolist()
    [6.0]
    """
    names = "chamfer_distance"
    from_x, from_y, _, _ = searches.nearest_points(
        names, x, y, lengths_x, lengths_y, norm, int32=True
    )
    mean_x = operators.mean_distance(names, from_x, lengths_x)
    return mean_x + operators.mean_distance(names, from_y, lengths_y)


@public
def earth_mover_distance(
    x: Array, y: Array, lengths_x: Array | None = None, lengths_y: Array | None = None
) -> Array:
    """Approximate the Earth Mover's distance between each pair of clouds.

    With `match = approximate_match(x, y)`, which counts as a constant, it is

        sum over i and j of match[b, j, i] * |x[b, i] - y[b, j]| ** 2

    Divide by `max(n, m)` for a mean. The call holds B * n * m numbers.

    Parameters
    ----------
    x : Tensor or ndarray
        Clouds of shape (B, n, d): finite floats.
    y : Tensor or ndarray
        Their partners, of shape (B, m, d): finite floats.
    lengths_x : Tensor or ndarray, optional
        The number of points in each cloud of `x`, of shape (B,). Those beyond may hold anything.
    lengths_y : Tensor or ndarray, optional
        The same for `y`.

    Returns
    -------
    cost : Tensor or ndarray
        Of shape (B,). It is float64 if `x` or `y` is, else float32. Gradients reach `x` and `y`.

    Raises
    ------
    InputError
        If only one cloud of a pair is empty, a coordinate is not finite, `x` and `y` differ in B or
        d, or a length is out of range.

    See Also
    --------
    auction_match : A one-to-one matching, which needs little memory.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import earth_mover_distance
    >>> x = torch.tensor([[[0.0], [1]]])
    >>> round(earth_mover_distance(x, x.flip(1) + 0.01).item(), 6)
    0.0002
    """
    names = "earth_mover_distance"
    match = operators.approximate_match(names, x, y, lengths_x, lengths_y)
    return operators.match_cost(names, x, y, match, lengths_x, lengths_y)


@public
def approximate_match(
    x: Array, y: Array, lengths_x: Array | None = None, lengths_y: Array | None = None
) -> Array:
    """Find an approximate transport plan between each pair of clouds.

    Each point of `x` has the mass `max(m // n, 1)`, and each of `y` takes `max(n // m, 1)`. Mass
    moves in ten rounds, first between points that nearly coincide and last between any. The rounds
    suit clouds that span about 1.

    Parameters
    ----------
    x : Tensor or ndarray
        Clouds of shape (B, n, d): finite floats.
    y : Tensor or ndarray
        Their partners, of shape (B, m, d): finite floats.
    lengths_x : Tensor or ndarray, optional
        The number of points in each cloud of `x`, of shape (B,). Those beyond may hold anything.
    lengths_y : Tensor or ndarray, optional
        The same for `y`.

    Returns
    -------
    match : Tensor or ndarray
        Of shape (B, m, n): the mass that goes from `x[b, i]` to `y[b, j]` is `match[b, j, i]`. It
        is float64 if `x` or `y` is, else float32, and has no gradient.

    Raises
    ------
    InputError
        If only one cloud of a pair is empty, a coordinate is not finite, `x` and `y` differ in B or
        d, or a length is out of range.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import approximate_match
    >>> x = torch.tensor([[[0.0], [1]]])
    >>> approximate_match(x, x.flip(1)).round().tolist()
    [[[0.0, 1.0], [1.0, 0.0]]]
    """
    return operators.approximate_match("approximate_match", x, y, lengths_x, lengths_y)


@public
def auction_match(
    x: Array, y: Array, eps: float = 0.005, iterations: int = 50, lengths: Array | None = None
) -> tuple[Array, Array]:
    """Give each point of `x` a partner in `y`, by Bertsekas' auction.

    In each round, every point without a partner bids for the one with the least distance plus
    price. If all have partners before the last round, the matching is one to one, and the sum of
    its distances is within `n * eps` of the least. In the last round every bidder gets its choice,
    so partners may then be shared.

    Parameters
    ----------
    x : Tensor or ndarray
        Clouds of shape (B, n, d): finite floats.
    y : Tensor or ndarray
        Their partners, of shape (B, n, d): finite floats.
    eps : float, default 0.005
        The least that a bid raises a price. A smaller one is more exact, and needs more rounds.
    iterations : int, default 50
        The most rounds, at least 1.
    lengths : Tensor or ndarray, optional
        The number of points in both clouds of each pair, of shape (B,).

    Returns
    -------
    distance : Tensor or ndarray
        The squared distance to each partner, of shape (B, n), and 0 beyond a length. It is float64
        if `x` or `y` is, else float32. Gradients reach `x` and `y`.
    assignment : Tensor or ndarray
        The partners, int64, of shape (B, n), and -1 beyond a length.

    Raises
    ------
    InputError
        If `x` and `y` differ in shape, a coordinate is not finite, or a length, `eps` or
        `iterations` is out of range.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import auction_match
    >>> x, y = torch.tensor([[[0.0], [3]]]), torch.tensor([[[9.0], [1]]])
    >>> [result.tolist() for result in auction_match(x, y)]
    [[[1.0, 36.0]], [[1, 0]]]
    """
    return operators.auction_match("auction_match", x, y, lengths, eps, iterations)
