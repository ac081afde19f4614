"""The operators whose weights are learned. They are linear in each argument by itself."""

from torch import Tensor

from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import size
from sureops._torch.operator import define

from .dtypes import result_dtype

Gradients = dict[str, Tensor]


def _fake_aggregation(
    features: Tensor, position: Tensor | None, weight: Tensor, index: Tensor, widen: bool
) -> Tensor:
    dtype = result_dtype(widen, features, position, weight)
    return index.new_empty((size(index, 0), size(features, 1)), dtype=dtype)


def _aggregation_backward(
    names: str,
    grad_out: Tensor,
    features: Tensor,
    position: Tensor | None,
    weight: Tensor,
    index: Tensor,
    needs: dict[str, bool],
) -> Gradients:
    grad_features, grad_position, grad_weight = aggregation_backward(
        *(names, grad_out, features, position, weight, index),
        grad_features=needs["features"],
        grad_position=needs["position"],
        grad_weight=needs["weight"],
    )
    return {"features": grad_features, "position": grad_position, "weight": grad_weight}


def _aggregation_jvp(
    names: str,
    features: Tensor,
    position: Tensor | None,
    weight: Tensor,
    index: Tensor,
    widen: bool,
    tangent_features: Tensor,
    tangent_position: Tensor | None,
    tangent_weight: Tensor,
) -> Tensor:
    by_values = aggregation(names, tangent_features, tangent_position, weight, index, widen)
    return by_values + aggregation(names, features, position, tangent_weight, index, widen)


aggregation = define(
    "aggregation", _fake_aggregation, Derivatives(_aggregation_backward, _aggregation_jvp)
)
aggregation_backward = define(
    "aggregation_backward",
    lambda grad, features, weight, index: map(
        grad.new_empty, (features.shape, (*index.shape, features.shape[1]), weight.shape)
    ),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)


def _fake_relation(
    query: Tensor, key: Tensor, weight: Tensor | None, target: Tensor, widen: bool
) -> Tensor:
    dtype = result_dtype(widen, query, key, weight)
    return query.new_empty((size(target, 0), size(query, 1)), dtype=dtype)


def _relation_backward(
    names: str,
    grad_out: Tensor,
    query: Tensor,
    key: Tensor,
    weight: Tensor | None,
    target: Tensor,
    source: Tensor,
    needs: dict[str, bool],
) -> Gradients:
    grad_query, grad_key, grad_weight = attention_relation_backward(
        *(names, grad_out, query, key, weight, target, source),
        grad_query=needs["query"],
        grad_key=needs["key"],
        grad_weight=needs["weight"],
    )
    return {"query": grad_query, "key": grad_key, "weight": grad_weight}


def _relation_jvp(
    names: str,
    query: Tensor,
    key: Tensor,
    weight: Tensor | None,
    target: Tensor,
    source: Tensor,
    widen: bool,
    tangent_query: Tensor,
    tangent_key: Tensor,
    tangent_weight: Tensor | None,
) -> Tensor:
    total = attention_relation(names, tangent_query, key, weight, target, source, widen)
    total = total + attention_relation(names, query, tangent_key, weight, target, source, widen)
    if weight is None:
        return total
    return total + attention_relation(names, query, key, tangent_weight, target, source, widen)


attention_relation = define(
    "attention_relation", _fake_relation, Derivatives(_relation_backward, _relation_jvp)
)
attention_relation_backward = define(
    "attention_relation_backward",
    lambda grad, query, key: map(grad.new_empty, (query.shape, key.shape, query.shape[2:])),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)


def _fake_fusion(weight: Tensor, value: Tensor, rows: int | None, widen: bool) -> Tensor:
    shape = size(value, 0) if rows is None else rows, size(value, 1), size(value, 2)
    return value.new_empty(shape, dtype=result_dtype(widen, weight, value))


def _fusion_backward(
    names: str,
    grad_out: Tensor,
    weight: Tensor,
    value: Tensor,
    target: Tensor,
    source: Tensor,
    needs: dict[str, bool],
) -> Gradients:
    gradients = {}
    if needs["weight"]:
        gradients["weight"] = attention_relation(
            names, query=grad_out, key=value, target=target, source=source
        )
    if needs["value"]:  # The same sum, along the reversed edges.
        gradients["value"] = attention_fusion(
            names, weight, value=grad_out, target=source, source=target, rows=value.shape[0]
        )
    return gradients


def _fusion_jvp(
    names: str,
    weight: Tensor,
    value: Tensor,
    target: Tensor,
    source: Tensor,
    rows: int | None,
    widen: bool,
    tangent_weight: Tensor,
    tangent_value: Tensor,
) -> Tensor:
    by_weight = attention_fusion(names, tangent_weight, value, target, source, rows, widen)
    return by_weight + attention_fusion(names, weight, tangent_value, target, source, rows, widen)


attention_fusion = define(
    "attention_fusion", _fake_fusion, Derivatives(_fusion_backward, _fusion_jvp)
)
