"""Runs one seeded call through an old package and through sureops, and says how they differ."""

import collections
import dataclasses
import inspect
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
HALVES = FLOATS[:2]
TOLERANCES = {torch.float16: 2e-2, torch.bfloat16: 1e-1, torch.float32: 1e-4, torch.float64: 1e-9}
MIGRATION = (Path(__file__).parents[2] / "docs/migration.md").read_text()


class Draw(random.Random):
    """Makes arguments. The same seed makes them again, with the same layouts."""

    unaligned = False  # Otherwise a dense tensor takes its place.

    def chance(self, probability):
        return self.random() < probability

    def size(self, greatest):
        return 0 if self.chance(0.06) else self.randint(1, greatest)

    def _filled(self, shape, value, dtype):
        return torch.tensor([value() for _ in range(int(np.prod(shape)))], dtype=dtype).view(shape)

    def whole(self, shape, low, high):
        """From `low` to `high`, both included."""
        return self._filled(shape, lambda: self.randint(low, high), torch.int64)

    def real(self, shape, low=-1.0, high=1.0):
        return self._filled(shape, lambda: self.uniform(low, high), torch.float64)

    def spoiled(self, values, specials=("nan", "inf", "-inf")):
        """`values` with some NaNs or infinities, if its dtype has them."""
        if values.is_floating_point():
            special = float(self.choice(specials))
            return values.masked_fill(self.real(values.shape) > 0.5, special)
        return values

    def integer(self, value):
        """`value` in one of the types that programs count with."""
        return self.choice([int, int, int, np.int64, np.int32, torch.tensor])(value)

    def number(self, value):
        return self.choice([float, float, np.float32, np.float64, torch.tensor])(value)

    def flag(self):
        return self.choice([bool, bool, bool, int, np.bool_])(self.chance(0.5))

    def layout(self, values):
        """The same values, often somewhere awkward."""
        kind = self.choice(["dense"] * 4 + ["transposed", "strided", "offset", "unaligned"])
        if values.numel() == 0 or values.dim() == 0 or kind == "dense":
            return values.clone()
        if kind == "unaligned" and not self.unaligned:
            return values.clone()
        if kind == "transposed":
            return values.transpose(0, -1).contiguous().transpose(0, -1)
        if kind == "strided":
            return torch.stack([values, values], -1)[..., 1]
        if kind == "offset":
            return torch.cat([values, values])[len(values) :]
        memory = bytearray(values.numel() * values.element_size() + 1)
        flat = torch.frombuffer(memory, dtype=values.dtype, offset=1)
        return flat.view(values.shape).copy_(values)


@dataclasses.dataclass(frozen=True)
class Difference:
    """A deliberate one. It excuses only its `aspects`, and only for calls that it `applies` to.

    An aspect is "refusal", "result", "arg" (a second result), "out" or "gradient".
    """

    listed_as: str  # Words of its row in docs/migration.md.
    reason: str
    aspects: str
    applies: Callable


@dataclasses.dataclass
class Comparison:
    name: str
    old: Callable
    new: Callable
    arguments: Callable  # From a Draw to arguments by name.
    differentiable: tuple = ()
    canonical: Callable = lambda result, call: result  # Removes what no package promises.


class Call(dict):
    """Arguments by name, as attributes. One that was not passed is None."""

    __getattr__ = dict.get


