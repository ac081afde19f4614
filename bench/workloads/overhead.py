"""The fixed cost of a call: ten elements, no gradient, at most ten times torch.add."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import sureops.torch as ops
from bench.harness import Contest, Workload


def tiny(name: str, *args: Any, **kwargs: Any) -> Workload:
    """Time `sureops.torch.NAME` against torch.add on its first argument."""
    ours: Callable[[], Any] = partial(getattr(ops, name), *args, **kwargs)
    add = partial(torch.add, args[0], args[0])
    return Workload(f"{name}, ten elements", lambda: Contest(ours, limits={"torch.add": add}), 0.1)


_VALUES, _INDEX = torch.linspace(0, 1, 10), torch.arange(10) // 3
WORKLOADS = [
    tiny("scatter_sum", _VALUES, _INDEX),
    tiny("scatter_max", _VALUES, _INDEX),
    tiny("scatter_softmax", _VALUES, _INDEX),
    tiny("deform_conv2d", _VALUES.view(1, 1, 2, 5), torch.ones(1, 2, 2, 5), torch.ones(1, 1, 1, 1)),
    tiny("shift", _VALUES.view(1, 1, 5, 2), torch.zeros(1), torch.full((1,), 0.3)),
]
