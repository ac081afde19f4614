"""The offsets that `pointops` and its kin take, as the kernels' boundaries."""

from typing import Any

from torch import Tensor

from sureops._errors import refusal
from sureops._ops.backend import must_stay_on_gpu
from sureops._ops.grouping.operators import offset_to_ptr
from sureops._ops.neighbors.functions.tables import offset_search
from sureops._ops.sampling.operators import fps_by_count
from sureops.compat._arguments import check_coordinates, check_tensor


def boundaries(function: str, prefix: str, offset: Any, points: int | None) -> Tensor:
    """`prefix` is "" for `offset` and "new_" for `new_offset`."""
    names = f"{function} offset={prefix}offset points={prefix}xyz"
    ptr: Tensor = offset_to_ptr(names, check_tensor(function, f"{prefix}offset", offset), points)
    return ptr


def lengths_of(ptr: Tensor) -> Tensor:
    """`ptr.diff()`, which the older ONNX exporter does not know."""
    return ptr[1:] - ptr[:-1]


def _check_same_clouds(function: str, ptr: Tensor, new_ptr: Tensor) -> None:
    if ptr.shape[0] != new_ptr.shape[0]:
        raise refusal(
            function,
            f"offset has {ptr.shape[0] - 1} entries, but new_offset has {new_ptr.shape[0] - 1}; "
            "both need one for each cloud",
        )


def farthest_points(function: str, xyz: Any, offset: Any, new_offset: Any) -> Tensor:
    """Return int32 rows of the whole batch. `new_offset` is their cumulative number."""
    points = check_coordinates(function, "xyz", xyz).detach()
    ptr = boundaries(function, "", offset, points.shape[0])
    new_ptr = boundaries(function, "new_", new_offset, None)
    _check_same_clouds(function, ptr, new_ptr)
    names = f"{function} src=xyz ptr=offset count=new_offset"
    samples: Tensor = fps_by_count(names, points, ptr, lengths_of(new_ptr), as_int32=True)
    return samples


def search_arguments(
    function: str, xyz: Any, offset: Any, new_xyz: Any, new_offset: Any
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the points, the queries and the boundaries of each."""
    ptr = boundaries(function, "", offset, check_coordinates(function, "xyz", xyz).shape[0])
    if new_xyz is None or (new_xyz is xyz and new_offset is None):
        return xyz, xyz, ptr, ptr
    queries = check_coordinates(function, "new_xyz", new_xyz).shape[0]
    new_ptr = boundaries(function, "new_", new_offset, queries)
    _check_same_clouds(function, ptr, new_ptr)
    return xyz, new_xyz, ptr, new_ptr


def search_on_gpu(
    names: str, xyz: Any, offset: Any, new_xyz: Any, new_offset: Any, **settings: Any
) -> tuple[Tensor, Tensor] | None:
    """Return int32 rows and distances if the call must not wait for its offsets, else None."""
    if new_xyz is None or (new_xyz is xyz and new_offset is None):
        new_xyz, new_offset = xyz, offset
    if not must_stay_on_gpu(offset, new_offset):
        return None
    x, y = check_coordinates(names, "xyz", xyz), check_coordinates(names, "new_xyz", new_xyz)
    names += " x=xyz y=new_xyz offset_x=offset offset_y=new_offset"
    return offset_search(names, x, y, offset, new_offset, int32=True, **settings)