def _outcome(function, comparison, seed):
    draw = Draw(f"{comparison.name} {seed}")
    draw.unaligned = function is comparison.new  # The old code's behaviour would be undefined.
    named = comparison.arguments(draw)
    call = Call(named, name=comparison.name)
    leaves = [named.get(name) for name in comparison.differentiable]
    leaves = [leaf for leaf in leaves if leaf is not None and leaf.is_floating_point()]
    leaves = [leaf.requires_grad_() for leaf in leaves] if draw.chance(0.6) else []

    # The old signature decides what each position means.
    args, kwargs = [], dict(named)
    if inspect.isfunction(comparison.old):
        order = list(inspect.signature(comparison.old).parameters.values())
        last = max(i for i, parameter in enumerate(order) if parameter.name in named)
        for parameter in order[: draw.randint(0, last + 1)]:
            args.append(kwargs.pop(parameter.name, parameter.default))
    else:
        args, kwargs = list(named.values()), {}

    torch.manual_seed(seed)
    try:
        results = function(*args, **kwargs)
    except Exception as error:
        return {"refusal": error}
    results = results if isinstance(results, tuple) else (results,)
    canonical = comparison.canonical(results[0].detach(), call)
    outcome = dict(zip(("result", "arg"), (canonical, *results[1:]), strict=False))
    if call.out is not None:
        outcome["out"] = call.out.detach()
    if leaves and results[0].requires_grad:
        weights = draw.whole(results[0].shape, 1, 3).to(results[0].dtype)
        try:
            gradients = torch.autograd.grad(results[0], leaves, weights, materialize_grads=True)
            outcome["gradient"] = torch.cat([gradient.flatten() for gradient in gradients])
        except RuntimeError:
            pass  # Counts as a difference only if the old package has a gradient.
    return outcome


def _same(old, new, comparison, call):
    if new is None or (old.shape, old.dtype) != (new.shape, new.dtype):
        return False
    if old.dtype not in TOLERANCES:
        return torch.equal(old, new)
    tensors = [call[name] for name in comparison.differentiable if name in call]
    tolerance = max(TOLERANCES.get(tensor.dtype, 0) for tensor in (old, *tensors))
    return torch.allclose(old.double(), new.double(), tolerance, tolerance, equal_nan=True)


def _describe(comparison, seed, call, aspect, old, new):
    lines = [f"{comparison.name}, seed {seed}, differs in its {aspect}"]
    lines += [f"  {name} = {value!r}" for name, value in call.items() if name != "name"]
    return "\n".join([*lines, f"  old: {old.get(aspect)!r}", f"  new: {new.get(aspect)!r}"])


@dataclasses.dataclass
class Findings:
    unexplained: list = dataclasses.field(default_factory=list)
    seen: set = dataclasses.field(default_factory=set)
    agreed: collections.Counter = dataclasses.field(default_factory=collections.Counter)


def compare(comparison, differences, trials):
    findings = Findings()
    for seed in range(trials):
        old = _outcome(comparison.old, comparison, seed)
        if "refusal" in old:
            continue
        new = _outcome(comparison.new, comparison, seed)
        aspects = ["refusal"] if "refusal" in new else list(old)
        call = Call(comparison.arguments(Draw(f"{comparison.name} {seed}")), name=comparison.name)
        for aspect in aspects:
            if aspect != "refusal" and _same(old[aspect], new.get(aspect), comparison, call):
                findings.agreed[aspect] += 1
                continue
            excuses = [d for d in differences if aspect in d.aspects.split() and d.applies(call)]
            if not excuses:
                findings.unexplained.append(_describe(comparison, seed, call, aspect, old, new))
            elif len(excuses) == 1:  # Only then is it proof of that difference.
                findings.seen.add(excuses[0])
    return findings


class Suite:
    """The tests of one old package. A subclass gives these three."""

    comparisons: Sequence
    differences: list
    trials: int

    @classmethod
    def findings(cls, comparison):
        if not hasattr(comparison, "findings"):
            comparison.findings = compare(comparison, cls.differences, cls.trials)
        return comparison.findings

    def pytest_generate_tests(self, metafunc):
        if "comparison" in metafunc.fixturenames:
            metafunc.parametrize("comparison", self.comparisons, ids=lambda c: c.name)
        if "difference" in metafunc.fixturenames:
            metafunc.parametrize("difference", self.differences, ids=lambda d: d.listed_as)

    def test_same_outcome(self, comparison):
        findings = self.findings(comparison)
        assert not findings.unexplained, min(findings.unexplained, key=len)
        assert findings.agreed["result"] >= self.trials / 5, "too few calls were compared"
        if comparison.differentiable:
            assert findings.agreed["gradient"] >= self.trials / 20

    def test_difference_is_listed_and_still_there(self, difference):
        assert difference.listed_as in MIGRATION
        assert any(difference in self.findings(c).seen for c in self.comparisons), (
            f"it has gone, so take it off both lists. Its reason was: {difference.reason}"
        )
