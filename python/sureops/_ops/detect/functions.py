"""SSD, non-maximum suppression and gather. docs/operators/detect.md gives their rules."""

from collections.abc import Sequence
from typing import Any

from sureops._errors import refusal

from ..backend import Array, NewArray, is_tensor, public
from . import operators

__all__ = [
    "batched_nms",
    "box_iou",
    "gather",
    "match_priors",
    "multibox_loss",
    "nms",
    "ssd_detect",
    "ssd_priors",
]


def target_list(names: str, targets: Any) -> Any:
    """Let one array stand for the targets of images that have equally many boxes."""
    if isinstance(targets, (list, tuple)) or getattr(targets, "ndim", None) == 3:
        return list(targets)
    shown = f"of type {type(targets).__name__}"
    if hasattr(targets, "shape"):
        if getattr(targets, "dtype", None) == object:  # noqa: E721
            return list(targets)
        shown = f"one {'tensor' if is_tensor(targets) else 'array'} of shape {tuple(targets.shape)}"
    raise refusal(names, f"targets is {shown}; expected a list of (boxes, 5), one for each image")


def make_priors(
    names: str,
    image_size: float,
    feature_maps: Sequence[int],
    steps: Sequence[float],
    min_sizes: Sequence[float],
    max_sizes: Sequence[float],
    aspect_ratios: Any,
    clip: bool,
) -> Any:
    try:
        levels = [[float(ratio) for ratio in level] for level in aspect_ratios]
    except (TypeError, ValueError, OverflowError):
        raise refusal(
            names,
            f"aspect_ratios is {aspect_ratios!r:.60}; expected a list of numbers for each level, "
            "such as [[2], [2, 3], []]",
        ) from None
    return operators.ssd_priors(
        names,
        image_size=image_size,
        feature_maps=feature_maps,
        steps=steps,
        min_sizes=min_sizes,
        max_sizes=max_sizes,
        ratio_counts=[len(level) for level in levels],
        aspect_ratios=[ratio for level in levels for ratio in level],
        clip=clip,
    )


@public
def ssd_priors(
    image_size: float,
    feature_maps: Sequence[int],
    steps: Sequence[float],
    min_sizes: Sequence[float],
    max_sizes: Sequence[float],
    aspect_ratios: Sequence[Sequence[float]],
    clip: bool = True,
) -> NewArray:
    """Make the priors, or default boxes, of a single shot detector (SSD).

    Each level is a square grid. Its cell (i, j) has priors centred at
    `((j + 0.5) * step, (i + 0.5) * step)`: a square of side `min_size`, one of side
    `sqrt(min_size * max_size)`, and for each aspect ratio a wide and a tall box with the area of
    the first. All are divided by `image_size`.

    Parameters
    ----------
    image_size : float
        The side of the image, in pixels.
    feature_maps : sequence of int
        For each level, the cells along a side.
    steps : sequence of float
        For each level, the pixels between cells.
    min_sizes : sequence of float
        For each level, the side of the small square, in pixels.
    max_sizes : sequence of float
        For each level, the size that sets the large square, in pixels.
    aspect_ratios : sequence of sequences of float
        For each level, its ratios of width to height, such as `[[2], [2, 3], []]`.
    clip : bool, default True
        Whether to clamp centres and sizes to [0, 1].

    Returns
    -------
    priors : Tensor or ndarray
        Rows (cx, cy, w, h), float32, of shape (P, 4): by level, row, column and shape.

    Raises
    ------
    InputError
        If the lists differ in length, or a size, step or ratio is not positive.

    Examples
    --------
    >>> from sureops.torch import ssd_priors
    >>> ssd_priors(100, [1], [100], [25], [100], [[4]])
    tensor([[0.5000, 0.5000, 0.2500, 0.2500],
            [0.5000, 0.5000, 0.5000, 0.5000],
            [0.5000, 0.5000, 0.5000, 0.1250],
            [0.5000, 0.5000, 0.1250, 0.5000]])
    """
    names = "ssd_priors ratio_counts=aspect_ratios"
    levels = feature_maps, steps, min_sizes, max_sizes
    return make_priors(names, image_size, *levels, aspect_ratios, clip)


