"""Checks of the arguments that stand-ins read themselves. The kernels check the rest.

`function` words the errors, as the first argument of an operator does.
"""

import operator
from collections.abc import Sequence
from typing import Any, TypeVar

import torch
from torch import SymInt, Tensor
from torch.compiler import is_compiling

from sureops._errors import refusal
from sureops._numbers import whole_number
from sureops._torch.private import is_tracing

Choice = TypeVar("Choice")


def shapes_differ(a: Sequence[Any], b: Sequence[Any]) -> bool:
    """A size that an export leaves open may depend on the data, and so cannot be compared."""
    if not is_compiling() or len(a) != len(b):
        return a != b
    pairs = zip(a, b, strict=True)
    return any(x != y for x, y in pairs if not (isinstance(x, SymInt) or isinstance(y, SymInt)))


def check_integer(function: str, name: str, value: Any, least: int) -> Any:
    """A size that an export or a trace follows is returned as it is."""
    if isinstance(value, SymInt):
        return value
    number = whole_number(function, name, value, least)
    return value if isinstance(value, Tensor) and is_tracing() else number


def check_number(function: str, name: str, value: Any) -> None:
    if not hasattr(value, "__float__"):
        raise refusal(function, f"{name} is {value!r}; expected a number")


def choose(function: str, name: str, number: Any, choices: Sequence[Choice]) -> Choice:
    """Return the choice that an old extension gives this number."""
    if not hasattr(number, "__index__") or not 0 <= number < len(choices):
        expected = ", ".join(f"{i} ({choice})" for i, choice in enumerate(choices))
        raise refusal(function, f"{name} is {number!r}; expected one of {expected}")
    return choices[operator.index(number)]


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


def check_axes(function: str, name: str, value: Any, *axes: str | int) -> None:
    """An int fixes the size of an axis, and a word stands for any."""
    shape = check_tensor(function, name, value).shape
    sizes = zip(shape, axes, strict=False)
    if len(shape) != len(axes) or any(type(axis) is int and size != axis for size, axis in sizes):
        expected = ", ".join(map(str, axes))
        raise refusal(function, f"{name} has shape {tuple(shape)}; expected ({expected})")


def check_sizes(function: str, name: str, value: Any, /, **sizes: Any) -> Tensor:
    """Check a tensor against the size arguments of an old kernel. Return it without a gradient."""
    tensor = check_tensor(function, name, value)
    shape = tuple([check_integer(function, axis, size, 0) for axis, size in sizes.items()])
    if shapes_differ(tensor.shape, shape):
        raise refusal(
            function, f"{name} has shape {tuple(tensor.shape)}, but ({', '.join(sizes)}) is {shape}"
        )
    return tensor.detach()


def check_indices(function: str, name: str, value: Tensor) -> None:
    if value.dtype not in (torch.int32, torch.int64):
        raise refusal(function, f"{name} has dtype {value.dtype}; expected int32 or int64")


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


def widened(*tensors: Tensor) -> list[Tensor]:
    """Convert floats to float64 if any is, else to float32. Others are left to be refused."""
    is_double = any(tensor.dtype == torch.float64 for tensor in tensors)
    dtype = torch.float64 if is_double else torch.float32
    return [tensor.to(dtype) if tensor.is_floating_point() else tensor for tensor in tensors]
