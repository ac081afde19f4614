"""Seeded calls of the real torch_spline_conv and of sureops give the same results and gradients."""

import math
import random

import pytest
import torch
import torch_spline_conv as old
from torch.testing import assert_close

import sureops.torch as ours


def outcome(function, *arguments):
    def copied(x):
        return x.clone().requires_grad_(x.is_floating_point()) if torch.is_tensor(x) else x

    arguments = list(map(copied, arguments))
    results = function(*arguments)
    results = results if isinstance(results, tuple) else (results,)
    seed = torch.randn(results[0].shape, generator=torch.Generator().manual_seed(0))
    leaves = [x for x in arguments if torch.is_tensor(x) and x.requires_grad]
    return *results, *torch.autograd.grad(results[0], leaves, seed.to(results[0]))


@pytest.mark.parametrize("seed", range(40))
def test_same_results_and_gradients(seed):
    dice = random.Random(seed)
    torch.manual_seed(seed)
    dtype, tolerance = dice.choice([(torch.float32, 1e-3), (torch.float64, 1e-10)])
    axes, degree, nodes, edges = (dice.randint(1, most) for most in (3, 3, 20, 60))
    inputs, outputs = dice.choice([1, 3, 16]), dice.choice([1, 5, 20])
    sizes = [dice.randint(degree, 6) for _ in range(axes)]
    spline = torch.tensor(sizes), torch.randint(2, (axes,), dtype=torch.uint8), degree
    pseudo = (1.2 * torch.rand(edges, axes, dtype=dtype) - 0.1).clamp(0, 1)
    x, weight, root_weight, bias = (
        torch.randn(shape, dtype=dtype)
        for shape in [
            (nodes, inputs),
            (math.prod(sizes), inputs, outputs),
            (inputs, outputs),
            outputs,
        ]
    )
    graph = torch.randint(nodes, (2, edges))
    options = dice.random() < 0.5, dice.choice([None, root_weight]), dice.choice([None, bias])
    for name, arguments in [
        ("spline_basis", (pseudo, *spline)),
        ("spline_weighting", (x[graph[1]], weight, *old.spline_basis(pseudo, *spline))),
        ("spline_conv", (x, graph, pseudo, weight, *spline, *options)),
    ]:
        actual, expected = (outcome(getattr(side, name), *arguments) for side in (ours, old))
        assert_close(actual, expected, rtol=tolerance, atol=tolerance)
