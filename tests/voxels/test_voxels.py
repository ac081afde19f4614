"""voxel_cells and voxelize."""

import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import sureops
import sureops.torch as ops
from tests.support import assert_same_bits_for_any_threads, real_data, refused
from tests.voxels import reference

KITTI = (0.05, 0.05, 0.1), (0, -40, -3, 70.4, 40, 1)


def assert_as_reference(points, *settings, **options):
    found = sureops.voxelize(points, *settings, **options)
    expected = reference.voxelize(points, *settings, **options)
    assert found[0].dtype == expected[0].dtype
    assert_allclose(found[0], expected[0], atol=1e-6 * bool(options), rtol=0)
    for ours, theirs in zip(found[1:], expected[1:], strict=True):
        assert_array_equal(ours, theirs, strict=True)
    cells = sureops.voxel_cells(points, *settings[:2])
    assert_array_equal(cells, reference.cells(points, *settings[:2]), strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("axes", "columns"), [(1, 1), (2, 5), (3, 3), (3, 19), (4, 4)])
@pytest.mark.parametrize(("max_points", "max_voxels"), [(1, None), (5, None), (4, 3)])
def test_values(dtype, axes, columns, max_points, max_voxels):
    points = np.random.default_rng(axes).uniform(-1.1, 1.1, (333, columns)).astype(dtype)
    settings = [0.3, 0.5, 0.45, 1][:axes], [-1] * axes + [1] * axes, max_points, max_voxels
    assert_as_reference(points, *settings)
    assert_as_reference(points[:40], *settings, pad_with_mean=True)


def test_points_on_borders_take_a_true_division():
    points = np.zeros((1500, 3), np.float32)
    points[:, 0] = np.arange(1500) * 0.05
    by_reciprocal = np.floor(points[:1400, 0] * (1 / np.float32(0.05)))
    assert (by_reciprocal != reference.cells(points, *KITTI)[:1400, 2]).any()
    assert_as_reference(points, *KITTI, 2)


def test_points_that_are_not_finite_are_skipped():
    points = np.ones((21, 4), np.float32) / 2
    for i, value in enumerate([math.nan, math.inf, -math.inf, 3e38, -1e-30]):
        points[4 * i : 4 * i + 4][np.diag_indices(4)] = value
    assert_as_reference(points, (1, 1, 1), (0, 0, 0, 1, 1, 1), 9)
    assert_as_reference(points[:3], (1, 1, 1), (0, 0, 0, 1, 1, 1), 9)
    assert_as_reference(points[:0], (1, 1, 1), (0, 0, 0, 1, 1, 1), 9)


def test_the_number_of_cells_rounds_half_up():
    points = np.float32([[1.5], [2.9], [3]])
    assert sureops.voxel_cells(points, [1], [0, 2.5]).tolist() == [[1], [2], [-1]]
    assert sureops.voxel_cells(points, [1], [0, 2.49]).tolist() == [[1], [-1], [-1]]


def test_a_grid_of_2_to_the_60_cells():
    points = np.random.default_rng(0).integers(2**20, size=(500, 3)).astype("f4")
    assert_as_reference(np.vstack([points, points[::3]]), (1, 1, 1), [0] * 3 + [2**20] * 3, 2)


def test_a_real_scan():
    assert_as_reference(real_data("points/kitti_000008.npy"), *KITTI, 5, 9000)


@pytest.mark.cpu_only
def test_a_long_scan_on_any_threads():
    points = torch.rand(300_000, 4)
    layer = ops.Voxelize([1 / 64] * 3, [0, 0, 0, 1, 1, 1], 3, pad_with_mean=True)
    assert_same_bits_for_any_threads(lambda: layer(points))
    _, cells, counts, ids = layer(points)
    assert torch.equal(cells[ids], (points[:, :3] * 64).int().flip(1))
    assert torch.equal(counts, ids.bincount().clamp(max=3).int())
    assert len(cells) == len(np.unique(cells.numpy() @ [4096, 64, 1]))


@pytest.mark.any_isa
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"voxel_size": (1, 0, 1)}, ["voxel_size[1]", 0]),
        ({"voxel_size": (1, 1, math.nan)}, ["voxel_size[2]", "nan"]),
        ({"voxel_size": ()}, ["voxel_size", 0]),
        ({"point_range": (0, 4, 0, 4, 0, 4)}, ["point_range", "from 4 to 0", "axis 1"]),
        ({"point_range": (0, 0, 0, 4, 4, math.inf)}, ["point_range", "inf"]),
        ({"point_range": (0, 0, 4, 4)}, ["point_range", 4, 6]),
        ({"points": np.ones((5, 2))}, ["points", "(5, 2)", 3]),
        ({"points": np.ones(3)}, ["points", "(3,)"]),
        ({"max_points": 0}, ["max_points", 0]),
        ({"max_voxels": -1}, ["max_voxels", -1]),
    ],
)
def test_bad_input(change, words):
    grid = {"voxel_size": (1, 1, 1), "point_range": (0, 0, 0, 4, 4, 4)}
    with refused("voxelize", *words):
        sureops.voxelize(**{"points": np.ones((5, 3)), "max_points": 2} | grid | change)
