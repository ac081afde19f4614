"""Grouping and its kin, beside PyTorch's indexing, at the sizes of Point Transformer."""

import functools
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

import sureops.torch as ops
from bench.harness import Contest, Workload, close_in_16_bits, with_backward
from sureops.compat.stand_ins import pointops

Take = Callable[[Tensor, Tensor], Tensor]


def select_rows(table: Tensor, index: Tensor) -> Tensor:
    return table.index_select(0, index.flatten()).view(*index.shape, *table.shape[1:])


_TAKES: dict[str, Take] = {
    "indexing": lambda table, index: table[index],
    "index_select": select_rows,
}


@functools.cache
def _scene(points: int, queries: int, k: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Points on a wavy floor, in no order, and the neighbours of queries among them."""
    generator = torch.Generator(torch.empty(0).device).manual_seed(0)
    cloud = torch.rand(max(points, queries), 3, generator=generator)
    cloud[:, 2] = 0.1 * torch.sin(9 * cloud[:, 0])
    index, distances = ops.knn_padded(cloud[:points], cloud[:queries], k)
    return cloud[:points], cloud[:queries], index, distances


def _close(ours: tuple[Tensor, ...], theirs: tuple[Tensor, ...]) -> None:
    """In pieces, as whole differences would take gigabytes."""
    for a, b in zip(ours, theirs, strict=True):
        assert a.shape == b.shape
        for x, y in zip(a.split(1024), b.split(1024), strict=True):
            assert (x - y).abs().max() <= 1e-3 * (1 + y.abs().max())


def _contest(
    ours: Callable[..., Tensor],
    plain: Callable[..., Tensor],
    *inputs: Tensor,
    **others: Callable[..., Tensor],
) -> Contest:
    functions = {name: partial(plain, take) for name, take in _TAKES.items()} | others
    return Contest(
        with_backward(ours, *inputs),
        {name: with_backward(function, *inputs) for name, function in functions.items()},
        close_in_16_bits if inputs[0].element_size() == 2 else _close,
    )


def grouping(
    n: int, c: int, k: int = 16, xyz: bool = True, dtype: torch.dtype = torch.float32, step: int = 1
) -> Contest:
    points, _, index, _ = _scene(n, n, k)

    def plain(take: Take, features: Tensor) -> Tensor:
        grouped = take(features, index)
        return torch.cat([take(points, index) - points[:, None], grouped], -1) if xyz else grouped

    ours = partial(ops.grouping, index=index, points=points if xyz else None)
    return _contest(ours, plain, torch.randn(n, c * step).to(dtype)[:, ::step])


def interpolation(n: int, m: int, c: int) -> Contest:
    _, _, index, distances = _scene(n, m, 3)

    def weights() -> Tensor:
        inverse = (distances + 1e-8).reciprocal()
        return inverse / inverse.sum(1, keepdim=True)

    return _contest(
        partial(ops.interpolation, index=index, distances=distances),
        lambda take, features: (take(features, index) * weights()[..., None]).sum(1),
        torch.randn(n, c),
        embedding_bag=lambda features: embedding_bag(
            index, features, mode="sum", per_sample_weights=weights()
        ),
    )


def subtraction(n: int, c: int) -> Contest:
    index = _scene(n, n, 16)[2]
    return _contest(
        partial(ops.subtraction, index=index),
        lambda take, centers, features: centers[:, None] - take(features, index),
        *torch.randn(2, n, c),
    )


def aggregation(n: int, c: int) -> Contest:
    index, w = _scene(n, n, 16)[2], c // 8

    def plain(take: Take, features: Tensor, position: Tensor, weight: Tensor) -> Tensor:
        values = (take(features, index) + position).view(n, 16, 8, w)
        return (values * weight[:, :, None]).sum(1).view(n, c)

    inputs = torch.randn(n, c), torch.randn(n, 16, c), torch.randn(n, 16, w)
    return _contest(partial(ops.aggregation, index=index), plain, *inputs)


def attention(n: int, heads: int, c: int) -> Contest:
    target, source = torch.arange(n).repeat_interleave(16), _scene(n, n, 16)[2].flatten()

    def ours(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        scores = ops.attention_relation(query, key, target, source)
        fused: Tensor = ops.attention_fusion(scores, value, target, source)
        return fused

    def plain(take: Take, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        scores = (take(query, target) * take(key, source)).sum(-1, keepdim=True)
        return torch.zeros_like(value).index_add(0, target, scores * take(value, source))

    return _contest(ours, plain, *torch.randn(3, n, heads, c))


def _twins(search: str) -> Contest:
    """The stand-in against the native spelling, on three rooms."""
    points, ptr = _scene(300_000, 300_000, 16)[0], torch.arange(4) * 100_000
    offset = ptr[1:].int()
    if search == "knn_query":
        ours = partial(pointops.knn_query, 16, points, offset)
        native = partial(ops.knn_padded, points, points, 16, ptr, ptr)
        return Contest(ours, {"knn_padded": native}, _same)
    return Contest(
        partial(pointops.farthest_point_sampling, points, offset, offset // 4),
        {"fps_by_count": partial(ops.fps_by_count, points, 25_000, ptr, random_start=False)},
        _same,
    )


_same = partial(torch.testing.assert_close, rtol=0, atol=0, check_dtype=False)
_V2_LEVELS = [(300_000, 48), (49_336, 96), (7_958, 192), (1_184, 384), (160, 512)]
_V1_STEPS = [(75_000, 300_000, 32), (18_750, 75_000, 64), (4_686, 18_750, 128), (1_170, 4_686, 256)]
WORKLOADS = [
    *[
        Workload(f"grouping with xyz and backward, {n:,} x 16 x {c}", partial(grouping, n, c), 3)
        for n, c in _V2_LEVELS
    ],
    *[
        Workload(
            f"interpolation with backward, {n:,} x {c} to {m:,}", partial(interpolation, n, m, c), 3
        )
        for n, m, c in _V1_STEPS
    ],
    *[
        Workload(
            f"grouping with backward, 50,000 x 16, {label}", partial(grouping, 50_000, **options)
        )
        for label, options in dict[str, dict[str, Any]](
            {
                "32 channels, no xyz": {"c": 32, "xyz": False},
                "1 channel, no xyz": {"c": 1, "xyz": False},
                "3 channels": {"c": 3},
                "float64": {"c": 32, "xyz": False, "dtype": torch.float64},
                "bfloat16": {"c": 32, "xyz": False, "dtype": torch.bfloat16},
                "every other column": {"c": 32, "step": 2},
            }
        ).items()
    ],
    *[
        Workload(f"pointops.{search}, 300,000 points", partial(_twins, search), 0.9)
        for search in ("knn_query", "farthest_point_sampling")
    ],
    Workload("interpolation with backward, 3 channels", partial(interpolation, 25_000, 100_000, 3)),
    Workload("subtraction with backward, 18,750 x 16 x 64", partial(subtraction, 18_750, 64)),
    Workload("aggregation with backward, 18,750 x 16 x 32", partial(aggregation, 18_750, 32)),
    Workload("aggregation with backward, 4,686 x 16 x 256", partial(aggregation, 4_686, 256)),
    Workload("attention steps with backward, 6 heads of 8", partial(attention, 20_000, 6, 8)),
    Workload("attention steps with backward, 4 heads of 32", partial(attention, 10_000, 4, 32)),
]
