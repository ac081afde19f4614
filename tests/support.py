"""What the tests of all families share."""

import contextlib
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch

import sureops

ROOT = Path(__file__).parents[1]
FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]


def transposed(tensor):
    order = list(reversed(range(tensor.dim())))
    return tensor.permute(order).contiguous().permute(order)


def sliced(tensor):
    """A view into the middle of a larger tensor, with a gap after each element."""
    larger = tensor.new_full([size + 1 for size in tensor.shape] + [2], 77)
    return larger[(*[slice(1, None)] * tensor.dim(), 1)].copy_(tensor)


# Each gives a new tensor with the same values.
LAYOUTS = {
    "contiguous": lambda tensor: tensor.clone(memory_format=torch.contiguous_format),
    "transposed": lambda tensor: transposed(tensor.clone()),
    "sliced": sliced,
}


def spoiled(tensor, position, value):
    """A copy with `value` at `position`."""
    tensor = tensor.clone()
    tensor[position] = value
    return tensor


def reseed(seed):
    """Without a GPU, torch.manual_seed formats a traceback, which outlasts most tests."""
    (torch if torch.cuda.is_available() else torch.default_generator).manual_seed(seed)


def seeded(function, *args, **kwargs):
    """Call `function` with the same random numbers each time."""
    reseed(5)
    return function(*args, **kwargs)


def compiled(function, **options):
    """torch.compile, which fails if it looks into sys.modules: it would wrap every entry."""

    def keep_all(guards):
        assert not [guard.name for guard in guards if ".modules" in guard.name]
        return [True] * len(guards)

    torch.compiler.reset()
    return torch.compile(
        function, backend="aot_eager", options={"guard_filter_fn": keep_all}, **options
    )


@contextlib.contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def assert_same_bits_for_any_threads(call):
    with threads(1):
        expected = call()
    for count in (2, 5):
        with threads(count):
            torch.testing.assert_close(call(), expected, rtol=0, atol=0, equal_nan=True)


@contextlib.contextmanager
def refused(*words):
    """The block raises InputError, with each of `words` in the message."""
    with pytest.raises(sureops.InputError) as caught:
        yield
    for word in words:
        assert re.search(rf"(?<![\w.]){re.escape(str(word))}(?!\w)", str(caught.value)), (
            f"{word!r} is not in: {caught.value}"
        )


def run_python(code, *, env=None, timeout=120):
    """Run `code` in a new interpreter, and return what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    result = subprocess.run(
        command, capture_output=True, text=True, env=env, timeout=timeout, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def real_data(name):
    """Load a file of the optional data, or skip the test where it is absent."""
    folder = os.environ.get("SUREOPS_DATA")
    if not folder or not Path(folder, name).exists():
        pytest.skip(f"needs $SUREOPS_DATA/{name}; see docs/testing.md")
    return np.load(Path(folder, name))


def result_and_gradients(function, *tensors, **options):
    """The result, then the gradient of a fixed, uneven sum of it for each of `tensors`."""
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    result = function(*leaves, **options)
    seed = (torch.arange(result.numel()) * 7 % 11 - 5).view(result.shape).to(result) / 4
    return [result.detach(), *torch.autograd.grad(result, leaves, seed)]
