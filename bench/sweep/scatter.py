"""Scatter, segment and gather over shapes, axes, dtypes and index patterns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Contest, Workload, close, peer, timed

_TORCH_NAMES = {"sum": "sum", "mul": "prod", "mean": "mean", "max": "amax"}


@dataclass(frozen=True)
class Case:
    """`pattern` is "random", "sorted" or "skewed". With `each`, every element has its own index."""

    shape: tuple[int, ...]
    slots: int
    dim: int = 0
    pattern: str = "random"
    each: bool = False
    dtype: torch.dtype = torch.float32
    out: bool = False
    backward: bool = False

    def __str__(self) -> str:
        notes = {
            f"{' x '.join(f'{size:,}' for size in self.shape)} into {self.slots:,}": True,
            f"dim {self.dim}": self.dim != 0,
            self.pattern: self.pattern != "random",
            "an index each": self.each,
            str(self.dtype).removeprefix("torch."): self.dtype != torch.float32,
            "out given": self.out,
            "with backward": self.backward,
        }
        return ", ".join(note for note, applies in notes.items() if applies)

    @property
    def reduced_shape(self) -> tuple[int, ...]:
        return *self.shape[: self.dim], self.slots, *self.shape[self.dim + 1 :]

    def values(self, shape: tuple[int, ...]) -> Tensor:
        """Return numbers near 1, whose products stay finite."""
        if self.dtype.is_floating_point:
            return (1 + 0.01 * torch.randn(shape)).to(self.dtype)
        return torch.randint(100, shape, dtype=self.dtype)

    def index(self) -> Tensor:
        index = torch.randint(self.slots, self.shape if self.each else (self.shape[self.dim],))
        if self.pattern == "skewed":  # Half is padding.
            index[torch.rand(index.shape) < 0.5] = 0
        return index.sort(self.dim * self.each).values if self.pattern == "sorted" else index

    def spread(self, index: Tensor) -> Tensor:
        later = [1] * (len(self.shape) - self.dim - 1)
        return index if self.each else index.view(-1, *later).expand(self.shape)

    def segment_index(self, form: str) -> Tensor:
        index = replace(self, pattern="sorted").index()
        if form == "csr":
            bounds = torch.arange(self.slots + 1).expand(*index.shape[:-1], -1)
            index = torch.searchsorted(index, bounds.contiguous())
        return index.expand(*self.shape[: self.dim], -1)


def _loosely(ours: Any, theirs: Any) -> None:
    """Rivals round a sum at every step."""
    torch.testing.assert_close(ours, theirs, rtol=0.1, atol=0.1)


def _contest(case: Case, src: Tensor, functions: dict[str, Any]) -> Contest:
    """Each function takes (src, out=...), and has an `out` of its own."""

    def bind(function: Callable[..., Any]) -> Callable[[], Any]:
        out = torch.ones(case.reduced_shape, dtype=case.dtype) if case.out else None

        def call(src: Tensor) -> Tensor:
            result = function(src, out=out)
            return result[0] if isinstance(result, tuple) else result  # type: ignore[no-any-return]

        return timed(case.backward, call, src)

    calls = {name: bind(function) for name, function in functions.items() if function}
    return Contest(calls.pop("sureops"), {**calls}, _loosely if src.element_size() == 2 else close)


def _both(name: str, *args: Any, **options: Any) -> dict[str, Any]:
    """Return our function and torch_scatter's of this name, with all but `src` and `out` bound."""

    def bind(function: Callable[..., Any]) -> Callable[..., Any]:
        if "softmax" in name:
            return lambda src, out: function(src, *args, **options)
        return lambda src, out: function(src, *args, out=out, **options)

    modules = {"sureops": ops, "torch_scatter": peer("torch_scatter")}
    return {key: bind(getattr(module, name)) for key, module in modules.items() if module}


def scatter(reduce: str, case: Case) -> Contest:
    """The reduction "max" gives values alone, and "argmax" their positions too."""
    index, dim = case.index(), case.dim
    spread = case.spread(index)
    if reduce == "max":
        functions = _both("scatter", index, dim, dim_size=case.slots, reduce="max")
    else:
        functions = _both(f"scatter_{reduce.removeprefix('arg')}", index, dim, dim_size=case.slots)

    def start(out: Tensor | None) -> Tensor:
        if out is not None:
            return out
        return torch.full(case.reduced_shape, int(reduce == "mul"), dtype=case.dtype)

    differs = (reduce == "mean" and case.out) or (reduce == "max" and case.backward)  # On ties.
    if reduce in _TORCH_NAMES and not differs:
        keeps = case.out or reduce in ("sum", "mul")
        functions["scatter_reduce_"] = lambda src, out: start(out).scatter_reduce_(
            dim, spread, src, _TORCH_NAMES[reduce], include_self=keeps
        )
    if reduce == "sum" and not case.each:
        functions["index_add_"] = lambda src, out: start(out).index_add_(dim, index, src)
    return _contest(case, case.values(case.shape), functions)


