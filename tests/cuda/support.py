"""Runs a call on the CUDA kernels, real or emulated, beside the CPU's. See docs/cuda.md."""

import contextlib
import ctypes
import os

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import sureops
import sureops.torch as ops

LIBRARY = os.environ.get("SUREOPS_CUDA_LIBRARY", "")
EMULATED = LIBRARY.endswith("libsureops_shim.so")
ON_GPU = LIBRARY.endswith("libsureops_cuda.so") and torch.cuda.is_available()

needs_shim = pytest.mark.skipif(not EMULATED, reason="runs in `make test-shim`")
needs_gpu = pytest.mark.skipif(not ON_GPU, reason="runs in `make test-gpu`")
needs_kernels = pytest.mark.skipif(not (EMULATED or ON_GPU), reason="needs a GPU or the shim")


def _controls(symbol, fields):
    fields = [(name, ctypes.c_int64) for name in fields.split()]
    layout = type(symbol, (ctypes.Structure,), {"_fields_": fields})
    return layout.in_dll(ctypes.CDLL(LIBRARY), symbol) if EMULATED else None


mirror = _controls(
    "sure_mirror_control",
    "enabled deferred deterministic on_device on_cpu launches waits allocations",
)
shim = _controls(
    "simt_control",
    "launches seed capturing unified last_stream last_device "
    "waits allocations device_waits overlapped contexts full",
)


@contextlib.contextmanager
def switched(controls, **values):
    before = {name: getattr(controls, name) for name in values}
    try:
        for name, value in values.items():
            setattr(controls, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(controls, name, value)


def _copy(tensor, device):
    """With the same strides, gaps and offset."""
    storage = tensor.new_empty(0).set_(tensor.untyped_storage()).to(device, copy=True)
    copy = storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
    return copy.detach().requires_grad_(tensor.requires_grad)


def _run(function, arguments, device):
    """Return the results, then the gradients of the arguments that require one."""
    args, kwargs = tree_map_only(torch.Tensor, lambda tensor: _copy(tensor, device), arguments)
    with torch.random.fork_rng():
        results = tree_leaves(function(*args, **kwargs))
    leaves = [x for x in tree_leaves((args, kwargs)) if getattr(x, "requires_grad", False)]
    outputs = [x for x in results if getattr(x, "requires_grad", False)]
    if outputs:
        generator = torch.Generator().manual_seed(0)
        seeds = [torch.randn(x.shape, generator=generator).to(x) for x in outputs]
        results += torch.autograd.grad(outputs, leaves, seeds, allow_unused=True)
    return tree_map_only(torch.Tensor, lambda tensor: tensor.detach().cpu(), results)


def on_cpu(function, *args, **kwargs):
    with switched(mirror, enabled=0) if EMULATED else contextlib.nullcontext():
        return _run(function, (args, kwargs), "cpu")


def on_device(function, *args, **kwargs):
    """As on_cpu(), but fails unless every operator that is called runs CUDA kernels."""
    if not EMULATED:
        assert ops.device_path("cuda") == ("cuda", "")
        return _run(function, (args, kwargs), "cuda")  # conftest.py makes a fall-back an error.
    launches, fallen_back = mirror.launches, mirror.on_cpu
    results = _run(function, (args, kwargs), "cpu")
    assert mirror.on_cpu == fallen_back, "an operator fell back on the CPU"
    assert mirror.launches > launches, "no kernel was launched"
    return results


def assert_same_as_cpu(function, *args, rtol=None, atol=None, **kwargs):
    """The kernels give the CPU's results and gradients. Pass CPU tensors."""
    actual, expected = on_device(function, *args, **kwargs), on_cpu(function, *args, **kwargs)
    torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=True)


def assert_refused_as_on_cpu(function, *args):
    messages = []
    for run in (on_cpu, on_device):
        with pytest.raises(sureops.InputError) as caught:
            run(function, *args)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


@contextlib.contextmanager
def deterministic(seed=0):
    """`seed` is that of the order of the shim's threads."""
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(not EMULATED)
    try:
        with contextlib.ExitStack() as stack:
            if EMULATED:
                stack.enter_context(switched(mirror, deterministic=1))
                stack.enter_context(switched(shim, seed=seed))
            yield
    finally:
        torch.use_deterministic_algorithms(before)


def assert_repeatable(function, *args, **kwargs):
    """With deterministic algorithms, the bits do not depend on the order in which threads run."""
    runs = []
    for seed in (1, 2):
        with deterministic(seed):
            runs.append(on_device(function, *args, **kwargs))
    torch.testing.assert_close(*runs, rtol=0, atol=0, equal_nan=True)
