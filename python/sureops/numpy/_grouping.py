"""Grouping, interpolation and attention. docs/operators/grouping.md gives their rules."""

import numpy as np
from numpy.typing import ArrayLike

from sureops._shared.grouping import KNN_INTERPOLATION, check_same_rows
from sureops.numpy._kernels import Array, kernels

__all__ = [
    "aggregation",
    "attention_fusion",
    "attention_relation",
    "dilate_neighbors",
    "grouping",
    "interpolation",
    "knn_interpolation",
    "offset_to_ptr",
    "subtraction",
]


def grouping(
    features: ArrayLike | None,
    index: ArrayLike,
    points: ArrayLike | None = None,
    centers: ArrayLike | None = None,
) -> Array:
    """Return `features[index]`, of shape (m, k, c), with zeros where `index` is -1.

    With `points`, the channels `points[index[i, s]] - centers[i]` come first. `centers` defaults
    to the points themselves.
    """
    names, origins = (
        ("grouping centers=points", points) if centers is None else ("grouping", centers)
    )
    result: Array = kernels.grouping(names, features, index, points, origins, False, True)
    return result


def subtraction(centers: ArrayLike, features: ArrayLike, index: ArrayLike) -> Array:
    """Return `centers[i] - features[index[i, s]]`, of shape (m, k, c). -1 reads zeros."""
    result: Array = kernels.subtraction("subtraction", centers, features, index, False, True)
    return result


def interpolation(
    features: ArrayLike, index: ArrayLike, distances: ArrayLike, power: float = 1.0
) -> Array:
    """Return the mean of `features[index]`, weighted by `(distances + 1e-8)**-power`."""
    result: Array = kernels.interpolation(
        "interpolation", features, index, distances, power, False, True
    )
    return result


def knn_interpolation(
    features: ArrayLike,
    points: ArrayLike,
    queries: ArrayLike,
    k: int = 3,
    ptr: ArrayLike | None = None,
    query_ptr: ArrayLike | None = None,
    power: float = 1.0,
) -> Array:
    """Interpolate the `features` of `points` at `queries`, from the `k` nearest in their cloud.

    `ptr` and `query_ptr` hold the boundaries of the clouds. `power` is as for `interpolation`.
    """
    names = KNN_INTERPOLATION
    found = kernels.knn_padded(
        names, points, queries, ptr, query_ptr, k, False, 0.0, False, True, True
    )
    try:
        shape = np.shape(features)
    except (TypeError, ValueError, RuntimeError):
        shape = ()  # The kernel says what is wrong.
    check_same_rows(names, shape, np.shape(points))
    result: Array = kernels.interpolation(names, features, *found, power, False, True)
    return result


def aggregation(
    features: ArrayLike, position: ArrayLike | None, weight: ArrayLike, index: ArrayLike
) -> Array:
    """Return the sum over each query's neighbours of `(features[index] + position) * weight`.

    `weight` is (m, k, w), and channel j takes weight `j % w`.
    """
    result: Array = kernels.aggregation(
        "aggregation", features, position, weight, index, False, True
    )
    return result


def attention_relation(
    query: ArrayLike,
    key: ArrayLike,
    target: ArrayLike,
    source: ArrayLike,
    weight: ArrayLike | None = None,
) -> Array:
    """Return `(query[target] * key[source] * weight).sum(-1)`: a score per edge and head."""
    result: Array = kernels.attention_relation(
        "attention_relation", query, key, weight, target, source, False, True
    )
    return result


def attention_fusion(
    weight: ArrayLike,
    value: ArrayLike,
    target: ArrayLike,
    source: ArrayLike,
    rows: int | None = None,
) -> Array:
    """Add `weight[r, h] * value[source[r], h]` into row `target[r]` of `rows` rows of zeros.

    By default there are as many as `value` has.
    """
    result: Array = kernels.attention_fusion(
        "attention_fusion", weight, value, target, source, rows, False, True
    )
    return result


def dilate_neighbors(index: ArrayLike, k: int, dilation: int) -> Array:
    """Keep `k` of each row's neighbours, skipping `dilation` after each, or fewer if need be."""
    result: Array = kernels.dilate_neighbors("dilate_neighbors", index, k, dilation, True)
    return result


def offset_to_ptr(offset: ArrayLike, points: int | None = None) -> Array:
    """Check the cumulative ends of clouds, and return them after a 0, as int64."""
    result: Array = kernels.offset_to_ptr("offset_to_ptr", offset, points, True)
    return result
