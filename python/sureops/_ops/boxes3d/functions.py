"""Rotated boxes and the points in them. docs/operators/boxes3d.md gives their rules."""

from collections.abc import Sequence

from ..backend import Array, is_eager, is_tensor, public, shape_of
from . import operators

__all__ = [
    "box3d_iou",
    "points_in_boxes",
    "points_in_boxes_mask",
    "roiaware_pool3d",
    "roipoint_pool3d",
    "rotated_iou",
    "rotated_nms",
]


@public
def rotated_iou(boxes1: Array, boxes2: Array, *, aligned: bool = False, mode: str = "iou") -> Array:
    """Compute the exact intersection over union of rotated rectangles.

        out[i, j] = area(boxes1[i] & boxes2[j]) / area(boxes1[i] | boxes2[j])

    A box with a size that is not positive, or a value that is not finite, overlaps nothing. There
    is no gradient.

    Parameters
    ----------
    boxes1 : Tensor or ndarray
        Of shape (N, 5), with rows of x, y, dx, dy, heading: the centre, the full sizes, and the
        angle in radians from +x towards +y of the dx side. Or 3D boxes of shape (N, 7), as for
        `box3d_iou`, which are then seen from above.
    boxes2 : Tensor or ndarray
        Of shape (M, 5) or (M, 7), likewise.
    aligned : bool, default False
        Compare only `boxes1[i]` with `boxes2[i]`.
    mode : str, default "iou"
        "iof" divides by the area of the first box instead, and "intersection" by nothing.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, M), or (N,) if `aligned`. It is float64 if either input is, else float32.

    Raises
    ------
    InputError
        If a shape is wrong, or `mode` is unknown.

    See Also
    --------
    box3d_iou : The same for volumes.
    box_iou : The same for upright boxes, with a gradient.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import rotated_iou
    >>> bars = torch.tensor([[0, 0, 5, 2, 0], [0, 0, 5, 2, torch.pi / 2]])
    >>> rotated_iou(bars, bars)
    tensor([[1.0000, 0.2500],
            [0.2500, 1.0000]])
    """
    return operators.rotated_iou("rotated_iou", boxes1, boxes2, False, aligned, mode, 0.0)


@public
def box3d_iou(boxes1: Array, boxes2: Array, *, aligned: bool = False, mode: str = "iou") -> Array:
    """Compute the exact intersection over union of 3D boxes that turn about the z axis.

        out[i, j] = volume(boxes1[i] & boxes2[j]) / volume(boxes1[i] | boxes2[j])

    A box with a size that is not positive, or a value that is not finite, overlaps nothing. There
    is no gradient.

    Parameters
    ----------
    boxes1 : Tensor or ndarray
        Of shape (N, 7), with rows of x, y, z, dx, dy, dz, heading: the centre, the full sizes, and
        the angle in radians from +x towards +y of the dx side.
    boxes2 : Tensor or ndarray
        Of shape (M, 7), likewise.
    aligned : bool, default False
        Compare only `boxes1[i]` with `boxes2[i]`.
    mode : str, default "iou"
        "iof" divides by the volume of the first box instead, and "intersection" by nothing.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, M), or (N,) if `aligned`. It is float64 if either input is, else float32.

    Raises
    ------
    InputError
        If a shape is wrong, or `mode` is unknown.

    See Also
    --------
    rotated_iou : The same seen from above.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import box3d_iou
    >>> car = torch.tensor([[0, 0, 0, 4, 2, 2, 0.3]])
    >>> raised = torch.tensor([[0, 0, 1, 4, 2, 2, 0.3]])
    >>> box3d_iou(car, raised)
    tensor([[0.3333]])
    """
    return operators.rotated_iou("box3d_iou", boxes1, boxes2, True, aligned, mode, 0.0)


