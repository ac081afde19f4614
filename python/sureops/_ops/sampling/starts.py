"""How many random starts a call draws."""

from typing import Any

from sureops._errors import refusal

# A random start draws a number for every cloud, the empty ones too.
_MAX_RANDOM_CLOUDS = 1 << 26


def clouds_to_draw_for(names: str, batch: Any, ptr: Any, batch_size: Any) -> int:
    """Return the number of clouds. For input that the operator will refuse, any number does."""
    try:
        if ptr is not None:
            owner, clouds = "ptr", len(ptr) - 1
        elif batch_size is not None:
            owner, clouds = "batch_size", int(batch_size)
        elif batch is None:
            return 1
        else:
            owner, clouds = "batch", int(batch[-1]) + 1
    except (TypeError, ValueError, LookupError, OverflowError, RuntimeError):
        return 0
    return clouds_within_limit(names, owner, max(clouds, 0))


def clouds_within_limit(names: str, owner: str, clouds: int) -> int:
    if clouds > _MAX_RANDOM_CLOUDS:
        raise refusal(
            names,
            f"{{{owner}}} gives {clouds} clouds, but with {{random_start}} the limit is 2^26",
        )
    return clouds
