"""The searches in dense batches, against whole matrices of distances."""

import pytest
import torch
from torch.testing import assert_close

import sureops.torch as ops
from tests.support import assert_same_bits_for_any_threads, refused, spoiled


def all_distances(x, y, norm=2, lengths_x=None, lengths_y=None):
    """(B, m, n), infinite for padding. Axes are added in order, so that ties are exact."""
    terms = (y[:, :, None] - x[:, None]).abs().pow(norm)
    distances = sum(terms.unbind(3))
    if lengths_x is not None:
        outside_x = torch.arange(x.shape[1]) >= lengths_x[:, None, None]
        outside_y = torch.arange(y.shape[1])[:, None] >= lengths_y[:, None, None]
        distances = distances.masked_fill(outside_x | outside_y, torch.inf)
    return distances


def first_by(keys, distances, k, padding):
    """The k entries with the least finite keys."""
    keys, distances = (
        torch.nn.functional.pad(t, (0, k), value=torch.inf) for t in (keys, distances)
    )
    keys, index = (t[..., :k] for t in keys.sort(stable=True))
    unused = keys.isinf()
    return index.masked_fill(unused, -1), distances.gather(2, index).masked_fill(unused, padding)


def with_gradients(results, inputs):
    index, distance = results
    seeds = (index >= 0) * (1 + index % 3).to(distance)
    return results, torch.autograd.grad(distance, inputs, seeds, retain_graph=True)


def padded_clouds(n, m, width):
    x, y = (torch.rand(4, size, width, dtype=torch.float64, requires_grad=True) for size in (n, m))
    return x, y, torch.tensor([n, 2, 0, n - 1]), torch.tensor([m // 2, m, m, 0])


@pytest.mark.parametrize(("k", "width"), [(1, 3), (1, 4), (3, 2), (9, 5), (40, 20)])
@pytest.mark.parametrize("norm", [1, 2])
def test_knn(k, width, norm):
    x, y, *lengths = padded_clouds(37, 21, width)
    distances = all_distances(x, y, norm, *lengths)
    expected = first_by(distances, distances, k, torch.inf)
    found = ops.knn_points(x, y, k, *lengths, norm)
    assert_close(with_gradients(found, (x, y)), with_gradients(expected, (x, y)))


@pytest.mark.parametrize("k", [1, 5, 50])
def test_radius(k):
    x, y, *lengths = padded_clouds(37, 21, 3)
    distances = all_distances(x, y, 2, *lengths)
    expected = first_by(torch.where(distances < 0.16, 0, torch.inf), distances, k, 0)
    found = ops.radius_points(x, y, 0.4, k, *lengths)
    assert_close(with_gradients(found, (x, y)), with_gradients(expected, (x, y)))
    repeated = torch.where(expected[0] < 0, expected[0][..., :1].clamp(min=0), expected[0])
    assert_close(ops.radius_points(x, y, 0.4, k, *lengths, repeat=True)[0], repeated)


@pytest.mark.parametrize(
    ("n", "width"),
    [(1, 1), (32, 3), (45, 6)]
    + [pytest.param(1500, width, marks=pytest.mark.cpu_only) for width in (2, 3, 4)],
)
@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_nearest_both_ways_with_ties(n, width, norm, dtype):
    x, y = (torch.randint(12, (2, size, width)).to(dtype) for size in (n, n + 3))
    distances = torch.cdist(y, x, norm).pow(norm).round()
    (from_x, of_x), (from_y, of_y) = distances.min(1), distances.min(2)
    assert_close(ops.nearest_points(x, y, norm=norm), (from_x, from_y, of_x, of_y))


@pytest.mark.cpu_only
def test_a_tree_prunes_exactly_for_the_sum_of_absolute_differences():
    x, y = torch.randint(40, (2, 1, 2000, 2)).float()
    distances = torch.cdist(y, x, 1)
    assert_close(ops.knn_points(x, y, 6, norm=1), first_by(distances, distances, 6, torch.inf))


@pytest.mark.parametrize("scale", [2.0**-62, 2.0**62])
@pytest.mark.parametrize("norm", [1, 2])
def test_extreme_coordinates_are_scaled_back(scale, norm):
    x, y = torch.randint(1, 3, (2, 1, 9, 3)).float() / 2
    for k in (1, 5):
        index, distance = ops.knn_points(x, y, k, norm=norm)
        found = ops.knn_points(x * scale, y * scale, k, norm=norm)
        assert_close(found, (index, distance * scale**norm), rtol=0, atol=0)


@pytest.mark.parametrize(("n", "k"), [(0, 2), (70, 3), (70, 80)])
def test_cylinders(n, k):
    x, y = (torch.rand(2, size, 3, dtype=torch.float64) for size in (n, 9))
    rotation = torch.linalg.qr(torch.randn(2, 9, 3, 3, dtype=torch.float64)).Q
    v = (x[:, None] - y[:, :, None]) @ rotation
    inside = (v[..., 1:].norm(dim=3) < 0.4) & (v[..., 0] > -0.1) & (v[..., 0] < 0.5)
    keys = torch.where(inside, 0, torch.inf)
    expected, _ = first_by(keys, keys, k, 0)
    assert_close(ops.cylinder_query(x, y, rotation, 0.4, -0.1, 0.5, k), expected)
    repeated = torch.where(expected < 0, expected[..., :1].clamp(min=0), expected)
    assert_close(ops.cylinder_query(x, y, rotation.flatten(2), 0.4, -0.1, 0.5, k, True), repeated)


@pytest.mark.cpu_only
def test_threads_change_no_bit():
    x, y = torch.rand(2, 6, 3000, 3, requires_grad=True)
    assert_same_bits_for_any_threads(lambda: with_gradients(ops.knn_points(x, y, 1), (x, y)))


@pytest.mark.any_isa
def test_bad_input():
    x, eye = torch.rand(2, 5, 3), torch.eye(3).expand(2, 5, 3, 3)
    for call, words in [
        (lambda: ops.knn_points(x, x[:1], 2), ["y", 1, "x", 2]),
        (lambda: ops.knn_points(x, x, 0), ["k", 0]),
        (lambda: ops.knn_points(x, x, 1, norm=3), ["norm", 3]),
        (lambda: ops.knn_points(x, x, 1, torch.tensor([5, 6])), ["lengths_x[1]", 6, 5]),
        (lambda: ops.knn_points(x, x, 1, None, torch.tensor([5])), ["lengths_y", 1, 2]),
        (lambda: ops.knn_points(x, x, 1, torch.ones(2)), ["lengths_x", "float32"]),
        (lambda: ops.knn_points(spoiled(x, (1, 2, 0), torch.nan), x, 1), ["x[1, 2, 0]", "finite"]),
        (lambda: ops.radius_points(x, x, -1.0, 1), ["r", -1]),
        (lambda: ops.nearest_points(x, x, torch.tensor([5, 0])), ["cloud 1", "empty"]),
        (lambda: ops.cylinder_query(x, x, eye[:, :4], 1, 0, 1, 2), ["rotation", "(2, 4, 3, 3)"]),
        (lambda: ops.cylinder_query(x, x, eye / 0, 1, 0, 1, 2), ["rotation", "finite"]),
        (lambda: ops.cylinder_query(x, x, eye, 1, torch.nan, 1, 2), ["low", "nan"]),
    ]:
        with refused(*words):
            call()
