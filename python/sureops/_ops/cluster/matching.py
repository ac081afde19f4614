"""Graclus in a random order. How many numbers that takes depends on the data."""

from typing import Any

from ..backend import Random, is_tensor, kernels


def match_in_random_order(names: str, rng: Any, **graph: Any) -> Any:
    random, col = Random(names, rng), graph["col"]
    nodes, edges = kernels.graclus_sizes(names, **graph).tolist()
    lengths = {"node_order": nodes, "edge_order": edges} if edges else {"node_order": nodes}
    # For tensors the edges are drawn first, as in torch_cluster, so that a seed pairs alike.
    turns = reversed(lengths) if is_tensor(col) else iter(lengths)
    orders = {name: random.permutation(lengths[name], col, anywhere=True) for name in turns}
    return kernels.graclus(names, **graph, **orders)
