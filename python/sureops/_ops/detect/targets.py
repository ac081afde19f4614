"""Finds every label and box of a data set that the loss would refuse, and guesses why."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from sureops._errors import InputError
from sureops._masks import has_masked_entries
from sureops._numpy.kernels import Array, kernels

__all__ = ["TargetProblem", "check_targets"]

# The bits of sure_fault.
_LABEL, _NOT_FINITE, _NO_AREA, _PIXELS = 1, 2, 4, 8


@dataclass(frozen=True)
class TargetProblem:
    """One finding of `check_targets`, which prints as one line.

    Parameters
    ----------
    image : int
        The image's position in the data set.
    row : int or None
        The box's row, or None if the image's whole target is malformed.
    kind : str
        What is wrong: "shape", "label" or "box".
    message : str
        The value, and the rule that it breaks.
    cause : str
        A likely reason, or how to mend it.

    Examples
    --------
    >>> from sureops import TargetProblem
    >>> print(TargetProblem(3, 0, "box", "box (0, 0, 0, 1) has no area", "drop it"))
    image 3, row 0: box (0, 0, 0, 1) has no area; drop it
    """

    image: int
    row: int | None
    kind: Literal["shape", "label", "box"]
    message: str
    cause: str

    def __str__(self) -> str:
        place = f"image {self.image}" + ("" if self.row is None else f", row {self.row}")
        return f"{place}: {self.message}; {self.cause}"


def _as_table(target: Any) -> Array | str:
    """Return float64 rows of five, or what is wrong."""
    if target is None:
        return "the target is None"
    if hasattr(target, "detach"):  # A tensor, which may be on a GPU or in bfloat16.
        target = target.detach().cpu().double()
    try:
        if has_masked_entries(target):
            return "the target has masked entries"
        table = np.asarray(target, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        return f"the target, of type {type(target).__name__}, is not a table of numbers"
    if table.size and table.shape[1:] != (5,):
        return f"the target has shape {table.shape}"
    return table.reshape(-1, 5)


def _label_cause(label: float, labels: Array, num_classes: int) -> str:
    """`labels` are the distinct whole labels of the data set, in order."""
    if not math.isfinite(label):
        return "the label is probably missing from the annotation"
    if label != int(label):
        return "the columns are probably in another order, or the label was scaled with the box"
    if label < 0:
        return "a row that pads or marks a box to ignore must be removed"
    needed = f"num_classes must count the background too, so be {labels[-1] + 2:.0f}"
    if labels[-1] == num_classes - 1 and labels[0] >= 1:
        return "no label is 0, so they probably start at 1: subtract 1 from each"
    if labels[-1] == num_classes - 1:
        return f"{needed}; or if 0 marks the background, drop those rows and subtract 1"
    if len(labels) < num_classes:
        return f"the {len(labels)} labels in use are probably identifiers: number them from 0"
    return needed


def _box_finding(box: list[float], faults: int, mostly_inverted: bool) -> tuple[str, str]:
    x1, y1, x2, y2 = box
    if faults & _NOT_FINITE:
        return "is not finite", "a value is probably missing, or was divided by an image size of 0"
    if not faults & _NO_AREA:
        return (
            "is not normalised",
            "it is probably in pixels: divide x by the width, y by the height",
        )
    if x2 >= x1 and y2 >= y1:
        return "has no area", "it is probably a stray click, or was cropped away: drop it"
    if mostly_inverted:
        return "is inverted", "boxes probably hold a width and height, where x2 and y2 belong"
    return (
        "is inverted",
        "its corners were probably swapped, as by a flip that did not reorder them",
    )


def _row_problems(tables: list[Array], faults: Array, num_classes: int) -> Iterator[TargetProblem]:
    rows = np.concatenate(tables)
    starts = np.cumsum([0] + [len(table) for table in tables])
    labels = np.unique(rows[:, 4])
    labels = labels[np.isfinite(labels) & (labels >= 0) & (labels == np.floor(labels))]
    inverted = np.count_nonzero((rows[:, 2:4] < rows[:, :2]).any(axis=1))
    mostly_inverted = bool(inverted > 1 and inverted > len(rows) / 2)
    bad = np.flatnonzero(faults)
    images = np.searchsorted(starts, bad, side="right") - 1
    for at, image in zip(bad.tolist(), images.tolist(), strict=True):
        *box, label = rows[at].tolist()
        row, found = at - int(starts[image]), int(faults[at])
        if found & _LABEL:
            message = f"label {label:g} is not a whole number in [0, {num_classes - 2}]"
            yield TargetProblem(
                image, row, "label", message, _label_cause(label, labels, num_classes)
            )
        if found & (_NOT_FINITE | _NO_AREA | _PIXELS):
            finding, cause = _box_finding(box, found, mostly_inverted)
            corners = ", ".join(f"{value:g}" for value in box)
            yield TargetProblem(image, row, "box", f"box ({corners}) {finding}", cause)


def check_targets(
    targets: Iterable[Any], num_classes: int, *, pixels: bool = False
) -> list[TargetProblem]:
    """List every label and box of a data set that `multibox_loss` would refuse.

    A label must be a whole number in [0, num_classes - 2]. A box must be finite, have x1 < x2 and
    y1 < y2, and lie within [-4, 4] unless it is meant to be in pixels.

    Parameters
    ----------
    targets : iterable
        For each image, a tensor, array or nested list of rows (x1, y1, x2, y2, label).
    num_classes : int
        The number of classes, counting the background.
    pixels : bool, default False
        Whether priors and boxes are in pixels, and not in shares of the image.

    Returns
    -------
    problems : list of TargetProblem
        By image and row, each with a likely cause. Empty if all is well.

    Raises
    ------
    InputError
        If `targets` cannot be iterated, or `num_classes` is below 2.

    Examples
    --------
    >>> from sureops import check_targets
    >>> targets = [[[0.1, 0.2, 0.5, 0.7, 0]], [[10, 20, 50, 70, 0]]]
    >>> print(*check_targets(targets, num_classes=2))
    image 1, row 0: box (10, 20, 50, 70) is not normalised; it is probably in pixels: ...
    """
    if not isinstance(targets, Iterable) and not hasattr(targets, "__getitem__"):
        raise InputError(f"check_targets: targets is {targets!r:.60}; expected one table an image")
    kernels.target_faults("check_targets", [], num_classes, pixels)  # Before a long read.
    tables, problems = [], []
    for image, target in enumerate(targets):
        table = _as_table(target)
        if isinstance(table, str):
            expected = "expected shape (boxes, 5), with rows of x1, y1, x2, y2, label"
            problems.append(TargetProblem(image, None, "shape", table, expected))
            table = np.empty((0, 5))
        tables.append(table)
    faults = kernels.target_faults("check_targets", tables, num_classes, pixels)
    if faults.any():
        problems += _row_problems(tables, faults, num_classes)
    return sorted(problems, key=lambda problem: problem.image)
