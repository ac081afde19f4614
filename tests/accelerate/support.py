"""Turns `--accelerate` on within this process, and compares calls with the library's own path."""

import contextlib
import copy
import sys
from unittest import mock

import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

from sureops.compat import acceleration_report
from sureops.compat._accelerate import PATCHES, replacing


@contextlib.contextmanager
def accelerated(library):
    """Small calls are replaced too. The patch is undone afterwards, which no program needs."""
    modules = [
        m for name, m in sys.modules.items() if f"{name}.".startswith(f"{library.__name__}.")
    ]
    classes = {x for m in modules if m for x in vars(m).values() if isinstance(x, type)}
    before = [(owner, dict(vars(owner))) for owner in (*filter(None, modules), *classes)]
    PATCHES[library.__name__](library)
    changes = [
        (owner, name, old.get(name))
        for owner, old in before
        for name, value in vars(owner).items()
        if old.get(name) is not value
    ]
    try:
        with mock.patch.object(replacing, "LEAST_WORK", 0):
            yield
    finally:
        for owner, name, value in changes:
            delattr(owner, name) if value is None else setattr(owner, name, value)
        acceleration_report(reset=True)


def library_path():
    return mock.patch.object(replacing, "require_eager", side_effect=replacing.KeepError("test"))


def outcomes_of(call):
    """What the report says of one call, as a set of (name, outcome)."""
    acceleration_report(reset=True)
    call()
    found = acceleration_report(reset=True).items()
    return {(name.rpartition(".")[2], outcome) for name, counts in found for outcome in counts}


def _everything(function, arguments, order):
    """The results, a module's state, and the gradients up to this order."""
    function, arguments = copy.deepcopy((function, arguments))
    is_module = isinstance(function, torch.nn.Module)
    values = [*tree_leaves(arguments), *(function.parameters() if is_module else ())]
    leaves = [x for x in values if torch.is_tensor(x) and x.requires_grad]
    torch.manual_seed(1)
    found = [tree_leaves(function(*arguments))]
    for level in range(order):
        outputs = [x for x in found[-1] if x is not None and x.requires_grad]
        loss = sum((x * (x + torch.randn(x.shape, dtype=x.dtype))).sum() for x in outputs)
        options = {"create_graph": level + 1 < order, "allow_unused": True}
        grads = torch.autograd.grad(loss, leaves, **options) if outputs else []
        found.append([torch.zeros_like(x) if g is None else g for x, g in zip(leaves, grads)])  # noqa: B905
    return found, function.state_dict() if is_module else {}


def assert_same(name, function, *arguments, outcome="replaced", orders=(1, 2), **tolerance):
    """The call has this outcome under this name in the report, and equals the library's."""
    for order in orders:
        ours = []
        outcomes = outcomes_of(lambda: ours.append(_everything(function, arguments, order)))  # noqa: B023
        assert (name, outcome) in outcomes, outcomes
        with library_path():
            theirs = _everything(function, arguments, order)
        assert_close(ours[0], theirs, equal_nan=True, **tolerance)


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def spoiled(x, *values):
    """A copy with these values in its first rows."""
    x = x.detach().clone()
    for row, value in enumerate(values):
        x[row].view(-1)[row % x[row].numel()] = value
    return x.requires_grad_()
