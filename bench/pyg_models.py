"""Training steps written with PyG alone."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

NODES, EDGES, CHANNELS, POINTS = 100_000, 1_000_000, 128, 1024
Model = tuple[nn.Module, Callable[[], Tensor]]


def on_a_graph(layer: nn.Module) -> Model:
    """The layer is a hidden one, so its input needs a gradient."""
    x, edge_index = torch.randn(NODES, CHANNELS), torch.randint(NODES, (2, EDGES))
    return layer, lambda: layer(x.detach().requires_grad_(), edge_index)


def spheres(count: int) -> tuple[Tensor, Tensor]:
    points = nn.functional.normalize(torch.randn(count * POINTS, 3))
    return points, torch.arange(count).repeat_interleave(POINTS)


def pointnet2(pyg: Any) -> Model:
    """The two set abstraction levels of PointNet++'s classifier."""
    widths = [3, 64, 64, 128], [128 + 3, 128, 128, 256]
    levels = nn.ModuleList(pyg.PointNetConv(pyg.MLP(w), add_self_loops=False) for w in widths)
    cloud = spheres(16)

    def forward() -> Any:
        x, (pos, batch) = None, cloud
        for conv, ratio, radius in zip(levels, (0.5, 0.25), (0.2, 0.4), strict=True):
            rows = pyg.fps(pos, batch, ratio, random_start=False)
            edges = pyg.radius(pos, pos[rows], radius, batch, batch[rows], 64).flip(0)
            x = conv((x, None if x is None else x[rows]), (pos, pos[rows]), edges)
            pos, batch = pos[rows], batch[rows]
        return x

    return levels, forward


def dgcnn(pyg: Any) -> Model:
    widths = [2 * 3, 64, 64, 64], [2 * 64, 128]
    first, second = layers = nn.ModuleList(pyg.DynamicEdgeConv(pyg.MLP(w), 20) for w in widths)
    pos, batch = spheres(8)
    return layers, lambda: second(first(pos, batch), batch)


MODELS: dict[str, Callable[[Any], Model]] = {
    "pointnet2": pointnet2,
    "dgcnn": dgcnn,
    "sage": lambda pyg: on_a_graph(pyg.SAGEConv(CHANNELS, CHANNELS)),
    "sage_max": lambda pyg: on_a_graph(pyg.SAGEConv(CHANNELS, CHANNELS, aggr="max")),
    "gcn": lambda pyg: on_a_graph(pyg.GCNConv(CHANNELS, CHANNELS)),
    "gin": lambda pyg: on_a_graph(pyg.GINConv(pyg.MLP([CHANNELS] * 3))),
    "gat": lambda pyg: on_a_graph(pyg.GATConv(CHANNELS, 16, heads=8)),
    "gatv2": lambda pyg: on_a_graph(pyg.GATv2Conv(CHANNELS, 16, heads=8)),
    "transformer": lambda pyg: on_a_graph(pyg.TransformerConv(CHANNELS, 16, heads=8)),
}


def training_step(name: str) -> Callable[[], list[float]]:
    """The step returns a few results and each gradient's norm. The weights stay as they are."""
    import torch_geometric.nn

    torch.manual_seed(0)
    model, forward = MODELS[name](torch_geometric.nn)
    optimiser = torch.optim.SGD(model.parameters(), lr=0)
    seeds: list[Tensor] = []

    def step() -> list[float]:
        out = forward()
        seeds[:] = seeds or [torch.randn(out.shape, generator=torch.Generator().manual_seed(0))]
        optimiser.zero_grad()
        out.backward(seeds[0])
        optimiser.step()
        norms = [
            p.grad.norm().item() for p in model.parameters() if p.grad is not None and p.dim() > 1
        ]
        return [*out[-1, :8].tolist(), *norms]

    return step


def compare(ours: list[float], theirs: list[float]) -> None:
    """PyTorch's float32 batch norm of so many rows is off by enough to move some maxima."""
    torch.testing.assert_close(ours, theirs, rtol=2e-2, atol=1e-3)
