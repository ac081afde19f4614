"""A layer of PointNet's shared MLP, with max pooling. See docs/operators/pooling.md."""

from ..backend import Array, detached, public
from . import operators

__all__ = ["shared_mlp_layer"]


@public
def shared_mlp_layer(
    input: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    index: Array | None = None,
    dim_size: int | None = None,
    normalize: bool = False,
    mean: Array | None = None,
    variance: Array | None = None,
    norm_weight: Array | None = None,
    norm_bias: Array | None = None,
    eps: float = 1e-5,
    negative_slope: float = 1.0,
) -> tuple[Array, Array, Array]:
    """Apply batch norm, an activation, a linear map and max pooling over groups, in one pass.

        z = (input - mean) / sqrt(variance + eps) * norm_weight + norm_bias
        y = leaky_relu(z, negative_slope) @ weight.T + bias
        out[g] = max of y[e] over the rows e with index[e] == g

    Each stage is off by default. The maximum follows `torch.amax`: a NaN wins, and ties share the
    gradient equally. An empty group gives 0. There is no second derivative.

    Parameters
    ----------
    input : Tensor or ndarray
        Floats of shape (E, K): a row for each point or edge.
    weight : Tensor or ndarray, optional
        Of shape (C, K). Without it, there is no linear map and C = K.
    bias : Tensor or ndarray, optional
        Of shape (C,). It needs `weight`.
    index : Tensor or ndarray, optional
        Each row's group, as integers of shape (E,) in any order. Without it, `out` is `y`.
    dim_size : int, optional
        The number of groups, G. It is needed with `index`.
    normalize : bool, default False
        Whether to apply batch norm. The next five arguments belong to it.
    mean : Tensor or ndarray, optional
        Of shape (K,). It gets no gradient. By default, that of the rows of `input`.
    variance : Tensor or ndarray, optional
        Likewise. Give both or neither.
    norm_weight : Tensor or ndarray, optional
        Of shape (K,). By default 1.
    norm_bias : Tensor or ndarray, optional
        Of shape (K,). By default 0.
    eps : float, default 1e-5
        Added to the variance.
    negative_slope : float, default 1.0
        The activation's slope below 0: 1 for no activation, and 0 for ReLU.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (G, C), or (E, C) without `index`, in the dtype of `input`.
    mean : Tensor or ndarray
        The mean that was used, of shape (K,), or (0,) without `normalize`. At least float32.
    variance : Tensor or ndarray
        Likewise. That of a batch is divided by E, not E - 1.

    Raises
    ------
    InputError
        If the shapes disagree, K or C is 0, an index is not in [0, G), float64 is mixed with
        another dtype, or an argument is given without the one that it needs.

    See Also
    --------
    SharedMLP : A sequence of layers that runs on this function.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import shared_mlp_layer
    >>> x, weight = torch.tensor([[1.0, -2.0], [3.0, 1.0], [-1.0, 5.0]]), torch.ones(1, 2)
    >>> index = torch.tensor([0, 0, 1])
    >>> shared_mlp_layer(x, weight, index=index, dim_size=2, negative_slope=0)[0].tolist()
    [[4.0], [5.0]]
    """
    norm = normalize, detached(mean), detached(variance), norm_weight, norm_bias, eps
    rest = negative_slope, weight, bias, index, dim_size
    results = operators.shared_mlp_layer("shared_mlp_layer", input, *norm, *rest)
    return results[0], results[1], results[2]
