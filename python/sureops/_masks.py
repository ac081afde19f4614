"""Finding NumPy's masked entries, which a conversion to a plain array would turn into data."""

import sys
from typing import Any

MASKED = "has masked entries; fill them in, or leave them out"
_DEEPEST = 32  # Far more axes than an operator takes. A list may contain itself.


def has_masked_entries(value: Any, depth: int = 0) -> bool:
    """Look in an array, or in the arrays of a nested list."""
    ma = sys.modules.get("numpy.ma")
    masked_array = getattr(ma, "MaskedArray", None)
    if ma is None or masked_array is None:  # Then no such array exists.
        return False
    if isinstance(value, masked_array):
        return not value.dtype.names and bool(ma.is_masked(value))
    if not isinstance(value, (list, tuple)) or set(map(type, value)) <= {int, float}:
        return False
    if depth == _DEEPEST:
        raise ValueError("its lists are nested too deeply")
    return any(has_masked_entries(item, depth + 1) for item in value)
