"""Each path that `--accelerate` replaces in PyG, against PyG's own. tests/peers runs these too."""

import functools
import math
import pickle
import types
from unittest import mock

import pytest
import torch
import torch.utils.checkpoint
import torch_geometric
from torch import nn
from torch.testing import assert_close
from torch_geometric import nn as pyg
from torch_geometric import utils

from sureops.compat._accelerate import PATCHES, replacing
from sureops.compat._accelerate.pyg import convolutions
from tests.accelerate.support import (
    accelerated,
    assert_same,
    leaf,
    library_path,
    outcomes_of,
    spoiled,
)

pytestmark = [pytest.mark.any_isa, pytest.mark.cpu_only]
N, M, E = 9, 6, 40
SPECIAL = math.nan, math.inf, -math.inf


@pytest.fixture(scope="module", autouse=True)
def _accelerated():
    with accelerated(torch_geometric):
        yield


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def edges(sources=N, targets=N):
    """With repeats and loops. The last source and the last target have none."""
    return torch.stack([torch.randint(sources - 1, (E,)), torch.randint(targets - 1, (E,))])


def whole(x):
    """Values that tie, also at 0."""
    return x.detach().round().requires_grad_()


def same_layer(layer, *arguments, **options):
    assert_same(type(layer).__name__, layer.double(), *arguments, **options)


@pytest.mark.parametrize("reduce", ["sum", "add", "mean", "max", "amax", "min", "amin"])
def test_scatter(reduce):
    index = edges()[1]
    for src in (leaf(E, 2, 3), whole(leaf(E, 5))):
        assert_same("scatter", utils.scatter, src, index, 0, N, reduce)
    assert_same("scatter", utils.scatter, leaf(E, 4), index, -2, None, reduce)
    special = spoiled(leaf(E, 4), *SPECIAL)
    assert_same("scatter", utils.scatter, special, index, 0, N, reduce, orders=[1])


def test_softmax_and_segment():
    index, ptr = edges()[1], torch.tensor([0, 7, 7, 30, E])
    assert_same("scatter", utils.scatter, leaf(4, E), index, 1, N, "mean")
    assert_same("softmax", utils.softmax, leaf(E, 3), index)
    assert_same("softmax", utils.softmax, leaf(2, E), index, None, N, -1)
    for value in SPECIAL[:2]:
        src = spoiled(leaf(E, 3), value)
        assert_same("softmax", utils.softmax, src, index, outcome="NaN or infinity", orders=[1])
    assert_same("softmax", utils.softmax, spoiled(leaf(E, 3), -math.inf), index.sort()[0])
    for has_scatter in {False, torch_geometric.typing.WITH_TORCH_SCATTER}:
        flags = {"WITH_SOFTMAX": False, "WITH_TORCH_SCATTER": has_scatter}
        with mock.patch.multiple(torch_geometric.typing, **flags):
            assert_same("softmax", utils.softmax, leaf(E, 3), None, ptr, orders=[1])
            for reduce in ("sum", "mean", "max", "min"):
                is_known = has_scatter or reduce in ("sum", "mean")
                outcome = "replaced" if is_known else "another reduction"
                arguments = whole(leaf(E, 3)), ptr, reduce
                assert_same("segment", utils.segment, *arguments, outcome=outcome, orders=[1])


@pytest.mark.parametrize("aggr", ["sum", "mean", "max", "min"])
def test_sage(aggr):
    layer = pyg.SAGEConv(5, 3, aggr=aggr)
    same_layer(layer, whole(leaf(N, 5)), edges())
    same_layer(layer, (leaf(N, 5), leaf(M, 5)), edges(N, M))
    same_layer(layer, (leaf(N, 5), None), edges(N, M), (N, M), orders=[1])
    same_layer(layer, spoiled(leaf(N, 5), *SPECIAL), edges(), orders=[1])
    same_layer(pyg.SAGEConv(5, 3, aggr=aggr, flow="target_to_source"), leaf(N, 5), edges())


WEIGHTED = [
    lambda: pyg.GCNConv(5, 3),
    lambda: pyg.GCNConv(5, 3, improved=True, flow="target_to_source"),
    lambda: pyg.GraphConv(5, 3, aggr="mean"),
    lambda: pyg.SGConv(5, 3, K=2),
    lambda: pyg.TAGConv(5, 3, K=2),
    lambda: pyg.APPNP(2, 0.1, dropout=0.3),
    pyg.LGConv,
]


@pytest.mark.parametrize("make", WEIGHTED)
def test_weighted_sums(make):
    same_layer(make(), leaf(N, 5), edges(), orders=[1])
    same_layer(make(), leaf(N, 5), edges(), torch.rand(E).double().requires_grad_())


