"""Spline convolution, against torch_spline_conv."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Contest, Workload, close_to_scale, peer, with_backward


def whole(package: Any, graph: Tensor, spline: tuple[Any, ...], *inputs: Tensor) -> Tensor:
    x, weight, root_weight, bias, pseudo = inputs
    out: Tensor = package.spline_conv(x, graph, pseudo, weight, *spline, True, root_weight, bias)
    return out


def messages(package: Any, graph: Tensor, spline: tuple[Any, ...], *inputs: Tensor) -> Tensor:
    """What PyG's SplineConv asks of the package."""
    x_j, weight, pseudo = inputs
    out: Tensor = package.spline_weighting(x_j, weight, *package.spline_basis(pseudo, *spline))
    return out


def convolution(
    layer: Callable[..., Tensor] = whole,
    edges: int = 30_000,
    channels: tuple[int, int] = (32, 64),
    axes: int = 3,
    size: int = 5,
    degree: int = 1,
    edges_per_node: int = 6,
    moves_points: bool = False,
) -> Contest:
    nodes = edges // edges_per_node
    graph, pseudo = torch.randint(nodes, (2, edges)), torch.rand(edges, axes)
    spline = torch.full((axes,), size), torch.ones(axes, dtype=torch.uint8), degree
    inputs = [torch.randn(nodes if layer is whole else edges, channels[0])]
    inputs.append(torch.randn(size**axes, *channels))
    inputs += [torch.randn(channels), torch.randn(channels[1])] if layer is whole else []

    def call(package: Any) -> Callable[[], Any]:
        function = partial(layer, package, graph, spline)
        if moves_points:
            return with_backward(function, *inputs, pseudo)
        return with_backward(lambda *leaves: function(*leaves, pseudo), *inputs)

    old = peer("torch_spline_conv")
    flops = 6 * edges * (degree + 1) ** axes * channels[0] * channels[1]
    return Contest(call(ops), {"torch_spline_conv": old and call(old)}, close_to_scale, flops=flops)


def both(name: str, target: float | None = None, **options: Any) -> list[Workload]:
    return [
        Workload(f"{form}, with backward, {name}", partial(convolution, layer, **options), target)
        for form, layer in (("spline_conv", whole), ("spline_basis and _weighting", messages))
    ]


WORKLOADS = [
    *both("30,000 edges, 32 to 64", 30),
    *both("also to the coordinates", moves_points=True),
    *both("2 axes", axes=2),
    *both("2 axes, degree 3, 10,000 edges", axes=2, degree=3, edges=10_000),
    *both("3,000 edges", edges=3_000),
    *both("200,000 edges, 2 axes, 16 to 16", edges=200_000, axes=2, channels=(16, 16)),
    *both("1 to 32", channels=(1, 32)),
    *both("20 to 50", channels=(20, 50)),
    *both("5,000 edges, 128 to 128", edges=5_000, channels=(128, 128)),
    *both("10,000 edges, 1 axis, 1,433 to 16", edges=10_000, axes=1, size=2, channels=(1433, 16)),
]
