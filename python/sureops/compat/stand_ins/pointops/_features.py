"""The functions that return features. Their results are float32 or float64, even under autocast."""

from typing import Any

from torch import Tensor

from sureops._ops.grouping import operators
from sureops._ops.grouping.functions.rows import check_same_rows
from sureops._torch.public import one_step
from sureops.compat._arguments import check_coordinates, check_integer, check_tensor

from ._searches import find_in_ball, find_nearest

__all__ = [
    "aggregation",
    "attention_fusion_step",
    "attention_relation_step",
    "ball_query_and_group",
    "grouping",
    "grouping2",
    "interpolation",
    "interpolation2",
    "knn_query_and_group",
    "query_and_group",
    "subtraction",
]

_EDGE_NAMES = "target=index_target source=index_refer"


def _group(
    function: str, idx: Any, feat: Any, xyz: Any, new_xyz: Any, with_xyz: bool, widen: bool = True
) -> Tensor:
    names = f"{function} features=feat index=idx points=xyz"
    check_tensor(function, "feat", feat)
    name, points, centers = "xyz" if new_xyz is None else "new_xyz", None, None
    if with_xyz:
        points = check_coordinates(function, "xyz", xyz)
        centers = points if new_xyz is None else check_coordinates(function, name, new_xyz)
    grouped: Tensor = operators.grouping(
        f"{names} centers={name}", feat, idx, points, centers, widen
    )
    return grouped


def _check_features(function: str, name: str, feat: Any, xyz: Any) -> None:
    """Rows that a search of `xyz` finds must be rows of the features."""
    shapes = check_tensor(function, name, feat).shape, check_coordinates(function, "xyz", xyz).shape
    check_same_rows(f"{function} features={name} points=xyz", *shapes)


@one_step
def grouping(
    idx: Tensor, feat: Tensor, xyz: Tensor, new_xyz: Tensor | None = None, with_xyz: bool = False
) -> Tensor:
    """Return `feat[idx]`, with zeros for -1. `with_xyz` puts relative positions in front."""
    return _group("grouping", idx, feat, xyz, new_xyz, with_xyz)


@one_step
def grouping2(input: Tensor, idx: Tensor) -> Tensor:
    """Return `input[idx]`, with zeros for -1."""
    grouped: Tensor = operators.grouping(
        "grouping2 features=input index=idx", input, idx, widen=True
    )
    return grouped


