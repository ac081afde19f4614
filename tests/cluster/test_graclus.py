import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sureops
from sureops.torch import graclus_cluster, graclus_cluster_csr
from tests.support import FLOATS, INTEGERS, LAYOUTS, refused, seeded, threads


def reference(row, col, weight, nodes, shuffle=True):
    weights = [None] * len(row) if weight is None else weight.tolist()
    edges = [e for e in zip(row.tolist(), col.tolist(), weights, strict=True) if e[0] != e[1]]
    if weight is None and shuffle:
        edges = [edges[i] for i in torch.randperm(len(edges)).tolist()]
    neighbours, labels = [[] for _ in range(nodes)], [None] * nodes
    for source, target, value in edges:
        neighbours[source].append((target, value))
    for node in torch.randperm(nodes).tolist():
        if labels[node] is None:
            free = [edge for edge in neighbours[node] if labels[edge[0]] is None]
            if weight is not None:
                free = sorted((e for e in free if e[1] >= 0), key=lambda edge: edge[1])[::-1]
            partner = free[0][0] if free else node
            labels[node] = labels[partner] = min(node, partner)
    return labels


@given(
    nodes=st.integers(1, 40),
    edges=st.integers(0, 150),
    index_dtype=st.sampled_from([torch.int32, torch.int64]),
    dtype=st.none() | st.sampled_from(FLOATS + INTEGERS),
    layout=st.sampled_from(list(LAYOUTS.values())),
)
def test_any_graph(nodes, edges, index_dtype, dtype, layout):
    row, col = map(layout, torch.randint(nodes, (2, edges), dtype=index_dtype))
    weight = dtype and layout(torch.randint(-1, 4, (edges,)).to(dtype))
    for rows in (row, row.sort().values):
        expected = seeded(reference, rows, col, weight, nodes)
        assert seeded(graclus_cluster, rows, col, weight, nodes).tolist() == expected
    rowptr = layout(torch.searchsorted(rows, torch.arange(nodes + 1)).to(index_dtype))
    expected = seeded(reference, rows, col, weight, nodes, False)
    assert seeded(graclus_cluster_csr, rowptr, col, weight).tolist() == expected


@pytest.mark.parametrize("weighted", [False, True])
def test_a_large_graph_with_any_threads(weighted):
    row, col = torch.randint(3000, (2, 40_000))
    weight = torch.rand(40_000) if weighted else None
    expected = seeded(reference, row, col, weight, 3000)
    for count in (1, 3):
        with threads(count):
            assert seeded(graclus_cluster, row, col, weight).tolist() == expected


def test_integer_weights_compare_exactly():
    row, col = torch.tensor([0, 0, 1, 2, 2, 3]), torch.tensor([1, 2, 0, 3, 0, 2])
    weight = torch.tensor([1, 0, 1, 1, 0, 1]) + 2**60
    assert all(graclus_cluster(row, col, weight).tolist() == [0, 0, 2, 2] for _ in range(10))


def test_no_nodes():
    nothing = torch.empty(0, dtype=torch.int64)
    assert graclus_cluster(nothing, nothing).shape == (0,)
    assert graclus_cluster_csr(torch.tensor([0]), nothing).shape == (0,)


def test_numpy_arrays():
    assert sureops.graclus_cluster([0, 2], [2, 0], num_nodes=4).tolist() == [0, 1, 0, 3]
    assert sureops.graclus_cluster_csr([0, 1, 1, 2], [2, 0], [1.0, 1.0]).tolist() == [0, 1, 0]
    row, col = np.random.default_rng(0).integers(50, size=(2, 300))
    first, again, other = (sureops.graclus_cluster(row, col, rng=s).tolist() for s in (1, 1, 2))
    assert first == again != other


ROW, COL = torch.tensor([0, 1, 2]), torch.tensor([1, 0, 7])


@pytest.mark.any_isa
@pytest.mark.parametrize(
    ("function", "args", "words"),
    [
        (graclus_cluster, (ROW, COL, None, 5), ["col[2]", 7, "num_nodes", 5]),
        (graclus_cluster, (-ROW, COL), ["row[1]", -1]),
        (graclus_cluster, (ROW[:2], COL), ["row", 2, "col", 3]),
        (graclus_cluster, (ROW, COL, torch.ones(4)), ["weight", 4, 3]),
        (graclus_cluster, (ROW.float(), COL), ["row", "float32"]),
        (graclus_cluster, (ROW, [1, 0, 7]), ["col", "list"]),
        (graclus_cluster, (ROW, COL, None, -1), ["num_nodes", -1]),
        (graclus_cluster, (ROW, COL, None, 1 << 50), ["num_nodes", 1 << 50, "limit"]),
        (graclus_cluster, (ROW << 50, COL), [1 << 51, "limit"]),
        (graclus_cluster, (ROW, COL.to("meta")), ["meta", "cpu"]),
        (graclus_cluster_csr, (None, COL), ["rowptr"]),
        (graclus_cluster_csr, (ROW[:0], COL), ["rowptr", "empty"]),
        (graclus_cluster_csr, (ROW, COL), ["rowptr", 2, 3]),
        (graclus_cluster_csr, (ROW + 1, COL), ["rowptr", 1, "start at 0"]),
        (graclus_cluster_csr, (torch.tensor([0, 2, 1, 3]), COL), ["rowptr[2]", "sorted"]),
        (graclus_cluster_csr, (torch.arange(4), COL), ["col[2]", 7, 3]),
    ],
)
def test_bad_input(function, args, words):
    with refused(function.__name__, *words):
        function(*args)


def test_an_empty_list_is_no_edges():
    none = torch.tensor([])
    assert graclus_cluster(none, none, num_nodes=2).tolist() == [0, 1]
    assert graclus_cluster(none, none, none).tolist() == []
