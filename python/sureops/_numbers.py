"""Checks a setting that a layer or a stand-in reads itself."""

import operator
from typing import Any

from sureops._errors import refusal


def whole_number(names: str, name: str, value: Any, least: int = 1) -> int:
    """Return `value` as an integer of at least `least`, or refuse it."""
    try:
        number = operator.index(value)
    except TypeError:
        raise refusal(names, f"{name} is {value!r}; expected an integer") from None
    if number < least:
        raise refusal(names, f"{name} is {number}; it must be at least {least}")
    return number
