"""Recognising deformable attention by its code. tests/peers has the libraries' own copies."""

import types
from unittest import mock

import pytest
import torch
from torch.nn import functional

from sureops.compat._accelerate import deformable_attention
from tests.accelerate.support import assert_same, leaf, outcomes_of, spoiled

pytestmark = [pytest.mark.any_isa, pytest.mark.cpu_only]
NAME, SHAPES = "multi_scale_deformable_attention", [(6, 7), (4, 2)]


def by_grid_sample(value, shapes, locations, weights):
    out, start = 0, 0
    for level, (height, width) in enumerate(shapes):
        pixels = value[:, start : start + height * width].unflatten(1, (height, width))
        grid = 2 * locations[:, :, :, level].transpose(1, 2).flatten(0, 1) - 1
        maps = pixels.permute(0, 3, 4, 1, 2).flatten(0, 1)
        samples = functional.grid_sample(maps, grid, align_corners=False)
        samples = samples.unflatten(0, (len(value), -1))
        out = out + torch.einsum("nmdqp,nqmp->nqmd", samples, weights[:, :, :, level])
        start += height * width
    return out.flatten(2)


def samples(dtype=torch.float64, points=3):
    """Value, locations and weights. The first query samples pixels' centres, also outside."""
    locations = torch.rand(2, 5, 2, 2, points, 2, dtype=dtype) * 1.4 - 0.2
    sizes = torch.tensor(SHAPES).flip(1)[:, None]
    locations[:, 0] = (torch.randint(-1, 5, (2, 2, 2, points, 2)).to(dtype) + 0.5) / sizes
    weights = leaf(2, 5, 2, 2, points, dtype=dtype)
    return leaf(2, 50, 2, 4, dtype=dtype), locations.requires_grad_(), weights


def model_with(function):
    module = types.ModuleType("model")
    setattr(module, NAME, function)
    return module


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_known_code_is_replaced(dtype):
    known = deformable_attention.KNOWN[NAME][0], {deformable_attention.fingerprint(by_grid_sample)}
    module = model_with(by_grid_sample)
    with mock.patch.dict(deformable_attention.KNOWN, {NAME: known}):
        deformable_attention.patch(module)
    function, (value, locations, weights) = getattr(module, NAME), samples(dtype)
    options = {"orders": [1], "rtol": 1e-4, "atol": 1e-3}
    assert_same(NAME, function, value, SHAPES, locations, weights, **options)
    arguments = value, SHAPES, spoiled(locations, torch.nan), weights
    assert_same(NAME, function, *arguments, outcome="NaN or infinity", **options)


def test_other_code_is_left_alone():
    module = model_with(by_grid_sample)
    assert outcomes_of(lambda: deformable_attention.patch(module)) == {(NAME, "unknown version")}
    assert getattr(module, NAME) is by_grid_sample


def test_a_fingerprint_ignores_only_what_cannot_matter():
    def plain(x):
        return 2 * x

    def described(x: float) -> float:
        """Twice."""
        return 2 * x  # Exactly.

    def other(x):
        return 3 * x

    prints = list(map(deformable_attention.fingerprint, (plain, described, other, len)))
    assert prints[0] == prints[1] != prints[2]
    assert prints[3] is None
