"""Links, convolution, pooling and dense grids, against their definitions."""

import itertools

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

import sureops.torch as ops
from tests.sparse_conv import reference
from tests.sparse_conv.reference import listed, voxels
from tests.support import result_and_gradients, threads


@pytest.mark.parametrize("repeats", [0, 40])
@pytest.mark.parametrize(
    ("count", "shape", "kernel_size", "dilation"),
    [
        (1100, [9, 11, 13], [3, 3, 3], [1, 1, 1]),
        (150, [6, 5, 4], [5, 1, 3], [1, 3, 2]),
        (150, [2, 30, 3], [3, 3, 1], [2, 1, 1]),
        (120, [7, 9], [3, 21], [1, 1]),
        (600, [700], [5], [1]),
        (1, [3, 3, 3], [1, 1, 1], [1, 1, 1]),
    ],
)
def test_submanifold_links(count, shape, kernel_size, dilation, repeats):
    indices = voxels(count, shape, repeats=repeats)
    links = ops.submanifold_links(indices, shape, 2, kernel_size, dilation)
    assert listed(*links) == reference.submanifold_links(indices, kernel_size, dilation)


def test_a_few_voxels_beside_a_full_plane():
    """One vector of queries then spans hundreds of keys."""
    plane = functional.pad(torch.ones(30, 30).nonzero(), (2, 0))
    indices = torch.cat([plane, plane[::97] + torch.tensor([0, 1, 0, 0])])
    links = ops.submanifold_links(indices, [2, 30, 30], 1, 3)
    assert listed(*links) == reference.submanifold_links(indices, [3] * 3, [1] * 3)


@pytest.mark.parametrize(
    ("count", "shape", "settings", "transposed", "out_shape"),
    [
        (700, [9, 11, 13], ([3, 3, 3], [2, 2, 2], [1, 1, 1], [1, 1, 1]), False, [5, 6, 7]),
        (200, [9, 8, 7], ([2, 2, 2], [2, 2, 2], [0, 0, 0], [1, 1, 1]), False, [4, 4, 3]),
        (100, [11, 5, 9], ([3, 1, 2], [3, 1, 5], [0, 2, 4], [2, 1, 3]), False, [3, 9, 3]),
        (60, [4, 5, 6], ([3, 2, 3], [2, 2, 1], [1, 0, 0], [1, 1, 2]), True, [7, 10, 8]),
        (40, [8, 9], ([3, 3], [1, 1], [0, 1], [1, 1]), False, [6, 9]),
        (30, [50], ([1], [7], [0], [1]), False, [8]),
    ],
)
def test_strided_links(count, shape, settings, transposed, out_shape):
    indices = voxels(count, shape, repeats=9)
    out_indices, *links = ops.strided_links(indices, shape, 2, *settings, transposed)
    expected = reference.strided_links(indices, out_shape, *settings, transposed)
    assert (out_indices.tolist(), listed(*links)) == expected


def test_the_far_corner_of_the_largest_grid():
    shape = [2**31 - 1, 2**14, 2**15]
    indices = voxels(80, [4, 4, 4]) + torch.tensor([0, *shape]) - torch.tensor([0, 4, 4, 4])
    links = ops.submanifold_links(indices, shape, 2, 3)
    assert listed(*links) == reference.submanifold_links(indices, [3] * 3, [1] * 3)
    out_indices, *links = ops.strided_links(indices, shape, 2, 3, 2, 1)
    expected = reference.strided_links(
        indices, [2**30, 2**13, 2**14], [3] * 3, [2] * 3, [1] * 3, [1] * 3
    )
    assert (out_indices.tolist(), listed(*links)) == expected


def random_links(inputs, rows, counts):
    total = sum(counts)
    ptr = torch.tensor([0, *itertools.accumulate(counts)])
    return torch.randint(inputs, (total,)), torch.randint(rows, (total,)), ptr


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("in_channels", "out_channels", "rows", "counts"),
    [
        (1, 1, 5, [3, 0, 9]),
        (4, 16, 300, [200, 0, 301]),
        (16, 3, 1100, [4500, 7]),
        (33, 65, 130, [70, 150, 1]),
        (64, 32, 70, [90, 40]),
        (150, 140, 20, [270, 5]),
    ],
)
def test_convolution(in_channels, out_channels, rows, counts, dtype):
    links = random_links(77, rows, counts)
    leaves = (
        torch.randn(77, in_channels, dtype=dtype),
        torch.randn(out_channels, len(counts), in_channels, dtype=dtype),
        torch.randn(out_channels, dtype=dtype),
    )
    actual = result_and_gradients(lambda x, w, b: ops.sparse_conv(x, w, *links, rows, b), *leaves)
    expected = result_and_gradients(
        lambda x, w, b: reference.convolve(x, w, *links, rows, b), *map(torch.Tensor.double, leaves)
    )
    tolerance = 1e-3 if dtype == torch.float32 else 1e-10
    assert_close(actual, expected, check_dtype=False, rtol=tolerance / 10, atol=tolerance)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("in_channels", "out_channels"), [(5, 16), (40, 72), (32, 32)])
