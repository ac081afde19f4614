"""GRNet's three extensions, which PoinTr imports for a model that it seldom runs."""

from sureops.compat._missing import not_provided

__all__ = ["backward", "forward", "rev_backward", "rev_forward"]

forward, backward, rev_forward, rev_backward = (
    not_provided(f"{__name__}.{name}")
    for name in ("forward", "backward", "rev_forward", "rev_backward")
)
