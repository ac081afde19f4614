"""A call at some size, and the ways to check it without paying for a whole reference."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

_PIECE = 1 << 22  # Elements compared at once, as whole differences would take gigabytes.


def sample(size: int, count: int = 200) -> Tensor:
    """Return ascending positions, with both ends, where a wrong offset shows first."""
    chosen: Tensor = torch.cat(
        [torch.tensor([0, size - 1]), torch.randint(size, (count,))]
    ).unique()
    return chosen


def longer(side: int, scale: int) -> int:
    """Return the side of a square that has `scale` times the area."""
    return round(side * math.sqrt(scale))


def assert_greedy(
    kept: Tensor, scores: Tensor, overlaps: Callable[[Tensor, Tensor], Tensor], threshold: float
) -> None:
    """A box stays unless a better one that stayed overlaps it. `overlaps` takes two indices."""
    rows = torch.cat([sample(len(scores)), kept[sample(len(kept), 50)]])
    worst = (overlaps(rows, kept) * (scores[kept] > scores[rows, None])).amax(1)
    is_clear = (worst - threshold).abs() > 1e-4
    assert torch.equal(torch.isin(rows, kept)[is_clear], (worst < threshold)[is_clear])


def _assert_close(ours: Tensor, theirs: Tensor, what: str) -> None:
    assert ours.shape == theirs.shape, f"{what} has shape {ours.shape}, not {theirs.shape}"
    largest = max(float(theirs.max()), -float(theirs.min()))
    assert largest > 0, f"the sample leaves {what} all zero"
    for a, b in zip(ours.flatten().split(_PIECE), theirs.flatten().split(_PIECE), strict=True):
        error = float((a - b).abs().max())
        assert error <= 2e-4 * largest, f"{what} is off by {error:.3g} in {largest:.3g}"


def _dot(a: Tensor, b: Tensor) -> float:
    pieces = zip(a.flatten().split(_PIECE), b.flatten().split(_PIECE), strict=True)
    return sum(float(x.double() @ y.double()) for x, y in pieces)


@dataclass
class Verified:
    """A call that is timed as it is. `verify` raises if its result is wrong."""

    forward: Callable[[], Any]
    verify: Callable[[Any], None]

    def check(self) -> None:
        self.verify(self.forward())


@dataclass
class Differentiable:
    """`reference(*inputs)` is `function(*inputs)[part]`, computed in another way.

    `proportional` lists the inputs that double the result when they are doubled.
    """

    function: Callable[..., Tensor]
    inputs: Sequence[Tensor]
    reference: Callable[..., Tensor]
    part: Any = ...
    proportional: Sequence[int] = ()

    def forward(self) -> Tensor:
        return self.function(*self.inputs)

    def check(self) -> None:
        leaves = [tensor.detach().requires_grad_() for tensor in self.inputs]
        result = self.function(*leaves)
        self._check_part(leaves, result)
        if self.proportional:
            self._check_whole([leaves[i] for i in self.proportional], result)

    def _check_part(self, leaves: list[Tensor], result: Tensor) -> None:
        found, expected = result[self.part], self.reference(*leaves)
        _assert_close(found.detach(), expected.detach(), "the result")
        seed = torch.randn_like(found)
        ours = torch.autograd.grad(found, leaves, seed, retain_graph=True)
        theirs = torch.autograd.grad(expected, leaves, seed.to(expected))
        for i, (a, b) in enumerate(zip(ours, theirs, strict=True)):
            _assert_close(a, b, f"the gradient of input {i}")

    @staticmethod
    def _check_whole(leaves: list[Tensor], result: Tensor) -> None:
        """By Euler's theorem, <seed, result> = <gradient, input>. Every element takes part."""
        seed, values = torch.randn_like(result), result.detach()
        total, spread = _dot(seed, values), _dot(values, values) ** 0.5
        for leaf, gradient in zip(leaves, torch.autograd.grad(result, leaves, seed), strict=True):
            other = _dot(gradient, leaf.detach())
            assert abs(other - total) <= 5e-5 * spread, f"the sums {total} and {other} differ"


@dataclass
class Trial:
    """`prepare(1)` is the usual size, which `name` states, and `prepare(10)` ten times the work."""

    family: str
    name: str
    prepare: Callable[[int], Verified | Differentiable]
