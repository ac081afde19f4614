"""What the native layers share with those of the spconv stand-in."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from sureops._errors import refusal

from . import operators
from .links import Links
from .voxels import SparseVoxels


def check_voxels(layer: str, x: Any, kind: type[SparseVoxels] = SparseVoxels) -> None:
    if not isinstance(x, kind):
        raise refusal(layer, f"the input is a {type(x).__name__}; expected a {kind.__name__}")


def initialise(weight: Tensor, bias: Tensor | None, out_channels: int) -> None:
    """Draw as nn.Conv3d does."""
    bound = 1 / math.sqrt(weight.numel() // out_channels)
    for parameter in (weight, bias):
        if parameter is not None:
            nn.init.uniform_(parameter, -bound, bound)


def operands(
    layer: str, in_channels: int, features: Any, weight: Tensor, bias: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Check a convolution's tensors, and cast them as autocast would for nn.Conv3d."""
    if not isinstance(features, Tensor):
        raise refusal(layer, f"features is a {type(features).__name__}; expected a Tensor")
    if features.dim() != 2 or features.shape[1] != in_channels:
        raise refusal(
            layer,
            f"features has shape {tuple(features.shape)}, but in_channels is {in_channels}; "
            f"expected (voxels, {in_channels})",
        )
    device = features.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        dtype = torch.get_autocast_dtype(device)

        def cast(tensor: Tensor) -> Tensor:
            is_eligible = tensor.is_floating_point() and tensor.dtype != torch.float64
            return tensor.to(dtype) if is_eligible else tensor

        features, weight, bias = cast(features), cast(weight), None if bias is None else cast(bias)
    for name, other in (("weight", weight), ("bias", bias)):
        if other is not None and (other.dtype, other.device) != (features.dtype, features.device):
            raise refusal(
                layer,
                f"features is {features.dtype} on {features.device}, "
                f"but {name} is {other.dtype} on {other.device}",
            )
    return features, weight, bias


def convolve(
    layer: str, tensors: tuple[Tensor, Tensor, Tensor | None], links: Links, rows: int
) -> Tensor:
    """`tensors` are from operands()."""
    features, weight, bias = tensors
    out: Tensor = operators.sparse_conv(layer, features, weight, *links, rows, bias)
    return out
