"""Runs a layer's own `forward`, with our message passing in place of its `propagate`.

Only `__call__` is added to a class. TorchScript, pickles and `state_dict` never look there, and
PyG reads and generates its other methods as it always does.
"""

import functools
from types import ModuleType
from typing import Any

import torch
from torch.compiler import is_compiling
from torch_geometric.nn import Linear

from sureops._torch.layers import has_hooks, is_own_method, is_untouched
from sureops._torch.modes import is_eager
from sureops.compat._accelerate import report
from sureops.compat._accelerate.pyg import attention, convolutions
from sureops.compat._accelerate.replacing import KEPT, Function, attempt

_MODULE_CALL = torch.nn.Module.__call__  # torch.fx replaces it while it traces.
_STEPS = ("propagate", "message", "aggregate", "update", "edge_updater", "edge_update")
_WEIGHTED_SUMS = ("APPNP", "GCN2Conv", "GCNConv", "GINConv", "GraphConv", "LGConv", "SAGEConv")
# For each class, the replacements of `propagate` and of `edge_updater`.
_REPLACEMENTS: dict[str, tuple[Function, Function | None]] = {
    **dict.fromkeys((*_WEIGHTED_SUMS, "SGConv", "TAGConv"), (convolutions.weighted_sum, None)),
    "PointNetConv": (convolutions.point_net, None),
    "EdgeConv": (convolutions.edge_conv, None),
    "DynamicEdgeConv": (convolutions.edge_conv, None),
    "GATConv": (attention.weighted_heads, attention.gat_weights),
    "GATv2Conv": (attention.weighted_heads, attention.gatv2_weights),
    "TransformerConv": (attention.transformer, None),
}


class _AttentionVector:
    """GAT's `forward` uses one only in `(x * att).sum(-1)`, whose product need not be stored."""

    def __init__(self, name: str, att: Any, x: Any = None) -> None:
        self._name, self._att, self._x = name, att, x

    def __rmul__(self, x: Any) -> "_AttentionVector":
        return _AttentionVector(self._name, self._att, x)

    def sum(self, dim: int) -> Any:
        out = attempt(self._name, attention.node_scores, self._x, self._att)
        return (self._x * self._att).sum(dim) if out is KEPT else out


class _View:
    """Stands for a layer as the `self` of its `forward`."""

    def __init__(self, layer: Any, name: str) -> None:
        vars(self).update(_layer=layer, _name=name, _steps=_REPLACEMENTS[type(layer).__name__])

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(self._layer, attribute)
        if attribute in ("att_src", "att_dst"):
            return _AttentionVector(f"{self._name}.{attribute}", value)
        return functools.partial(self._linear, value) if type(value) is Linear else value

    def _linear(self, linear: Any, x: Any) -> Any:
        out = KEPT
        if convolutions.is_worth_replacing(linear, x):
            out = attempt(f"{self._name}.Linear", convolutions.node_linear, linear, x)
        return linear(x) if out is KEPT else out

    def __setattr__(self, attribute: str, value: Any) -> None:
        setattr(self._layer, attribute, value)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._layer)

    def propagate(self, *args: Any, **kwargs: Any) -> Any:
        out = attempt(self._name, self._steps[0], self._layer, *args, **kwargs)
        if out is not KEPT:
            return out
        named = {name: attention.as_tensors(value) for name, value in kwargs.items()}
        return self._layer.propagate(*args, **named)

    def edge_updater(self, *args: Any, **kwargs: Any) -> Any:
        name = f"{self._name}.edge_updater"
        out = attempt(name, self._steps[1], self._layer, *args, **kwargs)
        return self._layer.edge_updater(*args, **kwargs) if out is KEPT else out


def _is_foreign(value: Any) -> bool:
    """A tensor subclass might not hand an operation on to the view's objects."""
    if type(value) in (tuple, list):
        return any(map(_is_foreign, value))
    return isinstance(value, torch.Tensor) and type(value) not in (torch.Tensor, torch.nn.Parameter)


def _reason_to_keep(layer: Any, known: Any, arguments: Any) -> str | None:
    if type(layer) is not known:
        return "subclass"
    if torch.nn.Module.__call__ is not _MODULE_CALL or not is_eager(()):
        return "traced or transformed"
    if _is_foreign(arguments):
        return "not a plain tensor"
    if layer.explain:
        return "explain mode"
    if layer.decomposed_layers != 1:
        return "decomposed"
    if not is_untouched(layer):
        return "hooks" if has_hooks(layer) else "changed by other code"
    return None if all(is_own_method(layer, step) for step in _STEPS) else "changed by other code"


def _take_calls(known: Any) -> None:
    name = f"torch_geometric.nn.{known.__name__}"

    def __call__(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_compiling():
            reason = _reason_to_keep(self, known, (*args, *kwargs.values()))
            if reason is None:
                return attention.as_tensors(known.forward(_View(self, name), *args, **kwargs))
            report.record(name, reason)
        return super(known, self).__call__(*args, **kwargs)

    known.__call__ = __call__


def patch(nn: ModuleType) -> None:
    for name in _REPLACEMENTS:
        if getattr(nn, name).__call__ is _MODULE_CALL:
            _take_calls(getattr(nn, name))
        else:
            report.record(f"torch_geometric.nn.{name}", "changed by other code")
