"""include/sureops/grouping.h, by Gather."""

import torch

from sureops._onnx.graph import Graph, Size, Value, compute_type
from sureops._onnx.registry import translates
from sureops._onnx.runs import ptr_of_lengths, run_of_each_row


def _result_type(widen: bool, *values: Value | None) -> torch.dtype:
    first, *others = [value.dtype for value in values if value is not None]
    is_shared = first.is_floating_point and all(dtype == first for dtype in others)
    return first if is_shared and not widen else compute_type(*values)


def _rows(table: Value, index: Value, dtype: torch.dtype) -> Value:
    """The padding, -1, finds a row of zeros at the end."""
    return table.to(dtype).append(0)[index.long()]


@translates("_grouping")
def grouping(
    g: Graph,
    features: Value | None,
    index: Value,
    points: Value | None,
    centers: Value | None,
    widen: bool,
) -> Value:
    dtype, parts = compute_type(features, points, centers), []
    if points is not None and centers is not None:
        offsets = _rows(points, index, dtype) - centers.unsqueeze(1)
        parts.append((index < 0).unsqueeze(2).where(0, offsets))
    if features is not None:
        parts.append(_rows(features, index, dtype if parts or widen else features.dtype))
    return g.cat(parts, 2)


@translates("_subtraction")
def subtraction(g: Graph, centers: Value, features: Value, index: Value, widen: bool) -> Value:
    dtype = compute_type(centers, features)
    differences = centers.to(dtype).unsqueeze(1) - _rows(features, index, dtype)
    return differences.to(_result_type(widen, centers, features))


@translates("_interpolation")
def interpolation(
    g: Graph, features: Value, index: Value, distances: Value, power: float, widen: bool
) -> Value:
    distances = distances.to(compute_type(features, distances))
    counts = (index >= 0) & (distances < torch.inf)
    distances = counts.where(distances + 1e-8, torch.inf)
    # Relative to the nearest, so that no power overflows.
    nearest = distances.append(torch.inf, 1).min(1, keep=True)
    weights = counts.where((nearest / distances) ** power, 0)
    weights /= weights.sum(1, keep=True).at_least(1)
    rows = _rows(features, counts.where(index, -1), weights.dtype)
    return (rows * weights.unsqueeze(2)).sum(1).to(_result_type(widen, features))


@translates("_aggregation")
def aggregation(
    g: Graph, features: Value, position: Value | None, weight: Value, index: Value, widen: bool
) -> Value:
    rows = _rows(features, index, compute_type(features, position, weight))
    if position is not None:
        rows += position
    total = (rows * weight.select(2, g.arange(features.size(1)) % weight.size(2))).sum(1)
    return total.to(_result_type(widen, features, position, weight))


@translates("_gather_points")
def gather_points(
    g: Graph, features: Value, index: Value, weight: Value | None, widen: bool
) -> Value:
    dtype = _result_type(widen, features, weight)
    columns = index.long().flatten(1).unsqueeze(1).expand([1, features.size(1), 1])
    taken = features.gather(2, columns).reshape(*features.shape[:2], *index.shape[1:])
    if weight is not None:
        taken = (taken.to(compute_type(features, weight)) * weight.unsqueeze(1)).sum(3)
    return taken.to(dtype)


@translates("_gather_rows")
def gather_rows(
    g: Graph,
    features: Value,
    index: Value,
    lengths: Value | None,
    index_lengths: Value | None,
    widen: bool,
) -> Value:
    dtype, index = _result_type(widen, features), index.long()
    if lengths is None or index_lengths is None:
        starts = (g.arange(features.size(0)) * features.size(1)).along(0, index.rank)
        return _rows(features.flatten(0, 1), (index < 0).where(-1, index + starts), dtype)
    cloud = run_of_each_row(g, ptr_of_lengths(index_lengths), index.size(0)).along(0, index.rank)
    rows = (index < lengths[cloud]).where(index + ptr_of_lengths(lengths)[cloud], -1)
    return _rows(features, rows, dtype)


@translates("_attention_relation")
def attention_relation(
    g: Graph,
    query: Value,
    key: Value,
    weight: Value | None,
    target: Value,
    source: Value,
    widen: bool,
) -> Value:
    products = query.to(compute_type(query, key, weight))[target] * key[source]
    total = (products if weight is None else products * weight).sum(2)
    return total.to(_result_type(widen, query, key, weight))


@translates("_attention_fusion")
def attention_fusion(
    g: Graph,
    weight: Value,
    value: Value,
    target: Value,
    source: Value,
    rows: Size | None,
    widen: bool,
) -> Value:
    terms = value.to(compute_type(weight, value))[source] * weight.unsqueeze(2)
    zeros = g.full(value.shape if rows is None else value.resized(0, rows), 0, terms.dtype)
    total = zeros.scatter(0, target.long().along(0, 3).expand(terms.shape), terms, "add")
    return total.to(_result_type(widen, weight, value))


@translates("_dilate_neighbors")
def dilate_neighbors(g: Graph, index: Value, k: Size, dilation: Size) -> Value:
    counts, slots, gaps = (index >= 0).long().sum(1, keep=True), g.arange(k)[None], g.value(k) - 1
    shorter = ((counts - 1).to(torch.float64) / gaps.at_least(1) - 1) + 1
    positions = (counts > gaps * (dilation + 1)).where(slots * (dilation + 1), shorter * slots)
    return index.append(-1, 1).gather(1, positions.at_least(0))


@translates("_offset_to_ptr")
def offset_to_ptr(g: Graph, offset: Value) -> Value:
    return g.cat([g.vector([0]), offset.long()])