def test_large_linear_layers():
    limits = {"_LEAST_PRODUCTS": 0, "_LEAST_LINEAR_CHANNELS": 0}
    with (
        mock.patch.multiple(convolutions, **limits),
        mock.patch("sureops.isa", return_value="avx512"),
    ):
        for x in (leaf(N, 5), spoiled(leaf(N, 5), *SPECIAL)):
            assert_same("Linear", pyg.SAGEConv(5, 3).double(), x, edges())
        assert pyg.SAGEConv(-1, 3)(torch.randn(N, 5), edges()).shape == (N, 3)


def test_gin_gcn2_and_a_cache():
    same_layer(pyg.GINConv(nn.Linear(5, 3), train_eps=True), leaf(N, 5), edges())
    same_layer(pyg.GCN2Conv(5, 0.1), leaf(N, 5), leaf(N, 5), edges())
    layer, x = pyg.GCNConv(5, 3, cached=True), torch.randn(N, 5)
    assert torch.equal(layer(x, edges()), layer(x, edges()))


@pytest.mark.parametrize("kind", [pyg.GATConv, pyg.GATv2Conv, pyg.TransformerConv])
def test_attention(kind):
    same_layer(kind(5, 4, heads=2), leaf(N, 5), edges())
    same_layer(kind(5, 4, heads=2), spoiled(leaf(N, 5), math.nan), edges(), orders=[1])
    same_layer(kind((5, 2), 3, heads=3, concat=False), (leaf(N, 5), leaf(M, 2)), edges(N, M))
    same_layer(kind(5, 3, aggr="mean"), leaf(N, 5), edges(), orders=[1])
    outcome = "replaced" if kind is pyg.TransformerConv else "as its edge_updater"
    same_layer(
        kind(5, 3, flow="target_to_source"), leaf(N, 5), edges(), outcome=outcome, orders=[1]
    )
    options = [None, True] if kind is pyg.GATConv else [True]  # Return the weights too.
    layer = kind(5, 3, heads=2, dropout=0.4, edge_dim=2)
    same_layer(layer, leaf(N, 5), edges(), leaf(E, 2), *options)
    layer = kind(5, 3, aggr="max")
    same_layer(layer, leaf(N, 5), edges(), outcome="another reduction", orders=[1])


def test_gat_scores_nodes_and_needs_no_target_features():
    assert_same("att_dst", pyg.GATConv(5, 4, heads=3).double(), leaf(N, 5), edges())
    layer = pyg.GATConv((5, 2), 3, add_self_loops=False)
    same_layer(layer, (leaf(N, 5), None), edges(N, M), None, (N, M))


NETWORKS = [
    lambda k: pyg.MLP([k, 8, 7, 6]),
    lambda k: pyg.MLP([k, 8, 6], act="leaky_relu", plain_last=False, dropout=[0.3, 0.0]),
    lambda k: pyg.MLP([k, 8, 6], act_first=True).eval(),
    lambda k: pyg.MLP([k, 8, 6], norm=None, dropout=[0.0, 0.3]),
    lambda k: pyg.MLP([k, 8, 6], norm="layer_norm"),
    lambda k: nn.Sequential(nn.Linear(k, 8), nn.ReLU(), nn.Linear(8, 6), nn.ReLU()),
    lambda k: nn.Linear(k, 6),
]


@pytest.mark.parametrize("make", NETWORKS)
def test_point_and_edge_convolutions(make):
    layer = pyg.PointNetConv(make(4 + 3), nn.Linear(6, 2), add_self_loops=False)
    same_layer(layer, (leaf(N, 4), None), (leaf(N, 3), leaf(M, 3)), edges(N, M))
    same_layer(pyg.EdgeConv(make(2 * 4)), leaf(N, 4), edges(), orders=[1])


def test_point_convolutions_at_their_limits():
    def network(k):
        return nn.Sequential(nn.Linear(k, 8), nn.LeakyReLU(), nn.Linear(8, 6))

    same_layer(pyg.PointNetConv(network(3)), None, leaf(N, 3), edges())
    same_layer(pyg.PointNetConv(), whole(leaf(N, 4)), whole(leaf(N, 3)), edges())
    same_layer(pyg.EdgeConv(network(8), aggr="mean"), leaf(N, 4), edges())
    same_layer(pyg.DynamicEdgeConv(network(8), 3), leaf(N, 4), orders=[1])
    layer = pyg.PointNetConv(network(7), add_self_loops=False)
    for value in SPECIAL:
        used = spoiled(leaf(N, 4), value)
        for x in (used, used.detach().flip(0).requires_grad_()):
            same_layer(layer, x, leaf(N, 3), edges(), orders=[1])


def test_float32_and_editing_a_result_in_place():
    layer = pyg.EdgeConv(pyg.MLP([8, 16, 6]))
    assert_same("EdgeConv", layer, leaf(N, 4, dtype=torch.float32), edges(), rtol=1e-3, atol=1e-2)
    x, edge_index = leaf(N, 4, dtype=torch.float32), edges()
    edited, plain = layer(x, edge_index).relu_(), layer(x, edge_index).relu()
    assert_close(torch.autograd.grad(edited.sum(), x), torch.autograd.grad(plain.sum(), x))


