"""Training steps written with PyG alone, each run in a child process with or without the option.

`python -m bench.pyg_models` prints how much memory the steps of SAGE and GAT take. Linux.
"""

import json
import os
import subprocess
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bench.harness import MissingDataError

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


def serve(name: str, threads: int) -> None:
    """Answer the line "step" with a step's figures, and "memory" with the bytes that one takes."""
    torch.set_num_threads(threads)
    step = training_step(name)
    for request in sys.stdin:
        if request.strip() == "memory":
            from bench.memory import scratch_and_result

            print(scratch_and_result(lambda: torch.tensor(step()))[0], flush=True)
        else:
            print(json.dumps(step()), flush=True)


class Child:
    def __init__(self, name: str, *, accelerate: bool) -> None:
        from importlib.util import find_spec

        if find_spec("torch_geometric") is None:
            raise MissingDataError("needs torch_geometric")
        launcher = ["-m", "sureops", "run", "--accelerate"] if accelerate else []
        self.process: Any = subprocess.Popen(
            [sys.executable, *launcher, "-m", __spec__.name, name, str(torch.get_num_threads())],
            cwd=Path(__file__).parents[1],
            env={key: value for key, value in os.environ.items() if key != "SUREOPS_RUN"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        weakref.finalize(self, self.process.communicate)  # It ends when its input does.

    def ask(self, request: str) -> Any:
        print(request, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise RuntimeError(f"the child failed:\n{self.process.stderr.read()}")
        return json.loads(answer)

    def step(self) -> Any:
        return self.ask("step")


def show_memory() -> None:
    """The growth of the peak resident size during a step, after one to warm up."""
    print("| Step | With --accelerate | PyG | Share | Target |\n" + "|---" * 5 + "|")
    for name in ("sage", "gat"):
        used = []
        for accelerate in (True, False):
            child = Child(name, accelerate=accelerate)
            child.step()
            used.append(child.ask("memory") / 1e6)
        share = used[0] / used[1]
        target = "50%" + " MISSED" * (share > 0.5)
        print(f"| {name} | {used[0]:.0f} MB | {used[1]:.0f} MB | {share:.0%} | {target} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        serve(sys.argv[1], int(sys.argv[2]))
    else:
        show_memory()
