"""The public functions. docs/operators/grouping.md gives their rules."""

from torch import Tensor

from sureops._shared.grouping import KNN_INTERPOLATION, check_same_rows
from sureops.torch._grouping.attention import aggregate, fuse, relate
from sureops.torch._grouping.indices import dilate, ends_to_ptr
from sureops.torch._grouping.linear import group, interpolate, subtract
from sureops.torch._neighbors import search_knn_padded
from sureops.torch._script import scriptable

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


@scriptable
def grouping(
    features: Tensor | None,
    index: Tensor,
    points: Tensor | None = None,
    centers: Tensor | None = None,
) -> Tensor:
    """Return `features[index]`, of shape (m, k, c), with zeros where `index` is -1.

    With `points`, the channels `points[index[i, s]] - centers[i]` come first. `centers` defaults
    to the points themselves.
    """
    if centers is None:
        result: Tensor = group("grouping centers=points", features, index, points, points, False)
    else:
        result = group("grouping", features, index, points, centers, False)
    return result


@scriptable
def subtraction(centers: Tensor, features: Tensor, index: Tensor) -> Tensor:
    """Return `centers[i] - features[index[i, s]]`, of shape (m, k, c). -1 reads zeros."""
    result: Tensor = subtract("subtraction", centers, features, index, False)
    return result


@scriptable
def interpolation(features: Tensor, index: Tensor, distances: Tensor, power: float = 1.0) -> Tensor:
    """Return the mean of each query's `features[index]`, weighted by `(distances + 1e-8)**-power`.

    The weights are constants: `distances` gets no gradient.
    """
    if isinstance(distances, Tensor) and distances.requires_grad:
        distances = distances.detach()
    result: Tensor = interpolate("interpolation", features, index, distances, power, False)
    return result


@scriptable
def knn_interpolation(
    features: Tensor,
    points: Tensor,
    queries: Tensor,
    k: int = 3,
    ptr: Tensor | None = None,
    query_ptr: Tensor | None = None,
    power: float = 1.0,
) -> Tensor:
    """Interpolate the `features` of `points` at `queries`, from the `k` nearest in their cloud.

    `ptr` and `query_ptr` hold the boundaries of the clouds. `power` is as for `interpolation`.
    """
    names = KNN_INTERPOLATION
    found = search_knn_padded(names, points, queries, ptr, query_ptr, k, False, 0.0, False)
    if isinstance(features, Tensor):
        check_same_rows(names, features.shape, points.shape)
    result: Tensor = interpolate(names, features, *found, power, False)
    return result


@scriptable
def aggregation(features: Tensor, position: Tensor | None, weight: Tensor, index: Tensor) -> Tensor:
    """Return the sum over each query's neighbours of `(features[index] + position) * weight`.

    `weight` is (m, k, w), and channel j takes weight `j % w`.
    """
    result: Tensor = aggregate("aggregation", features, position, weight, index, False)
    return result


@scriptable
def attention_relation(
    query: Tensor, key: Tensor, target: Tensor, source: Tensor, weight: Tensor | None = None
) -> Tensor:
    """Return `(query[target] * key[source] * weight).sum(-1)`: a score per edge and head."""
    result: Tensor = relate("attention_relation", query, key, weight, target, source, False)
    return result


@scriptable
def attention_fusion(
    weight: Tensor, value: Tensor, target: Tensor, source: Tensor, rows: int | None = None
) -> Tensor:
    """Add `weight[r, h] * value[source[r], h]` into row `target[r]` of `rows` rows of zeros.

    By default there are as many as `value` has.
    """
    result: Tensor = fuse("attention_fusion", weight, value, target, source, rows, False)
    return result


@scriptable
def dilate_neighbors(index: Tensor, k: int, dilation: int) -> Tensor:
    """Keep `k` of each row's neighbours, skipping `dilation` after each, or fewer if need be."""
    result: Tensor = dilate("dilate_neighbors", index, k, dilation)
    return result


@scriptable
def offset_to_ptr(offset: Tensor, points: int | None = None) -> Tensor:
    """Check the cumulative ends of clouds, and return them after a 0, as int64 on the CPU."""
    result: Tensor = ends_to_ptr("offset_to_ptr", offset, points)
    return result
