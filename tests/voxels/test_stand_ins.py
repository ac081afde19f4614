"""spconv's voxel generators."""

import pickle

import numpy as np
import pytest
import torch
from cumm import tensorview
from numpy.testing import assert_allclose, assert_array_equal
from spconv.pytorch.utils import PointToVoxel, gather_features_by_pc_voxel_id
from spconv.utils import Point2VoxelCPU2d, Point2VoxelCPU3d, VoxelGenerator, VoxelGeneratorV2

from tests.support import refused
from tests.voxels import reference

pytestmark = pytest.mark.any_isa
GRID = [0.5, 0.25, 0.4], np.float32([0, -1, 0, 1, 1, 1])
POINTS = np.random.default_rng(0).uniform(-0.2, 1, (99, 4))


def assert_as_reference(found, *settings):
    expected = reference.voxelize(POINTS, *settings)
    assert np.asarray(found[0]).dtype == np.float32
    assert_allclose(found[0], expected[0], atol=1e-7)
    for ours, theirs in zip(found[1:], expected[1:], strict=False):
        assert_array_equal(np.asarray(ours), theirs, strict=True)


def pickled(generator):
    return pickle.loads(pickle.dumps(generator))


def test_point_to_voxel():
    generator, points = pickled(PointToVoxel(*GRID, 4, 20, 3)), torch.tensor(POINTS)
    assert (generator.grid_size, generator.coors_range) == ([3, 8, 2], [0, -1, 0, 1, 1, 1])
    first = generator.generate_voxel_with_id(points.requires_grad_(), empty_mean=True)
    assert len(generator(points.flip(0))) == 3
    assert_as_reference(first, *GRID, 3, 20, True)


def test_features_return_to_their_points():
    features = torch.tensor([[1.0, 2], [3, 4]], requires_grad=True)
    rows = gather_features_by_pc_voxel_id(features, torch.tensor([1, -1, 1]), 9)
    assert rows.tolist() == [[3, 4], [9, 9], [3, 4]]
    assert torch.autograd.grad(rows.sum(), features)[0].tolist() == [[0, 0], [2, 2]]


@pytest.mark.parametrize(
    ("kind", "grid"), [(Point2VoxelCPU3d, GRID), (Point2VoxelCPU2d, ([1, 0.5], [0, 0, 1, 1]))]
)
def test_version_2_on_arrays(kind, grid):
    generator, points = kind(*grid, 4, 20, 3), tensorview.from_numpy(POINTS)
    assert_as_reference([each.numpy() for each in generator.point_to_voxel(points)], *grid, 3, 20)
    means = pickled(generator).point_to_voxel_empty_mean(points)
    assert_as_reference([each.numpy_view() for each in means], *grid, 3, 20, True)


def test_version_1():
    generator = pickled(VoxelGenerator(*GRID, 3))
    assert_array_equal(generator.grid_size, np.array([2, 8, 3]), strict=True)
    assert_as_reference(generator.generate(POINTS), *GRID, 3)
    found = VoxelGeneratorV2(*GRID, max_num_points=3, max_voxels=9).generate(POINTS, 11)
    counts = found["num_points_per_voxel"]
    assert_as_reference([found["voxels"], found["coordinates"], counts], *GRID, 3, 11)
    assert found["voxel_num"] == 11
    assert_array_equal(found["voxel_point_mask"], found["voxels"][..., 3:] != 0)


def test_bad_input():
    with refused("PointToVoxel", "vsize_xyz[1]", -1):
        PointToVoxel([1, -1, 1], GRID[1], 4, 20, 3)
    with refused("max_num_points_per_voxel", 0):
        Point2VoxelCPU3d(*GRID, 4, 20, 0)
    with refused("num_point_features", 2, 3):
        PointToVoxel(*GRID, 2, 20, 3)
    with refused("vsize_xyz", 3, 2):
        Point2VoxelCPU2d(*GRID, 4, 20, 3)
    with refused("pc", 4, "num_point_features", 5):
        PointToVoxel(*GRID, 5, 20, 3)(torch.tensor(POINTS))
    with refused("ndarray", "cumm.tensorview.from_numpy"):
        Point2VoxelCPU3d(*GRID, 4, 20, 3).point_to_voxel(POINTS)
    with refused("VoxelGeneratorV2", "point_cloud_range", "from 1 to 0"):
        VoxelGeneratorV2(GRID[0], GRID[1][::-1], 3)
