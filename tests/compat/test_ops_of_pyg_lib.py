"""The products, sort and reductions of `pyg_lib.ops`, and PyG's layers over them."""

import pyg_lib
import pytest
import torch
from torch.autograd import gradgradcheck
from torch.testing import assert_close

import sureops.torch as native
from tests.support import refused, result_and_gradients

pytestmark = pytest.mark.any_isa
PTR = torch.tensor([0, 3, 3, 4, 9])


@pytest.fixture
def pyg():
    return pytest.importorskip("torch_geometric")


def test_products():
    x, other, bias = torch.randn(9, 5), torch.randn(4, 5, 2), torch.randn(4, 2)
    expected = native.segment_matmul(x, PTR, other, bias)
    assert_close(torch.jit.script(pyg_lib.ops.segment_matmul)(x, PTR, other, bias), expected)
    halves = [tensor.bfloat16() for tensor in (x, other, bias)]
    rounded = torch.ops.pyg.segment_matmul(input=halves[0], ptr=PTR, other=halves[1])
    rounded += halves[2].repeat_interleave(PTR.diff(), 0)
    assert torch.equal(pyg_lib.ops.segment_matmul(halves[0], PTR, *halves[1:]), rounded)
    assert_close(pyg_lib.ops.grouped_matmul([x], [other[0]], [bias[0]]), [x @ other[0] + bias[0]])
    assert_close(torch.ops.pyg.grouped_matmul([x], [other[0]]), [x @ other[0]])


def test_index_sort_takes_any_hint():
    keys = torch.tensor([5, -2, 5, 0])
    for function in (pyg_lib.ops.index_sort, torch.ops.pyg.index_sort):
        assert_close(function(keys, 1), tuple(keys.sort(stable=True)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int8, torch.int64])
@pytest.mark.parametrize("op", ["add", "sub", "mul", "div"])
def test_sampled(op, dtype):
    left, right = torch.randint(1, 120, (2, 4, 3)).to(dtype)
    index = torch.tensor([3, 3, 0, 1])
    function = getattr(pyg_lib.ops, f"sampled_{op}")
    assert_close(function(left, right, right_index=index), getattr(torch, op)(left, right[index]))


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_softmax_csr(dim):
    def by_runs(src):
        return torch.cat([run.softmax(dim) for run in src.split(PTR.diff().tolist(), dim)], dim)

    def ours(src):
        return pyg_lib.ops.softmax_csr(src, PTR, dim)

    src = 30 * torch.randn(9, 2, 3).movedim(0, dim)
    assert_close(result_and_gradients(ours, src), result_and_gradients(by_runs, src))
    assert gradgradcheck(ours, [(src.double() / 30).requires_grad_()], fast_mode=True)


def test_softmax_csr_refuses_runs_that_do_not_cover_the_axis():
    with refused("softmax_csr", "ptr runs from 0 to 9", "10 entries"):
        pyg_lib.ops.softmax_csr(torch.ones(10), PTR)
    with refused("softmax_csr", "ptr[2]"):
        pyg_lib.ops.softmax_csr(torch.ones(9), torch.tensor([0, 5, 4, 9]))
    with refused("softmax_csr", "dim is 1"):
        pyg_lib.ops.softmax_csr(torch.ones(9), PTR, 1)
    assert pyg_lib.ops.softmax_csr(torch.ones(0, 2), PTR[:1]).shape == (0, 2)


def test_reductions():
    src, index = torch.randn(9), torch.randint(3, (9,))
    assert_close(torch.ops.pyg.scatter_max(src, index), native.scatter_max(src, index))
    assert_close(torch.ops.pyg.segment_mean_csr(src, PTR), native.segment_mean_csr(src, PTR))
    expected = native.scatter_log_softmax(src, index, eps=0.5)
    assert_close(pyg_lib.ops.scatter_log_softmax(src, index, 0, 4, 0.5), expected)
    assert pyg_lib.ops.scatter(src[:0], index[:0], dim_size=2, reduce="mul").tolist() == [1, 1]
    assert_close(pyg_lib.ops.scatter(src, index, reduce="min"), native.scatter_min(src, index)[0])
    with refused("scatter_std", "floating"):
        pyg_lib.ops.scatter_std(index, index)


def test_pyg_finds_what_is_faster_than_its_own_code(pyg):
    flags = ["SEGMM", "SAMPLED_OP", "SOFTMAX", "INDEX_SORT", "GMM"]
    assert [getattr(pyg.typing, f"WITH_{flag}") for flag in flags] == [True] * 4 + [False]
    assert hasattr(pyg_lib.ops, "grouped_matmul")
    assert not hasattr(pyg_lib.ops, "edge_sample")


def test_typed_layers_give_what_they_give_without_pyg_lib(pyg, monkeypatch):
    x, types, graph = torch.randn(9, 4), torch.randint(3, (9,)), torch.randint(9, (2, 9))
    linear, conv = pyg.nn.HeteroLinear(4, 5, 3), pyg.nn.RGCNConv(4, 5, 3, aggr="add")

    def outcomes(fused):
        monkeypatch.setattr(pyg.backend, "use_segment_matmul", fused)
        calls = [lambda x: linear(x, types), lambda x: conv(x, graph, types)]
        return [result_and_gradients(call, x) for call in calls]

    assert_close(outcomes(True), outcomes(False))
