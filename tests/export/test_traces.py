"""A trace of a scatter sum, mean or standard deviation holds only PyTorch's operators."""

from types import SimpleNamespace

import pytest
import torch
import torch_scatter
from torch.testing import assert_close

import sureops.torch as ops
from tests.export.calls import BATCHES, SLOTS, by_index, into_table
from tests.export.support import Model
from tests.support import refused

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.cpu_only,
    pytest.mark.filterwarnings("error::torch.jit.TracerWarning"),
]
CALLS = {
    "sum": lambda t: torch_scatter.scatter_sum(t.src, t.index, 0),
    "each": lambda t: ops.scatter(t.src, t.each.int(), -2, reduce="mean"),
    "last": lambda t: ops.scatter_mean(t.src.t().bfloat16(), t.index),
    "one": lambda t: ops.scatter_mean(t.src, t.index.new_zeros(1), 0, dim_size=2),
    "bool": lambda t: ops.scatter_sum(t.src > 0, t.index, 0),
    "whole": by_index(ops.scatter_mean, "whole"),
    "std": by_index(ops.scatter_std),
    "std whole": by_index(ops.scatter_std, "whole", unbiased=False),
    "add out": into_table(ops.scatter_add),
    "mean out": into_table(ops.scatter_mean),
    "std out": into_table(ops.scatter_std),
    "torch.ops": lambda t: torch.ops.torch_scatter.scatter_sum(t.src, t.index, 0, None, None),
}


def trace(call, group):
    example = group.inputs(11)
    return torch.jit.trace(
        Model({"call": call}, example), tuple(example.values()), check_trace=False
    )


@pytest.mark.parametrize("name", CALLS)
def test_it_needs_no_sureops_and_follows_sizes(name):
    traced = trace(CALLS[name], SLOTS)
    assert {node.kind().partition("::")[0] for node in traced.inlined_graph.nodes()} == {
        "aten",
        "prim",
    }
    for n in (0, 37):
        given = SLOTS.inputs(n)
        assert_close(traced(*given.values()), Model({"call": CALLS[name]}, given)(*given.values()))


def test_it_has_the_same_gradient():
    traced, given = trace(CALLS["each"], SLOTS), SLOTS.inputs(37)
    src = given["src"].requires_grad_()
    results = traced(*given.values())[0], CALLS["each"](SimpleNamespace(**given))
    assert_close(*[torch.autograd.grad(result.square().sum(), src) for result in results])


def test_bad_input_is_refused_while_tracing():
    with refused("scatter_sum", "index"):
        trace(lambda t: ops.scatter_sum(t.src, t.index + 1, 0, dim_size=1), SLOTS)


def test_an_operator_with_optional_results_can_be_traced():
    call, given = BATCHES.calls["radius_points"], BATCHES.inputs(37)
    assert_close(trace(call, BATCHES)(*given.values()), call(SimpleNamespace(**given)))
