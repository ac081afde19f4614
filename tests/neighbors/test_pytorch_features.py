import pytest
import torch

import sureops.torch as ops
from tests.neighbors.reference import same

pytestmark = pytest.mark.any_isa


def test_knn_documents_batch_size():
    """PyTorch Geometric looks for the word."""
    assert "batch_size" in ops.knn.__doc__


def test_edges_compile():
    def degrees(x):
        return ops.radius_graph(x * 2, 0.5)[1].bincount() + ops.knn_graph(x, 2).shape[1]

    x = torch.rand(50, 2)
    same(torch.compile(degrees, backend="aot_eager")(x), degrees(x))
