"""What the family's calls may cost on a GPU. See tests/cuda/cost.py.

PyTorch's own launches, which draw the random numbers, are not counted.
"""

from functools import partial

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget

DEGREE = 4


def csr(nodes):
    return torch.arange(nodes + 1) * DEGREE, torch.randint(nodes, (nodes * DEGREE,))


def coo(nodes):
    neighbors = torch.randint(nodes, (nodes, DEGREE)).sort().values
    return torch.arange(nodes).repeat_interleave(DEGREE), neighbors.flatten()


def walks(nodes):
    return ops.random_walk_csr(*csr(nodes), torch.arange(100), 10)


def walks_on_edge_list():
    return ops.random_walk(*coo(1000), torch.arange(100), 10)


def graclus(nodes):
    return ops.graclus_cluster(*coo(nodes), torch.rand(nodes * DEGREE), nodes)


BUDGETS = [
    Budget("uniform walks, CSR", partial(walks, 1000), (3, 1, 1)),
    Budget("uniform walks, a batch in a large CSR graph", partial(walks, 20_000), (2, 1, 1)),
    # The aim was 3 launches and 1 wait. An edge list must first become CSR, and the host has to
    # learn its number of nodes, and then whether it needs sorting.
    Budget("uniform walks, sorted edge list", walks_on_edge_list, (6, 2, 2), deferred_waits=2),
    # The graph is checked twice: once to size the random orders, and once to match.
    Budget("graclus, 1,000 nodes", partial(graclus, 1000), (6, 3, 4), deferred_waits=2),
    # 16 rounds of a launch each, and a wait to learn that they were enough.
    Budget("graclus, 5,000 nodes", partial(graclus, 5000), (26, 3, 4), deferred_waits=3),
]
