"""Grouping, interpolation and attention. docs/operators/grouping.md gives their rules."""

from collections.abc import Sequence

from sureops._errors import refusal

from ..backend import Array, is_tensor, public, shape_of
from ..neighbors import operators as searches
from . import operators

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


def check_same_rows(names: str, features: Sequence[int], points: Sequence[int]) -> None:
    """Compare two shapes. No kernel sees both, when one searches and another gathers."""
    if features and points and features[0] != points[0]:
        raise refusal(
            names,
            f"{{features}} has shape {tuple(features)}, but {{points}} has shape {tuple(points)}; "
            "they need the same number of rows",
        )


@public
def grouping(
    features: Array | None,
    index: Array,
    points: Array | None = None,
    centers: Array | None = None,
) -> Array:
    """Return `features[index]`, of shape (m, k, c), with zeros where `index` is -1.

    With `points`, the channels `points[index[i, s]] - centers[i]` come first. `centers` defaults
    to the points themselves.
    """
    if centers is None:
        return operators.grouping("grouping centers=points", features, index, points, points)
    return operators.grouping("grouping", features, index, points, centers)


@public
def subtraction(centers: Array, features: Array, index: Array) -> Array:
    """Return `centers[i] - features[index[i, s]]`, of shape (m, k, c). -1 reads zeros."""
    return operators.subtraction("subtraction", centers, features, index)


@public
def interpolation(features: Array, index: Array, distances: Array, power: float = 1.0) -> Array:
    """Return the mean of each query's `features[index]`, weighted by `(distances + 1e-8)**-power`.

    The weights are constants: `distances` gets no gradient.
    """
    constant = distances.detach() if is_tensor(distances) and distances.requires_grad else distances
    return operators.interpolation("interpolation", features, index, constant, power)


@public
def knn_interpolation(
    features: Array,
    points: Array,
    queries: Array,
    k: int = 3,
    ptr: Array | None = None,
    query_ptr: Array | None = None,
    power: float = 1.0,
) -> Array:
    """Interpolate the `features` of `points` at `queries`, from the `k` nearest in their cloud.

    `ptr` and `query_ptr` hold the boundaries of the clouds. `power` is as for `interpolation`.
    """
    names = "knn_interpolation x=points y=queries ptr_x=ptr ptr_y=query_ptr index=points"
    index, distances = searches.knn_padded(names, points, queries, ptr, query_ptr, k, padding=0.0)
    check_same_rows(names, shape_of(features), shape_of(points))
    return operators.interpolation(names, features, index, distances, power)


@public
def aggregation(features: Array, position: Array | None, weight: Array, index: Array) -> Array:
    """Return the sum over each query's neighbours of `(features[index] + position) * weight`.

    `weight` is (m, k, w), and channel j takes weight `j % w`.
    """
    return operators.aggregation("aggregation", features, position, weight, index)


@public
def attention_relation(
    query: Array, key: Array, target: Array, source: Array, weight: Array | None = None
) -> Array:
    """Return `(query[target] * key[source] * weight).sum(-1)`: a score per edge and head."""
    return operators.attention_relation("attention_relation", query, key, weight, target, source)


@public
def attention_fusion(
    weight: Array, value: Array, target: Array, source: Array, rows: int | None = None
) -> Array:
    """Add `weight[r, h] * value[source[r], h]` into row `target[r]` of `rows` rows of zeros.

    By default there are as many as `value` has.
    """
    return operators.attention_fusion("attention_fusion", weight, value, target, source, rows)


@public
def dilate_neighbors(index: Array, k: int, dilation: int) -> Array:
    """Keep `k` of each row's neighbours, skipping `dilation` after each, or fewer if need be."""
    return operators.dilate_neighbors("dilate_neighbors", index, k, dilation)


@public
def offset_to_ptr(offset: Array, points: int | None = None) -> Array:
    """Check the cumulative ends of clouds, and return them after a 0, as int64 on the CPU."""
    return operators.offset_to_ptr("offset_to_ptr", offset, points)
