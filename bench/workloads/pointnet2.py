"""A training step of the PointNet++ classifier, beside the same network made of PyG's layers."""

import copy
import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import sureops.torch as ops
from bench.harness import Contest, Workload, peer, real_cloud

sys.path.append(str(Path(__file__).parents[2] / "examples"))
from pointnet2 import SetAbstraction, mlp

CLOUDS, POINTS, CLASSES = 32, 1024, 10


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            [
                SetAbstraction(0.5, 0.2, 64, mlp(3, 64, 64, 128)[:-2]),
                SetAbstraction(0.25, 0.4, 64, mlp(128 + 3, 128, 128, 256)[:-2]),
            ]
        )
        self.whole = mlp(256 + 3, 256, 512, 1024)[:-2]
        self.head = nn.Sequential(
            *[nn.Linear(1024, 512), nn.ReLU(), nn.Dropout(0.5)],
            *[nn.Linear(512, 256), nn.ReLU(), nn.Dropout(0.5)],
            nn.Linear(256, CLASSES),
        )


def with_sureops(model: Any, points: Tensor, batch: Tensor) -> Any:
    features = None
    for level in model.levels:
        rows = ops.fps(points, batch, level.ratio, random_start=level.training)
        centres, centre_batch = points[rows], batch[rows]
        centre, member = ops.radius(
            points, centres, level.radius, batch, centre_batch, level.neighbours
        )
        offsets = ops.gather_coo(points, member) - ops.gather_coo(centres, centre)
        inputs: dict[str, Any] = (
            {} if features is None else {"features": features, "source": member}
        )
        features = level.network(offsets, centre, len(rows), **inputs)
        points, batch = centres, centre_batch
    assert features is not None
    return model.head(model.whole(torch.cat([features, points], dim=1), batch, CLOUDS))


def with_shared_mlps(model: Any) -> Any:
    """The same weights, in layers that pool."""
    model = copy.deepcopy(model)
    for level in model.levels:
        level.network = ops.SharedMLP(*level.network)
    model.whole = ops.SharedMLP(*model.whole)
    return model


def with_pyg(model: Any, points: Tensor, batch: Tensor) -> Any:
    pyg, features = peer("torch_geometric.nn"), None
    for level, conv in zip(model.levels, model.convs, strict=True):
        rows = pyg.fps(points, batch, level.ratio, random_start=level.training)
        edges = pyg.radius(points, points[rows], level.radius, batch, batch[rows], level.neighbours)
        features = conv((features, None), (points, points[rows]), edges.flip(0))
        points, batch = points[rows], batch[rows]
    assert features is not None
    features = model.whole(torch.cat([features, points], dim=1))
    return model.head(pyg.global_max_pool(features, batch))


def training_step(forward: Any, model: Classifier, points: Tensor, batch: Tensor) -> Any:
    optimiser, labels = torch.optim.Adam(model.parameters(), 1e-3), torch.arange(CLOUDS) % CLASSES
    for level in model.levels:
        level.training = False  # Both start sampling at the first point, so that losses compare.

    def step() -> Tensor:
        torch.manual_seed(0)
        loss = nn.functional.cross_entropy(forward(model, points, batch), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def contest() -> Contest:
    bunny = real_cloud("bunny")
    bunny -= bunny.mean(dim=0)
    points = bunny[torch.randint(len(bunny), (CLOUDS * POINTS,))] / bunny.abs().max()
    batch, plain = torch.arange(CLOUDS).repeat_interleave(POINTS), Classifier()
    ours, rival = with_shared_mlps(plain), None
    if peer("torch_cluster") and (pyg := peer("torch_geometric.nn")):
        theirs: Any = plain
        theirs.convs = [pyg.PointNetConv(add_self_loops=False) for _ in theirs.levels]
        for conv, level in zip(theirs.convs, theirs.levels, strict=True):
            conv.local_nn = level.network  # The constructor would draw its weights anew.
        rival = training_step(with_pyg, theirs, points, batch)
    return Contest(
        training_step(with_sureops, ours, points, batch),
        {"PyG with torch_cluster": rival},
        # The two keep different neighbours of the few balls that hold more than 64.
        lambda loss, other: torch.testing.assert_close(loss, other, rtol=0.02, atol=0),
    )


WORKLOADS = [Workload("PointNet++ training step, 32 x 1,024 points", contest, 4)]
