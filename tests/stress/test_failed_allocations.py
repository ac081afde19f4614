"""Whichever allocator fails, the error is one class."""

import contextlib
import pickle
import resource
from pathlib import Path

import numpy as np
import pytest

import sureops
from tests.stress.child import capped

pytestmark = pytest.mark.any_isa


@contextlib.contextmanager
def short_of_memory(words):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (30 << 20), limits[1]))
    try:
        with pytest.raises(sureops.AllocationError, match=words):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def test_the_error_is_both_kinds():
    error = pickle.loads(pickle.dumps(sureops.AllocationError("none left")))
    assert isinstance(error, MemoryError)
    assert isinstance(error, RuntimeError)


@capped(gigabytes=6)
def test_a_result_scratch_memory_and_a_copy():
    import torch

    import sureops.torch

    one, zero = np.ones(1, np.float32), np.zeros(1, np.int64)
    points = np.zeros((10**7, 3), np.float32)
    unaligned = np.zeros(10**8 + 1, np.uint8)[1:].view(np.float32)
    for ops, convert in (sureops, np.asarray), (sureops.torch, torch.from_numpy):
        with short_of_memory("scatter_sum: could not allocate 400 MB for out"):
            ops.scatter_sum(convert(one), convert(zero), dim_size=10**8)
        with short_of_memory("fps: could not allocate .* for working memory"):
            ops.fps(convert(points), ratio=1e-6, random_start=False)
        with short_of_memory("scatter_sum: "):
            ops.scatter_sum(convert(unaligned), convert(zero))
        assert ops.scatter_sum(convert(one), convert(zero)).tolist() == [1]
