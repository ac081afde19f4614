import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

import sureops
import sureops.torch as ops
from sureops._ops.neighbors import operators
from tests.neighbors.reference import Search, batch_of, edges, ptr_of, same
from tests.support import FLOATS, INTEGERS, LAYOUTS, assert_same_bits_for_any_threads, real_data

SHAPES = {
    "uniform": lambda n, d: torch.rand(n, d),
    "lattice": lambda n, d: torch.randint(8, (n, d)) / 8,
    "coincident": lambda n, d: torch.full((n, d), 0.25),
    "line": lambda n, d: torch.rand(n, 1).repeat(1, d),
    "sorted": lambda n, d: torch.rand(n, d).sort(0).values,
    "heavy tails": lambda n, d: torch.randn(n, d) * 10 ** (torch.rand(n, 1) * 20 - 10),
}


def check_all(x, y, sizes_x, sizes_y, k, r, min_radius=0.0):
    batches, ptrs = (batch_of(sizes_x), batch_of(sizes_y)), (ptr_of(sizes_x), ptr_of(sizes_y))
    search = Search(x, y, sizes_x, sizes_y)
    nearest, inside, order = search.knn(k), search.radius(r, k), torch.randperm(len(x))
    same(ops.knn(x, y, k, *batches), edges(nearest))
    same(ops.radius(x, y, r, *batches, k), edges(inside))
    same(ops.knn_padded(x, y, k, *ptrs), search.padded(nearest, k))
    same(ops.radius_padded(x, y, r, k, *ptrs), search.padded(inside, k))
    same(
        ops.ball_query(x, y, r, k, *ptrs, min_radius),
        search.padded(search.ball(r, k, min_radius), k),
    )
    same(
        ops.random_ball_query(x, y, r, k, *ptrs, min_radius, order),
        search.padded(search.ordered_ball(r, k, order, min_radius), k),
    )


@given(
    sizes=st.lists(st.tuples(st.integers(0, 300), st.integers(0, 150)), min_size=1, max_size=4),
    width=st.sampled_from([1, 2, 3, 3, 5]),
    shape=st.sampled_from(list(SHAPES)),
    dtype=st.sampled_from([torch.float32, torch.float64]),
    k=st.sampled_from([0, 1, 2, 4, 5, 16, 17, 40, 130]),
    r=st.sampled_from([0.001, 0.125, 0.3, float("inf")]),
    hollow=st.booleans(),
)
def test_batches_match_the_definition(sizes, width, shape, dtype, k, r, hollow):
    sizes_x, sizes_y = map(list, zip(*sizes, strict=True))
    x, y = (SHAPES[shape](sum(s), width).to(dtype) for s in (sizes_x, sizes_y))
    check_all(x, y, sizes_x, sizes_y, k, r, min(r, 1) / 2 if hollow else 0.0)


@pytest.mark.cpu_only
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("k", "dtype"), [(3, torch.float32), (20, torch.float64)])
def test_graphs(shape, k, dtype):
    sizes = [700, 0, 1, 17, 33]
    x, batch = SHAPES[shape](sum(sizes), 3).to(dtype), batch_of(sizes)
    for loop in (False, True):
        search = Search(x, x, sizes, sizes, skip_same=not loop)
        nearest, inside = edges(search.knn(k)), edges(search.radius(0.2, k))
        same(ops.knn_graph(x, k, batch, loop), nearest.flip(0))
        same(ops.knn_graph(x, k, batch, loop, "target_to_source"), nearest)
        same(ops.radius_graph(x, 0.2, batch, loop, k), inside.flip(0))
        same(ops.radius_graph(x, 0.2, batch, loop, k, "target_to_source"), inside)


@pytest.mark.cpu_only
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("k", "dtype"), [(40, torch.float32), (3, torch.float64)])
def test_a_large_cloud_takes_small_ones_through_the_tree(shape, k, dtype):
    """The large cloud has enough queries that every search of the call goes through trees."""
    sizes_x, sizes_y = [900, 0, 5, 70_000], [200, 3, 20, 2000]
    x, y = (SHAPES[shape](sum(s), 3).to(dtype) for s in (sizes_x, sizes_y))
    x[905:], y[223:] = torch.rand(70_000, 3) * 20, torch.rand(2000, 3) * 20
    ptrs, order = (ptr_of(sizes_x), ptr_of(sizes_y)), torch.randperm(len(x))
    search = Search(x[:905], y[:223], sizes_x[:3], sizes_y[:3])
    for result, lists in [
        (ops.knn_padded(x, y, k, *ptrs), search.knn(k)),
        (ops.radius_padded(x, y, 0.3, k, *ptrs), search.radius(0.3, k)),
        (ops.ball_query(x, y, 0.3, k, *ptrs, 0.1), search.ball(0.3, k, 0.1)),
        (
            ops.random_ball_query(x, y, 0.3, k, *ptrs, 0.1, order),
            search.ordered_ball(0.3, k, order[order < 905], 0.1),
        ),
    ]:
        same([part[:223] for part in result], search.padded(lists, k))
    found = ops.radius(x, y, 0.3, batch_of(sizes_x), batch_of(sizes_y), k, ignore_same_index=True)
    others = Search(x[:905], y[:223], sizes_x[:3], sizes_y[:3], skip_same=True)
    same(found[:, found[0] < 223], edges(others.radius(0.3, k)))


