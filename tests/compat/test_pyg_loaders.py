"""PyTorch Geometric's loaders, unmodified, with sureops as its only extension."""

import pytest
import torch

import sureops

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.cpu_only,
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
]

NODES, EDGES = 120, 900
WRITES, WRITTEN = ("author", "writes", "paper"), ("paper", "by", "author")


@pytest.fixture(scope="module")
def pyg():
    return pytest.importorskip("torch_geometric")


@pytest.fixture
def graph(pyg):
    """Features say which node or edge they belong to."""
    return pyg.data.Data(
        x=torch.arange(NODES),
        edge_index=torch.randint(NODES, (2, EDGES)),
        edge_attr=torch.arange(EDGES),
        time=torch.randint(50, (NODES,)),
        edge_time=torch.randint(50, (EDGES,)),
        edge_weight=(torch.arange(EDGES) % 2).float(),
    )


@pytest.fixture
def typed_graph(pyg, graph):
    data = pyg.data.HeteroData()
    data["author"].x = data["paper"].x = graph.x
    data["author"].time = data["paper"].time = graph.time
    data[WRITES].edge_index, data[WRITTEN].edge_index = graph.edge_index, graph.edge_index.flip(0)
    data[WRITES].edge_attr = data[WRITTEN].edge_attr = graph.edge_attr
    return data


def assert_is_part_of(batch, graph):
    assert batch.num_edges > 0
    assert torch.equal(batch.x[batch.edge_index], graph.edge_index[:, batch.edge_attr])


def assert_is_induced(batch, graph):
    assert_is_part_of(batch, graph)
    assert batch.num_edges == torch.isin(graph.edge_index, batch.x).all(0).sum()


def assert_is_typed_part_of(batch, graph):
    for key in (WRITES, WRITTEN):
        sources, targets = batch[key].edge_index
        ends = torch.stack([batch[key[0]].x[sources], batch[key[2]].x[targets]])
        assert len(sources) > 0
        assert torch.equal(ends, graph[key].edge_index[:, batch[key].edge_attr])


def first(loader):
    return next(iter(loader))


def test_pyg_finds_everything(pyg):
    flags = "PYG_LIB", "TORCH_SPARSE", "WEIGHTED_NEIGHBOR_SAMPLE", "EDGE_TIME_NEIGHBOR_SAMPLE"
    assert all(getattr(pyg.typing, f"WITH_{flag}") for flag in flags)


@pytest.mark.parametrize("options", [{}, {"replace": True}, {"disjoint": True}], ids=str)
def test_neighbor_loader(pyg, graph, options):
    batch = first(pyg.loader.NeighborLoader(graph, [3, 2], batch_size=10, **options))
    assert_is_part_of(batch, graph)
    assert batch.x[:10].tolist() == list(range(10))
    assert batch.edge_index[1].bincount().max() == 3
    assert sum(batch.num_sampled_nodes) == batch.num_nodes


def test_induced_neighbourhoods(pyg, graph):
    loader = pyg.loader.NeighborLoader(graph, [2], batch_size=10, subgraph_type="induced")
    assert_is_induced(first(loader), graph)


def test_weighted_neighbourhoods(pyg, graph):
    batch = first(
        pyg.loader.NeighborLoader(graph, [1], batch_size=NODES, weight_attr="edge_weight")
    )
    assert batch.edge_weight.sum() == len(graph.edge_index[1, 1::2].unique())


@pytest.mark.parametrize("attribute", ["time", "edge_time"])
def test_temporal_neighbourhoods(pyg, graph, attribute):
    limits = torch.randint(50, (NODES,))
    options = {"time_attr": attribute, "input_time": limits, "batch_size": 30}
    batch = first(pyg.loader.NeighborLoader(graph, [3, 3], **options))
    assert_is_part_of(batch, graph)
    sources = batch.edge_index[0]
    times = batch.time[sources] if attribute == "time" else batch.edge_time
    assert (times <= limits[batch.batch[sources]]).all()


