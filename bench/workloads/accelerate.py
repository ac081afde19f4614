"""Steps of unedited PyG models with `--accelerate`, beside the same code on the real extensions.

The option changes its whole process, so each side runs in a child of its own.
"""

import functools

from bench.harness import Contest, Workload, peer
from bench.pyg_models import compare
from bench.pyg_steps import Child


def contest(model: str) -> Contest:
    has_extensions = peer("torch_scatter") and peer("torch_cluster")
    rival = Child(model, accelerate=False).step if has_extensions else None
    return Contest(Child(model, accelerate=True).step, {"PyG with its extensions": rival}, compare)


WORKLOADS = [
    Workload(f"--accelerate: {title}", functools.partial(contest, model), target)
    for model, title, target in (
        ("pointnet2", "two PointNet++ levels, 16 x 1,024 points", 2.5),
        ("sage", "SAGEConv(128, 128), 100,000 nodes, 1M edges", 3),
        ("gat", "GATConv(128, 16, heads=8), the same graph", 5),
        ("sage_max", "SAGEConv(128, 128, aggr='max'), the same graph", None),
        ("gcn", "GCNConv(128, 128), the same graph", None),
        ("gin", "GINConv of a two-layer MLP, the same graph", None),
        ("gatv2", "GATv2Conv(128, 16, heads=8), the same graph", None),
        ("transformer", "TransformerConv(128, 16, heads=8), the same graph", None),
        ("dgcnn", "two DynamicEdgeConv layers, 8 x 1,024 points, k = 20", None),
    )
]
