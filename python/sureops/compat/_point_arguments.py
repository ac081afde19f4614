"""Argument checks of the point-cloud stand-ins, and their offsets as the kernels' boundaries."""

import operator
from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._ops.backend import must_stay_on_gpu
from sureops._ops.grouping.operators import offset_to_ptr
from sureops._ops.neighbors.functions.tables import offset_search
from sureops._torch.private import is_tracing
from sureops.compat._out_parameters import shapes_differ


def check_integer(function: str, name: str, value: Any, least: int) -> Any:
    """A size that an export or a trace follows is returned as it is."""
    if isinstance(value, torch.SymInt):
        return value
    try:
        number = operator.index(value)
    except TypeError:
        raise refusal(function, f"{name} is {value!r}; expected an integer") from None
    if number < least:
        raise refusal(function, f"{name} is {number}; it must be at least {least}")
    return value if isinstance(value, Tensor) and is_tracing() else number


def check_tensor(function: str, name: str, value: Any) -> Tensor:
    if value is None:
        raise refusal(function, f"{name} is needed, but was not given")
    if not isinstance(value, Tensor):
        raise refusal(
            function, f"{name} is of type {type(value).__name__}; expected a torch.Tensor"
        )
    return value


def check_rank(function: str, name: str, value: Any, rank: int) -> Tensor:
    tensor = check_tensor(function, name, value)
    if tensor.dim() != rank:
        raise refusal(function, f"{name} has shape {tuple(tensor.shape)}; expected {rank} axes")
    return tensor


def check_coordinates(function: str, name: str, value: Any) -> Tensor:
    xyz = check_tensor(function, name, value)
    if xyz.dim() != 2 or xyz.shape[1] != 3:
        is_wide = xyz.dim() == 2 and xyz.shape[1] > 3
        advice = f". If the coordinates come first, pass {name}[:, :3]" if is_wide else ""
        raise refusal(
            function, f"{name} has shape {tuple(xyz.shape)}; expected (points, 3){advice}"
        )
    if not xyz.is_floating_point():
        raise refusal(function, f"{name} has dtype {xyz.dtype}; expected floats")
    return xyz


def check_clouds(function: str, name: str, value: Any, width: int = 3) -> Tensor:
    """Check a dense batch of coordinates, and return it without a gradient."""
    xyz = check_tensor(function, name, value)
    if xyz.dim() != 3 or xyz.shape[2] != width:
        is_transposed = xyz.dim() == 3 and xyz.shape[1] == width
        advice = f". If the coordinates are on axis 1, pass {name}.mT" if is_transposed else ""
        raise refusal(
            function,
            f"{name} has shape {tuple(xyz.shape)}; expected (clouds, points, {width}){advice}",
        )
    return xyz.detach()


def check_sizes(function: str, name: str, value: Any, /, **sizes: Any) -> Tensor:
    """Check a tensor against the size arguments of an old kernel. Return it without a gradient."""
    tensor = check_tensor(function, name, value)
    shape = tuple([check_integer(function, axis, size, 0) for axis, size in sizes.items()])
    if shapes_differ(tensor.shape, shape):
        raise refusal(
            function, f"{name} has shape {tuple(tensor.shape)}, but ({', '.join(sizes)}) is {shape}"
        )
    return tensor.detach()


def widened(*tensors: Tensor) -> list[Tensor]:
    """Convert floats to float64 if any is, else to float32. Others are left to be refused."""
    is_double = any(tensor.dtype == torch.float64 for tensor in tensors)
    dtype = torch.float64 if is_double else torch.float32
    return [tensor.to(dtype) if tensor.is_floating_point() else tensor for tensor in tensors]


def boundaries(function: str, prefix: str, offset: Any, points: int | None) -> Tensor:
    """`prefix` is "" for `offset` and "new_" for `new_offset`."""
    names = f"{function} offset={prefix}offset points={prefix}xyz"
    ptr: Tensor = offset_to_ptr(names, check_tensor(function, f"{prefix}offset", offset), points)
    return ptr


def lengths_of(ptr: Tensor) -> Tensor:
    """`ptr.diff()`, which the older ONNX exporter does not know."""
    return ptr[1:] - ptr[:-1]


def check_same_clouds(function: str, ptr: Tensor, new_ptr: Tensor) -> None:
    if ptr.shape[0] != new_ptr.shape[0]:
        raise refusal(
            function,
            f"offset has {ptr.shape[0] - 1} entries, but new_offset has {new_ptr.shape[0] - 1}; "
            "both need one for each cloud",
        )


def search_arguments(
    function: str, xyz: Any, offset: Any, new_xyz: Any, new_offset: Any
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the points, the queries and the boundaries of each."""
    ptr = boundaries(function, "", offset, check_coordinates(function, "xyz", xyz).shape[0])
    if new_xyz is None or (new_xyz is xyz and new_offset is None):
        return xyz, xyz, ptr, ptr
    queries = check_coordinates(function, "new_xyz", new_xyz).shape[0]
    new_ptr = boundaries(function, "new_", new_offset, queries)
    check_same_clouds(function, ptr, new_ptr)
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
