"""Every case and its gradients survive another thread that keeps overwriting an input.

Results may be garbage, or errors. tests/c/test_refilled_inputs.c does this under sanitizers.
"""

import contextlib
import sys
import threading
import time

import numpy as np
import pytest

from tests.cases import all_cases, map_arrays
from tests.stress.child import capped

pytestmark = pytest.mark.any_isa

SECONDS_PER_INPUT = 0.02


def arrays_in(value):
    found = []
    map_arrays(found.append, value)
    return found


def spoilt(array, n):
    """Every third element is just out of range, far out of it, or not finite."""
    wrong = (
        [np.nan, np.inf, -3e38, 1e9] if array.dtype.kind == "f" else [-2, 9 * n, 2**40, -(2**62)]
    )
    copy = array.copy()
    part = copy.reshape(-1)[::3]
    part[:] = np.resize(wrong, part.size)
    return copy


@contextlib.contextmanager
def refilled(array, versions):
    """The pauses let some calls pass their checks, and meet the other values later."""
    done, original = threading.Event(), array.copy()

    def refill():
        pauses = np.random.default_rng(0)
        while not done.is_set():
            for version in versions:
                np.copyto(array, version)
                time.sleep(pauses.exponential(1e-4))
                np.copyto(array, original)
                time.sleep(pauses.exponential(5e-4))

    thread = threading.Thread(target=refill)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def elements(case, n):
    return sum(array.size for array in arrays_in(case.arrays(n)))


@capped(seconds=120, gigabytes=6)
def test_every_case_survives_refilled_inputs():
    import torch

    from tests.torch_cases import results_and_gradients

    def call(case, arrays):
        tensors = map_arrays(torch.from_numpy, arrays) | case.torch_options
        return results_and_gradients(case, tensors)

    torch.set_num_threads(2)
    for case in all_cases():
        if case.minor:
            continue
        # Enough for threads, and for the strategies that sort or build a tree.
        n = int(np.clip(100 * 300_000 // max(elements(case, 100), 1), 500, 10_000))
        arrays, others = case.arrays(n), case.arrays(n, seed=1)
        call(case, arrays)
        for name in arrays:
            for array, other in zip(arrays_in(arrays[name]), arrays_in(others[name]), strict=True):
                print(case, name, file=sys.stderr)  # The last line names the culprit.
                with refilled(array, [other, spoilt(array, n)]):
                    end, calls = time.monotonic() + SECONDS_PER_INPUT, 0
                    while (calls := calls + 1) <= 3 or time.monotonic() < end:
                        with contextlib.suppress(RuntimeError, IndexError):
                            call(case, arrays)
        call(case, arrays)