def test_what_keeps_its_own_path():
    x, edge_index = torch.randn(N, 5), edges()

    def outcomes(layer, *arguments):
        found = outcomes_of(lambda: layer(*arguments or (x, edge_index)))
        return {outcome for name, outcome in found if name == "SAGEConv"}

    class Doubled(pyg.SAGEConv):
        def message(self, x_j):
            return 2 * x_j

    def changed(**attributes):
        layer = pyg.SAGEConv(5, 3)
        for name, value in attributes.items():
            setattr(layer, name, value)
        return layer

    assert outcomes(changed()) == {"replaced"}
    assert outcomes(Doubled(5, 3)) == {"subclass"}
    assert outcomes(changed(explain=True, _edge_mask=torch.ones(E))) == {"explain mode"}
    decomposed = pyg.GCNConv(5, 4, decomposed_layers=2)
    assert ("GCNConv", "decomposed") in outcomes_of(lambda: decomposed(x, edge_index))
    assert outcomes(changed(message=lambda x_j: x_j)) == {"changed by other code"}
    with mock.patch.object(pyg.SAGEConv, "message", Doubled.message):
        assert outcomes(changed()) == {"changed by other code"}
    for register in ("forward_hook", "message_forward_hook", "aggregate_forward_pre_hook"):
        layer, hook = changed(), mock.Mock(return_value=None)
        getattr(layer, f"register_{register}")(hook)
        assert outcomes(layer) == {"hooks"}
        assert hook.call_count == 1
    with nn.modules.module.register_module_forward_hook(lambda *_: None):
        assert outcomes(changed()) == {"hooks"}
    with torch.autocast("cpu"):
        assert outcomes(changed()) == {"autocast"}
    assert outcomes(changed().bfloat16(), x.bfloat16(), edge_index) == {"not float32 or float64"}
    assert outcomes(changed().to("meta"), x.to("meta"), edge_index.to("meta")) == {"not on the CPU"}
    assert outcomes(changed(), x, torch_geometric.EdgeIndex(edge_index)) == {"not a plain tensor"}
    assert outcomes(changed(), x, edge_index[:, :0]) == {"small"}
    with mock.patch.object(replacing, "LEAST_WORK", 5 * E + 1):
        assert outcomes(changed()) == {"small"}
    layer = changed()
    transformed = torch.func.grad(lambda x, edge_index: layer(x, edge_index).sum())
    assert outcomes(transformed) == {"traced or transformed"}


def test_checkpointing_and_inference_mode():
    def call(layer, x, edge_index):
        return torch.utils.checkpoint.checkpoint(layer, x, edge_index, use_reentrant=False)

    for layer in (pyg.GATv2Conv(4, 3, dropout=0.3), pyg.EdgeConv(pyg.MLP([8, 5, 6], norm=None))):
        name, arguments = type(layer).__name__, (leaf(N, 4), edges())
        assert_same(name, functools.partial(call, layer.double()), *arguments)
        with torch.inference_mode():
            assert_same(name, layer, *arguments, orders=[0])


def test_errors_are_the_librarys():
    with pytest.raises(IndexError, match="larger than 8"):
        pyg.SAGEConv(5, 3)(torch.randn(N, 5), edges() + N)
    with pytest.raises(ValueError, match="'GCNConv' received a tuple"):
        pyg.GCNConv(5, 3)((torch.randn(N, 5), None), edges())
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        pyg.EdgeConv(pyg.MLP([3, 4, 4]))(torch.randn(N, 5), edges())
    with pytest.raises(ValueError, match="invalid `reduce`"):
        utils.scatter(torch.randn(E, 4), edges()[0], reduce="median")


@pytest.mark.filterwarnings("ignore")
def test_scripts_traces_compilers_and_pickles_see_only_the_library():
    layer, arguments = pyg.SAGEConv(5, 3), (torch.randn(N, 5), edges())
    with library_path():
        expected = layer(*arguments)
    graphs = []

    def backend(graph, _inputs):
        graphs.append(graph.code)
        return graph

    for other in (torch.jit.script(layer), torch.jit.trace(layer, arguments, check_trace=False)):
        graphs.append(str(other.inlined_graph))
        assert_close(other(*arguments), expected)
    assert_close(torch.compile(layer, backend=backend, fullgraph=True)(*arguments), expected)
    assert len(graphs) == 3
    assert all("scatter_add" in graph for graph in graphs)
    assert not any("_spmm" in graph for graph in graphs[1:])  # A script has PyG's sparse branch.
    assert b"sureops" not in pickle.dumps((layer, utils.scatter))
    assert pickle.loads(pickle.dumps(utils.scatter)) is utils.scatter


def test_an_unknown_version_is_left_alone():
    future = types.SimpleNamespace(__name__="torch_geometric", __version__="2.70.0")
    found = outcomes_of(lambda: PATCHES["torch_geometric"](future))
    assert found == {("torch_geometric", "unknown version 2.70.0")}
