"""Runs the files that a release stored. This imports nothing of sureops, so that a test can show
which import a file needs.
"""

from pathlib import Path

import torch

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/interface.json"))


def load(path):
    """Load a file of plain tensors and containers."""
    return torch.load(path, weights_only=True)


def load_program(path):
    return torch.export.load(path).module() if path.suffix == ".pt2" else torch.jit.load(path)


def outcome(model, inputs):
    """Return the results, and the gradients of a weighted sum of them by name."""
    inputs = {name: x.clone().requires_grad_(x.is_floating_point()) for name, x in inputs.items()}
    torch.manual_seed(0)
    results = list(model(inputs))
    terms = [
        (result.flatten() * torch.arange(result.numel()).cos()).nan_to_num(0, 0, 0).sum()
        for result in results
        if result.requires_grad
    ]
    leaves = {name: x for name, x in inputs.items() if x.requires_grad}
    leaves |= dict(model.named_parameters())
    gradients = {}
    if terms:
        found = torch.autograd.grad(sum(terms), list(leaves.values()), allow_unused=True)
        gradients = {name: x for name, x in zip(leaves, found, strict=True) if x is not None}
    return {"results": [result.detach() for result in results], "gradients": gradients}


def assert_close(actual, expected):
    """Sums may be taken in another order, as they are by another instruction set."""
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)


def check(model, release, program):
    """Compare a model with the outcome that `release` recorded for `program`."""
    recorded = load(release / "outcomes.pt")
    assert_close(outcome(model, recorded["inputs"]), recorded[program])


def check_file(path):
    """Check a file with a name such as scatter.traced.pt."""
    check(load_program(path), path.parent, path.name.partition(".")[0])
