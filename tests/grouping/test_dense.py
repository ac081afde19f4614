"""The gathers from dense batches, against PyTorch's indexing."""

import pytest
import torch
from torch.testing import assert_close

import sureops.torch as ops
from tests.support import assert_same_bits_for_any_threads, refused, spoiled

# Channels, points and queries. They reach both strategies, with whole and ragged squares.
SIZES = [
    (1, 5, 7),
    (3, 40, 33),
    (2, 6, 9),
    (4, 7, 8),
    (32, 16, 16),
    (21, 35, 50),
    (21, 300, 2),
    (4, 3, 0),
    (0, 3, 4),
]


def indexed(features, index):
    """(B, c, n) to (B, c, m, k)."""
    return torch.stack([table[:, rows] for table, rows in zip(features, index, strict=True)])


def with_gradient(out, features):
    seed = (torch.arange(out.numel()) % 7 - 3).view(out.shape).to(out)
    return out, torch.autograd.grad(out, features, seed)


@pytest.mark.parametrize(("c", "n", "m"), SIZES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_values_and_gradients(c, n, m, dtype):
    features = torch.randn(2, c, n, dtype=dtype, requires_grad=True)
    index, weight = torch.randint(n, (2, m, 3)), torch.rand(2, m, 3, dtype=dtype)
    padded = spoiled(index, (..., 1), -1)
    for found, expected in [
        (ops.gather_points(features, index), indexed(features, index)),
        (ops.gather_points(features, index[..., 0].int()), indexed(features, index[..., 0])),
        (
            ops.interpolate_points(features, index, weight),
            (indexed(features, index) * weight[:, None]).sum(3),
        ),
        (
            ops.gather_points(features.mT, padded, channels_last=True),
            indexed(features, index).permute(0, 2, 3, 1) * (padded >= 0)[..., None],
        ),
    ]:
        assert_close(with_gradient(found, features), with_gradient(expected, features))


@pytest.mark.cpu_only
@pytest.mark.parametrize("channels", [1, 6])
def test_a_long_sum_does_not_drift(channels):
    features, count = torch.zeros(1, channels, 2, requires_grad=True), 2_000_000
    out = ops.gather_points(features, torch.zeros(1, count, dtype=torch.int32))
    (grad,) = torch.autograd.grad(out, features, torch.tensor(0.1).expand_as(out))
    assert_close(grad, torch.tensor([count / 10, 0]).expand_as(grad), rtol=1e-3, atol=0)


@pytest.mark.cpu_only
def test_threads_change_no_bit():
    features, index = torch.randn(1, 20, 90, requires_grad=True), torch.randint(90, (1, 9001, 3))
    assert_close(ops.gather_points(features, index), indexed(features, index))
    assert_same_bits_for_any_threads(
        lambda: with_gradient(ops.gather_points(features, index), features)
    )


@pytest.mark.any_isa
def test_bad_input():
    features, index = torch.rand(2, 4, 5), torch.zeros(2, 3, 3, dtype=torch.long)
    for call, words in [
        (lambda: ops.gather_points(features, spoiled(index, (1, 2, 0), 5)), ["index[1, 2, 0]", 5]),
        (lambda: ops.gather_points(features, index - 1), ["index", -1]),
        (lambda: ops.gather_points(features, index + 4, True), ["index", "4 points"]),
        (lambda: ops.gather_points(features, index[:1]), ["(1, 3, 3)", "clouds"]),
        (lambda: ops.gather_points(features, index[0, 0], True), ["index", "(3,)"]),
        (lambda: ops.gather_points(features, index.float()), ["index", "float32"]),
        (lambda: ops.interpolate_points(features, index, features), ["weight", "(2, 3, 3)"]),
        (lambda: ops.interpolate_points(features, index, None), ["weight", "needed"]),
    ]:
        with refused(*words):
            call()
