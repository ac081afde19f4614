"""What the tensor and array spellings of the scatter family share."""

from typing import Any

from sureops._errors import refusal

_SEGMENT_REDUCTIONS = ("sum", "add", "mean", "min", "max")
_SCATTER_REDUCTIONS = (*_SEGMENT_REDUCTIONS, "mul")


def check_reduce(names: str, form: str, reduce: Any) -> str:
    """Return the C library's name for `reduce`."""
    choices = _SCATTER_REDUCTIONS if form == "scatter" else _SEGMENT_REDUCTIONS
    if reduce not in choices:
        raise refusal(names, f"reduce is {reduce!r}; expected one of {', '.join(choices)}")
    return "sum" if reduce == "add" else str(reduce)
