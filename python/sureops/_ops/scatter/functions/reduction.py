"""What the three forms of reduction share."""

from typing import Any

from sureops._errors import refusal

from .. import operators

_SEGMENT_REDUCTIONS = ("sum", "add", "mean", "min", "max")
_SCATTER_REDUCTIONS = (*_SEGMENT_REDUCTIONS, "mul")


def check_reduce(names: str, slots: str, reduce: Any) -> str:
    """Return the C library's name for `reduce`."""
    choices = _SCATTER_REDUCTIONS if slots == "scatter" else _SEGMENT_REDUCTIONS
    if reduce not in choices:
        raise refusal(names, f"reduce is {reduce!r}; expected one of {', '.join(choices)}")
    return "sum" if reduce == "add" else str(reduce)


def reduce_slots(
    names: str,
    src: Any,
    index: Any,
    slots: str,
    dim: int,
    dim_size: int | None,
    out: Any,
    reduce: str,
    arg: bool = False,
) -> tuple[Any, Any]:
    target = True if out is None else out
    return operators.reduce_slots(names, src, index, slots, dim, dim_size, reduce, out, target, arg)