@public
def box_iou(boxes1: Array, boxes2: Array) -> Array:
    """Return the intersection over union (IoU) of every pair of boxes.

    `iou = intersection / (area1 + area2 - intersection)`. Values are not checked, and 0 / 0 is NaN.
    Both inputs have gradients.

    Parameters
    ----------
    boxes1 : Tensor or ndarray
        Rows (x1, y1, x2, y2), of shape (N, 4).
    boxes2 : Tensor or ndarray
        The same, of shape (M, 4).

    Returns
    -------
    iou : Tensor or ndarray
        Of shape (N, M): float64 if `boxes1` is, else float32.

    Raises
    ------
    InputError
        If an input is not a table of real numbers with four columns.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import box_iou
    >>> box_iou(torch.tensor([[0, 0, 2, 2]]), torch.tensor([[0, 0, 2, 1], [5, 5, 6, 6]])).tolist()
    [[0.5, 0.0]]
    """
    return operators.box_iou("box_iou", boxes1, boxes2)


@public
def match_priors(
    boxes: Array,
    labels: Array,
    priors: Array,
    overlap_threshold: float = 0.5,
    variances: Sequence[float] = (0.1, 0.2),
) -> tuple[Array, Array]:
    """Assign the true boxes of one image to priors, as targets for training.

    Each prior takes the box that it overlaps most, and is positive if that IoU reaches
    `overlap_threshold`. Then each box in turn takes over its own best prior, which becomes
    positive. With `v0, v1 = variances`, a box of centre (x, y) and size (width, height) is encoded
    against a prior as:

        (x - cx) / (v0 * w), (y - cy) / (v0 * h), log(width / w) / v1, log(height / h) / v1

    Parameters
    ----------
    boxes : Tensor or ndarray
        Rows (x1, y1, x2, y2), of shape (G, 4), in the units of `priors`. With none, both results
        are 0.
    labels : Tensor or ndarray
        Whole numbers from 0, of shape (G,). The background has no label.
    priors : Tensor or ndarray
        Rows (cx, cy, w, h), of shape (P, 4), as from `ssd_priors`.
    overlap_threshold : float, default 0.5
        The least IoU with a box that makes a prior positive.
    variances : sequence of float, default (0.1, 0.2)
        Two positive numbers that scale the offsets.

    Returns
    -------
    offsets : Tensor or ndarray
        Each prior's box, encoded, of shape (P, 4).
    classes : Tensor or ndarray
        int64, of shape (P,): the label + 1 for a positive prior, else 0 for the background.

    Raises
    ------
    InputError
        If a label is negative or not whole, a box or prior is not finite or has no area, or boxes
        are in pixels while priors are not.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import match_priors
    >>> priors = torch.tensor([[0.25, 0.25, 0.5, 0.5], [0.75, 0.75, 0.5, 0.5]])
    >>> offsets, classes = match_priors(torch.tensor([[0, 0, 0.5, 0.5]]), torch.tensor([2]), priors)
    >>> offsets[0].tolist(), classes.tolist()
    ([0.0, 0.0, 0.0, 0.0], [3, 0])
    """
    return operators.match_priors(
        "match_priors", boxes, labels, priors, overlap_threshold, variances
    )


