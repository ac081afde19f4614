import pytest
import torch
from torch import ones, tensor

import sureops.torch as ops
from tests.grouping.reference import CASES, example
from tests.support import refused

pytestmark = pytest.mark.any_isa
INDEX, EDGES = tensor([[0, 1], [2, -1]]), tensor([0, 1, 2])


@pytest.mark.parametrize(
    ("name", "args", "words"),
    [
        ("grouping", (ones(2, 4), INDEX), ["index[1, 0]", "2 rows"]),
        ("grouping", (None, INDEX), ["features", "needed"]),
        ("grouping", (ones(3, 4), INDEX, None, ones(2, 3)), ["points", "needed"]),
        ("grouping", (ones(3, 4), INDEX, ones(3, 3)), ["index", "(2, 2)", "points", "(3, 3)"]),
        ("grouping", (ones(3, 4), INDEX, ones(3, 3), ones(2, 2)), ["centers", "columns"]),
        ("subtraction", (ones(2, 5), ones(3, 4), INDEX), ["(2, 5)", "(3, 4)", "channels"]),
        ("interpolation", (ones(3, 4), INDEX, ones(2, 3)), ["distances", "(2, 3)", "(2, 2)"]),
        ("interpolation", (ones(3, 4), INDEX, -ones(2, 2)), ["distances[0, 0]", -1]),
        ("interpolation", (ones(3, 4), INDEX, ones(2, 2) * torch.nan), ["distances[0, 0]"]),
        ("interpolation", (ones(3, 4), INDEX, ones(2, 2), -2.0), ["power", -2]),
        ("knn_interpolation", (ones(4, 1), ones(3, 3), ones(2, 3)), ["(4, 1)", "points", "(3, 3)"]),
        ("aggregation", (ones(3, 4), None, ones(2, 2, 0), INDEX), ["weight", "(2, 2, 0)"]),
        ("aggregation", (ones(3, 4), None, ones(2, 3, 1), INDEX), ["weight", "neighbours"]),
        (
            "attention_relation",
            (ones(2, 1, 4), ones(3, 1, 4), EDGES, EDGES),
            ["target[2]", "query"],
        ),
        ("attention_relation", (ones(3, 2, 4), ones(3, 1, 4), EDGES, EDGES), ["heads"]),
        ("attention_fusion", (ones(2, 1), ones(3, 1, 4), EDGES, EDGES), ["weight", "edges"]),
        ("attention_fusion", (ones(3, 1), ones(3, 1, 4), EDGES, EDGES, 2), ["target[2]", "2 rows"]),
        ("attention_fusion", (ones(3, 1), ones(3, 1, 4), EDGES, EDGES, 2**50), ["rows", "limit"]),
        ("dilate_neighbors", (INDEX, 0, 1), ["k", 0]),
        ("dilate_neighbors", (INDEX, 2**50, 1), ["k", "limit"]),
        ("offset_to_ptr", (tensor([3, 2]),), ["offset[1]", "cumulative"]),
    ],
)
def test_refusals(name, args, words):
    with refused(name, *words):
        getattr(ops, name)(*args)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("spoil", [torch.Tensor.tolist, lambda t: t[None], lambda t: t.cfloat()])
def test_any_tensor_of_the_wrong_kind(case, spoil):
    name, args = example(case)
    for i, arg in enumerate(args):
        if isinstance(arg, torch.Tensor):
            with refused(name):
                getattr(ops, name)(*args[:i], spoil(arg), *args[i + 1 :])


@pytest.mark.parametrize("case", CASES)
def test_two_devices(case):
    name, (first, *rest) = example(case)
    with refused(name, "meta", "cpu"):
        getattr(ops, name)(first.to("meta"), *rest)
