"""Training on crops of one cloud, and testing on parts of it that were held out.

A model is called as `model(points, batch)` with (N, 3) points in units of their spacing and a
sorted cloud number for each, and returns (N, classes) logits. It sees no colours.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, distributed, nn
from tqdm import tqdm

import sureops.torch as ops
from segmentation.cloud import UNLABELLED
from segmentation.scaling import in_spacings

TILE = 8.0  # In units of the spacing.
HELD_OUT_SHARE = 0.25
CROP_POINTS, CROPS = 2048, 4


def normalise(points: NDArray[Any]) -> Tensor:
    return torch.from_numpy(in_spacings(points))


def hold_out(points: Tensor, labels: Tensor, seed: int) -> Tensor:
    """Choose whole tiles of the ground plan: a quarter of those where each class prevails.

    Single points would be too easy, with their neighbours' labels in the training set.
    """
    labelled = labels != UNLABELLED
    cells = ops.grid_cluster(points[labelled, :2], torch.full((2,), TILE))
    tile = cells.unique(return_inverse=True)[1]
    prevailing = ops.scatter_sum(nn.functional.one_hot(labels[labelled]), tile, 0).argmax(dim=1)
    generator = torch.Generator().manual_seed(seed)
    chosen = torch.zeros_like(prevailing, dtype=torch.bool)
    for label in prevailing.unique():
        tiles = (prevailing == label).nonzero()[:, 0]
        order = torch.randperm(len(tiles), generator=generator)
        chosen[tiles[order[: round(HELD_OUT_SHARE * len(tiles))]]] = True
    return labelled.masked_scatter(labelled, chosen[tile])


def crops(points: Tensor, labels: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield batches (points, batch, labels) of turned and scaled crops around labelled points."""
    labelled = (labels != UNLABELLED).nonzero()[:, 0]
    rarity = 1 / labels[labelled].bincount()[labels[labelled]]
    while True:
        centres = points[labelled[torch.multinomial(rarity, CROPS, replacement=True)]]
        batch, rows = ops.knn(points, centres, CROP_POINTS)
        turn = torch.polar(torch.ones(CROPS), 2 * math.pi * torch.rand(CROPS))[batch]
        x, y, z = (points[rows] - centres[batch]).unbind(dim=1)
        turned = torch.complex(x, y) * turn
        scale = torch.empty(CROPS, 1).uniform_(0.8, 1.25)[batch]
        yield torch.stack([turned.real, turned.imag, z], dim=1) * scale, batch, labels[rows]


def _device_of(model: nn.Module) -> torch.device:
    return next(model.parameters()).device


def train(model: nn.Module, points: Tensor, labels: Tensor, steps: int, rate: float) -> None:
    """Under torchrun, each rank draws its own crops and the gradients are averaged."""
    shared = distributed.is_available() and distributed.is_initialized()
    network = nn.parallel.DistributedDataParallel(model) if shared else model
    optimiser = torch.optim.AdamW(model.parameters(), rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    model.train()
    progress = tqdm(range(steps), "training", disable=shared and distributed.get_rank() > 0)
    for _, drawn in zip(progress, crops(points, labels), strict=False):
        crop, batch, targets = (tensor.to(_device_of(model)) for tensor in drawn)
        loss = nn.functional.cross_entropy(network(crop, batch), targets, ignore_index=UNLABELLED)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)


@torch.no_grad()
def predict(model: nn.Module, points: Tensor) -> Tensor:
    """Return each point's class, on the CPU."""
    points = points.to(_device_of(model))
    logits: Tensor = model.eval()(points, points.new_zeros(len(points), dtype=torch.int64))
    return logits.argmax(dim=1).cpu()