@public
def multibox_loss(
    loc: Array,
    conf: Array,
    priors: Array,
    targets: Sequence[Array],
    overlap_threshold: float = 0.5,
    neg_pos_ratio: float = 3,
    variances: Sequence[float] = (0.1, 0.2),
    *,
    check_finite: bool = True,
) -> tuple[Array, Array]:
    """Return the location and confidence losses of a single shot detector (SSD).

    Priors are matched as by `match_priors`. In an image with n positive priors, the location loss
    sums their smooth L1 distances from their true offsets. The confidence loss sums their
    cross-entropies, and the `ceil(neg_pos_ratio * n)` greatest among the other priors. Both are
    divided by the number of positives in the batch, if it has any. Gradients reach `loc` and
    `conf`.

    Parameters
    ----------
    loc : Tensor or ndarray
        The predicted offsets from the priors, of shape (B, P, 4), for B images.
    conf : Tensor or ndarray
        Logits, of shape (B, P, C). Class 0 is the background.
    priors : Tensor or ndarray
        Rows (cx, cy, w, h), of shape (P, 4), as from `ssd_priors`.
    targets : sequence of Tensor or ndarray
        For each image, rows (x1, y1, x2, y2, label) of shape (G, 5), in the units of `priors`.
        Labels run from 0 to C - 2, and G may be 0.
    overlap_threshold : float, default 0.5
        The least IoU with a box that makes a prior positive.
    neg_pos_ratio : float, default 3
        The hard negatives to take for each positive.
    variances : sequence of float, default (0.1, 0.2)
        Two positive numbers that scale the offsets; see `match_priors`.
    check_finite : bool, default True
        Whether NaN or infinity in `loc` or `conf` is an error. If not, it makes both losses and all
        gradients NaN, so that `torch.amp.GradScaler` skips the step.

    Returns
    -------
    loc_loss : Tensor or ndarray
        0-D: float64 if `loc` is, else float32.
    conf_loss : Tensor or ndarray
        Likewise.

    Raises
    ------
    InputError
        If a label is not a whole number in [0, C - 2]; a box is not finite, has no area, or is in
        pixels while the priors are not; a prediction is not finite; or the shapes disagree.

    See Also
    --------
    check_targets : Lists the bad targets of a whole data set.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import multibox_loss
    >>> priors, targets = torch.tensor([[0.5, 0.5, 1, 1]]), [torch.tensor([[0.0, 0, 1, 1, 0]])]
    >>> multibox_loss(torch.zeros(1, 1, 4), torch.zeros(1, 1, 2), priors, targets)
    (tensor(0.), tensor(0.6931))
    """
    names = "multibox_loss"
    loc_loss, conf_loss, _ = operators.multibox_loss(
        *(names, loc, conf, priors, target_list(names, targets)),
        *(variances, overlap_threshold, neg_pos_ratio, check_finite),
    )
    return loc_loss, conf_loss


@public
def ssd_detect(
    loc: Array,
    scores: Array,
    priors: Array,
    top_k: int = 200,
    conf_threshold: float = 0.01,
    nms_threshold: float = 0.45,
    variances: Sequence[float] = (0.1, 0.2),
) -> Array:
    """Turn the predictions of a single shot detector (SSD) into scored boxes.

    For each image and each class but the background, this takes the `top_k` best priors that score
    above `conf_threshold`, decodes their boxes by inverting the encoding of `match_priors`, and
    applies `nms`.

    Parameters
    ----------
    loc : Tensor or ndarray
        The predicted offsets from the priors, of shape (B, P, 4), for B images.
    scores : Tensor or ndarray
        Probabilities, of shape (B, P, C). Class 0 is the background.
    priors : Tensor or ndarray
        Rows (cx, cy, w, h), of shape (P, 4), as from `ssd_priors`.
    top_k : int, default 200
        The most candidates for one class of one image, before suppression.
    conf_threshold : float, default 0.01
        A candidate must score strictly above this.
    nms_threshold : float, default 0.45
        A box is dropped if its IoU with a kept one of its class is strictly above this.
    variances : sequence of float, default (0.1, 0.2)
        Two positive numbers that scale the offsets; see `match_priors`.

    Returns
    -------
    detections : Tensor or ndarray
        Of shape (B, C, top_k, 5): rows (score, x1, y1, x2, y2), best first, then zeros. Boxes are
        not clipped, and class 0 is all zeros.

    Raises
    ------
    InputError
        If `loc` is not finite, a score is NaN, a prior is not finite or has no area, or the shapes
        disagree.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import ssd_detect
    >>> priors, scores = torch.tensor([[0.5, 0.5, 1, 1]]), torch.tensor([[[0.25, 0.75]]])
    >>> ssd_detect(torch.zeros(1, 1, 4), scores, priors, top_k=2)[0, 1].tolist()
    [[0.75, 0.0, 0.0, 1.0, 1.0], [0.0, 0.0, 0.0, 0.0, 0.0]]
    """
    return operators.ssd_detect(
        "ssd_detect", loc, scores, priors, top_k, conf_threshold, nms_threshold, variances
    )


