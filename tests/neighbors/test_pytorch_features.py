import pytest
import torch

import sureops.torch as ops
from sureops.torch import _neighbors
from tests.neighbors.reference import batch_of, ptr_of
from tests.neighbors.test_values import calls, same

pytestmark = pytest.mark.any_isa

FIXED_SHAPE = ["nearest", "knn_padded", "radius_padded", "ball_query", "random_ball_query"]


def test_knn_documents_batch_size():
    """PyTorch Geometric looks for the word."""
    assert "batch_size" in ops.knn.__doc__


@pytest.mark.parametrize("name", _neighbors.__all__)
def test_script_autocast_and_grad(name):
    function, args = getattr(ops, name), calls()[name]
    expected = function(*args)
    same(torch.jit.script(function)(*args), expected)
    with torch.autocast("cpu"):
        result = function(args[0].requires_grad_(), *args[1:])
    same(result, expected)
    assert not any(part.requires_grad for part in result)


@pytest.mark.parametrize("name", FIXED_SHAPE)
def test_compiles_without_a_break(name):
    function, args = getattr(ops, name), calls()[name]
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    same(compiled(*args), function(*args))


def test_edges_compile():
    def degrees(x):
        return ops.radius_graph(x * 2, 0.5)[1].bincount() + ops.knn_graph(x, 2).shape[1]

    x = torch.rand(50, 2)
    same(torch.compile(degrees, backend="aot_eager")(x), degrees(x))


def operator_arguments():
    x, y = torch.rand(20, 3), torch.rand(6, 3)
    batch, ptrs = batch_of([12, 8]), (ptr_of([12, 8]), ptr_of([2, 4]))
    return {
        "_knn": (x, y, None, None, *ptrs, None, 3, False),
        "_knn_graph": (x, batch, None, 2, 3, False, False, "source_to_target"),
        "_radius": (x, y, batch, None, None, ptrs[1], None, 0.5, 4, False),
        "_radius_graph": (x, None, ptrs[0], None, 0.5, 4, True, "target_to_source"),
        "_nearest": (x, y, None, None, *ptrs),
        "_knn_padded": (x, y.double(), *ptrs, 3, False, 1e5, True),
        "_radius_padded": (x.half(), y, *ptrs, 3, 0.5, 1e5, False),
        "_ball_query": (x, y, *ptrs, 3, 0.5, 0.1, torch.randperm(20), 1e5, True),
    }


@pytest.mark.parametrize("name", operator_arguments())
def test_opcheck(name):
    operator = getattr(torch.ops.sureops, name).default
    torch.library.opcheck(operator, ("f", *operator_arguments()[name]))
