"""Each refusal names the argument, the value and the rule."""

import pytest
import torch

import sureops.torch as ops
from tests.support import refused, spoiled

pytestmark = pytest.mark.any_isa

PSEUDO, GRAPH = torch.full((4, 2), 0.5), torch.tensor([[0, 1, 2, 2], [1, 0, 0, 1]])
CONV = {
    "x": torch.ones(3, 2),
    "edge_index": GRAPH,
    "pseudo": PSEUDO,
    "weight": torch.ones(12, 2, 5),
    "kernel_size": [3, 4],
    "is_open_spline": [1, 0],
}
WEIGHTING = {"x": PSEUDO, "weight": CONV["weight"], "basis": PSEUDO, "weight_index": GRAPH.t()}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"pseudo": spoiled(PSEUDO, (2, 1), 1.25)}, ["pseudo[2, 1] is 1.25", "[0, 1]"]),
        ({"pseudo": spoiled(PSEUDO, (3, 0), -0.5)}, ["pseudo[3, 0] is -0.5"]),
        ({"pseudo": spoiled(PSEUDO, (0, 0), torch.nan)}, ["pseudo[0, 0] is nan"]),
        (
            {"pseudo": torch.tensor([0, 2.0, 0, 0]), "kernel_size": [3], "is_open_spline": [1]},
            ["pseudo[1] is 2"],
        ),
        ({"pseudo": PSEUDO.double()}, ["pseudo", "float64"]),
        ({"pseudo": PSEUDO[:3]}, ["edge_index", "(2, 4)", "expected (2, 3)"]),
        ({"x": torch.ones(3, 2, 1)}, ["x", "1-D or 2-D"]),
        ({"edge_index": spoiled(GRAPH, (1, 2), 3)}, ["edge_index[1, 2] is 3", "3 rows"]),
        ({"x": torch.ones(0, 2)}, ["edge_index[0, 0] is 0", "0 rows"]),
        ({"kernel_size": [3, 0]}, ["kernel_size[1] is 0", "at least 1"]),
        ({"kernel_size": [2, 4], "degree": 3}, ["kernel_size[0] is 2", "at least 3", "open"]),
        ({"kernel_size": [4, 4]}, ["16 control points", "12 matrices"]),
        ({"weight": torch.ones(0, 2, 5)}, ["12 control points", "0 matrices"]),
        ({"kernel_size": [3]}, ["kernel_size", "expected (2,)"]),
        ({"is_open_spline": torch.ones(2)}, ["is_open_spline", "float32"]),
        ({"degree": 4}, ["degree is 4", "1, 2 or 3"]),
        ({"weight": torch.ones(12, 3, 5)}, ["weight", "(matrices, 2, out_channels)"]),
        ({"root_weight": torch.ones(5, 2)}, ["root_weight", "(2, 5)"]),
        ({"bias": torch.ones(4)}, ["bias", "(5,)"]),
    ],
)
def test_spline_conv(changes, words):
    with refused("spline_conv", *words):
        ops.spline_conv(**CONV | changes)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"weight_index": spoiled(GRAPH.t(), (3, 1), 12)}, ["weight_index[3, 1] is 12", "[0, 11]"]),
        ({"weight_index": GRAPH}, ["weight_index", "(4, 2)"]),
        ({"basis": PSEUDO[:3]}, ["basis", "(3, 2)", "(4, 2)"]),
    ],
)
def test_spline_weighting(changes, words):
    with refused("spline_weighting", *words):
        ops.spline_weighting(**WEIGHTING | changes)


def test_spline_basis():
    with refused("spline_basis", "pseudo[1, 1] is 7"):
        ops.spline_basis(spoiled(PSEUDO, (1, 1), 7), [3, 3], [1, 1])
    with refused("kernel_size", "2^30"):
        ops.spline_basis(PSEUDO, [2**40, 2**40], [1, 1])
