"""include/sureops/messages.h as PyTorch operators."""

import torch
from torch import Tensor

from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import like, size, working_dtype
from sureops._torch.operator import define


def _attention_backward(
    names: str,
    grad_out: Tensor,
    out: Tensor,
    rowptr: Tensor,
    col: Tensor,
    query: Tensor,
    key: Tensor,
    edge: Tensor | None,
    att: Tensor | None,
    score: str,
    scale: float,
    negative_slope: float,
    needs: dict[str, bool],
) -> dict[str, Tensor]:
    inputs = ("query", "key", "edge", "att")
    arguments = rowptr, col, query, key, edge, att, score, scale, negative_slope
    grads = edge_attention_backward(names, grad_out, out, *arguments, *[needs[x] for x in inputs])
    return dict(zip(inputs, grads, strict=True))


edge_attention = define(
    "edge_attention",
    lambda col, query: query.new_empty(size(col, 0), size(query, 1)),
    Derivatives(_attention_backward),
)
edge_attention_backward = define(
    "edge_attention_backward",
    lambda query, key, edge, att: like(query, key, edge, att),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)


def _fake_maximum(rowptr: Tensor, input: Tensor) -> tuple[Tensor, Tensor]:
    out = input.new_empty(torch.sym_max(size(rowptr, 0) - 1, 0), size(input, 1))
    return out, torch.empty_like(out, dtype=working_dtype(input))


def _maximum_backward(
    names: str,
    grad_out: Tensor,
    out: Tensor,
    counts: Tensor,
    rowptr: Tensor,
    col: Tensor,
    input: Tensor,
) -> dict[str, Tensor]:
    return {"input": neighbor_max_backward(names, grad_out, out, counts, rowptr, col, input)}


neighbor_max = define("neighbor_max", _fake_maximum, Derivatives(_maximum_backward))
neighbor_max_backward = define(
    "neighbor_max_backward", lambda input: input.new_empty(input.shape), NO_SECOND_DERIVATIVE
)