@pytest.mark.cpu_only
@pytest.mark.parametrize(("n", "m", "k", "r"), [(66_000, 3, 9, 0.01), (6000, 300, 300, 0.2)])
def test_one_large_cloud(n, m, k, r):
    check_all(torch.rand(n, 2), torch.rand(m, 2), [n], [m], k, r)


@pytest.mark.parametrize("width", [8, 16, 17, 64])
def test_wide_features(width):
    """Small integers make every sum exact, fused or not."""
    x, y = torch.randint(4, (330, width)).float(), torch.randint(4, (50, width)).float()
    check_all(x, y, [300, 30], [41, 9], 20, (2.2 * width) ** 0.5)


@pytest.mark.cpu_only
def test_more_members_than_the_first_pass_can_keep():
    x = torch.rand(2000, 1)
    found = ops.radius(x, x.repeat(3, 1), 2.0, max_num_neighbors=1000)
    same(found[1], torch.arange(1000).repeat(6000))
    same(found[0], torch.arange(6000).repeat_interleave(1000))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_cosine(dtype):
    x, y = torch.randn(200, 9, dtype=dtype), torch.randn(30, 9, dtype=dtype)
    x[[5, 7]], y[2] = 0, 0
    expected = 1 - torch.cosine_similarity(y.double()[:, None], x.double(), dim=2)
    expected = expected.sort(stable=True)
    scale = torch.finfo(dtype).max / 16
    index, distance = ops.knn_padded(x * scale, y / scale**0.9, 200, cosine=True)
    torch.testing.assert_close(distance, expected.values.to(dtype))
    same(index, expected.indices)
    same(ops.knn(x, y, 4, cosine=True)[1], expected.indices[:, :4].flatten())


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_dtypes_and_layouts(dtype, layout):
    x, y = (LAYOUTS[layout]((torch.rand(n, 3) * 100).to(dtype)) for n in (500, 130))
    check_all(x, y, [500], [130], 6, 20.0)
    check_all(x[:20], y[:5], [20], [5], 6, 60.0)
    batches = [LAYOUTS[layout](batch_of(s).int()) for s in ([250, 250], [100, 30])]
    same(ops.nearest(x, y, *batches), edges(Search(y, x, [100, 30], [250, 250]).knn(1))[1])


def test_nearest_and_padded_searches_mix_dtypes():
    x, y = torch.rand(50, 3).half(), torch.rand(9, 3, dtype=torch.float64)
    for a, b in [(x, y), (y, x), (x, y.float())]:
        search = Search(a, b)
        same(ops.knn_padded(a, b, 12), search.padded(search.knn(12), 12))
        same(ops.nearest(b, a), search.padded(search.knn(1), 1)[0].flatten())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_int32_indices_and_chosen_padding(dtype):
    x, ptr, order = torch.rand(90, 3, dtype=dtype), ptr_of([5, 85]), torch.randperm(90).int()
    for operator, rest in [
        (operators.knn_padded, [False]),
        (operators.ball_query, [0.4, 0.0, None]),
        (operators.ball_query, [0.4, 0.0, order]),
    ]:
        index, distance = operator("f", x, x, ptr, ptr, 19, *rest, float("inf"), False)
        expected = index.int(), distance.nan_to_num(posinf=1e5)
        same(operator("f", x, x, ptr, ptr, 19, *rest, 1e5, True), expected)


def test_boundaries_may_differ_in_length():
    x, y = torch.rand(9, 2), torch.rand(6, 2)
    for sizes_x, sizes_y in [([4, 5], [2, 1, 3]), ([4, 2, 3], [6])]:
        ptrs = ptr_of(sizes_x), ptr_of(sizes_y).int()
        found = operators.knn("f", x, y, None, None, *ptrs, None, 3, False)
        same(found, edges(Search(x, y, sizes_x, sizes_y).knn(3)))


