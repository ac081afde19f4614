"""include/sureops/cluster.h as PyTorch operators. None has a gradient."""

from typing import Any

import torch
from torch import Tensor

from sureops._torch.devices import common_device
from sureops._torch.fakes import dynamic_size
from sureops._torch.kernels import kernels
from sureops._torch.operator import define_function

from ..backend import Random
from .matching import match_in_random_order

# Beyond this many steps, drawing their numbers in advance could not be interrupted, or refused.
_MOST_DRAWS = 1 << 28


def _grid_cluster(
    names: str, pos: Tensor, size: Tensor, start: Tensor | None, end: Tensor | None
) -> Tensor:
    if not getattr(pos, "is_cpu", True):  # C would copy the grid from any device.
        common_device(names, {"pos": pos, "size": size, "start": start, "end": end}.items())
    return kernels.grid_cluster(names, pos, size, start, end)


grid_cluster = define_function(
    _grid_cluster, lambda pos: pos.new_empty(pos.shape[:1], dtype=torch.int64), capturable=False
)


def _graclus(
    names: str,
    row: Tensor | None,
    rowptr: Tensor | None,
    col: Tensor,
    weight: Tensor | None,
    num_nodes: int | None,
    unique: Tensor | None,
) -> Tensor:
    seed = None if unique is None or unique.numel() == 0 else int(unique)
    return match_in_random_order(
        names, seed, row=row, rowptr=rowptr, col=col, weight=weight, num_nodes=num_nodes
    )


def _fake_graclus(rowptr: Tensor | None, col: Tensor, num_nodes: int | None) -> Tensor:
    nodes = num_nodes if rowptr is None else rowptr.numel() - 1
    return col.new_empty(dynamic_size() if nodes is None else nodes, dtype=torch.int64)


_match = define_function(_graclus, _fake_graclus, on_any_device=("unique",), capturable=False)


def traced_graclus(names: str, rng: Any, **graph: Any) -> Tensor:
    """The operator draws for itself, from a seed in `unique` if that has one."""
    if rng is not None:
        return _match(names, **graph, unique=Random(names, rng).seed())
    # A random input keeps a compiler from merging two calls that look alike.
    unique = torch.rand(0, device="cpu") if torch.compiler.is_compiling() else None
    return _match(names, **graph, unique=unique)


def _random_walk(
    names: str,
    row: Tensor | None,
    rowptr: Tensor | None,
    col: Tensor,
    start: Tensor,
    walk_length: int,
    p: float,
    q: float,
    sort: bool,
    num_nodes: int | None,
    draws: Tensor | None,
    seed: Tensor | None,
    with_edges: bool,
) -> list[Tensor]:
    nodes, edges = kernels.random_walk(
        *(names, row, rowptr, col, start, walk_length, p, q, sort, num_nodes, draws),
        seed=0 if seed is None else int(seed),
        edges=with_edges,
    )
    return [nodes, edges] if with_edges else [nodes]


def _fake_walk(start: Tensor, walk_length: int, with_edges: bool) -> list[Tensor]:
    nodes = start.new_empty(start.numel(), walk_length + 1, dtype=torch.int64)
    return [nodes, nodes.new_empty(start.numel(), walk_length)] if with_edges else [nodes]


# The seed is a tensor here, so that a trace draws a new one for each call.
_walk = define_function(_random_walk, _fake_walk, on_any_device=("seed",), capturable=False)


def _uniform_walk_csr(
    names: str,
    rowptr: Tensor,
    col: Tensor,
    start: Tensor,
    walk_length: int,
    draws: Tensor,
    with_edges: bool,
) -> list[Tensor]:
    return _random_walk(
        names, None, rowptr, col, start, walk_length, 1.0, 1.0, False, None, draws, None, with_edges
    )


# This form reads nothing back, so it is an operator of its own, which a CUDA graph may hold.
_uniform_walk = define_function(_uniform_walk_csr, _fake_walk)


def random_walk(names: str, *arguments: Any, edges: bool) -> tuple[Tensor, Tensor | None]:
    _, rowptr, col, start, walk_length, _, _, _, _, draws, _ = arguments
    if rowptr is not None and draws is not None:
        results = _uniform_walk(names, rowptr, col, start, walk_length, draws, edges)
    else:
        results = _walk(names, *arguments, edges)
    return results[0], results[1] if edges else None


def _neighbor_sampler(
    names: str, start: Tensor, rowptr: Tensor, count: int, fraction: float, seed: Tensor
) -> Tensor:
    device = common_device(names, {"start": start, "rowptr": rowptr}.items())
    edges: Tensor = kernels.neighbor_sampler(names, start, rowptr, count, fraction, int(seed))
    return edges if start.is_cpu else edges.to(device)


neighbor_sampler = define_function(
    _neighbor_sampler,
    lambda start: start.new_empty(dynamic_size(), dtype=torch.int64),
    on_any_device=("seed",),
)


def draws_for_steps(
    random: Random, start: Tensor, walk_length: Any, p: float, q: float
) -> Tensor | None:
    """Return a number for each step of uniform walks, as torch_cluster draws them; else None."""
    try:
        if p == 1 and q == 1 and walk_length >= 0 and start.numel() * walk_length <= _MOST_DRAWS:
            if random.may_draw_on(start):  # By step, so that neighbouring walks read together.
                shape = walk_length, start.numel()
                return torch.rand(shape, dtype=torch.float32, device=start.device).t()
            draws = random.uniform(start.numel(), walk_length, dtype=torch.float32)
            return draws if start.is_cpu else draws.to(start.device)
    except (TypeError, ValueError, RuntimeError):
        pass  # The operator will say what is wrong.
    return None
