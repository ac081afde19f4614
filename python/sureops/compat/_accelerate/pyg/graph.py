"""The edges of one call of a layer."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import aggr

from sureops._ops.scatter.functions import gather_coo
from sureops._ops.spmm.operators import coo_sort, spmm
from sureops._torch.layers import is_untouched
from sureops.compat._accelerate.replacing import (
    require,
    require_floats,
    require_plain,
    require_work,
)

_NAMES = "accelerate"
_REDUCTIONS = {
    aggr.SumAggregation: "sum",
    aggr.MeanAggregation: "mean",
    aggr.MaxAggregation: "max",
    aggr.MinAggregation: "min",
}


def reduction_of(layer: Any) -> str | None:
    """Return None for an aggregation that must run itself."""
    reduction = _REDUCTIONS.get(type(layer.aggr_module))
    return reduction if reduction and is_untouched(layer.aggr_module) else None


def ends_of(layer: Any, value: Any) -> tuple[Any, Any]:
    """Return the sources' and the targets' part of a pair. Anything else belongs to both."""
    if not isinstance(value, (tuple, list)):
        return value, value
    require(len(value) == 2, "unusual arguments")
    # PyG's generated and general code disagree on which part is whose.
    require(layer.flow == "source_to_target" or value[0] is value[1], "reversed flow with a pair")
    return value[0], value[1]


def _node_count(given: Any, features: Sequence[Tensor | None]) -> Any:
    counts = {len(x) for x in features if x is not None} | ({given} - {None})
    require(len(counts) <= 1 and all(type(count) is int for count in counts), "unusual arguments")
    return counts.pop() if counts else None


class Graph:
    """`sources` and `targets` hold the features of `rank` axes that each end has, or None.

    `width` is the number of channels in a message, if that is not the first source's.
    """

    def __init__(
        self,
        layer: Any,
        edge_index: Any,
        size: Any,
        sources: Sequence[Any],
        targets: Sequence[Any],
        rank: int = 2,
        width: int | None = None,
    ) -> None:
        require_plain(edge_index)
        require_floats(*sources, *targets)
        require(
            all(x is None or x.dim() == rank for x in (*sources, *targets)), "unusual arguments"
        )
        require(layer.node_dim in (0, -rank), "unusual arguments")
        require(edge_index.dtype == torch.int64 and edge_index.dim() == 2, "unusual arguments")
        require(len(edge_index) == 2, "unusual arguments")
        require(sources[0].numel(), "small")
        require_work(edge_index.shape[1] * (width or sources[0].numel() // len(sources[0])))
        first, second = edge_index.unbind()
        is_reversed = layer.flow != "source_to_target"
        self.source, self.target = (second, first) if is_reversed else (first, second)
        given = ends_of(layer, size)
        self.sources = _node_count(given[0], sources)
        targets_found = _node_count(given[1], targets)
        self.targets = self.sources if targets_found is None else targets_found

    @cached_property
    def _sorted(self) -> Any:
        edges = self.target, self.source, self.targets, self.sources
        return coo_sort(_NAMES, *edges, by_column=False, out_row=False)

    @property
    def csr(self) -> tuple[Tensor, Tensor]:
        """`rowptr` and `col`, by target."""
        return self._sorted[1], self._sorted[3]

    def to_csr_order(self, values: Tensor) -> Tensor:
        require(len(values) == len(self.source), "unusual arguments")
        return gather_coo(values, self._sorted[0])

    def to_edge_order(self, values: Tensor) -> Tensor:
        order = self._sorted[0]
        places = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device="cpu"))
        return gather_coo(values, places)

    def aggregate(self, weights: Tensor | None, x: Tensor, reduction: str) -> Tensor:
        """The sum or mean of the sources' rows, times `weights` in CSR order."""
        out: Tensor = spmm(_NAMES, *self.csr, weights, x, reduction)
        return out
