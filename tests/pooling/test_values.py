"""shared_mlp_layer and SharedMLP against PyTorch's own layers."""

import copy
import itertools
import math

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

import sureops.torch as ops
from tests.support import refused


def group_max(y, index, dim_size):
    """It starts from NaN, which ties with nothing."""
    start, spread = y.new_full((dim_size, y.shape[1]), math.nan), index[:, None].expand_as(y)
    out = start.scatter_reduce(0, spread, y, "amax", include_self=False)
    return torch.where(torch.bincount(index, minlength=dim_size)[:, None] > 0, out, 0)


def reference(input, weight=None, bias=None, index=None, dim_size=None, normalize=False, **rest):
    x, slope = input, rest.get("negative_slope", 1.0)
    if normalize:
        norm = map(rest.get, ("mean", "variance", "norm_weight", "norm_bias"))
        x = functional.batch_norm(x, *norm, training="mean" not in rest)
    x = functional.leaky_relu(x, slope) if slope else x.relu()
    x = x if weight is None else functional.linear(x, weight, bias)
    return x if index is None else group_max(x, index, dim_size)


def ours(**arguments):
    return ops.shared_mlp_layer(**arguments)[0]


def arguments_of(rows, k, c, groups, norm, slope, dtype=torch.float64):
    def leaf(*shape):
        return torch.randn(shape, dtype=dtype, requires_grad=True)

    arguments = {"input": leaf(rows, k), "negative_slope": slope}
    if c:
        arguments |= {"weight": leaf(c, k), "bias": leaf(c)}
    if groups:
        arguments |= {"index": torch.randint(groups, (rows,)), "dim_size": groups + 1}
    if norm:
        arguments |= {"normalize": True, "norm_weight": leaf(k), "norm_bias": leaf(k)}
    if norm == "given":
        arguments |= {"mean": leaf(k).detach(), "variance": torch.rand(k, dtype=dtype) + 0.5}
    return arguments


def compare(arguments, **tolerance):
    leaves = [x for x in arguments.values() if torch.is_tensor(x) and x.requires_grad]
    results = [function(**arguments) for function in (ours, reference)]
    seed = torch.randn_like(results[0])
    found, expected = ([out, *torch.autograd.grad(out, leaves, seed)] for out in results)
    assert_close(found, expected, equal_nan=True, **tolerance)


@pytest.mark.parametrize("norm", [None, "batch", "given"])
def test_every_choice_of_stages(norm):
    for c, groups, slope in itertools.product([0, 21], [0, 6], [0.0, 0.2, 1.0]):
        compare(arguments_of(50, 19, c, groups, norm, slope))


