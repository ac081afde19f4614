"""The distances and matchings against their definitions."""

import pytest
import torch
from scipy.optimize import linear_sum_assignment
from torch.testing import assert_close

import sureops.torch as ops
from tests.matching import reference
from tests.support import assert_same_bits_for_any_threads, refused, spoiled

SIZES = [(1, 1, 3), (24, 50, 3), (67, 16, 2), (33, 33, 5)]


def clouds(n, m, width=3, dtype=torch.float64, count=2):
    return [torch.rand(count, size, width, dtype=dtype, requires_grad=True) for size in (n, m)]


def with_gradients(values, inputs):
    return values, torch.autograd.grad(values, inputs, torch.arange(1, len(values) + 1).to(values))


@pytest.mark.parametrize(("n", "m", "width"), [*SIZES, (40, 270, 3)])
@pytest.mark.parametrize(("dtype", "atol"), [(torch.float64, 1e-9), (torch.float32, 1e-3)])
def test_the_plan(n, m, width, dtype, atol):
    x, y = clouds(n, m, width, dtype)
    expected = torch.stack([reference.approximate_match(*pair) for pair in zip(x, y, strict=True)])
    assert_close(ops.approximate_match(x, y), expected.to(dtype), rtol=0, atol=atol)


@pytest.mark.parametrize(("n", "m", "width"), [*SIZES, (9, 270, 3)])
def test_the_cost_and_its_gradients(n, m, width):
    x, y = inputs = clouds(n, m, width)
    d2 = torch.stack([reference.squared_distances(*pair) for pair in zip(x, y, strict=True)])
    expected = (ops.approximate_match(x, y) * d2).sum((1, 2))
    found = ops.earth_mover_distance(x, y)
    assert_close(with_gradients(found, inputs), with_gradients(expected, inputs))


@pytest.mark.parametrize(("n", "m", "width"), SIZES)
@pytest.mark.parametrize("norm", [1, 2])
def test_chamfer(n, m, width, norm):
    x, y = inputs = clouds(n, m, width)
    distances = (x[:, :, None] - y[:, None]).abs().pow(norm).sum(3)
    expected = distances.amin(2).mean(1) + distances.amin(1).mean(1)
    found = ops.chamfer_distance(x, y, norm=norm)
    assert_close(with_gradients(found, inputs), with_gradients(expected, inputs))


@pytest.mark.parametrize("loss", [ops.chamfer_distance, ops.earth_mover_distance])
def test_padding_is_ignored_whatever_it_holds(loss):
    lengths = [(20, 7), (0, 0), (3, 18)]
    x, y = inputs = clouds(20, 18, count=3)
    alone = [loss(x[b, None, :n], y[b, None, :m]) for b, (n, m) in enumerate(lengths)]
    lengths_x, lengths_y = torch.tensor(lengths).T
    padded = [
        cloud.masked_fill((torch.arange(cloud.shape[1]) >= length[:, None])[..., None], torch.nan)
        for cloud, length in ((x, lengths_x), (y, lengths_y))
    ]
    found = loss(*padded, lengths_x, lengths_y)
    assert_close(with_gradients(found, inputs), with_gradients(torch.cat(alone), inputs))


@pytest.mark.parametrize(("n", "rounds"), [(1, 1), (20, 1), (20, 4), (37, 30)])
@pytest.mark.parametrize("tied", [False, True])
def test_the_auction_round_by_round(n, rounds, tied):
    x, y = (torch.randint(3, (2, n, 3)).double() if tied else t for t in clouds(n, n))
    expected = [reference.auction(*pair, 0.01, rounds) for pair in zip(x, y, strict=True)]
    assert ops.auction_match(x, y, 0.01, rounds)[1].tolist() == expected


def test_a_finished_auction_is_nearly_optimal():
    x, y = inputs = clouds(30, 30, count=1)
    distance, partners = ops.auction_match(x, y, 1e-3, 10_000, torch.tensor([25]))
    assert sorted(partners[0].tolist()) == [-1] * 5 + list(range(25))
    costs = torch.cdist(x[0, :25], y[0, :25]).detach()
    assert distance.sqrt().sum() <= costs[linear_sum_assignment(costs)].sum() + 25e-3
    expected = (x[:, :25] - y[:, partners[0, :25]]).square().sum((1, 2))
    assert_close(with_gradients(distance.sum(1), inputs), with_gradients(expected, inputs))


@pytest.mark.cpu_only
def test_threads_change_no_bit():
    x, y = inputs = clouds(600, 600, dtype=torch.float32, count=1)

    def call():
        losses = ops.earth_mover_distance(x, y) + ops.chamfer_distance(x, y)
        return with_gradients(losses, inputs), ops.auction_match(x, y)

    assert_same_bits_for_any_threads(call)


@pytest.mark.any_isa
@pytest.mark.parametrize(
    "function",
    [ops.chamfer_distance, ops.earth_mover_distance, ops.approximate_match, ops.auction_match],
)
def test_bad_input(function):
    x = torch.rand(2, 5, 3)
    for y, words in [
        (x[:1], ["y", 1, 2, "batch sizes"]),
        (x[..., :2], ["(2, 5, 2)", "coordinates"]),
        (x[0], ["y", "(5, 3)"]),
        (x.long(), ["int64"]),
        (spoiled(x, (1, 3, 2), torch.inf), ["y[1, 3, 2]", "finite"]),
        (x[:, :0], ["same number" if function is ops.auction_match else "empty"]),
    ]:
        with refused(function.__name__, *words):
            function(x, y)


@pytest.mark.any_isa
def test_bad_input_of_an_auction():
    x = torch.rand(2, 5, 3)
    for arguments, word in [((-1.0,), "eps"), ((torch.nan,), "eps"), ((0.1, 0), "iterations")]:
        with refused(word):
            ops.auction_match(x, x, *arguments)
    with refused("lengths[1]", 6, 5):
        ops.auction_match(x, x, lengths=torch.tensor([5, 6]))