@public
def nms(boxes: Array, scores: Array, iou_threshold: float) -> Array:
    """Drop the boxes that overlap a better one, by greedy non-maximum suppression.

    Boxes are visited by descending score, the first among equals. Each is kept unless its
    intersection over union (IoU) with a box already kept is above `iou_threshold`. Empty and
    inverted boxes are allowed.

    Parameters
    ----------
    boxes : Tensor or ndarray
        Rows (x1, y1, x2, y2), of shape (N, 4), finite.
    scores : Tensor or ndarray
        Of shape (N,). Higher is better.
    iou_threshold : float
        A box is dropped if its IoU with a kept one is strictly above this.

    Returns
    -------
    keep : Tensor or ndarray
        The rows of the kept boxes, int64 and 1-D, best first.

    Raises
    ------
    InputError
        If a box is not finite, a score is NaN, or the shapes disagree.

    See Also
    --------
    batched_nms : Suppresses within groups.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import nms
    >>> boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30]])
    >>> nms(boxes, torch.tensor([0.8, 0.9, 0.7]), iou_threshold=0.5).tolist()
    [1, 2]
    """
    return operators.nms("nms", boxes, scores, iou_threshold=iou_threshold)


@public
def batched_nms(boxes: Array, scores: Array, idxs: Array, iou_threshold: float) -> Array:
    """Apply non-maximum suppression within each group of boxes.

    This is `nms`, except that only boxes with equal `idxs` suppress each other.

    Parameters
    ----------
    boxes : Tensor or ndarray
        Rows (x1, y1, x2, y2), of shape (N, 4), finite.
    scores : Tensor or ndarray
        Of shape (N,). Higher is better.
    idxs : Tensor or ndarray
        The group of each box, such as its class: numbers or bools, of shape (N,).
    iou_threshold : float
        A box is dropped if its IoU with a kept one is strictly above this.

    Returns
    -------
    keep : Tensor or ndarray
        The rows of the kept boxes, int64 and 1-D, best first across all groups.

    Raises
    ------
    InputError
        If a box is not finite, a score is NaN, or the shapes disagree.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import batched_nms
    >>> boxes = torch.tensor([[0.0, 0, 10, 10]]).expand(3, 4)
    >>> batched_nms(boxes, torch.tensor([0.8, 0.9, 0.7]), torch.tensor([0, 0, 1]), 0.5).tolist()
    [1, 2]
    """
    if idxs is None:
        raise refusal("batched_nms", "idxs is needed, but was not given")
    return operators.nms("batched_nms", boxes, scores, idxs, iou_threshold)


@public
def gather(input: Array, dim: int, index: Array) -> Array:
    """Pick elements along an axis, with every index checked.

    For 2-D input and `dim=0`, `out[i, j] = input[index[i, j], j]`, and so on. This is
    `torch.gather`, but a bad index is an ordinary error on every device.

    Parameters
    ----------
    input : Tensor or ndarray
        Of any shape and dtype.
    dim : int
        The axis to index.
    index : Tensor or ndarray
        int32 or int64, with the rank of `input`, and no larger on any axis but `dim`.

    Returns
    -------
    out : Tensor or ndarray
        In the shape of `index` and the dtype of `input`.

    Raises
    ------
    InputError
        If an index is negative or past the end of the axis, `dim` is no axis, or `index` does not
        fit `input`.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import gather
    >>> gather(torch.tensor([[1, 2], [3, 4]]), 1, torch.tensor([[1], [0]])).tolist()
    [[2], [3]]
    """
    names = "gather src=input"
    if is_tensor(input) and is_tensor(index) and input.ndim == index.ndim == 0:
        return operators.gather(names, input[None], dim, index[None])[0]
    return operators.gather(names, input, dim, index)
