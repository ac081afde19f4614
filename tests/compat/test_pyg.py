"""PyTorch Geometric, unmodified, with sureops as its only extension."""

import pytest
import torch
from torch.nn import functional

pytestmark = [pytest.mark.any_isa, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

CLOUDS, POINTS = 12, 96


@pytest.fixture(scope="module")
def layers():
    return pytest.importorskip("torch_geometric.nn")


def shapes():
    """Points on spheres, cubes and discs, and which of the three each cloud is."""
    labels, points = torch.arange(CLOUDS) % 3, torch.randn(CLOUDS, POINTS, 3)
    points[labels == 2, :, 2] = 0
    cube = (labels == 1)[:, None, None]
    points /= torch.where(cube, points.abs().amax(2, True), points.norm(dim=2, keepdim=True))
    return points.view(-1, 3), torch.arange(CLOUDS).repeat_interleave(POINTS), labels


def test_pointnet2_learns(layers):
    first = layers.PointNetConv(layers.MLP([3, 16, 16]), add_self_loops=False)
    second = layers.PointNetConv(layers.MLP([19, 32, 32]), add_self_loops=False)
    head = torch.nn.Linear(32, 3)
    optimiser = torch.optim.Adam(torch.nn.ModuleList([first, second, head]).parameters(), 0.01)

    def classify(pos, batch):
        x = None
        for conv, r in ((first, 0.6), (second, 1.2)):
            kept = layers.fps(pos, batch, ratio=0.5)
            edges = layers.radius(pos, pos[kept], r, batch, batch[kept], max_num_neighbors=16)
            x = conv((x, None), (pos, pos[kept]), edges.flip(0))
            pos, batch = pos[kept], batch[kept]
        return head(layers.global_max_pool(x, batch))

    losses = []
    for _ in range(30):
        pos, batch, labels = shapes()
        loss = functional.cross_entropy(classify(pos, batch), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert max(losses[-5:]) < losses[0] / 3


def test_pooling_and_walks(layers):
    pos = torch.tensor([[0.0, 0.0], [0.1, 0.0], [5.0, 5.0], [5.1, 5.0]])
    edges = layers.knn_graph(pos, 1)
    assert edges.tolist() == [[1, 0, 3, 2], [0, 1, 2, 3]]
    assert layers.graclus(edges).tolist() == [0, 0, 2, 2]
    assert layers.voxel_grid(pos, 3.0).tolist() == [0, 0, 3, 3]
    walks = layers.Node2Vec(edges, 4, walk_length=3, context_size=3, q=2).pos_sample(edges[0])
    assert walks.tolist() == [[1, 0, 1], [0, 1, 0], [3, 2, 3], [2, 3, 2]]
