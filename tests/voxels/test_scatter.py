"""Dynamic scatter."""

from math import inf, nan

import pytest
import torch
from torch.testing import assert_close

import sureops.torch as ops
from tests.support import refused, result_and_gradients
from tests.voxels import reference


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@pytest.mark.parametrize(("rows", "channels"), [(0, 3), (1, 1), (150, 4), (90, 37), (9, 0)])
def test_values_and_gradients(reduce, rows, channels):
    features = torch.randint(-3, 3, (rows, channels)).float()  # Maxima tie.
    cells = torch.randint(-1, 3, (rows, 3), dtype=torch.int32)
    outcomes = [
        (
            f(features, cells, reduce),
            result_and_gradients(lambda x, f=f: f(x, cells, reduce)[0], features),
        )
        for f in (ops.scatter_voxels, reference.scatter_voxels)
    ]
    assert_close(*outcomes)


@pytest.mark.parametrize("greatest", [0, 2**20, 2**31 - 1, 2**63 - 1])
def test_rows_that_need_several_keys(greatest):
    values = torch.tensor([0, 0, greatest // 3, greatest, greatest, -1])
    features, cells = torch.randn(120, 2), values[torch.randint(6, (60, 5))].repeat(2, 1)
    assert_close(
        ops.scatter_voxels(features, cells), reference.scatter_voxels(features, cells, "mean")
    )


@pytest.mark.parametrize("points", [1024, 5000])
def test_a_long_sum_does_not_stall(points):
    """Each 1 is lost beside 2^24 in float32, as it is after so many points."""
    features = torch.ones(1024 + points, 1)
    features[:1024] = 2**14
    total = ops.scatter_voxels(features, torch.zeros(len(features), 1).int(), "sum")[0]
    assert total.item() == 2**24 + points


def test_a_maximum_ignores_nan():
    features = torch.tensor([[nan, nan, -inf], [1, nan, -inf]], requires_grad=True)
    reduced = ops.scatter_voxels(features, torch.zeros(2, 1).long(), "max")[0]
    reduced.sum().backward()
    assert reduced.tolist() == [[1, -inf, -inf]]
    assert features.grad.tolist() == [[0, 0, 1], [1, 0, 0]]


@pytest.mark.any_isa
def test_refusals():
    with refused("scatter_voxels", "(5, 2)", "(4, 3)"):
        ops.scatter_voxels(torch.ones(5, 2), torch.ones(4, 3).int())
    with refused("cells", "float32"):
        ops.scatter_voxels(torch.ones(4, 2), torch.ones(4, 3))
    with refused("reduce", "mean"):
        ops.scatter_voxels(torch.ones(4, 2), torch.ones(4, 3).int(), "min")
