"""Trees in any width, with any cap, and the back-off from those that do not prune."""

import pytest
import torch

import sureops.torch as ops
from tests.neighbors.reference import Search, edges, same
from tests.support import assert_same_bits_for_any_threads

pytestmark = pytest.mark.cpu_only


def surface(n, width):
    """Small integers make every sum exact, fused or not."""
    return torch.randint(60, (n, 2)).float() @ torch.randint(-2, 3, (2, width)).float()


def noise(n, width):
    return torch.randint(60, (n, width)).float()


def both(n, width):
    return torch.cat([surface(n // 2, width), noise(n // 2, width)])[torch.randperm(n)]


@pytest.mark.parametrize("make", [surface, noise, both])
@pytest.mark.parametrize(("width", "dtype"), [(12, torch.float64), (21, torch.float32)])
def test_wide_trees_match_the_definition(make, width, dtype):
    x, order = make(5000, width).to(dtype), torch.randperm(5000)
    search = Search(x, x[:150])
    r = float(torch.from_numpy(search.d2).kthvalue(40).values.median()) ** 0.5 + 0.01
    for found, lists, k in [
        (ops.knn_padded(x, x, 1), search.knn(1), 1),
        (ops.knn_padded(x, x.clone(), 20), search.knn(20), 20),
        (ops.radius_padded(x, x, 4 * r, 3), search.radius(4 * r, 3), 3),
        (ops.ball_query(x, x, r, 9), search.ball(r, 9), 9),
        (ops.random_ball_query(x, x, r, 9, order=order), search.ordered_ball(r, 9, order), 9),
    ]:
        same([part[:150] for part in found], search.padded(lists, k))
    found = ops.radius(x, x, r, max_num_neighbors=100)
    same(found[:, found[0] < 150], edges(search.radius(r, 100)))


def test_the_tree_and_the_scan_round_alike():
    """A few queries are not worth a tree."""
    x = torch.rand(6000, 3) @ torch.randn(3, 24)
    for cosine in (False, True):
        found = ops.knn_padded(x, x, 6, cosine=cosine)
        same([part[:40] for part in found], ops.knn_padded(x, x[:40], 6, cosine=cosine))


def test_cosine_trees_keep_near_ties_and_zeros():
    x = 1 + 1e-3 * torch.randn(6000, 3)
    x[::500] = 0
    found = ops.knn_padded(x, x, 20, cosine=True)
    same([part[:40] for part in found], ops.knn_padded(x, x[:40], 20, cosine=True))


def test_backing_off_changes_nothing():
    x = both(5000, 20) + torch.rand(5000, 20)
    assert_same_bits_for_any_threads(lambda: (ops.knn_graph(x, 5), ops.radius_graph(x, 90.0)))


def test_no_cap_is_not_quadratic():
    x = torch.rand(300_000, 3)
    same(ops.radius_graph(x, 0.01, max_num_neighbors=len(x)), ops.radius_graph(x, 0.01))


def test_a_wide_surface_is_not_quadratic():
    flat = torch.rand(200_000, 2)
    wide = torch.nn.functional.pad(flat, (0, 15))
    torch.testing.assert_close(ops.knn_padded(wide, wide, 2)[1], ops.knn_padded(flat, flat, 2)[1])
