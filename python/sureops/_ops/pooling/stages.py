"""Cuts a sequence of layers into calls of `shared_mlp_layer`, and runs them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from sureops._ops.scatter.functions import gather_coo
from sureops._torch.layers import is_untouched

Layer = Callable[[Tensor], Tensor]
Kernel = Callable[..., tuple[Tensor, Tensor, Tensor]]  # Like shared_mlp_layer.
_NORM, _ACTIVATION, _LINEAR, _OTHER = range(4)


@dataclass
class Stage:
    """Batch norm, an activation and a linear layer, each optional; or another layer."""

    layers: list[Layer] = field(default_factory=list)
    last: int = -1  # The kind of its last layer.
    norm: Any = None
    negative_slope: float = 1.0
    linear: Any = None

    def fits(self, channels: int, dtype: torch.dtype) -> bool:
        """If not, the layers themselves run, and say what is wrong."""
        tensors = []
        if self.norm is not None:
            norm = self.norm
            tensors += [norm.weight, norm.bias, norm.running_mean, norm.running_var]
        if self.linear is not None:
            tensors.append(self.linear.weight)
        return self.last != _OTHER and all(
            t is None
            or (type(t) in (Tensor, nn.Parameter) and t.dtype == dtype and t.shape[-1] == channels)
            for t in tensors
        )


def _flattened(layers: Iterable[Layer]) -> Iterator[Layer]:
    for layer in layers:
        if type(layer) is nn.Sequential and is_untouched(layer):
            yield from _flattened(layer)
        elif type(layer) is nn.Identity and is_untouched(layer):
            continue
        elif (
            type(layer) is not nn.Dropout or (layer.training and layer.p) or not is_untouched(layer)
        ):
            yield layer


def plan(layers: Iterable[Layer], linear_types: Sequence[type] = ()) -> list[Stage]:
    """`linear_types` are further classes that compute what `nn.Linear` does."""
    kinds: dict[type, int] = dict.fromkeys((nn.Linear, *linear_types), _LINEAR)
    kinds |= {nn.BatchNorm1d: _NORM, nn.ReLU: _ACTIVATION, nn.LeakyReLU: _ACTIVATION}
    stages: list[Stage] = []
    layer: Any
    for layer in _flattened(layers):
        kind = kinds.get(type(layer), _OTHER)
        slope = getattr(layer, "negative_slope", None) if kind == _ACTIVATION else None
        # The kernel's slope of 0 is ReLU, which treats infinity and NaN differently.
        if kind != _OTHER and (slope == 0 or not is_untouched(layer)):
            kind = _OTHER
        if not stages or kind <= stages[-1].last or kind == _OTHER:
            stages.append(Stage())
        stage = stages[-1]
        stage.layers.append(layer)
        stage.last = kind
        if kind == _NORM:
            stage.norm = layer
        elif kind == _ACTIVATION:
            stage.negative_slope = float(slope or 0)
        elif kind == _LINEAR:
            stage.linear = layer
    return stages


def _track(norm: Any, mean: Tensor, variance: Tensor, rows: int) -> None:
    """Update the running statistics, as `BatchNorm1d` does."""
    momentum = norm.momentum
    if norm.num_batches_tracked is not None:
        norm.num_batches_tracked.add_(1)
        momentum = 1 / float(norm.num_batches_tracked) if momentum is None else momentum
    unbiased = variance * (rows / (rows - 1))
    for running, value in ((norm.running_mean, mean), (norm.running_var, unbiased)):
        if running is not None and momentum is not None:
            running.mul_(1 - momentum).add_(value, alpha=momentum)


def _run_stage(stage: Stage, kernel: Kernel, x: Tensor, groups: dict[str, Any]) -> Tensor:
    norm, arguments = stage.norm, {"negative_slope": stage.negative_slope} | groups
    if stage.linear is not None:
        arguments |= {"weight": stage.linear.weight, "bias": stage.linear.bias}
    if norm is not None:
        arguments |= {"normalize": True, "norm_weight": norm.weight, "norm_bias": norm.bias}
        arguments["eps"] = norm.eps
        if not norm.training:
            arguments |= {"mean": norm.running_mean, "variance": norm.running_var}
    out, mean, variance = kernel(x, **arguments)
    if norm is not None and norm.training and norm.track_running_stats:
        _track(norm, mean, variance, x.shape[0])
    return out


def run(
    stages: Sequence[Stage],
    x: Tensor,
    kernel: Kernel,
    takes: Callable[[Any], bool],
    groups: dict[str, Any],
) -> tuple[Tensor, bool]:
    """Return the last layer's result, and whether it has been pooled by `groups`.

    That holds `index` and `dim_size`, or is empty. `takes` says whether a value suits `kernel`.
    """
    for stage in stages:
        # Batch norm has rules of its own for fewer than two rows.
        if takes(x) and x.shape[0] > 1 and stage.fits(x.shape[1], x.dtype):
            if stage is stages[-1]:
                return _run_stage(stage, kernel, x, groups), bool(groups)
            x = _run_stage(stage, kernel, x, {})
        else:
            for layer in stage.layers:
                x = layer(x)
    return x, False


def join_features(
    stages: list[Stage], features: Tensor, source: Tensor, x: Tensor, *, may_map_first: bool = True
) -> tuple[list[Stage], Tensor]:
    """Return the stages that remain for the rows `cat([features[source], x], 1)`, and their input.

    A leading linear layer maps `features` before the gather, since that has fewer rows.
    """
    first, width = stages[0] if len(stages) > 1 else Stage(), features.shape[-1]
    if (
        may_map_first
        and first.layers == [first.linear]
        and features.shape[0] < source.shape[0]
        and first.fits(width + x.shape[-1], x.dtype)
    ):
        weight = first.linear.weight
        mapped = nn.functional.linear(features, weight[:, :width], first.linear.bias)
        if mapped.dtype == x.dtype:  # Not under autocast.
            return stages[1:], gather_coo(mapped, source).addmm_(x, weight[:, width:].T)
    return stages, torch.cat([gather_coo(features, source), x], dim=1)
