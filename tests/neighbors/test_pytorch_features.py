import pytest
import torch

import sureops.torch as ops
from tests.neighbors.reference import same
from tests.support import compiled, seeded

pytestmark = pytest.mark.any_isa


def test_knn_documents_batch_size():
    """PyTorch Geometric looks for the word."""
    assert "batch_size" in ops.knn.__doc__


def test_edges_compile():
    def degrees(x):
        return ops.radius_graph(x * 2, 0.5)[1].bincount() + ops.knn_graph(x, 2).shape[1]

    x = torch.rand(50, 2)
    same(compiled(degrees)(x), degrees(x))


def test_a_random_order_compiles():
    def query(x):
        return ops.random_ball_query(x, x, r=0.5, k=4)[0]

    x = torch.rand(50, 2)
    same(seeded(compiled(query, fullgraph=True), x), seeded(query, x))
