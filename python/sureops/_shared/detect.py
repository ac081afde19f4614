"""Arguments of the detection operators."""

from typing import Any

from sureops._errors import refusal

PRIORS_NAMES = "ssd_priors ratio_counts=aspect_ratios"


def flatten_ratios(names: str, aspect_ratios: Any) -> tuple[list[int], list[float]]:
    """Return how many ratios each level has, and all of them in turn."""
    try:
        levels = [[float(ratio) for ratio in level] for level in aspect_ratios]
    except (TypeError, ValueError, OverflowError):
        raise refusal(
            names,
            f"aspect_ratios is {aspect_ratios!r:.60}; expected a list of numbers for each level, "
            "such as [[2], [2, 3], []]",
        ) from None
    return [len(level) for level in levels], [ratio for level in levels for ratio in level]
