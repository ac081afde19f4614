import pytest
import torch

import sureops.torch as ops
from tests.support import refused, spoiled

pytestmark = pytest.mark.any_isa

X, Y = torch.linspace(0, 1, 36).view(12, 3), torch.zeros(4, 3)
BATCH_X, BATCH_Y = torch.arange(12) // 6, torch.arange(4) // 2
PAIRS = {
    "knn": lambda x, y, *batches: ops.knn(x, y, 2, *batches),
    "radius": lambda x, y, *batches: ops.radius(x, y, 0.5, *batches),
    "nearest": ops.nearest,
}
GRAPHS = {
    "knn_graph": lambda x, **options: ops.knn_graph(x, 2, **options),
    "radius_graph": lambda x, **options: ops.radius_graph(x, 0.5, **options),
}
PADDED = {
    "knn_padded": lambda x, y, *rest: ops.knn_padded(x, y, *rest),
    "radius_padded": lambda x, y, *rest: ops.radius_padded(x, y, 0.5, *rest),
    "ball_query": lambda x, y, *rest: ops.ball_query(x, y, 0.5, *rest),
    "random_ball_query": lambda x, y, *rest: ops.random_ball_query(x, y, 0.5, *rest),
}


@pytest.mark.parametrize("name", ["knn", "radius"])
def test_mixed_dtypes(name):
    with refused(name, "float32", "float64"):
        PAIRS[name](X, Y.double())


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize(
    ("args", "words"),
    [
        ((X.view(2, 6, 3), Y), ["x", "3-D", "(2, 6, 3)"]),
        ((X, torch.tensor(1.0)), ["y", "0-D"]),
        ((X[:, :0], Y), ["x", "(12, 0)"]),
        ((X, Y[:, :2]), ["width 2", "width 3"]),
        ((X.bool(), Y), ["x", "bool"]),
        ((X, Y.cfloat()), ["y", "complex64"]),
        ((X, None), ["y"]),
        ((X.tolist(), Y), ["x", "list"]),
        ((spoiled(X, (7, 1), torch.nan), Y), ["x[7, 1]", "nan", "finite"]),
        ((X, spoiled(Y, (2, 0), -torch.inf)), ["y[2, 0]", "-inf", "finite"]),
        ((X, Y, BATCH_X.cfloat(), BATCH_Y), ["batch_x", "complex64"]),
        ((X, Y, BATCH_X / 2, BATCH_Y), ["batch_x[6]", 0.5, "whole"]),
        ((X, Y, BATCH_X * 1e30, BATCH_Y), ["batch_x[6]", "2^63"]),
        ((X, Y, BATCH_X, BATCH_Y.half() * torch.nan), ["batch_y[0]", "nan", "whole"]),
        ((X, Y, BATCH_X - 1.0, BATCH_Y), ["batch_x[0]", -1]),
        ((X, Y, BATCH_X == 0, BATCH_Y), ["batch_x[6]", "sorted"]),
        ((X, Y, BATCH_X[:9], BATCH_Y), ["batch_x", 9, 12]),
        ((X, Y, BATCH_X, BATCH_Y - 3), ["batch_y[0]", -3]),
        ((X, Y, spoiled(BATCH_X, 8, 0), BATCH_Y), ["batch_x[8]", "sorted"]),
        ((X, Y, BATCH_X, None), ["batch_y is needed"]),
        ((X, Y, None, BATCH_Y), ["batch_x is needed"]),
        ((X, Y.to("meta")), ["cpu", "meta"]),
    ],
)
def test_bad_points_and_batches(name, args, words):
    with refused(name, *words):
        PAIRS[name](*args)
    assert PAIRS[name](X, Y, BATCH_X, BATCH_Y).numel()


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"flow": "up"}, ["flow", "up"]),
        ({"batch": BATCH_X.flip(0)}, ["batch[6]", "sorted"]),
        ({"batch": BATCH_X * 7, "batch_size": 4}, ["batch_size", 4, 7]),
        ({"batch_size": 0}, ["batch_size", 0]),
    ],
)
def test_bad_graphs(name, options, words):
    with refused(name, *words):
        GRAPHS[name](X, **options)


@pytest.mark.parametrize("name", PADDED)
@pytest.mark.parametrize(
    ("args", "words"),
    [
        ((-2,), ["k", -2]),
        ((2.5,), ["k"]),
        ((2**50,), ["k", 2**50, "limit"]),
        ((2, torch.tensor([5, 12])), ["ptr_x[0]", 5, 12]),
        ((2, torch.tensor([0, 9, 8, 12])), ["ptr_x[2]", 8, 12]),
        ((2, None, torch.tensor([0, 3])), ["ptr_y[1]", 3, 4]),
        ((2, torch.tensor([0, 5, 12])), ["ptr_y is needed"]),
    ],
)
def test_bad_padded_searches(name, args, words):
    with refused(name, *words):
        PADDED[name](X, Y, *args)


def test_bad_parameters():
    with refused("knn", "k", -2):
        ops.knn(X, Y, -2)
    with refused("radius_graph", "max_num_neighbors", -1):
        ops.radius_graph(X, 1.0, max_num_neighbors=-1)
    for r in (-0.5, float("nan")):
        with refused("radius", "r", r):
            ops.radius(X, Y, r)
    with refused("ball_query", "min_radius is 0.75", "r is 0.25"):
        ops.ball_query(X, Y, 0.25, 2, min_radius=0.75)
    with refused("nearest", "cloud 1", "batch_y"):
        ops.nearest(X, Y, BATCH_X, BATCH_Y * 2)


@pytest.mark.parametrize(
    ("order", "words"),
    [
        (torch.arange(11), ["(11,)", "(12,)"]),
        (torch.arange(12) + 1, ["order[11]", 12]),
        (spoiled(torch.arange(12), 5, 2), ["order[5]", 2, "once"]),
    ],
)
def test_bad_order(order, words):
    with refused("random_ball_query", *words):
        ops.random_ball_query(X, Y, 1.0, 2, order=order)


@pytest.mark.cpu_only
def test_absurd_results_are_refused():
    x = torch.zeros(1_000_000)
    with refused("k", 10**6, "limit"):
        ops.knn_graph(x, 10**6)
    with refused("max_num_neighbors", 10**6, "limit"):
        ops.radius_graph(x, 1.0, max_num_neighbors=10**6)
