"""Message passing without a tensor of edges by channels. See docs/operators/messages.md."""

from ..backend import Array, public
from . import operators

__all__ = ["edge_attention", "neighbor_max"]


@public
def edge_attention(
    rowptr: Array,
    col: Array,
    query: Array,
    key: Array,
    edge: Array | None = None,
    att: Array | None = None,
    score: str = "dot",
    scale: float = 1.0,
    negative_slope: float = 0.2,
) -> Array:
    """Compute attention weights over the edges of a graph, as in GAT, GATv2 and Transformers.

    For each target i and head h, they are the softmax over its edges e of

        scale * sum over c of att[h, c] * f(query[i, h, c], key[col[e], h, c], edge[e, h, c])

    A score that is NaN or +inf makes all weights of its target and head NaN. There is no second
    derivative.

    Parameters
    ----------
    rowptr : Tensor or ndarray
        Integers of shape (N + 1,). Target i has the edges `rowptr[i]` to `rowptr[i + 1] - 1`.
    col : Tensor or ndarray
        Integers of shape (E,): each edge's source.
    query : Tensor or ndarray
        Floats of shape (N, H, C), for H heads of C channels.
    key : Tensor or ndarray
        Of shape (M, H, C).
    edge : Tensor or ndarray, optional
        The edges' own features, of shape (E, H, C). By default 0.
    att : Tensor or ndarray, optional
        Of shape (H, C). By default 1.
    score : str, default "dot"
        "dot" for f(q, k, x) = q * (k + x), or "additive" for f = leaky_relu(q + k + x).
    scale : float, default 1.0
        Multiplies every score.
    negative_slope : float, default 0.2
        The slope of the leaky ReLU below 0.

    Returns
    -------
    weights : Tensor or ndarray
        Of shape (E, H), in the dtype of `query`.

    Raises
    ------
    InputError
        If the shapes disagree, `rowptr` does not rise from 0 to E, a source is not a row of `key`,
        float64 is mixed with another dtype, or `score` is unknown.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import edge_attention
    >>> rowptr, col = torch.tensor([0, 2, 3]), torch.tensor([0, 1, 1])
    >>> x = torch.ones(2, 1, 4)
    >>> edge_attention(rowptr, col, x, x).tolist()
    [[0.5], [0.5], [1.0]]
    """
    arrays = rowptr, col, query, key, edge, att
    return operators.edge_attention("edge_attention", *arrays, score, scale, negative_slope)


@public
def neighbor_max(rowptr: Array, col: Array, input: Array) -> Array:
    """Take each channel's maximum over the neighbours of each node.

        out[i] = max of input[col[e]] for e in range(rowptr[i], rowptr[i + 1])

    The rules are those of `torch.amax`: a NaN wins, and ties share the gradient equally. A node
    without neighbours gives 0. There is no second derivative.

    Parameters
    ----------
    rowptr : Tensor or ndarray
        Integers of shape (N + 1,), which rise from 0 to E.
    col : Tensor or ndarray
        Integers of shape (E,): the neighbours.
    input : Tensor or ndarray
        Floats of shape (M, C).

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, C), in the dtype of `input`.

    Raises
    ------
    InputError
        If `rowptr` does not rise from 0 to E, a neighbour is not a row of `input`, or C is 0.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import neighbor_max
    >>> x = torch.tensor([[1.0, 5.0], [3.0, 2.0]])
    >>> neighbor_max(torch.tensor([0, 2, 2]), torch.tensor([0, 1]), x).tolist()
    [[3.0, 5.0], [0.0, 0.0]]
    """
    return operators.neighbor_max("neighbor_max", rowptr, col, input)[0]
