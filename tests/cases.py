"""Seeded calls of every public function, which feed the tests that span all families.

Each family has a tests/FAMILY/cases.py, with three tables:

    CASES         A Case or more for each public function.
    LONG_CALLS    For each C operator, a function that returns, by name, the arguments of a call
                  that would take many seconds. Tensors that it leaves out are None, numbers are 0,
                  and every result is asked for.
    ABSURD_CALLS  A call past each limit of docs/limits.md, by a pattern for its message.

Neither those files nor this one import PyTorch, so that the stress tests' children start quickly.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np

import sureops

FAMILIES = sorted(path.name for path in (Path(__file__).parents[1] / "src" / "ops").iterdir())
SMALL = 24
K, M, G, HUGE = 2**10, 2**20, 2**30, 2**40


class Draw:
    """Makes a case's arrays. They are float32 or int64, and the tests convert them."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def real(self, *shape):
        """In [0, 1)."""
        return self.rng.random(shape, np.float32)

    def normal(self, *shape):
        return self.rng.standard_normal(shape, np.float32)

    def index(self, bound, *shape):
        return self.rng.integers(max(bound, 1), size=shape)

    def padded(self, bound, *shape):
        """An index in which -1 stands for no row."""
        return self.rng.integers(-1, bound, size=shape)

    def order(self, count):
        return self.rng.permutation(count)

    def ptr(self, count, parts=3, least=0):
        """The boundaries of `parts` runs of at least `least` rows, which add up to `count`."""
        cuts = np.sort(self.index(count - parts * least + 1, parts - 1))
        return np.concatenate([[0], cuts + least * np.arange(1, parts), [count]])

    def cloud_pairs(self, n, m, lengths=False):
        """Two dense batches of three clouds, none of them empty."""
        pairs = {"x": self.real(3, n + 1, 3), "y": self.real(3, m + 1, 3)}
        if lengths:
            pairs |= {"lengths_x": self.index(n, 3) + 1, "lengths_y": self.index(m, 3) + 1}
        return pairs

    def batch(self, count, parts=3, least=0):
        """The same as ptr(), as the run of each row."""
        return np.repeat(np.arange(parts), np.diff(self.ptr(count, parts, least)))


@dataclass(frozen=True)
class Case:
    """A valid call of `sureops.NAME`, and of `sureops.torch.NAME`."""

    name: str
    # Takes a Draw and a size n from 0 up, and returns the arguments by name. The work is about
    # proportional to n. Shapes, and arguments that are not arrays, depend on nothing but n.
    make: Callable[[Draw, int], dict]
    # Tells the cases of one function apart.
    variant: str = ""
    # The arguments that get a gradient. No other does.
    differentiable: tuple[str, ...] = ()
    # The backward pass can itself be differentiated.
    twice_differentiable: bool = False
    # The arguments whose values are positions in another array, or in the result.
    indices: tuple[str, ...] = ()
    # The arguments that cut rows into runs, and so never decrease: `ptr` and `batch` vectors.
    boundaries: tuple[str, ...] = ()
    # The arguments that are written in place.
    written: tuple[str, ...] = ()
    # It draws from PyTorch's generator, or from the NumPy form's `rng`.
    random: bool = False
    # The shape of a result depends on the values in an array.
    dynamic_shape: bool = False
    # It runs no kernel on the device of its arguments.
    host_only: bool = False
    # Whether torch.jit.script takes the function.
    scriptable: bool = True
    # Whether torch.compile and torch.export take the call as one graph.
    traceable: bool = True
    # It differs from another case by little more than a constant, so the slowest tests skip it.
    minor: bool = False
    # Further arguments, which only the PyTorch form has.
    torch_options: dict = field(default_factory=dict)
    # Filled in from the folder.
    family: str = ""

    def __str__(self):
        return "-".join(filter(None, [self.family, self.name, self.variant]))

    def arrays(self, n=SMALL, seed=0):
        return self.make(Draw(seed), n)

    def call_numpy(self, arguments, seed=0):
        return getattr(sureops, self.name)(**arguments, **({"rng": seed} if self.random else {}))


def tables(family):
    return import_module(f"tests.{family}.cases")


@cache
def all_cases():
    return [replace(case, family=family) for family in FAMILIES for case in tables(family).CASES]


def map_arrays(change, value, kind=np.ndarray):
    """Apply `change` to each array in the arguments or results of a call."""
    if isinstance(value, dict):
        return {name: map_arrays(change, item, kind) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_arrays(change, item, kind) for item in value)
    return change(value) if isinstance(value, kind) else value


def repeated(value, *shape, dtype=None):
    """An array of any size that takes no memory. Floats are float32 by default."""
    value = np.asarray(value)
    return np.broadcast_to(value.astype(dtype or ("f4" if value.dtype == float else "i8")), shape)


def ones(*shape):
    return repeated(1.0, *shape)


def zeros(*shape):
    """Integers, for an index."""
    return repeated(0, *shape)


def uniform(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


def tangled(*shape):
    """Random values in little memory, since all rows overlap."""
    return np.lib.stride_tricks.as_strided(uniform(sum(shape)), shape, [4] * len(shape))
