"""The layer."""

from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal

from . import stages
from .functions import shared_mlp_layer

__all__ = ["SharedMLP"]


def _is_matrix(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dim() == 2


class SharedMLP(torch.nn.Sequential):
    """A `Sequential` for the rows of points or edges, which can max-pool its result over groups.

    Each run of `BatchNorm1d`, `ReLU` or `LeakyReLU`, and `Linear` is one call of
    `shared_mlp_layer`, and the last also pools. Other layers, and layers with hooks, run as they
    are. Results, running statistics and the `state_dict` are those of a `Sequential`.

    `mlp(input)` maps shape (E, K) to (E, C). `mlp(input, index, dim_size)` gives each group's
    maximum, of shape (dim_size, C). With `features` of shape (M, F) and `source` of shape (E,),
    the rows are `cat([features[source], input], 1)`; a leading `Linear` then works on the M rows.

    Parameters
    ----------
    *args : Module
        The layers, in order.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from sureops.torch import SharedMLP
    >>> mlp = SharedMLP(nn.Linear(3, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 32))
    >>> mlp(torch.randn(100, 3), torch.arange(100) // 10, 10).shape
    torch.Size([10, 32])
    """

    def __init__(self, *args: Any) -> None:  # Written out for the API reference.
        super().__init__(*args)

    def forward(
        self,
        input: Tensor,
        index: Tensor | None = None,
        dim_size: int | None = None,
        *,
        features: Tensor | None = None,
        source: Tensor | None = None,
    ) -> Tensor:
        if (features is None) != (source is None):
            raise refusal("SharedMLP", "only one of features and source was given; expected both")
        if (index is None) != (dim_size is None):
            raise refusal("SharedMLP", "only one of index and dim_size was given; expected both")
        planned = stages.plan(self)
        if features is not None and source is not None:
            planned, input = stages.join_features(planned, features, source, input)
        groups: dict[str, Any] = {} if index is None else {"index": index, "dim_size": dim_size}
        out, is_pooled = stages.run(planned, input, shared_mlp_layer, _is_matrix, groups)
        return out if is_pooled or not groups else shared_mlp_layer(out, **groups)[0]