@one_step
def knn_query_and_group(
    feat: Tensor,
    xyz: Tensor,
    offset: Tensor | None = None,
    new_xyz: Tensor | None = None,
    new_offset: Tensor | None = None,
    idx: Tensor | None = None,
    nsample: int | None = None,
    with_xyz: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return `grouping` of `idx`, by default that of `knn_query`, and that `idx`."""
    function = "knn_query_and_group"
    if idx is None:
        _check_features(function, "feat", feat, xyz)
        idx, _ = find_nearest(function, "nsample", nsample, xyz, offset, new_xyz, new_offset)
    return _group(function, idx, feat, xyz, new_xyz, with_xyz), idx


@one_step
def ball_query_and_group(
    feat: Tensor,
    xyz: Tensor,
    offset: Tensor | None = None,
    new_xyz: Tensor | None = None,
    new_offset: Tensor | None = None,
    idx: Tensor | None = None,
    max_radio: float | None = None,
    min_radio: float = 0,
    nsample: int | None = None,
    with_xyz: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return `grouping` of `idx`, by default that of `ball_query`, and that `idx`."""
    function = "ball_query_and_group"
    if idx is None:
        _check_features(function, "feat", feat, xyz)
        caller, radii = (
            f"{function} max_radius=max_radio min_radius=min_radio",
            (max_radio, min_radio),
        )
        idx, _ = find_in_ball(caller, nsample, radii, xyz, offset, new_xyz, new_offset)
    return _group(function, idx, feat, xyz, new_xyz, with_xyz), idx


@one_step
def query_and_group(
    nsample: int,
    xyz: Tensor,
    new_xyz: Tensor | None,
    feat: Tensor,
    idx: Tensor | None,
    offset: Tensor,
    new_offset: Tensor | None,
    dilation: int = 0,
    with_feat: bool = True,
    with_xyz: bool = True,
) -> tuple[Tensor, Tensor] | Tensor:
    """Like `knn_query_and_group`, skipping `dilation` neighbours after each one kept.

    A small cloud repeats points instead of padding. Without `with_feat`, only `idx` is returned.
    """
    function = "query_and_group"
    if idx is None:
        nsample = check_integer(function, "nsample", nsample, 1)
        dilation = check_integer(function, "dilation", dilation, 0)
        if with_feat:
            _check_features(function, "feat", feat, xyz)
        points = check_coordinates(function, "xyz", xyz).shape[0]
        reach = min(1 + (nsample - 1) * (dilation + 1), points + 1)
        nearest, _ = find_nearest(function, "nsample", reach, xyz, offset, new_xyz, new_offset)
        idx = operators.dilate_neighbors(f"{function} k=nsample", nearest, nsample, dilation)
    if not with_feat:
        return idx
    return _group(function, idx, feat, xyz, new_xyz, with_xyz, widen=False), idx


def _interpolate(function: str, name: str, feat: Any, k: int, xyz: Any, *clouds: Any) -> Tensor:
    _check_features(function, name, feat, xyz)
    idx, dist = find_nearest(function, "k", k, xyz, *clouds)
    result: Tensor = operators.interpolation(
        f"{function} features={name} index=xyz", feat, idx, dist, power=1.0, widen=True
    )
    return result


@one_step
def interpolation(
    xyz: Tensor, new_xyz: Tensor, feat: Tensor, offset: Tensor, new_offset: Tensor, k: int = 3
) -> Tensor:
    """Return the mean of the features of each query's `k` nearest points, by inverse distance."""
    return _interpolate("interpolation", "feat", feat, k, xyz, offset, new_xyz, new_offset)


@one_step
def interpolation2(
    xyz: Tensor, new_xyz: Tensor, input: Tensor, offset: Tensor, new_offset: Tensor, k: int = 3
) -> Tensor:
    """The same as `interpolation`."""
    return _interpolate("interpolation2", "input", input, k, xyz, offset, new_xyz, new_offset)


@one_step
def subtraction(input1: Tensor, input2: Tensor, idx: Tensor) -> Tensor:
    """Return `input1[i] - input2[idx[i, s]]`."""
    names = "subtraction centers=input1 features=input2 index=idx"
    result: Tensor = operators.subtraction(names, input1, input2, idx, widen=True)
    return result


@one_step
def aggregation(input: Tensor, position: Tensor, weight: Tensor, idx: Tensor) -> Tensor:
    """Sum over s `(input[idx[i, s], j] + position[i, s, j]) * weight[i, s, j % w]`."""
    names = "aggregation features=input index=idx"
    result: Tensor = operators.aggregation(names, input, position, weight, idx, widen=True)
    return result


@one_step
def attention_relation_step(
    query: Tensor, key: Tensor, weight: Tensor, index_target: Tensor, index_refer: Tensor
) -> Tensor:
    """Return `(query[index_target] * key[index_refer] * weight).sum(-1)`."""
    names = f"attention_relation_step {_EDGE_NAMES}"
    result: Tensor = operators.attention_relation(
        names, query, key, weight, index_target, index_refer, widen=True
    )
    return result


@one_step
def attention_fusion_step(
    weight: Tensor, value: Tensor, index_target: Tensor, index_refer: Tensor
) -> Tensor:
    """Add `weight[r, h] * value[index_refer[r], h]` into row `index_target[r]` of zeros."""
    names = f"attention_fusion_step {_EDGE_NAMES}"
    result: Tensor = operators.attention_fusion(
        names, weight, value, index_target, index_refer, widen=True
    )
    return result
