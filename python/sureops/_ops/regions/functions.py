"""RoIAlign, RoIPool, forms of NMS and IoU, and the focal loss. See docs/operators/regions.md."""

from typing import Any

from ..backend import Array, public, shape_of
from ..deform.functions import PerAxis, per_axis
from . import operators

__all__ = [
    "box_overlaps",
    "class_focal_loss",
    "pixel_nms",
    "roi_align",
    "roi_align_max",
    "roi_pool",
    "sigmoid_focal_loss",
    "soft_nms",
]


def _as_rois(names: str, boxes: Any) -> Any:
    """Join a list with an array for each image. A list of rows is an array already."""
    if isinstance(boxes, (list, tuple)) and boxes and len(shape_of(boxes[0])) == 2:
        return operators.boxes_to_rois(names, list(boxes))
    return boxes


@public
def roi_align(
    input: Array,
    boxes: Array | list[Array],
    output_size: PerAxis,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Array:
    """Resample boxes of a feature map to one size, as in Mask R-CNN.

    Each box is divided into `output_size` bins, and a bin is the mean of a regular grid of bilinear
    samples. A sample more than a pixel beyond the map is 0; any other is clamped to it. The
    arguments and results are those of `torchvision.ops.roi_align`. `input` has derivatives of any
    order, and `boxes` has none.

    Parameters
    ----------
    input : Tensor or ndarray
        Floats of shape (N, C, H, W).
    boxes : Tensor or ndarray, or a list of them
        Rows (image, x1, y1, x2, y2) of shape (K, 5), or rows (x1, y1, x2, y2) for each image.
    output_size : int or sequence of int
        The bins PH and PW: one number for both, or each.
    spatial_scale : float, default 1.0
        Turns the boxes' coordinates into pixels of `input`.
    sampling_ratio : int, default -1
        The samples on each axis of a bin. Unless it is positive, the bin's size, rounded up.
    aligned : bool, default False
        Move the scaled boxes by -0.5, which puts the first pixel's centre at 0.5. Otherwise boxes
        are at least one pixel wide and high, as older checkpoints expect.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (K, C, PH, PW), in the dtype of `input`.

    Raises
    ------
    InputError
        If a shape is wrong, a box or `spatial_scale` is not finite, a box names no image of the
        batch, or `output_size` is below 1.

    See Also
    --------
    roi_pool : The maximum of each bin.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import roi_align
    >>> image = torch.tensor([[[[10.0, 20, 30, 40]]]])
    >>> roi_align(image, torch.tensor([[0.0, 0, 0, 4, 1]]), (1, 2), aligned=True).tolist()
    [[[[15.0, 35.0]]]]
    """
    names = "roi_align rois=boxes"
    settings = per_axis(output_size, 2), spatial_scale, sampling_ratio, aligned
    return operators.roi_align(names, input, _as_rois(names, boxes), *settings)


@public
def roi_align_max(
    input: Array,
    boxes: Array | list[Array],
    output_size: PerAxis,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Array:
    """Resample boxes of a feature map to one size, by the greatest sample of each bin.

    The samples are those of `roi_align`. NaN is never a bin's maximum, and a bin without samples
    gives 0. The gradient goes to the four pixels round the first greatest sample.

    Parameters
    ----------
    input : Tensor or ndarray
        Floats of shape (N, C, H, W).
    boxes : Tensor or ndarray, or a list of them
        Rows (image, x1, y1, x2, y2) of shape (K, 5), or rows (x1, y1, x2, y2) for each image.
    output_size : int or sequence of int
        The bins PH and PW: one number for both, or each.
    spatial_scale : float, default 1.0
        Turns the boxes' coordinates into pixels of `input`.
    sampling_ratio : int, default -1
        The samples on each axis of a bin. Unless it is positive, the bin's size, rounded up.
    aligned : bool, default False
        Move the scaled boxes by -0.5, which puts the first pixel's centre at 0.5.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (K, C, PH, PW), in the dtype of `input`.

    Raises
    ------
    InputError
        For what `roi_align` refuses.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import roi_align_max
    >>> image = torch.tensor([[[[10.0, 20, 40, 30]]]])
    >>> roi_align_max(image, torch.tensor([[0.0, 0, 0, 4, 1]]), (1, 2), aligned=True).tolist()
    [[[[20.0, 40.0]]]]
    """
    names = "roi_align_max rois=boxes"
    settings = per_axis(output_size, 2), spatial_scale, sampling_ratio, aligned
    return operators.roi_align_max(names, input, _as_rois(names, boxes), *settings)[0]


@public
def roi_pool(
    input: Array,
    boxes: Array | list[Array],
    output_size: PerAxis,
    spatial_scale: float = 1.0,
    *,
    rounded: bool = True,
) -> Array:
    """Max-pool boxes of a feature map to one size, as in Fast R-CNN.

    A box includes its last pixel. It is divided into `output_size` bins, each widened to whole
    pixels. NaN is never a bin's maximum, and an empty bin gives 0. The arguments and results are
    those of `torchvision.ops.roi_pool`. The gradient goes to the first greatest pixel of each bin.

    Parameters
    ----------
    input : Tensor or ndarray
        Floats of shape (N, C, H, W).
    boxes : Tensor or ndarray, or a list of them
        Rows (image, x1, y1, x2, y2) of shape (K, 5), or rows (x1, y1, x2, y2) for each image.
    output_size : int or sequence of int
        The bins PH and PW: one number for both, or each.
    spatial_scale : float, default 1.0
        Turns the boxes' coordinates into pixels of `input`.
    rounded : bool, default True
        Round the scaled corners first. Otherwise, as in mmcv, a box runs from `x1 * spatial_scale`
        to `(x2 + 1) * spatial_scale`.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (K, C, PH, PW), in the dtype of `input`.

    Raises
    ------
    InputError
        For what `roi_align` refuses.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import roi_pool
    >>> image = torch.tensor([[[[10.0, 20, 40, 30]]]])
    >>> roi_pool(image, [torch.tensor([[0.0, 0, 3, 0]])], (1, 2)).tolist()
    [[[[20.0, 40.0]]]]
    """
    names = "roi_pool rois=boxes"
    settings = per_axis(output_size, 2), spatial_scale, rounded
    return operators.roi_pool(names, input, _as_rois(names, boxes), *settings)[0]


@public
def pixel_nms(
    boxes: Array,
    scores: Array,
    iou_threshold: float,
    idxs: Array | None = None,
    *,
    order: str = "score",
) -> Array:
    """Suppress overlapping boxes whose corners are both pixels of the box.

    This is `nms` with 1 added to x2 and y2, so that a box is `x2 - x1 + 1` wide.

    Parameters
    ----------
    boxes : Tensor or ndarray
        Finite rows (x1, y1, x2, y2), of shape (N, 4).
    scores : Tensor or ndarray
        Of shape (N,), without NaN. Of equal scores, the first is the better.
    iou_threshold : float
        A box goes if its IoU with a better box that stays is greater than this.
    idxs : Tensor or ndarray, optional
        Of shape (N,). If given, only boxes with equal entries suppress each other.
    order : str, default "score"
        "score" lists the best box first, and "index" the lowest index.

    Returns
    -------
    keep : Tensor or ndarray
        The indices of the boxes that stay, as int64.

    Raises
    ------
    InputError
        If the shapes disagree, a box is not finite, a score is NaN, or `order` is unknown.

    See Also
    --------
    nms : For continuous coordinates.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import pixel_nms
    >>> boxes = torch.tensor([[0, 0, 1, 1], [1, 0, 2, 1], [5, 5, 5, 5]])  # Two share a column.
    >>> pixel_nms(boxes, torch.tensor([0.7, 0.8, 0.9]), 0.3).tolist()
    [2, 1]
    """
    return operators.pixel_nms("pixel_nms", boxes, scores, idxs, iou_threshold, order)


@public
def soft_nms(
    boxes: Array,
    scores: Array,
    iou_threshold: float = 0.3,
    idxs: Array | None = None,
    *,
    method: str = "linear",
    sigma: float = 0.5,
    min_score: float = 0.001,
    pixels: bool = False,
) -> tuple[Array, Array]:
    """Lower the scores of overlapping boxes, instead of removing the boxes (Soft-NMS).

    It repeatedly keeps the best box that is left, and multiplies each other score by

        0                       if IoU >= iou_threshold, for "naive"
        1 - IoU                 if IoU >= iou_threshold, for "linear"
        exp(-IoU**2 / sigma)    always, for "gaussian"

    A box whose score is then below `min_score` goes. There is no gradient.

    Parameters
    ----------
    boxes : Tensor or ndarray
        Finite rows (x1, y1, x2, y2), of shape (N, 4).
    scores : Tensor or ndarray
        Finite numbers, of shape (N,).
    iou_threshold : float, default 0.3
        The least overlap that lowers a score.
    idxs : Tensor or ndarray, optional
        Of shape (N,). If given, only boxes with equal entries lower each other's scores.
    method : str, default "linear"
        "naive", "linear" or "gaussian".
    sigma : float, default 0.5
        The width of the Gaussian.
    min_score : float, default 0.001
        The least score with which a box stays.
    pixels : bool, default False
        Whether a box includes its last pixel, and so is `x2 - x1 + 1` wide.

    Returns
    -------
    keep : Tensor or ndarray
        The indices of the boxes that stay, as int64, best first.
    kept_scores : Tensor or ndarray
        Their lowered scores. They are float64 if `boxes` or `scores` is, else float32.

    Raises
    ------
    InputError
        If the shapes disagree, a box or score is not finite, `method` is unknown, or it needs
        `sigma` and that is not positive.

    See Also
    --------
    nms : Removes overlapping boxes, and is faster on long lists.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import soft_nms
    >>> boxes = torch.tensor([[0.0, 0, 4, 1], [0, 0, 3, 1], [9, 9, 10, 10]])
    >>> keep, kept_scores = soft_nms(boxes, torch.tensor([1.0, 0.75, 0.5]))
    >>> keep.tolist(), kept_scores.tolist()
    ([0, 2, 1], [1.0, 0.5, 0.1875])
    """
    results: tuple[Array, Array] = operators.soft_nms(
        "soft_nms", boxes, scores, idxs, iou_threshold, method, sigma, min_score, pixels
    )
    return results


@public
def box_overlaps(
    boxes1: Array,
    boxes2: Array,
    *,
    base: str = "union",
    aligned: bool = False,
    pixels: bool = False,
) -> Array:
    """Divide the area that two boxes share by that of their union, or of the first box.

    There is no gradient. Values are not checked, and two empty boxes give NaN.

    Parameters
    ----------
    boxes1 : Tensor or ndarray
        Rows (x1, y1, x2, y2), of shape (N, 4).
    boxes2 : Tensor or ndarray
        The same, of shape (M, 4).
    base : str, default "union"
        The divisor: "union" for the IoU, or "first" for the share of `boxes1` that is covered.
    aligned : bool, default False
        Compare only `boxes1[i]` with `boxes2[i]`.
    pixels : bool, default False
        Whether a box includes its last pixel. The divisor is then at least 1.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, M), or (N,) if `aligned`. It is float64 if `boxes1` is, else float32.

    Raises
    ------
    InputError
        If a shape is wrong, or `base` is unknown.

    See Also
    --------
    box_iou : The IoU of batches, with gradients.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import box_overlaps
    >>> small, large = torch.tensor([[0.0, 0, 1, 1]]), torch.tensor([[0.0, 0, 2, 2]])
    >>> box_overlaps(small, large).tolist(), box_overlaps(small, large, base="first").tolist()
    ([[0.25]], [[1.0]])
    """
    return operators.box_overlaps("box_overlaps", boxes1, boxes2, base, aligned, pixels)


@public
def sigmoid_focal_loss(
    inputs: Array, targets: Array, alpha: float = 0.25, gamma: float = 2, reduction: str = "none"
) -> Array:
    """Compute RetinaNet's loss: a binary cross-entropy in which easy examples count less.

    With `p = sigmoid(inputs)`, an element costs

        -alpha * (1 - p)**gamma * log(p)          if its target is 1
        -(1 - alpha) * p**gamma * log(1 - p)      if its target is 0

    The arguments and results are those of `torchvision.ops.sigmoid_focal_loss`, also for targets in
    between. It is accurate for logits of any size. Both tensors have first derivatives.

    Parameters
    ----------
    inputs : Tensor or ndarray
        Float logits of any shape.
    targets : Tensor or ndarray
        Of the same shape: numbers in [0, 1], or bools.
    alpha : float, default 0.25
        The weight of positives. If it is negative, positives and negatives both weigh 1.
    gamma : float, default 2
        At least 0. The greater it is, the less easy examples count.
    reduction : str, default "none"
        "none", or "sum" or "mean" over all elements.

    Returns
    -------
    loss : Tensor or ndarray
        In the dtype of `inputs`, and in its shape or 0-D.

    Raises
    ------
    InputError
        If the shapes differ, `alpha` or `gamma` is not finite, `gamma` is negative, or `reduction`
        is unknown.

    See Also
    --------
    class_focal_loss : The same from class numbers, without one-hot targets.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import sigmoid_focal_loss
    >>> sigmoid_focal_loss(torch.tensor([-200.0, 200, 200]), torch.tensor([1, 1, 0])).tolist()
    [50.0, 0.0, 150.0]
    """
    names = "sigmoid_focal_loss"
    return operators.sigmoid_focal_loss(names, inputs, targets, alpha, gamma, reduction)


@public
def class_focal_loss(
    inputs: Array,
    targets: Array,
    alpha: float = 0.25,
    gamma: float = 2,
    reduction: str = "none",
    *,
    weight: Array | None = None,
    first_class: int = 0,
) -> Array:
    """Compute `sigmoid_focal_loss` from each row's class.

    Column c of row i is a positive if `targets[i] == first_class + c`. A row of the background has
    only negatives. Only `inputs` has a derivative, and no second one.

    Parameters
    ----------
    inputs : Tensor or ndarray
        Float logits of shape (n, C).
    targets : Tensor or ndarray
        Integers of shape (n,), at most C.
    alpha : float, default 0.25
        The weight of positives. If it is negative, positives and negatives both weigh 1.
    gamma : float, default 2
        At least 0. The greater it is, the less easy examples count.
    reduction : str, default "none"
        "none", or "sum" or "mean" over all elements.
    weight : Tensor or ndarray, optional
        Of shape (C,). It scales each row by its class, so no row may be without one.
    first_class : int, default 0
        With 0, as in mmcv, a target of C or below 0 is the background. With 1, as in
        maskrcnn-benchmark, 0 is the background, and a row with a negative target costs nothing.

    Returns
    -------
    loss : Tensor or ndarray
        In the dtype of `inputs`, and in its shape or 0-D.

    Raises
    ------
    InputError
        If the shapes disagree, a target is above C, or for a setting that `sigmoid_focal_loss`
        refuses.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import class_focal_loss
    >>> logits = torch.tensor([[200.0, -200], [200, -200]])
    >>> class_focal_loss(logits, torch.tensor([1, 2])).tolist()
    [[150.0, 50.0], [150.0, 0.0]]
    """
    settings = alpha, gamma, first_class, reduction
    return operators.class_focal_loss("class_focal_loss", inputs, targets, weight, *settings)
