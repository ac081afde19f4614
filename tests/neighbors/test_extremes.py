"""Coordinates and radii whose squares overflow or underflow."""

import pytest
import torch

import sureops.torch as ops
from tests.neighbors.reference import Search, edges, ptr_of, same
from tests.support import refused

SCALES = [
    (torch.float32, 2.0**70),
    (torch.float32, 2.0**127),
    (torch.float32, 2.0**-80),
    (torch.bfloat16, 2.0**100),
    (torch.float64, 2.0**1023),
    (torch.float64, 2.0**-900),
]


@pytest.mark.parametrize("width", [3, 20])
@pytest.mark.parametrize(("dtype", "scale"), SCALES)
def test_a_power_of_two_changes_only_the_distances(dtype, scale, width):
    x, y = ((torch.rand(n, width) * 2 - 1).to(dtype) for n in (200, 12))
    far_x, far_y, r = x * scale, y * scale, 0.4 * width**0.5
    same(ops.knn_graph(far_x[:30], 5), ops.knn_graph(x[:30], 5))
    same(ops.nearest(far_y, far_x), ops.nearest(y, x))
    same(ops.radius(far_x, far_y, r * scale), ops.radius(x, y, r))
    pairs = [
        (ops.knn_padded(far_x, far_y, 7), ops.knn_padded(x, y, 7)),
        (ops.radius_padded(far_x, far_y, r * scale, 9), ops.radius_padded(x, y, r, 9)),
    ]
    if scale > 1:  # Otherwise every point is within 1e-5 of the centre.
        far = ops.ball_query(far_x, far_y, r * scale, 6, min_radius=r / 2 * scale)
        pairs.append((far, ops.ball_query(x, y, r, 6, min_radius=r / 2)))
    for found, (index, distance) in pairs:
        same(found, (index, distance * scale))


def test_a_tiny_cloud_is_all_centre():
    x = torch.rand(20, 3) * 1e-30
    same(ops.ball_query(x, x, 2.0, 20, min_radius=1.0), ops.knn_padded(x, x, 20))


def test_subnormal_coordinates():
    x = torch.randint(1000, (100, 2)).float()
    same(ops.knn_graph(x * 2.0**-100 * 2.0**-49, 4), ops.knn_graph(x, 4))


def test_clouds_of_every_scale_in_one_call():
    """No one factor suits them all, so they are computed in float64."""
    sizes, scales = [40, 40, 40], torch.tensor([1e-30, 1.0, 1e30])
    x, ptr = torch.rand(120, 3) * scales.repeat_interleave(40)[:, None], ptr_of(sizes)
    search = Search(x.double(), x.double(), sizes, sizes)
    index, distance = search.padded(search.knn(50), 50)
    same(ops.knn_padded(x, x, 50, ptr, ptr), (index, distance.float()))
    whole = Search(x.double(), x.double())
    same(ops.radius(x, x, 4e-31), edges(whole.radius(4e-31, 32)))


def test_one_tiny_coordinate_changes_no_bit():
    x = torch.rand(100, 3)
    x[5, 1] = 1e-17
    search = Search(x, x)
    same(ops.knn_padded(x, x, 9), search.padded(search.knn(9), 9))


@pytest.mark.parametrize(("dtype", "r"), [(torch.float32, 1e-30), (torch.float64, 1e-200)])
def test_a_tiny_radius_holds_the_coincident_points(dtype, r):
    x = torch.tensor([1, 2, 1], dtype=dtype)
    assert ops.radius_graph(x, r).tolist() == [[2, 0], [0, 2]]
    assert ops.radius_graph(x, 1 / r).shape == (2, 6)


def test_float64_has_nothing_wider():
    x = torch.tensor([1e-320, 0.5, 2], dtype=torch.float64)
    assert ops.knn_graph(x, 1)[0].tolist() == [1, 0, 1]
    with refused("knn", "x", "y", "1e200", "1e290"):
        ops.knn(x, x.new_tensor([1e200]), 1)
