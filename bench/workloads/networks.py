"""Steps of Point Transformer V2's attention and of a D3Dnet-like network, beside plain PyTorch."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

import sureops.torch as ops
from bench.harness import Call, Contest, Workload
from bench.workloads.deform import _with_grid_sample

POINTS, NEIGHBOURS, CHANNELS, GROUPS = 20_000, 16, 96, 12


def _step(model: nn.Module, forward: Callable[[Any], Tensor]) -> Call:
    """Return a call that gives the result, and the gradients of the weights."""
    weights = [p for p in model.parameters() if p.dim() > 1]

    def step() -> tuple[Tensor, ...]:
        model.zero_grad()
        out = forward(model)
        out.square().mean().backward()
        return out.detach(), *[torch.as_tensor(p.grad) for p in weights]

    return step


def _close_in_norm(ours: tuple[Tensor, ...], theirs: tuple[Tensor, ...]) -> None:
    """Rounding moves a few values across a ReLU's kink, or into the next cell."""
    for mine, other in zip(ours, theirs, strict=True):
        error = float((mine - other).norm() / other.norm())
        assert error < 0.02, f"a tensor of shape {tuple(mine.shape)} is off by {error:.1%}"


def _vector_attention(container: Any) -> nn.ModuleDict:
    def normed(before: int, after: int) -> list[nn.Module]:
        return [nn.Linear(before, after), nn.BatchNorm1d(after), nn.ReLU(inplace=True)]

    torch.manual_seed(0)
    layers: dict[str, list[nn.Module]] = {
        "query": normed(CHANNELS, CHANNELS),
        "key": normed(CHANNELS, CHANNELS),
        "value": [nn.Linear(CHANNELS, CHANNELS)],
        "position": [*normed(3, CHANNELS), nn.Linear(CHANNELS, CHANNELS)],
        "weight": [*normed(CHANNELS, GROUPS), nn.Linear(GROUPS, GROUPS)],
    }
    return nn.ModuleDict({name: container(*each) for name, each in layers.items()})


def point_transformer() -> Contest:
    """Grouped vector attention with a position bias. Channel c is in group c % GROUPS."""
    points, features = torch.rand(POINTS, 3), torch.randn(POINTS, CHANNELS, requires_grad=True)
    index = ops.knn(points, points, NEIGHBOURS)[1].view(POINTS, NEIGHBOURS)

    def on_edges(network: nn.Module, x: Tensor) -> Any:
        return network(x.flatten(0, 1)).view(POINTS, NEIGHBOURS, -1)

    def take(table: Tensor) -> Tensor:
        return table.index_select(0, index.flatten()).view(POINTS, NEIGHBOURS, -1)

    def with_sureops(m: Any) -> Any:
        position = on_edges(m.position, -ops.subtraction(points, points, index))
        relation = ops.subtraction(-m.query(features), -m.key(features), index).add_(position)
        weight = on_edges(m.weight, relation).softmax(1)
        return ops.aggregation(m.value(features), position, weight, index)

    def plain(m: Any) -> Any:
        position = on_edges(m.position, take(points) - points[:, None])
        relation = (take(m.key(features)) - m.query(features)[:, None]).add_(position)
        weight = on_edges(m.weight, relation).softmax(1)
        value = (take(m.value(features)) + position).unflatten(2, (-1, GROUPS))
        return (value * weight[:, :, None]).sum(1).flatten(1)

    rival = _step(_vector_attention(nn.Sequential), plain)
    ours = _step(_vector_attention(ops.SharedMLP), with_sureops)
    return Contest(ours, {"PyTorch": rival}, _close_in_norm)


def d3dnet() -> Contest:
    """Two residual blocks of two deformable layers, each of which predicts its own offsets."""
    video, activation = torch.rand(1, 1, 7, 32, 32), nn.functional.leaky_relu
    layers = [[nn.Conv3d(64, n, 3, padding=1, bias=n != 64) for n in (81, 64)] for _ in range(4)]
    model = nn.ModuleList([nn.Conv3d(1, 64, 3, padding=1), *map(nn.ModuleList, layers)])

    def step(convolve: Callable[[Tensor, Tensor, Tensor], Tensor]) -> Call:
        def forward(m: Any) -> Any:
            def deform(layer: Any, x: Tensor) -> Tensor:
                return convolve(x, layer[0](x), layer[1].weight)

            x = activation(m[0](video), 0.1)
            for first, second in (m[1:3], m[3:]):
                x = x + deform(second, activation(deform(first, x), 0.1))
            return x

        return _step(copy.deepcopy(model), forward)

    return Contest(
        step(lambda x, offset, weight: ops.deform_conv3d(x, offset, weight, padding=1)),
        {"grid_sample": step(_with_grid_sample)},
        _close_in_norm,
    )


WORKLOADS = [
    Workload("Point Transformer V2's attention step, 20,000 x 16 x 96", point_transformer, 1.5),
    Workload("D3Dnet-like step, four layers on (1, 64, 7, 32, 32)", d3dnet, 1.5),
]