def segment(reduce: str, form: str, case: Case) -> Contest:
    options = {"dim_size": case.slots} if form == "coo" else {}
    functions = _both(f"segment_{reduce}_{form}", case.segment_index(form), **options)
    return _contest(case, case.values(case.shape), functions)


def gather(form: str, case: Case) -> Contest:
    index = case.index() if form == "any" else case.segment_index(form)
    if form == "any":  # torch_scatter needs a sorted index.
        ours = index if case.each else index.expand(*case.shape[: case.dim], -1)
        spread = case.spread(index)
        functions = {
            "sureops": lambda src, out: ops.gather_coo(src, ours, out),
            "torch.gather": lambda src, out: torch.gather(src, case.dim, spread, out=out),
        }
        if not case.each:
            functions["index_select"] = lambda src, out: torch.index_select(
                src, case.dim, index, out=out
            )
    else:
        functions = _both(f"gather_{form}", index)
    return _contest(case, case.values(case.reduced_shape), functions)


_LARGE_OUT = [
    Case((1000,), 4_000_000, out=True),
    Case((100_000,), 4_000_000, out=True),
    Case((20_000,), 4_000_000, pattern="skewed", out=True),
    Case((1000, 32), 200_000, out=True),
    Case((1000, 32), 200_000, dtype=torch.bfloat16, out=True),
    Case((1000, 32), 100_000, each=True, out=True),
    Case((32, 1000), 100_000, dim=1, out=True),
    Case((20_000, 32), 50_000, out=True),
    Case((1000,), 1_000_000),
    Case((1000, 32), 50_000),
]
_SHORT_ROWS = [
    Case((100_000, 4), 3, dim=1, each=True),
    Case((100_000, 4), 3, dim=1),
    Case((20_000, 24), 2, dim=1, each=True),
    Case((30_000, 4, 3), 3, dim=1),
    Case((4, 100_000), 3, each=True),
    Case((5000, 5), 200, dim=1, each=True),
]
_OTHERS = [
    Case((500_000,), 250_000),
    Case((500_000,), 250_000, pattern="skewed"),
    Case((500_000,), 100),
    Case((500_000,), 100_000, dtype=torch.int64),
    Case((200_000, 2), 100_000, pattern="sorted"),
    Case((100_000, 8), 50_000),
    Case((20_000, 32), 10_000),
    Case((20_000, 32), 1000, each=True),
    Case((32, 20_000), 1000, dim=1),
    Case((16, 1000, 32), 100, dim=1),
    Case((1024, 1024), 32, pattern="sorted"),
    Case((200_000,), 10_000, dtype=torch.float16),
]
_SEGMENTS = [
    Case((400_000,), 200_000),
    Case((400_000,), 1000),
    Case((100_000, 3), 50_000),
    Case((20_000, 32), 5000),
    Case((100_000, 4), 2, dim=1, each=True),
    Case((30_000, 4, 3), 2, dim=1),
    Case((1000,), 500_000),
]
_BACKWARD = [replace(case, backward=True) for case in (*_SHORT_ROWS[:2], *_OTHERS[:1], _OTHERS[6])]
_GATHERS = [
    case
    for case in (*_SHORT_ROWS, *_OTHERS, *_BACKWARD, *_LARGE_OUT[-2:])
    if not case.each or case.dim == len(case.shape) - 1
]


def _applies(reduce: str, case: Case) -> bool:
    if reduce in ("softmax", "std", "logsumexp"):
        differs = reduce == "std" and case.backward  # torch_scatter gives NaN for a deviation of 0.
        return not (case.out or differs) and case.dtype == torch.float32
    return reduce != "mul" or not (case.backward or case.pattern == "skewed")


WORKLOADS = [
    *[
        Workload(f"scatter {reduce}, {case}", partial(scatter, reduce, case))
        for reduce in ("sum", "mean", "mul", "max", "argmax", "softmax", "std")
        for case in (*_LARGE_OUT, *_SHORT_ROWS, *_OTHERS, *_BACKWARD)
        if _applies(reduce, case)
    ],
    *[
        Workload(f"segment_{reduce}_{form}, {case}", partial(segment, reduce, form, case))
        for reduce in ("sum", "max")
        for form in ("coo", "csr")
        for case in (*_SEGMENTS, *([_LARGE_OUT[0], _LARGE_OUT[3]] if form == "coo" else []))
    ],
    *[
        Workload(f"gather_{form}, {case}".replace(" into ", " of "), partial(gather, form, case))
        for form in ("coo", "csr")
        for case in _SEGMENTS
    ],
    *[
        Workload(
            f"gather in any order, {case}".replace(" into ", " of "), partial(gather, "any", case)
        )
        for case in _GATHERS
    ],
]
