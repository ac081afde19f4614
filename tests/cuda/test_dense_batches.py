"""Sizes that reach each path of the kernels for sampling, searching and gathering dense batches."""

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import assert_repeatable, assert_same_as_cpu, deterministic, needs_kernels

pytestmark = needs_kernels


@pytest.mark.parametrize(
    ("clouds", "n", "width"), [(70, 9, 2), (3, 1024, 3), (2, 1100, 3), (1, 4100, 3), (2, 50, 4)]
)
def test_samples(clouds, n, width):
    points = torch.randint(9, (clouds, n, width)).float()
    assert_same_as_cpu(ops.fps_points, points, 4, rng=1)
    ptr = list(range(0, clouds * n + 1, n))
    assert_same_as_cpu(ops.fps_by_count, points.flatten(0, 1), 3, ptr, rng=2)


@pytest.mark.parametrize(
    ("n", "k", "norm"), [(70, 1, 2), (70, 4, 1), (300, 32, 1), (300, 33, 2), (4200, 16, 2)]
)
def test_nearest(n, k, norm):
    x, y = (torch.randint(20, (2, size, 3)).float().requires_grad_() for size in (n, 9))
    assert_same_as_cpu(ops.knn_points, x, y, k, norm=norm, rtol=1e-4, atol=1e-3)
    assert_same_as_cpu(ops.radius_points, x, y, 3.0, k, torch.tensor([n, 5]), repeat=True)


def test_deterministic_gradients():
    features, index = torch.rand(2, 11, 6, requires_grad=True), torch.randint(6, (2, 40, 3))
    x = torch.rand(2, 30, 3, requires_grad=True)
    for call in [
        (ops.gather_points, features, index),
        (ops.interpolate_points, features, index, torch.rand(2, 40, 3)),
        (ops.knn_points, x, x.detach() / 2, 3),
    ]:
        assert_repeatable(*call)
        with deterministic():
            assert_same_as_cpu(*call)