@public
def rotated_nms(boxes: Array, scores: Array, iou_threshold: float) -> Array:
    """Remove rotated boxes that overlap a better one (non-maximum suppression).

    Boxes are visited by descending score, the first among equals. Each is kept unless its
    `rotated_iou` with a kept box is above `iou_threshold`.

    Parameters
    ----------
    boxes : Tensor or ndarray
        Of shape (N, 5) or (N, 7), as for `rotated_iou`.
    scores : Tensor or ndarray
        Of shape (N,).
    iou_threshold : float
        At 0 any overlap removes a box, and from 1 up none does.

    Returns
    -------
    keep : Tensor or ndarray
        The int64 rows of the kept boxes, best first.

    Raises
    ------
    InputError
        If a shape is wrong, or a score or the threshold is NaN.

    See Also
    --------
    nms : The same for upright boxes.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import rotated_nms
    >>> boxes = torch.tensor([[0, 0, 4, 2, 0.1], [0, 0, 4, 2, 0], [9, 0, 4, 2, 1]])
    >>> rotated_nms(boxes, torch.tensor([0.8, 0.9, 0.5]), 0.5).tolist()
    [1, 2]
    """
    return operators.rotated_nms("rotated_nms", boxes, scores, iou_threshold, False, 0.0)


@public
def points_in_boxes(points: Array, boxes: Array, *, margin: float = 0.0) -> Array:
    """Find the first 3D box that holds each point.

    A point at (u, v, w) in a box's own frame is inside if

        |u| < dx / 2 + margin  and  |v| < dy / 2 + margin  and  |w| <= dz / 2

    Parameters
    ----------
    points : Tensor or ndarray
        Of shape (P, 3), or (B, P, 3) for a batch.
    boxes : Tensor or ndarray
        Of shape (N, 7) or (B, N, 7), as for `box3d_iou`.
    margin : float, default 0.0
        How far outside its four sides a point may lie.

    Returns
    -------
    index : Tensor or ndarray
        int64 of shape (P,) or (B, P): the lowest box that holds the point, or -1.

    Raises
    ------
    InputError
        If a shape is wrong, or `margin` is NaN.

    See Also
    --------
    points_in_boxes_mask : Every box that holds each point.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import points_in_boxes
    >>> boxes = torch.tensor([[0, 0, 0, 4, 2, 2, 0], [0, 0, 0, 4, 2, 2, torch.pi / 2]])
    >>> points_in_boxes(torch.tensor([[0, 0, 0], [0, 1.5, 0], [0, 0, 9]]), boxes).tolist()
    [0, 1, -1]
    """
    return operators.points_in_boxes("points_in_boxes", points, boxes, margin)


@public
def points_in_boxes_mask(points: Array, boxes: Array, *, margin: float = 0.0) -> Array:
    """Test every point against every 3D box, by the rule of `points_in_boxes`.

    Parameters
    ----------
    points : Tensor or ndarray
        Of shape (P, 3), or (B, P, 3) for a batch.
    boxes : Tensor or ndarray
        Of shape (N, 7) or (B, N, 7), as for `box3d_iou`.
    margin : float, default 0.0
        How far outside its four sides a point may lie.

    Returns
    -------
    mask : Tensor or ndarray
        Bools of shape (N, P) or (B, N, P): whether the box holds the point.

    Raises
    ------
    InputError
        If a shape is wrong, or `margin` is NaN.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import points_in_boxes_mask
    >>> boxes = torch.tensor([[0, 0, 0, 4, 2, 2, 0], [0, 0, 0, 4, 2, 2, torch.pi / 2]])
    >>> points_in_boxes_mask(torch.tensor([[0, 0, 0], [0, 1.5, 0]]), boxes).tolist()
    [[True, False], [True, True]]
    """
    return operators.points_in_boxes_mask("points_in_boxes_mask", points, boxes, margin)