def test_sixteen_bits_are_summed_in_float32(in_channels, out_channels, dtype):
    links = random_links(90, 70, [300, 0, 65])
    x, w = torch.randn(90, in_channels).to(dtype), torch.randn(out_channels, 3, in_channels)
    leaves = x, w.to(dtype), torch.randn(out_channels).to(dtype)
    actual = result_and_gradients(lambda x, w, b: ops.sparse_conv(x, w, *links, 70, b), *leaves)
    expected = result_and_gradients(
        lambda x, w, b: reference.convolve(x, w, *links, 70, b), *map(torch.Tensor.double, leaves)
    )
    assert_close(actual, [e.to(dtype) for e in expected], rtol=torch.finfo(dtype).eps, atol=1e-4)


@pytest.mark.cpu_only
def test_the_thread_count_changes_no_bit():
    links = random_links(3000, 5000, [20000, 300, 9000])
    leaves = torch.randn(3000, 24), torch.randn(40, 3, 24), torch.randn(40)
    outcomes = []
    for count in (1, 2, 7):
        with threads(count):
            outcomes.append(
                result_and_gradients(
                    lambda x, w, b: ops.sparse_conv(x, w, *links, 5000, b), *leaves
                )
            )
    assert_close(outcomes[1:], outcomes[:1] * 2, rtol=0, atol=0)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_strided_layer_is_a_dense_convolution(transposed):
    x = ops.SparseVoxels(torch.randn(60, 3), voxels(60, [7, 6, 5]), [7, 6, 5], 2)
    layer = ops.SparseConv(3, 4, (3, 2, 3), (2, 1, 3), (1, 0, 1), bias=False, transposed=transposed)
    convolve = functional.conv_transpose3d if transposed else functional.conv3d
    weight = layer.weight.movedim(-1, 0 if transposed else 1)
    assert_close(layer(x).dense(), convolve(x.dense(), weight, None, (2, 1, 3), (1, 0, 1)))


def test_a_submanifold_layer_is_a_dense_convolution_at_its_voxels():
    x = ops.SparseVoxels(torch.randn(50, 3), voxels(50, [7, 6]), [7, 6], 2)
    layer = ops.SubmanifoldConv(3, 4, (3, 5), (2, 1), axes=2)
    dense = functional.conv2d(x.dense(), layer.weight.movedim(-1, 1), layer.bias, 1, 2, (2, 1))
    assert_close(layer(x).features, dense.movedim(1, -1)[x.indices.unbind(1)])


def test_an_inverse_layer_is_a_transposed_convolution_at_the_earlier_voxels():
    x = ops.SparseVoxels(torch.randn(50, 3), voxels(50, [7, 9]), [7, 9], 2)
    coarse, layer = ops.SparsePool(3, 2, 1, axes=2)(x), ops.SparseInverseConv(3, 4, 3, 2, 1, axes=2)
    weight = layer.weight.movedim(-1, 0)
    dense = functional.conv_transpose2d(coarse.dense(), weight, layer.bias, 2, 1)
    assert_close(layer(coarse, x).features, dense.movedim(1, -1)[x.indices.unbind(1)])


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "rectified_max"])
@pytest.mark.parametrize("channels", [1, 16, 37])
def test_pooling(reduce, channels):
    source, target, ptr = random_links(400, 150, [200, 0, 100])
    source = torch.randperm(400)[:300]
    x = torch.randn(400, channels)
    actual = result_and_gradients(lambda x: ops.sparse_pool(x, source, target, ptr, 150, reduce), x)
    assert_close(
        actual, result_and_gradients(lambda x: reference.pool(x, source, target, 150, reduce), x)
    )


def test_every_equal_maximum_gets_the_gradient_and_a_nan_is_kept():
    x = torch.tensor([[2.0, 0, torch.nan], [2, -1, 5], [1, 0, 7]], requires_grad=True)
    links = torch.arange(3), torch.zeros(3, dtype=torch.int64), torch.tensor([0, 3])
    out = ops.sparse_pool(x, *links, 1, "rectified_max")
    out.sum().backward()
    assert_close(out, torch.tensor([[2, 0, torch.nan]]), equal_nan=True)
    assert x.grad.tolist() == [[1, 1, 0], [1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize("channels_first", [True, False])
@pytest.mark.parametrize("shape", [[90], [7, 9], [3, 4, 5]])
def test_dense_takes_the_highest_row(shape, channels_first):
    indices = voxels(70, shape, repeats=20)
    winners = list({tuple(cell): row for row, cell in enumerate(indices.tolist())}.values())

    def expected(x):
        dense = x.new_zeros(2, *shape, 5).index_put(indices[winners].long().unbind(1), x[winners])
        return dense.movedim(-1, 1) if channels_first else dense

    x = torch.randn(90, 5)
    actual = result_and_gradients(
        lambda x: ops.sparse_to_dense(x, indices, shape, 2, channels_first), x
    )
    assert_close(actual, result_and_gradients(expected, x))
    assert actual[0].is_contiguous()


def test_no_voxels():
    x = ops.SparseVoxels(torch.ones(0, 2), torch.ones(0, 4, dtype=torch.int32), [4, 4, 4], 1)
    layers = torch.nn.Sequential(ops.SubmanifoldConv(2, 3), ops.SparseConv(3, 3, 2, 2))
    dense = ops.SparsePool(2)(layers(x)).dense()
    dense.sum().backward()
    assert dense.tolist() == [[[[[0]]]] * 3]
    assert not any(parameter.grad.any() for parameter in layers.parameters())