def test_link_neighbor_loader(pyg, graph, typed_graph):
    batch = first(pyg.loader.LinkNeighborLoader(graph, [2], batch_size=8, neg_sampling="binary"))
    assert_is_part_of(batch, graph)
    assert torch.equal(batch.x[batch.edge_label_index[:, :8]], graph.edge_index[:, :8])

    options = {"time_attr": "time", "edge_label_time": graph.edge_time, "batch_size": 8}
    batch = first(pyg.loader.LinkNeighborLoader(typed_graph, [2, 2], WRITES, **options))
    assert_is_typed_part_of(batch, typed_graph)
    assert torch.equal(batch["paper"].x[batch[WRITES].edge_label_index[1]], graph.edge_index[1, :8])


@pytest.mark.parametrize("kind", ["directional", "induced"])
def test_heterogeneous_neighbor_loader(pyg, typed_graph, kind):
    loader = pyg.loader.NeighborLoader(
        typed_graph, [2, 2], "paper", subgraph_type=kind, batch_size=9
    )
    assert_is_typed_part_of(first(loader), typed_graph)


def test_hgt_loader(pyg, typed_graph):
    batch = first(pyg.loader.HGTLoader(typed_graph, [7, 5], "paper", batch_size=10))
    assert_is_typed_part_of(batch, typed_graph)
    assert (batch["paper"].num_nodes, batch["author"].num_nodes) == (15, 12)


def test_shadow(pyg, graph):
    batch = first(pyg.loader.ShaDowKHopSampler(graph, 2, 3, batch_size=4))
    assert (
        batch.x[batch.root_n_id].tolist() == batch.batch[batch.root_n_id].tolist() == [0, 1, 2, 3]
    )
    links = set(map(tuple, graph.edge_index.t().tolist()))
    assert set() < set(map(tuple, batch.x[batch.edge_index].t().tolist())) <= links


@pytest.mark.parametrize(("kind", "options"), [("Node", {}), ("RandomWalk", {"walk_length": 2})])
def test_graphsaint(pyg, graph, kind, options):
    sampler = getattr(pyg.loader, f"GraphSAINT{kind}Sampler")
    assert_is_induced(first(sampler(graph, 15, log=False, **options)), graph)


def test_cluster_loader(pyg, graph):
    pytest.importorskip("pymetis")
    graph.edge_index[1] += graph.edge_index[0] % 4 - graph.edge_index[1] % 4
    for batch in pyg.loader.ClusterLoader(pyg.loader.ClusterData(graph, 4, log=False)):
        assert_is_induced(batch, graph)
        assert len((batch.x % 4).unique()) == 1


def test_the_old_neighbor_sampler(pyg, graph):
    _, nodes, adj = first(pyg.loader.NeighborSampler(graph.edge_index, [3], batch_size=10))
    assert torch.equal(nodes[adj.edge_index], graph.edge_index[:, adj.e_id])


def test_workers_draw_differently_and_repeatably(pyg, graph):
    seeds = torch.arange(20).repeat(2)
    loader = pyg.loader.NeighborLoader(graph, [2], seeds, batch_size=20, num_workers=2)
    epochs = []
    for _ in range(2):
        torch.manual_seed(1)
        epochs.append([batch.e_id.tolist() for batch in loader])
    assert epochs[0] == epochs[1]
    assert epochs[0][0] != epochs[0][1]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("colptr", -4, r"rowptr\[0:2\] is \[0, -4\]"),
        ("row", NODES, rf"col\[1\] is {NODES}"),
        ("edge_time", 99, "edge_time gives edge 1 the time 99"),
        ("seed", NODES, rf"seed\[1\] is {NODES}"),
    ],
)
def test_a_worker_names_bad_input(pyg, graph, name, value, words):
    seeds = torch.arange(2)
    options = {"time_attr": "edge_time", "input_time": torch.full([2], 50), "batch_size": 2}
    loader = pyg.loader.NeighborLoader(graph, [-1], seeds, num_workers=1, **options)
    (seeds if name == "seed" else getattr(loader.node_sampler, name))[1] = value
    batches = iter(loader)
    with pytest.raises(sureops.InputError, match=words):
        next(batches)
    assert list(batches) == []  # This also stops the worker.
