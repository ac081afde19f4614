"""include/sureops/sparse_conv.h as PyTorch operators."""

import math

import torch
from torch import Size, Tensor

from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import dynamic_size, like, size
from sureops._torch.operator import define


def _fake_links(indices: Tensor, kernel_size: list[int]) -> tuple[Tensor, ...]:
    links, taps = dynamic_size(), torch.sym_max(math.prod(kernel_size), 0)
    return tuple(indices.new_empty(count, dtype=torch.int32) for count in (links, links, taps + 1))


def _fake_strided_links(indices: Tensor, kernel_size: list[int]) -> tuple[Tensor, ...]:
    out_indices = indices.new_empty(dynamic_size(), size(indices, 1), dtype=torch.int32)
    return out_indices, *_fake_links(indices, kernel_size)


submanifold_links = define("submanifold_links", _fake_links, capturable=False)
strided_links = define("strided_links", _fake_strided_links, capturable=False)


def _conv_backward(
    names: str,
    grad_out: Tensor,
    features: Tensor,
    weight: Tensor,
    source: Tensor,
    target: Tensor,
    ptr: Tensor,
    bias: Tensor | None,
    needs: dict[str, bool],
) -> dict[str, Tensor]:
    inputs = "features", "weight", "bias"
    gradients = sparse_conv_backward(
        *(names, grad_out, features, weight, source, target, ptr, bias),
        **{f"grad_{name}": needs[name] for name in inputs},
    )
    return dict(zip(inputs, gradients, strict=True))


sparse_conv = define(
    "sparse_conv",
    lambda features, weight, rows: features.new_empty(torch.sym_max(rows, 0), size(weight, 0)),
    Derivatives(_conv_backward),
)
sparse_conv_backward = define(
    "sparse_conv_backward",
    lambda features, weight, bias: like(features, weight, bias),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)


def _pool_backward(
    names: str,
    grad_out: Tensor,
    features: Tensor,
    out: Tensor | None,
    source: Tensor,
    target: Tensor,
    ptr: Tensor,
    reduce: str,
) -> dict[str, Tensor]:
    links = source, target, ptr
    return {"features": sparse_pool_backward(names, grad_out, features, out, *links, reduce)}


sparse_pool = define(
    "sparse_pool",
    lambda features, rows: features.new_empty(torch.sym_max(rows, 0), size(features, 1)),
    Derivatives(_pool_backward, unused=lambda reduce: () if reduce.endswith("max") else ["out"]),
)
sparse_pool_backward = define(
    "sparse_pool_backward",
    lambda features: features.new_empty(features.shape),
    NO_SECOND_DERIVATIVE,
)


def _fake_dense(
    features: Tensor, spatial_shape: list[int], batch_size: int, channels_first: bool
) -> Tensor:
    batch, *extents = (torch.sym_max(extent, 0) for extent in (batch_size, *spatial_shape))
    channels = size(features, 1)
    return features.new_empty(
        (batch, channels, *extents) if channels_first else (batch, *extents, channels)
    )


def _dense_backward(
    names: str, grad_out: Tensor, indices: Tensor, channels_first: bool
) -> dict[str, Tensor]:
    return {"features": sparse_to_dense_backward(names, grad_out, indices, channels_first)}


def _fake_dense_backward(grad_output: Tensor, indices: Tensor, channels_first: bool) -> Tensor:
    return grad_output.new_empty(size(indices, 0), size(grad_output, 1 if channels_first else -1))


def _dense_jvp(
    names: str,
    tangent_features: Tensor,
    indices: Tensor,
    spatial_shape: list[int],
    batch_size: int,
    channels_first: bool,
) -> Tensor:
    grid = indices, spatial_shape, batch_size
    return sparse_to_dense(names, tangent_features, *grid, channels_first)


def _dense_double_backward(
    names: str,
    grad_grad_features: Tensor,
    grad_output_shape: Size,
    indices: Tensor,
    channels_first: bool,
) -> dict[str, Tensor]:
    batch_size, *sizes = grad_output_shape
    grid = indices, sizes[1:] if channels_first else sizes[:-1], batch_size
    return {"grad_output": sparse_to_dense(names, grad_grad_features, *grid, channels_first)}


def _dense_backward_jvp(
    names: str, tangent_grad_output: Tensor, indices: Tensor, channels_first: bool
) -> Tensor:
    return sparse_to_dense_backward(names, tangent_grad_output, indices, channels_first)


sparse_to_dense = define("sparse_to_dense", _fake_dense, Derivatives(_dense_backward, _dense_jvp))
sparse_to_dense_backward = define(
    "sparse_to_dense_backward",
    _fake_dense_backward,
    Derivatives(_dense_double_backward, _dense_backward_jvp),
)