@public
def roiaware_pool3d(
    points: Array,
    features: Array,
    boxes: Array,
    grid: Sequence[int],
    *,
    reduce: str = "max",
    max_points: int = 127,
    margin: float = 0.0,
) -> Array:
    """Pool the features of the points in each cell of each 3D box, as in Part-A2.

    A box is divided evenly along its own axes. A point counts in every box that holds it, by the
    rule of `points_in_boxes`. Only `features` gets a gradient, and there is no second derivative.

    Parameters
    ----------
    points : Tensor or ndarray
        Of shape (P, 3).
    features : Tensor or ndarray
        Floats of shape (P, C).
    boxes : Tensor or ndarray
        Of shape (N, 7), as for `box3d_iou`.
    grid : sequence of int
        The numbers of cells (X, Y, Z).
    reduce : str, default "max"
        "max" or "mean". The gradient of a maximum goes to the first point that has it.
    max_points : int, default 127
        A cell pools only its first so many points. For the gradient of a mean, each cell keeps a
        list with room for them.
    margin : float, default 0.0
        How far outside its four sides a point may lie.

    Returns
    -------
    pooled : Tensor or ndarray
        Of shape (N, X, Y, Z, C), in the dtype of `features`. An empty cell has 0.

    Raises
    ------
    InputError
        If a shape is wrong, `grid` is not three positive numbers, `max_points` is negative, or
        `reduce` is unknown.

    See Also
    --------
    RoIAwarePool3d : The layer.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import roiaware_pool3d
    >>> points = torch.tensor([[-1.5, 0, 0], [-1.25, 0, 0], [1.5, 0, 0]])
    >>> features = torch.tensor([[1.0], [5.0], [2.0]])
    >>> box = torch.tensor([[0.0, 0, 0, 4, 2, 2, 0]])
    >>> roiaware_pool3d(points, features, box, (4, 1, 1)).flatten().tolist()
    [5.0, 0.0, 0.0, 2.0]
    """
    may_need_grad = is_tensor(features) and (features.requires_grad or not is_eager([features]))
    rows = shape_of(points)
    if rows and isinstance(max_points, int) and is_eager([points]):
        max_points = min(max_points, rows[0])
    pooled: Array = operators.roiaware_pool3d(
        "roiaware_pool3d",
        points,
        features,
        boxes,
        grid=grid,
        max_points=max_points,
        margin=margin,
        reduce=reduce,
        argmax=may_need_grad and reduce == "max",
        lists=may_need_grad and reduce == "mean",
    )[0]
    return pooled


@public
def roipoint_pool3d(
    points: Array, features: Array, boxes: Array, num_samples: int, *, margin: float = 0.0
) -> tuple[Array, Array]:
    """Gather a fixed number of the points in each 3D box, as in PointRCNN.

    If a box holds `count` points by the rule of `points_in_boxes`, sample s is number
    `s % count` of them, in ascending order. There is no gradient.

    Parameters
    ----------
    points : Tensor or ndarray
        Of shape (P, 3), or (B, P, 3) for a batch.
    features : Tensor or ndarray
        Floats of shape (P, C) or (B, P, C).
    boxes : Tensor or ndarray
        Of shape (N, 7) or (B, N, 7), as for `box3d_iou`.
    num_samples : int
        The samples of each box.
    margin : float, default 0.0
        How far outside its four sides a point may lie.

    Returns
    -------
    pooled : Tensor or ndarray
        Of shape ([B,] N, num_samples, 3 + C): each sample's coordinates, unchanged, and then its
        features; zeros for an empty box. It is float64 if any input is, else float32.
    empty : Tensor or ndarray
        Bools of shape ([B,] N): whether the box holds no point.

    Raises
    ------
    InputError
        If a shape is wrong, or `num_samples` is below 1.

    See Also
    --------
    RoIPointPool3d : The layer.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import roipoint_pool3d
    >>> points = torch.tensor([[1.0, 0, 0], [9, 0, 0], [-1, 0, 0]])
    >>> features = torch.tensor([[10.0], [20], [30]])
    >>> box = torch.tensor([[0.0, 0, 0, 4, 2, 2, 0]])
    >>> pooled, empty = roipoint_pool3d(points, features, box, 3)
    >>> pooled[0, :, 3].tolist(), empty.tolist()
    ([10.0, 30.0, 10.0], [False])
    """
    results: tuple[Array, Array] = operators.roipoint_pool3d(
        "roipoint_pool3d", points, features, boxes, num_samples, margin
    )
    return results
