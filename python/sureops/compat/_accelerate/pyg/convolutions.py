"""`propagate` of the layers without attention."""

import functools
from typing import Any

from torch import Tensor
from torch.nn import functional
from torch_geometric.nn import MLP, BatchNorm, Linear

import sureops
from sureops._ops.pooling import stages
from sureops._ops.scatter.functions import gather_coo
from sureops._torch.layers import is_untouched
from sureops.compat._accelerate.pyg import maxima
from sureops.compat._accelerate.pyg.graph import Graph, ends_of, reduction_of
from sureops.compat._accelerate.replacing import (
    Accepted,
    KeepError,
    is_finite,
    require,
    require_floats,
)

_HIDDEN_WIDTH = 64  # A guess at that of a network on the edges, which may be any function.
_LEAST_PRODUCTS, _LEAST_LINEAR_CHANNELS = 1 << 28, 48


def weighted_sum(
    layer: Any, edge_index: Any, x: Any, edge_weight: Any = None, size: Any = None
) -> Tensor:
    """The message is the source's row, times the edge's weight if it has one."""
    source, target = ends_of(layer, x) if isinstance(x, (tuple, list)) else (x, None)
    graph, reduction = Graph(layer, edge_index, size, [source], [target]), reduction_of(layer)
    if reduction in ("sum", "mean"):
        if edge_weight is not None:
            require_floats(source, edge_weight)
            require(edge_weight.dim() == 1, "unusual arguments")
            edge_weight = graph.to_csr_order(edge_weight)
        return graph.aggregate(edge_weight, source, reduction)
    require(reduction and edge_weight is None, "another reduction")
    if reduction == "max":
        return maxima.over_neighbors(*graph.csr, source)
    return 0 - maxima.over_neighbors(*graph.csr, -source)


def _layers_of(network: Any) -> list[Any]:
    """Take PyG's containers apart. `stages.plan` knows PyTorch's."""
    if type(network) is BatchNorm and is_untouched(network) and not network.allow_single_element:
        return [network.module]
    if type(network) is not MLP or not is_untouched(network) or network.supports_norm_batch:
        return [] if network is None else [network]
    layers = []
    for i, (linear, rate) in enumerate(zip(network.lins, network.dropout, strict=True)):
        layers.append(linear)
        if i < len(network.norms):
            norm, activation = _layers_of(network.norms[i]), _layers_of(network.act)
            layers += activation + norm if network.act_first else norm + activation
        if network.training and rate:
            layers.append(functools.partial(functional.dropout, p=rate))
    return layers


def _is_float_matrix(value: Any) -> bool:
    try:
        require_floats(value)
    except KeepError:
        return False
    return bool(value.dim() == 2 and value.numel())


def node_linear(linear: Any, x: Any) -> Tensor:
    """A layer's `Linear` on all nodes. The kernel saves a pass for the bias, and page faults."""
    require_floats(x, linear.weight, linear.bias)
    require(x.dim() == 2, "unusual arguments")
    return maxima.mlp_layer(x, weight=linear.weight, bias=linear.bias)[0]


def is_worth_replacing(linear: Any, x: Any) -> bool:
    """Our GEMM has been measured against PyTorch's only with AVX-512."""
    return (
        type(x) is Tensor
        and x.numel() * linear.out_channels >= _LEAST_PRODUCTS
        and min(linear.in_channels, linear.out_channels) >= _LEAST_LINEAR_CHANNELS
        and sureops.isa() == "avx512"
        and is_untouched(linear)
    )


def _map_and_reduce(
    layer: Any, graph: Graph, network: Any, features: Tensor | None, index: Tensor, x: Tensor
) -> Any:
    """Aggregate `network(cat([features[index], x], 1))`."""
    planned = stages.plan(_layers_of(network), [Linear])
    if features is not None:
        # A row that no edge reads must not bring its NaN into the weight's gradient.
        finite = is_finite(features)
        planned, x = stages.join_features(planned, features, index, x, may_map_first=finite)
    groups = {"index": graph.target, "dim_size": graph.targets}
    pooled_by = groups if reduction_of(layer) == "max" else {}
    out, is_pooled = stages.run(planned, x, maxima.mlp_layer, _is_float_matrix, pooled_by)
    return out if is_pooled else layer.aggr_module(out, **groups, dim=layer.node_dim)


def point_net(layer: Any, edge_index: Any, x: Any, pos: Any, size: Any = None) -> Any:
    (x_j, x_i), (pos_j, pos_i) = ends_of(layer, x), ends_of(layer, pos)
    graph = Graph(layer, edge_index, size, [pos_j, x_j], [pos_i, x_i], width=_HIDDEN_WIDTH)
    require(pos_i is not None and pos_i.shape[1] == pos_j.shape[1], "unusual arguments")
    offsets = gather_coo(pos_j, graph.source).sub_(gather_coo(pos_i, graph.target))
    return Accepted(_map_and_reduce, layer, graph, layer.local_nn, x_j, graph.source, offsets)


def edge_conv(layer: Any, edge_index: Any, x: Any, size: Any = None) -> Any:
    x_j, x_i = ends_of(layer, x)
    graph = Graph(layer, edge_index, size, [x_j], [x_i], width=_HIDDEN_WIDTH)
    require(x_i is not None and x_i.shape[1] == x_j.shape[1], "unusual arguments")
    offsets = gather_coo(x_j, graph.source).sub_(gather_coo(x_i, graph.target))
    return Accepted(_map_and_reduce, layer, graph, layer.nn, x_i, graph.target, offsets)
