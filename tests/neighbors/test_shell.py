"""The ball query with an inner radius."""

import pytest
import torch

import sureops.torch as ops
from tests.support import refused


def first_in_shell(x, y, min_radius, max_radius, k, repeat):
    d2 = (y[:, None] - x).square().sum(2)
    for is_hit in (d2 == 0) | ((min_radius**2 <= d2) & (d2 < max_radius**2)):
        hits = is_hit.nonzero()[:k, 0].tolist()
        yield hits + [[*hits, 0][0] if repeat else -1] * (k - len(hits))


@pytest.mark.parametrize("n", [0, 40, 3000])
@pytest.mark.parametrize("repeat", [False, True])
@pytest.mark.parametrize("unit", [1, 2**-12])  # In the second, every d2 is tiny.
def test_values(n, repeat, unit):
    x, y = torch.randint(9, (2, n, 3)).float() * unit, torch.randint(12, (2, 70, 3)).float() * unit
    settings = 2.0 * unit, 3.0 * unit, 6, repeat
    expected = [list(first_in_shell(*clouds, *settings)) for clouds in zip(x, y, strict=True)]
    assert ops.shell_points(x, y, *settings).tolist() == expected


@pytest.mark.any_isa
def test_the_radii_must_rise():
    with refused("shell_points", "min_radius", "max_radius"):
        ops.shell_points(torch.ones(1, 2, 3), torch.ones(1, 2, 3), 2.0, 1.0, 4)
