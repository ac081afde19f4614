"""torchvision's removed names. Its version stays true, though old code misreads "0.2x" as 0.2."""

import math
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from sureops.compat._legacy.names import add_module, add_names


class _NewEmptyTensorOp(torch.autograd.Function):
    """An empty result that stays in the graph."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, shape: Sequence[int]) -> Tensor:
        ctx.input_shape = x.shape
        return x.new_empty(shape)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return grad.new_zeros(ctx.input_shape), None


def _new_empty_tensor(x: Tensor, shape: Sequence[int]) -> Any:
    return _NewEmptyTensorOp.apply(x, shape)


def _output_size(dim: int, input: Tensor, size: Any, scale_factor: Any) -> Any:
    """Return the last `dim` sizes of what `interpolate` gives."""
    if (size is None) == (scale_factor is None):
        raise ValueError("_output_size: give either size or scale_factor")
    if size is not None:
        return size
    factors = scale_factor if isinstance(scale_factor, Sequence) else [scale_factor] * dim
    sizes = input.shape[2 : 2 + dim]
    return [math.floor(n * factor) for n, factor in zip(sizes, factors, strict=True)]


def _restore_model_urls(models: ModuleType) -> None:
    """Each architecture's module had a dict of the weights that `pretrained=True` loads."""
    for name in models.list_models(models):
        weights = getattr(models.get_model_weights(name), "IMAGENET1K_V1", None)
        if weights is not None:
            module = sys.modules[models.get_model_builder(name).__module__]
            vars(module).setdefault("model_urls", {}).setdefault(name, weights.url)


def restore(torchvision: ModuleType) -> None:
    ops, models, transforms = torchvision.ops, torchvision.models, torchvision.transforms
    add_names(ops, _new_empty_tensor=_new_empty_tensor)
    add_names(ops.misc, _NewEmptyTensorOp=_NewEmptyTensorOp, _output_size=_output_size)
    add_module(models, "utils", load_state_dict_from_url=torch.hub.load_state_dict_from_url)
    _restore_model_urls(models)
    renamed = vars(transforms._functional_tensor)
    public = {name: value for name, value in renamed.items() if not name.startswith("__")}
    add_module(transforms, "functional_tensor", **public)
