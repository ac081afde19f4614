"""mmcv's copy of spconv 1.

Its links are `pairs` (taps, 2, voxels): for each tap the input rows, then the output rows, of which
the first `counts[tap]` are in use.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._ops.sparse_conv import operators
from sureops.compat._arguments import check_axes, check_indices, check_tensor
from sureops.compat._missing import not_provided

__all__ = [
    "fused_indice_conv_forward",
    "get_indice_pairs_2d_backward",
    "get_indice_pairs_2d_forward",
    "get_indice_pairs_3d_backward",
    "get_indice_pairs_3d_forward",
    "indice_conv_backward",
    "indice_conv_forward",
    "indice_maxpool_backward",
    "indice_maxpool_forward",
]

_LINKS = "weight=filters source=pairs target=pairs ptr=counts rows=num_act_out grad_output=out_grad"
Sizes = Sequence[int]


def _get_indice_pairs(
    indices: Tensor, batch_size: int, out_shape: Sizes, spatial_shape: Sizes,
    kernel_size: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, out_padding: Sizes,
    subm: int, transpose: int,
) -> list[Tensor]:  # fmt: skip
    """Return [out_indices, pairs, counts]."""
    names = "get_indice_pairs"
    grid = indices, [int(extent) for extent in spatial_shape], int(batch_size), kernel_size
    if transpose and any(out_padding):
        not_provided("mmcv._ext.get_indice_pairs with an output_padding")()
    if subm:
        out_indices, links = indices, operators.submanifold_links(names, *grid, dilation)
    else:
        out_indices, *links = operators.strided_links(
            names, *grid, stride, padding, dilation, bool(transpose)
        )
    source, target, ptr = links
    counts = ptr.diff()
    pairs = counts.new_full((len(counts), 2, len(indices)), -1)
    for row, part in zip(
        pairs, torch.stack([source, target]).split(counts.tolist(), 1), strict=True
    ):
        row[:, : part.shape[1]] = part
    return [out_indices, pairs, counts]


def _get_indice_pairs_with_grid(indices: Tensor, grid: Tensor, *settings: Any) -> list[Tensor]:
    """Despite its name this is no gradient. `grid` is scratch memory, which is not used."""
    return _get_indice_pairs(indices, *settings)


get_indice_pairs_2d_forward = get_indice_pairs_3d_forward = _get_indice_pairs
get_indice_pairs_2d_backward = get_indice_pairs_3d_backward = _get_indice_pairs_with_grid


def _links(names: str, pairs: Tensor, counts: Tensor, inverse: int = 0) -> tuple[Tensor, ...]:
    """Return (source, target, ptr)."""
    check_axes(names, "pairs", pairs, "taps", 2, "voxels")
    check_axes(names, "counts", counts, len(pairs))
    check_indices(names, "counts", counts)
    sizes = counts.tolist()
    if not sizes or min(sizes) < 0 or max(sizes) > pairs.shape[2]:
        raise refusal(
            names, f"counts is {sizes}; expected one or more values in [0, {pairs.shape[2]}]"
        )
    first, second = torch.cat([row[:, :size] for row, size in zip(pairs, sizes, strict=True)], 1)
    ptr = torch.tensor([0, *accumulate(sizes)], device=pairs.device)
    return (second, first, ptr) if inverse else (first, second, ptr)


def _weight(names: str, filters: Tensor, ptr: Tensor) -> Tensor:
    """From (kernel..., in, out) to (out, taps, in).

    Cylinder3D shares links between kernels of different sizes. A larger one uses its first taps.
    """
    if check_tensor(names, "filters", filters).dim() < 3:
        raise refusal(
            names, f"filters has shape {tuple(filters.shape)}; expected (kernel..., in, out)"
        )
    return filters.detach().flatten(0, -3)[: len(ptr) - 1].movedim(2, 0)


def _convolve(
    names: str,
    features: Tensor,
    filters: Tensor,
    bias: Tensor | None,
    links: tuple[Tensor, ...],
    rows: int,
) -> Tensor:
    with torch.no_grad():
        out: Tensor = operators.sparse_conv(
            names, features, _weight(names, filters, links[2]), *links, rows, bias
        )
    return out


def indice_conv_forward(
    features: Tensor,
    filters: Tensor,
    pairs: Tensor,
    counts: Tensor,
    num_act_out: int,
    inverse: int,
    subm: int,
) -> Tensor:
    names = f"indice_conv_forward {_LINKS}"
    return _convolve(
        names, features, filters, None, _links(names, pairs, counts, inverse), num_act_out
    )


def fused_indice_conv_forward(
    features: Tensor,
    filters: Tensor,
    bias: Tensor,
    pairs: Tensor,
    counts: Tensor,
    num_act_out: int,
    inverse: int,
    subm: int,
) -> Tensor:
    names = f"fused_indice_conv_forward {_LINKS}"
    return _convolve(
        names, features, filters, bias, _links(names, pairs, counts, inverse), num_act_out
    )


def indice_conv_backward(
    features: Tensor,
    filters: Tensor,
    out_grad: Tensor,
    pairs: Tensor,
    counts: Tensor,
    inverse: int,
    subm: int,
) -> list[Tensor]:
    """Return the gradients of `features` and `filters`."""
    names = f"indice_conv_backward {_LINKS}"
    links = _links(names, pairs, counts, inverse)
    arguments = out_grad, features, _weight(names, filters, links[2]), *links
    with torch.no_grad():
        grad_features, grad_weight, _ = operators.sparse_conv_backward(
            names, *arguments, None, grad_bias=False
        )
    grad_filters = filters.new_zeros(filters.shape)
    grad_filters.flatten(0, -3)[: len(pairs)] = grad_weight.movedim(0, 2)
    return [grad_features, grad_filters]


def indice_maxpool_forward(
    features: Tensor, pairs: Tensor, counts: Tensor, num_act_out: int
) -> Tensor:
    """As in spconv, no maximum is below 0."""
    names = f"indice_maxpool_forward {_LINKS}"
    links = _links(names, pairs, counts)
    with torch.no_grad():
        out: Tensor = operators.sparse_pool(names, features, *links, num_act_out, "rectified_max")
    return out


def indice_maxpool_backward(
    features: Tensor, out_features: Tensor, out_grad: Tensor, pairs: Tensor, counts: Tensor
) -> Tensor:
    names = f"indice_maxpool_backward {_LINKS} output=out_features"
    arguments = out_grad, features, out_features, *_links(names, pairs, counts)
    with torch.no_grad():
        grad: Tensor = operators.sparse_pool_backward(names, *arguments, "rectified_max")
    return grad
