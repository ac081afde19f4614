"""Sampling from a matrix of distances."""

from math import inf, nan

import pytest
import torch

import sureops.torch as ops
from tests.support import FLOATS, refused


def farthest_points(matrix, count):
    least, samples = torch.full((len(matrix),), inf), [0]
    while len(samples) < count:
        least = least.fmin(matrix[samples[-1]].float())
        samples.append(int(least.argmax()))
    return samples


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("n", [1, 5, 16, 75])
def test_values(dtype, n):
    distances = torch.randint(-2, 60, (3, n, n)).to(dtype)  # They tie, and are not symmetric.
    distances[0].fill_diagonal_(-3)
    distances[1, :, n // 2], distances[2, 0] = nan, -inf
    assert ops.fps_distances(distances, 9).tolist() == [farthest_points(d, 9) for d in distances]


def test_it_agrees_with_sampling_by_coordinates():
    points = torch.randint(30, (2, 100, 3)).float()
    distances = (points[:, :, None] - points[:, None]).square().sum(3)
    assert ops.fps_distances(distances, 50).equal(ops.fps_points(points, 50, random_start=False))


@pytest.mark.any_isa
def test_empty_and_bad_input():
    assert ops.fps_distances(torch.ones(2, 0, 0), 0).shape == (2, 0)
    with refused("fps_distances", "count", "no points"):
        ops.fps_distances(torch.ones(2, 0, 0), 1)
    with refused("distances", "(2, 5, 3)"):
        ops.fps_distances(torch.ones(2, 5, 3), 1)
    with refused("count", "-1"):
        ops.fps_distances(torch.ones(2, 5, 5), -1)
