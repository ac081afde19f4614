"""Bad input is refused by name, and the next call works."""

import pytest
import torch

import sureops.torch as ops
from tests.sparse_conv.reference import voxels
from tests.support import refused, spoiled

pytestmark = pytest.mark.any_isa
SHAPE = [4, 5, 6]
INDICES = voxels(20, SHAPE).long()
ON_GRIDS = {
    "submanifold_links": lambda *grid: ops.submanifold_links(*grid, 3),
    "strided_links": lambda *grid: ops.strided_links(*grid, 3),
    "sparse_to_dense": lambda *grid: ops.sparse_to_dense(torch.ones(20, 2), *grid),
}


@pytest.mark.parametrize("name", ON_GRIDS)
@pytest.mark.parametrize(
    ("grid", "words"),
    [
        ((spoiled(INDICES, (7, 2), -3), SHAPE, 2), ["indices[7, 2] is -3", "negative"]),
        ((spoiled(INDICES, (7, 3), 6), SHAPE, 2), ["indices[7, 3] is 6", "spatial_shape"]),
        ((spoiled(INDICES, (7, 1), 2**32), SHAPE, 2), [2**32, "(4, 5, 6)"]),
        ((spoiled(INDICES, (7, 0), 2), SHAPE, 2), ["indices[7, 0] is 2", "batch_size is 2"]),
        ((INDICES.float(), SHAPE, 2), ["indices", "float32"]),
        ((INDICES[:, 1:], SHAPE, 2), ["3 columns", "spatial_shape"]),
        ((INDICES, [4, 0, 6], 2), ["spatial_shape[1] is 0"]),
        ((INDICES, [4, 5, 6, 7], 2), ["spatial_shape has 4 values"]),
        ((INDICES, SHAPE, -1), ["batch_size", -1]),
    ],
)
def test_a_bad_grid(name, grid, words):
    with refused(name, *words):
        ON_GRIDS[name](*grid)
    assert len(ON_GRIDS[name](INDICES, SHAPE, 2)[0])


@pytest.mark.parametrize(
    ("function", "settings", "words"),
    [
        (ops.submanifold_links, [[3, 2, 3]], ["(3, 2, 3)", "odd"]),
        (ops.submanifold_links, [[3, 3]], ["kernel_size has 2 values"]),
        (ops.submanifold_links, [3, 0], ["dilation[0] is 0"]),
        (ops.strided_links, [129], ["kernel_size[0] is 129", 128]),
        (ops.strided_links, [3, 0], ["stride[0] is 0"]),
        (ops.strided_links, [3, 1, -1], ["padding[0] is -1"]),
        (ops.strided_links, [5, 2], ["spatial_shape is (4, 5, 6)", "kernel_size (5, 5, 5)"]),
        (ops.strided_links, [3, 2**30, 0, 1, True], ["stride", "2^31 - 1"]),
    ],
)
def test_a_bad_kernel(function, settings, words):
    with refused(*words):
        function(INDICES, SHAPE, 2, *settings)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"weight": torch.ones(2, 2, 4)}, ["weight", "3 channels"]),
        ({"weight": torch.ones(2, 5, 3)}, ["ptr has 3 entries", "5 taps"]),
        ({"weight": torch.ones(2, 2, 3).double()}, ["weight", "float64"]),
        ({"bias": torch.ones(3)}, ["bias"]),
        ({"source": torch.tensor([0, 4])}, ["source[1] is 4", "4 rows"]),
        ({"target": torch.tensor([0, 5])}, ["target[1] is 5", "rows is 5"]),
        ({"target": torch.tensor([0])}, ["target"]),
        ({"ptr": torch.tensor([0, 2, 1])}, ["ptr"]),
        ({"ptr": torch.tensor([0, 1, 3])}, ["ptr[2] is 3", "2 links"]),
        ({"rows": -1}, ["rows", -1]),
    ],
)
def test_a_bad_convolution(change, words):
    arguments = {"features": torch.ones(4, 3), "weight": torch.ones(2, 2, 3), "rows": 5}
    arguments |= {"source": torch.arange(2), "target": torch.arange(2), "ptr": torch.arange(3)}
    with refused("sparse_conv", *words):
        ops.sparse_conv(**arguments | change)
    assert ops.sparse_conv(**arguments).sum() == 12


def test_native_layers():
    x = ops.SparseVoxels(torch.ones(20, 2), INDICES, SHAPE, 2)
    with refused("SubmanifoldConv", "Tensor", "SparseVoxels"):
        ops.SubmanifoldConv(2, 2)(x.features)
    with refused("SparseConv", "spatial_shape", "2 axes"):
        ops.SparseConv(2, 2, 3, axes=2)(x)
    with refused("SparseInverseConv", "20 voxels", "onto"):
        ops.SparseInverseConv(2, 2, 2, 2)(x, x)
    with refused("SparsePool", "reduce"):
        ops.SparsePool(2, reduce="median")(x)