def test_absurd_numbers_cost_nothing():
    x, batch = torch.arange(4.0), torch.tensor([3, 3, 2**63 - 1, 2**63 - 1])
    expected = torch.tensor([[1, 0, 3, 2], [0, 1, 2, 3]])
    same(ops.knn_graph(x, 2**62, batch), expected)
    same(ops.radius_graph(x, 9, batch // 2, max_num_neighbors=2**62, batch_size=2**62), expected)


def test_the_radius_is_strict():
    x, y = torch.tensor([[3.0, 4], [0, 0], [3, 3.9]]), torch.zeros(1, 2)
    assert ops.radius(x, y, 5)[1].tolist() == [1, 2]
    assert ops.radius(x, y, 0).shape == (2, 0)
    assert ops.ball_query(x, y, 6, 3, min_radius=5)[0].tolist() == [[1, 0, -1]]


@pytest.mark.parametrize("dtype", [torch.bool, *FLOATS, *INTEGERS])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_batch_may_have_any_dtype(dtype, layout):
    x, batch = torch.rand(30, 3), batch_of([11, 19])
    given = LAYOUTS[layout](batch.to(dtype))
    same(ops.knn_graph(x, 3, given), ops.knn_graph(x, 3, batch))
    same(ops.radius(x, x, 0.5, given, batch), ops.radius(x, x, 0.5, batch, batch))


def test_flushed_subnormals_change_no_tie():
    x = SHAPES["lattice"](600, 2)
    expected = ops.knn_graph(x, 20)
    torch.set_flush_denormal(True)
    try:
        same(ops.knn_graph(x, 20), expected)
    finally:
        torch.set_flush_denormal(False)


def test_empty_sides_may_have_any_width():
    x, none = torch.rand(4, 3), torch.empty(0)
    assert ops.knn(none, x, 2).shape == ops.radius(x, none, 1.0).shape == (2, 0)
    assert ops.nearest(none, x).shape == (0,)
    assert ops.knn_padded(none, x, 2)[0].tolist() == [[-1, -1]] * 4
    assert ops.random_ball_query(none, x, 1.0, 2)[1].isinf().all()


@pytest.mark.parametrize("none", [torch.tensor([]), torch.empty(0, 0)])
def test_an_empty_side_needs_no_dtype_and_no_batch(none):
    x, batch, no_batch = torch.rand(4, 3).double(), batch_of([2, 2]), torch.tensor([])
    for found in [
        ops.knn(x, none, 2, batch),
        ops.knn(none, x, 2, no_batch, batch),
        ops.radius(none, x, 1.0, None, batch),
        ops.knn_graph(none, 2, no_batch),
        ops.radius_graph(none, 1.0, no_batch),
    ]:
        assert found.shape == (2, 0)


@pytest.mark.cpu_only
def test_coincident_points_do_not_take_quadratic_time():
    x = torch.ones(200_000, 3)
    for found in (ops.knn_graph(x, 2), ops.radius_graph(x, 1.0, max_num_neighbors=2)):
        assert found[0, :6].tolist() == [1, 2, 0, 2, 0, 1]
        same(found[0, 6:], torch.tensor([0, 1]).repeat(199_997))


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", ["bunny", "nuscenes_sweep"])
def test_real_scans_agree_with_scipy(name):
    x = real_data(f"points/{name}.npy")
    expected, _ = cKDTree(x).query(x[::7], 16)
    np.testing.assert_allclose(sureops.knn_padded(x, x, 16)[1][::7], expected, rtol=1e-5)


@pytest.mark.cpu_only
def test_threads_change_nothing():
    x = SHAPES["lattice"](20_000, 3) + torch.randint(5, (20_000, 1))
    batch = batch_of([12_000, *[80] * 100])
    assert_same_bits_for_any_threads(
        lambda: (ops.knn_graph(x, 9, batch), ops.radius_graph(x, 0.2, batch))
    )


def test_random_balls_follow_the_seed():
    x = torch.rand(300, 3)
    torch.manual_seed(5)
    order = torch.randperm(300)
    torch.manual_seed(5)
    same(ops.random_ball_query(x, x, 0.5, 4), ops.random_ball_query(x, x, 0.5, 4, order=order))
    order = np.random.default_rng(5).permutation(300)
    np.testing.assert_array_equal(
        sureops.random_ball_query(x.numpy(), x.numpy(), 0.5, 4, rng=5),
        sureops.random_ball_query(x.numpy(), x.numpy(), 0.5, 4, order=order),
    )
