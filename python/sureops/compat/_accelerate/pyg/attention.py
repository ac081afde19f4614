"""Message passing of GATConv, GATv2Conv and TransformerConv."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.nn import Linear

from sureops._ops.messages.functions import edge_attention
from sureops._ops.scatter.functions import scatter_softmax, segment_csr
from sureops._ops.spmm.functions import sddmm
from sureops._torch.layers import is_untouched
from sureops.compat._accelerate.pyg.graph import Graph, ends_of, reduction_of
from sureops.compat._accelerate.replacing import require, require_floats, require_work
from sureops.compat._accelerate.second_derivatives import twice_differentiable

_NODE_SCORE_DISCOUNT = 16  # PyTorch is slow at them only once the product leaves the cache.


@dataclass
class Weights:
    """Attention weights in CSR order. They are put back in the edges' order only for a caller."""

    graph: Graph
    values: Tensor


def as_tensors(value: Any) -> Any:
    if isinstance(value, Weights):
        return value.graph.to_edge_order(value.values)
    return tuple(map(as_tensors, value)) if type(value) is tuple else value


def node_scores(x: Any, att: Any) -> Any:
    """`(x * att).sum(-1)`, as a sampled product in which every node meets the one row of `att`."""
    require_floats(x, att)
    require_work(x.numel() // _NODE_SCORE_DISCOUNT)
    rowptr = torch.arange(len(x) + 1, device="cpu")
    return sddmm(rowptr, rowptr.new_zeros(len(x)), x, att)


def _softmax_of_scores(graph: Graph, *inputs: Tensor | None, **options: Any) -> Tensor:
    """`inputs` are the query, key, edge and att of `edge_attention`."""
    rowptr, col = graph.csr

    def fast(*inputs: Any) -> Tensor:
        return edge_attention(rowptr, col, *inputs, **options)

    def slow(query: Tensor, key: Tensor, edge: Tensor | None, att: Tensor | None) -> Tensor:
        row, own = torch.repeat_interleave(rowptr.diff()), 0 if edge is None else edge
        if options["score"] == "dot":
            scores = (query[row] * (key[col] + own)).sum(-1) * options["scale"]
        else:
            terms = functional.leaky_relu(query[row] + key[col] + own, options["negative_slope"])
            scores = (terms if att is None else terms * att).sum(-1)
        return scatter_softmax(scores, row, 0, len(query))

    return twice_differentiable(fast, slow, *inputs)


def _dropped(layer: Any, graph: Graph, weights: Tensor) -> Tensor:
    """The mask is drawn in the edges' order, so that a seed drops the same ones."""
    if not (layer.training and layer.dropout):
        return weights
    return weights * graph.to_csr_order(functional.dropout(torch.ones_like(weights), layer.dropout))


def _edge_features(layer: Any, edge_attr: Any, like: Tensor) -> Tensor:
    """Map `edge_attr` to (E, H, C). The library may map it again, so that must go unnoticed."""
    require(type(layer.lin_edge) is Linear and is_untouched(layer.lin_edge), "hooks")
    require_floats(like, edge_attr)
    require(edge_attr.dim() in (1, 2), "unusual arguments")
    mapped: Tensor = layer.lin_edge(edge_attr[:, None] if edge_attr.dim() == 1 else edge_attr)
    return mapped.view(-1, layer.heads, layer.out_channels)


def _require_sum(layer: Any) -> str:
    reduction = reduction_of(layer)
    require(reduction in ("sum", "mean"), "another reduction")
    return str(reduction)


def gat_weights(
    layer: Any, edge_index: Any, alpha: Any, edge_attr: Any, size: Any = None
) -> Weights:
    """GAT has reduced each head to one channel already."""
    key, query = ends_of(layer, alpha)
    width = layer.heads * layer.out_channels
    graph, edge = Graph(layer, edge_index, size, [key], [query], width=width), None
    if query is None:
        query = key.new_zeros(graph.targets, key.shape[1])
    if edge_attr is not None and layer.lin_edge is not None:
        own = (_edge_features(layer, edge_attr, key) * layer.att_edge).sum(-1, keepdim=True)
        edge = graph.to_csr_order(own)
    options = {"score": "additive", "negative_slope": layer.negative_slope}
    weights = _softmax_of_scores(graph, query[..., None], key[..., None], edge, None, **options)
    return Weights(graph, _dropped(layer, graph, weights))


def gatv2_weights(layer: Any, edge_index: Any, x: Any, edge_attr: Any, size: Any = None) -> Weights:
    key, query = ends_of(layer, x)
    graph, edge = Graph(layer, edge_index, size, [key], [query], rank=3), None
    require_floats(key, layer.att)
    if edge_attr is not None:
        edge = graph.to_csr_order(_edge_features(layer, edge_attr, key))
    options = {"score": "additive", "negative_slope": layer.negative_slope}
    weights = _softmax_of_scores(graph, query, key, edge, layer.att[0], **options)
    return Weights(graph, _dropped(layer, graph, weights))


def weighted_heads(layer: Any, _edge_index: Any, x: Any, alpha: Any, size: Any = None) -> Any:
    """`propagate` of both GAT layers, on the graph of their weights."""
    require(isinstance(alpha, Weights), "as its edge_updater")
    return alpha.graph.aggregate(alpha.values, ends_of(layer, x)[0], _require_sum(layer))


def transformer(
    layer: Any, edge_index: Any, query: Any, key: Any, value: Any, edge_attr: Any, size: Any = None
) -> Tensor:
    graph, edge = Graph(layer, edge_index, size, [key, value], [query], rank=3), None
    reduction = _require_sum(layer)
    if edge_attr is not None or layer.lin_edge is not None:
        require_floats(edge_attr)
        require(edge_attr.dim() == 2, "unusual arguments")
        edge = graph.to_csr_order(_edge_features(layer, edge_attr, key))
    scale = 1 / math.sqrt(layer.out_channels)
    weights = _softmax_of_scores(graph, query, key, edge, None, score="dot", scale=scale)
    kept = _dropped(layer, graph, weights)
    out = graph.aggregate(kept, value, reduction)
    if edge is not None:
        out = out + segment_csr(edge * kept[..., None], graph.csr[0], None, reduction)
    layer._alpha = Weights(graph, weights)  # Where `message` leaves them for `forward`.
    return out