# Widths round a vector, a strip and a word; groups within a tile, and across several.
@pytest.mark.cpu_only
@pytest.mark.parametrize(("k", "c"), [(1, 1), (3, 64), (64, 65), (131, 130), (200, 0)])
@pytest.mark.parametrize("groups", [0, 2, 300])
def test_sizes(k, c, groups):
    arguments = arguments_of(450, k, c, groups, "batch", 0.1)
    compare(arguments)
    if groups:
        arguments = arguments_of(450, k, c, groups, "batch", 0.1, torch.float32)
        compare(arguments | {"index": arguments["index"].sort().values}, rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize("c", [0, 70])
def test_ties_share_the_gradient(c):
    """Small integers make every product exact. The maxima of long groups rise late."""
    arguments = arguments_of(400, 3, c, 3, None, 0.0)
    for name in {"input", "weight", "bias"} & set(arguments):
        arguments[name].detach().round_()
    arguments["input"].detach()[350:] *= 2
    compare(arguments)


@pytest.mark.parametrize("slope", [0.0, 0.5, 1.0])
def test_special_values(slope):
    arguments = arguments_of(300, 20, 0, 2, None, slope)
    x = arguments["input"].detach()
    x[0, 0], x[299, 1], x[7, 2], x[:, 3] = math.nan, math.nan, math.inf, -math.inf
    compare(arguments)


def test_a_nan_before_the_linear_map_spoils_only_its_group():
    arguments = arguments_of(30, 4, 5, 3, None, 1.0)
    arguments["input"].detach()[2, 1] = math.nan
    compare(arguments)


def test_the_variance_of_data_far_from_zero():
    x = torch.randn(2000, 17) + 3000
    _, mean, variance = ops.shared_mlp_layer(x, normalize=True)
    assert_close(mean, x.double().mean(0).float())
    assert_close(variance, x.double().var(0, correction=0).float(), rtol=1e-3, atol=0)


def test_no_rows():
    arguments = arguments_of(0, 3, 4, 2, "batch", 0.0)
    out, mean, variance = ops.shared_mlp_layer(**arguments)
    out.sum().backward()
    assert out.shape == (3, 4)
    assert not any(x.any() for x in (out, mean, variance, arguments["weight"].grad))


X, ROW = torch.ones(4, 3), torch.ones(3)
MISTAKES = {
    "at least one channel": {"input": X[:, :0]},
    r"weight has shape \(2, 4\), but input has \(4, 3\)": {"weight": torch.ones(2, 4)},
    "bias was given without weight": {"bias": ROW},
    "bias has shape": {"weight": X, "bias": ROW},
    "weight .*float64": {"weight": X.double()},
    "norm_bias was given, but batch norm is off": {"norm_bias": ROW},
    "only one of mean and variance": {"normalize": True, "mean": ROW},
    "eps is -1": {"eps": -1.0},
    "negative_slope is": {"negative_slope": math.nan},
    "only one of index and dim_size": {"dim_size": 1},
    "index has shape": {"index": torch.arange(3), "dim_size": 3},
    r"index\[3\] is 3, but dim_size gives 3 groups": {"index": torch.arange(4), "dim_size": 3},
}


@pytest.mark.any_isa
@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(message):
    with pytest.raises(ValueError, match=message):
        ops.shared_mlp_layer(**{"input": X} | MISTAKES[message])


def layers():
    return [
        nn.Sequential(nn.Linear(7, 9), nn.BatchNorm1d(9), nn.ReLU(inplace=True)),
        *[nn.Linear(9, 8, bias=False), nn.LeakyReLU(0.1), nn.Dropout(0.3), nn.Identity()],
        *[nn.BatchNorm1d(8, momentum=None, affine=False), nn.Tanh(), nn.Linear(8, 6)],
        *[nn.BatchNorm1d(6, track_running_stats=False), nn.ReLU()],
    ]


@pytest.mark.any_isa
@pytest.mark.parametrize("count", [1, 5, 7, 8, 10])
@pytest.mark.parametrize("training", [True, False])
def test_the_module_equals_a_sequential(count, training):
    plain = nn.Sequential(*layers()[:count]).double().train(training)
    fused = ops.SharedMLP(*copy.deepcopy(plain)).train(training)
    x, features = (
        torch.randn(s, dtype=torch.float64, requires_grad=True) for s in ((40, 3), (9, 4))
    )
    index, source = torch.randint(5, (40,)), torch.randint(9, (40,))

    def outcome(network, call):
        torch.manual_seed(1)
        out = call()
        grads = torch.autograd.grad(out.square().sum(), [x, features, *network.parameters()])
        return out, grads, network.state_dict()

    rows = lambda: torch.cat([features[source], x], 1)  # noqa: E731
    assert_close(outcome(fused, lambda: fused(rows())), outcome(plain, lambda: plain(rows())))
    assert_close(
        outcome(fused, lambda: fused(x, index, 6, features=features, source=source)),
        outcome(plain, lambda: group_max(plain(rows()), index, 6)),
    )


@pytest.mark.any_isa
def test_the_module_runs_hooks_and_refuses_what_its_layers_do():
    mlp, seen = ops.SharedMLP(nn.BatchNorm1d(3), nn.ReLU(), nn.Linear(3, 2)), []
    mlp[1].register_forward_hook(lambda _layer, _input, out: seen.append(out.shape))
    mlp(X)
    assert seen == [X.shape]
    with pytest.raises(ValueError, match="more than 1 value per channel"):
        mlp(X[:1])
    with refused("only one of index and dim_size"):
        mlp(X, torch.arange(4))
    with refused("only one of features and source"):
        mlp(X, features=X)
