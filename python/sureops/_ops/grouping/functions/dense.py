"""Gathers from dense batches, whose indices count within each cloud."""

from sureops._errors import refusal

from ...backend import Array, detached, public
from .. import operators


@public
def gather_points(features: Array, index: Array, channels_last: bool = False) -> Array:
    """Gather the features of chosen points from each cloud of a dense batch.

    `out[b, :, i] = features[b, :, index[b, i]]`, or with `channels_last`,
    `out[b, i] = features[b, index[b, i]]`.

    Parameters
    ----------
    features : Tensor or ndarray
        Of shape (B, c, n), or (B, n, c) with `channels_last`.
    index : Tensor or ndarray
        Positions within each cloud, int32 or int64, of shape (B, m) or (B, m, k). With
        `channels_last`, -1 reads zeros.
    channels_last : bool, default False
        Whether the channels come after the points, as coordinates do.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (B, c, m) or (B, c, m, k), or with `channels_last`, (B, m, c) or (B, m, k, c). It
        has the dtype of `features`, or float32 for integers. Gradients reach `features`.

    Raises
    ------
    InputError
        If an index is outside its cloud, or the shapes disagree.

    See Also
    --------
    fps_points, knn_points, radius_points : They give such an index.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import gather_points
    >>> features = torch.tensor([[[1.0, 2, 3], [10, 20, 30]]])
    >>> gather_points(features, torch.tensor([[2, 0]])).tolist()
    [[[3.0, 1.0], [30.0, 10.0]]]
    """
    if channels_last:
        return operators.gather_rows("gather_points", features, index)
    return operators.gather_points("gather_points", features, index)


@public
def interpolate_points(features: Array, index: Array, weight: Array) -> Array:
    """Add up the weighted features of each query's neighbours, in a dense batch.

    `out[b, :, i] = sum over s of weight[b, i, s] * features[b, :, index[b, i, s]]`. With three
    neighbours, this is the feature propagation of PointNet++.

    Parameters
    ----------
    features : Tensor or ndarray
        Of shape (B, c, n).
    index : Tensor or ndarray
        Positions within each cloud, int32 or int64, of shape (B, m, k).
    weight : Tensor or ndarray
        Floats of shape (B, m, k). They are used as given, and are constants.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (B, c, m). If `features` and `weight` differ in dtype, it is float64 if either is,
        else float32. Gradients reach `features`.

    Raises
    ------
    InputError
        If an index is outside its cloud, or the shapes disagree.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import interpolate_points
    >>> features, index = torch.tensor([[[0.0, 8, 4]]]), torch.tensor([[[1, 2]]])
    >>> interpolate_points(features, index, torch.tensor([[[0.25, 0.75]]])).tolist()
    [[[5.0]]]
    """
    if weight is None:
        raise refusal("interpolate_points", "weight is needed, but was not given")
    return operators.gather_points("interpolate_points", features, index, detached(weight))
