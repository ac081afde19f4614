"""torch_spline_conv, and pyg_lib's spelling of the same."""

import pyg_lib
import pytest
import torch
import torch_spline_conv
from torch.testing import assert_close

from tests.spline import reference

pytestmark = pytest.mark.any_isa
SPLINE = torch.tensor([4, 3]), torch.tensor([1, 0], dtype=torch.uint8), 2


@pytest.mark.parametrize("package", ["torch_spline_conv", "pyg"])
def test_functions_and_operators(package):
    x, weight, pseudo = torch.randn(9, 3), torch.randn(12, 3, 4), torch.rand(9, 2)
    expected = reference.spline_weighting(x, weight, *reference.spline_basis(pseudo, *SPLINE))
    module = pyg_lib.ops if package == "pyg" else torch_spline_conv
    for source in (module, getattr(torch.ops, package)):
        blends = source.spline_basis(pseudo, *SPLINE)
        assert_close(source.spline_weighting(x, weight, *blends), expected)


def test_scripted_code_may_call_the_convolution():
    def layer(x, edge_index, pseudo, weight, kernel_size, is_open_spline):
        return torch_spline_conv.spline_conv(
            x, edge_index, pseudo, weight, kernel_size, is_open_spline, 2, False
        )

    given = torch.randn(5, 3), torch.randint(5, (2, 9)), torch.rand(9, 2), torch.randn(12, 3, 4)
    expected = reference.spline_conv(*given, *SPLINE, norm=False)
    assert_close(torch.jit.script(layer)(*given, *SPLINE[:2]), expected)
    assert torch.ops.torch_spline_conv.cuda_version() == torch_spline_conv.cuda_version == -1


@pytest.mark.filterwarnings("ignore:We do not recommend")
def test_the_layer_of_pyg():
    layer = pytest.importorskip("torch_geometric.nn").SplineConv(3, 4, 2, [4, 3], [True, False], 2)
    x, graph, pseudo = torch.randn(5, 3), torch.randint(5, (2, 9)), torch.rand(9, 2)
    root = {"root_weight": layer.lin.weight.t(), "bias": layer.bias}
    expected = reference.spline_conv(
        x, graph.flip(0), pseudo, layer.weight, *SPLINE, norm=True, **root
    )
    assert_close(layer(x, graph, pseudo), expected)
