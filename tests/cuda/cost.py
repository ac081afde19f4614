"""`make gpu-cost`: holds each row of every tests/FAMILY/budgets.py to its budget, under the shim.

A cost is (launches, waits, allocations), of this library's operators alone. Launches include
memsets and copies, and allocations include the results.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves

import sureops.torch as ops
from tests.cuda.support import mirror, switched


@dataclass(frozen=True)
class Budget:
    name: str
    # Makes its own inputs, and returns the results of the call. Emulation is slow, so choose the
    # smallest sizes that take the path of the real ones.
    call: Callable[[], object]
    forward: tuple[int, int, int]
    # Of the gradients of every input that requires one. None if no result has a gradient.
    backward: tuple[int, int, int] | None = None
    # Of the forward pass in deferred mode: 0 unless the host needs a value, such as a size.
    deferred_waits: int = 0
    deterministic: bool = False


def _counters():
    return mirror.launches, mirror.waits, mirror.allocations


def _measured(function):
    before, fallen_back = _counters(), mirror.on_cpu
    result = function()
    cost = tuple(now - then for now, then in zip(_counters(), before, strict=True))
    assert cost[0] > 0 or mirror.on_cpu == fallen_back, "the call ran on the CPU"
    return result, cost


def measure(budget):
    """Return the costs of the forward and backward passes, and the waits in deferred mode."""
    torch.manual_seed(0)
    with switched(mirror, deterministic=int(budget.deterministic), deferred=0):
        results, forward = _measured(budget.call)
        outputs = [x for x in tree_leaves(results) if getattr(x, "requires_grad", False)]
        seeds = [torch.randn_like(x) for x in outputs]
        backward = (
            _measured(lambda: torch.autograd.backward(outputs, seeds))[1] if outputs else None
        )
        with switched(mirror, deferred=1):
            return forward, backward, _measured(budget.call)[1][1:2]


def _fits(cost, limit):
    if cost is None or limit is None:
        return cost is limit
    return all(spent <= allowed for spent, allowed in zip(cost, limit, strict=True))


def _cell(cost, limit):
    spent, allowed = (", ".join(map(str, x)) if x else "none" for x in (cost, limit))
    return f"{spent} of {allowed}" if cost or limit else ""


def main(families):
    paths = sorted(Path(__file__).parents[1].glob("*/budgets.py"))
    row = "{:50}{:24}{:24}{:16}{}".format
    print(row("Launches, waits, allocations", "Forward", "Backward", "Deferred waits", ""))
    ops.scatter_sum(torch.ones(1), torch.zeros(1, dtype=torch.long))  # The first call sets up.
    over = 0
    for family in families or [path.parent.name for path in paths]:
        for budget in import_module(f"tests.{family}.budgets").BUDGETS:
            costs = measure(budget)
            limits = budget.forward, budget.backward, (budget.deferred_waits,)
            fits = all(map(_fits, costs, limits))
            over += not fits
            print(row(budget.name, *map(_cell, costs, limits), "" if fits else "OVER").rstrip())
    return f"rows over budget: {over}" if over else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
