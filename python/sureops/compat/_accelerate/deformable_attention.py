"""Deformable attention that transformers and mmcv compute with `grid_sample`.

Many models have a copy of it, and releases come weekly, so each copy is known by its code.
"""

import ast
import hashlib
import inspect
import itertools
import math
import textwrap
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from sureops._ops.attention.functions import ms_deform_attn
from sureops.compat._accelerate import report
from sureops.compat._accelerate.replacing import (
    Function,
    replacement,
    require,
    require_finite,
    require_floats,
)
from sureops.compat._accelerate.second_derivatives import twice_differentiable


def fingerprint(function: Function) -> str | None:
    """Digest a function's parameters and statements, but not its comments, layout or types."""
    try:
        tree: Any = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
    except (AttributeError, OSError, SyntaxError, TypeError):
        return None
    words: list[Any] = [parameter.arg for parameter in tree.args.args]
    for statement in [*tree.args.defaults, *tree.body[ast.get_docstring(tree) is not None :]]:
        for node in ast.walk(statement):
            words += [type(node).__name__, *[getattr(node, f, "") for f in ("id", "attr", "arg")]]
            words += [node.value] if isinstance(node, ast.Constant) else []
    return hashlib.sha256(repr(words).encode()).hexdigest()[:16]


def _levels(value: Any, shapes: Any) -> list[tuple[int, int, int]]:
    """Return each level's height, width and first pixel."""
    sizes = [(int(height), int(width)) for height, width in shapes]
    starts = list(itertools.accumulate((height * width for height, width in sizes), initial=0))
    require(value.dim() == 4 and value.shape[1] == starts[-1] > 0, "unusual arguments")
    return [(*size, start) for size, start in zip(sizes, starts, strict=False)]


def _as_grid_sample_sees(locations: Tensor, levels: Tensor) -> Tensor:
    """Make the locations' gradient take the library's side of each pixel's centre.

    A new model samples on the centres, where rounding picks the side. And `grid_sample` has a slope
    one pixel before the first, where our kernel's sample is outside, so those move in by a hair.
    """
    moved = (locations - 0.5).add_(0.5)
    values = moved.detach()
    sizes = levels[:, None, [1, 0]].to(values.dtype).expand(values.shape[-3:]).contiguous()
    on_edge = (values * sizes).sub_(0.5) == -1
    values[on_edge] *= 1 - 4 * torch.finfo(values.dtype).eps
    return moved


def _attend(
    slow: Function, levels: Sequence[Sequence[int]], value: Any, locations: Any, weights: Any
) -> Tensor:
    """`locations` is (N, Q, M, ..., 2), with the same number of points for each of `levels`."""
    require_finite(value, locations, weights)
    table = torch.tensor(levels, device="cpu")

    def fast(value: Tensor, locations: Tensor, weights: Tensor) -> Tensor:
        shape = *locations.shape[:3], len(levels), math.prod(locations.shape[3:-1]) // len(levels)
        locations, weights = locations.reshape(*shape, 2), weights.reshape(shape)
        if locations.requires_grad and torch.is_grad_enabled():
            locations = _as_grid_sample_sees(locations, table)
        return ms_deform_attn(value, table[:, :2], table[:, 2], locations, weights)

    return twice_differentiable(fast, slow, value, locations, weights)


def _with_levels(slow: Function, shapes: Any, value: Any, locations: Any, weights: Any) -> Tensor:
    require_floats(value, locations, weights)
    levels = _levels(value, shapes)
    require(locations.shape[3::2] == (len(levels), 2), "unusual arguments")
    require(locations.dim() == 6 and weights.shape == locations.shape[:-1], "unusual arguments")
    return _attend(slow, levels, value, locations, weights)


def _function(
    original: Function,
    value: Any,
    value_spatial_shapes: Any,
    sampling_locations: Any,
    attention_weights: Any,
) -> Tensor:
    def slow(value: Tensor, *samples: Tensor) -> Any:
        return original(value, value_spatial_shapes, *samples)

    return _with_levels(slow, value_spatial_shapes, value, sampling_locations, attention_weights)


def _method(
    original: Function,
    self: Any,
    value: Any,
    value_spatial_shapes: Any,
    value_spatial_shapes_list: Any,
    level_start_index: Any,
    sampling_locations: Any,
    attention_weights: Any,
    im2col_step: Any,
) -> Tensor:
    require(type(self).__module__ == original.__module__, "subclass")
    levels = value_spatial_shapes, value_spatial_shapes_list, level_start_index

    def slow(value: Tensor, *samples: Tensor) -> Any:
        return original(self, value, *levels, *samples, im2col_step)

    return _with_levels(slow, levels[1], value, sampling_locations, attention_weights)


def _uneven_function(
    original: Function,
    value: Any,
    value_spatial_shapes: Any,
    sampling_locations: Any,
    attention_weights: Any,
    num_points_list: Any,
    method: Any = "default",
) -> Tensor:
    """Each level has its own number of points. The kernel sees a level with more several times."""
    require(method == "default", "discrete sampling")
    require_floats(value, sampling_locations, attention_weights)
    levels, points = _levels(value, value_spatial_shapes), list(num_points_list)
    require(len(points) == len(levels) and min(points) > 0, "unusual arguments")
    require(sampling_locations.shape[3:] == (sum(points), 2), "unusual arguments")
    require(attention_weights.shape == sampling_locations.shape[:-1], "unusual arguments")
    step = math.gcd(*points)
    repeated = [level for level, n in zip(levels, points, strict=True) for _ in range(n // step)]

    def slow(value: Tensor, *samples: Tensor) -> Any:
        return original(value, value_spatial_shapes, *samples, points)

    return _attend(slow, repeated, value, sampling_locations, attention_weights)


# By its place in a module: the replacement, and the fingerprints of the code that it stands for.
KNOWN: dict[str, tuple[Function, set[str]]] = {
    "MultiScaleDeformableAttention.forward": (_method, {"5142bbf86c07d67d"}),
    "multi_scale_deformable_attention": (_function, {"c8f050a34c0c8580"}),
    "multi_scale_deformable_attention_v2": (
        _uneven_function,
        {"503a811f2a7e4bfd", "5a6437ac171ea834"},
    ),
    "multi_scale_deformable_attn_pytorch": (_function, {"0a555ace11216f10"}),
}


def patch(module: ModuleType) -> None:
    is_mmcv = module.__name__.startswith("mmcv.")  # Its class of that name is the whole layer.
    for path, (fast, fingerprints) in KNOWN.items():
        class_name, _, attribute = path.rpartition(".")
        owner = vars(module).get(class_name) if class_name else module
        if owner is None or attribute not in vars(owner) or (class_name and is_mmcv):
            continue
        name, original = f"{module.__name__}.{path}", vars(owner)[attribute]
        if fingerprint(original) in fingerprints:
            setattr(owner, attribute, replacement(name, original, fast))
        else:
            report.record(name, "unknown version")
