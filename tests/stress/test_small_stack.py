"""Every case and its gradients run on a thread with a stack of 64 kB."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cases import SMALL, all_cases
from tests.stress.child import capped

pytestmark = pytest.mark.cpu_only


@capped(seconds=120, gigabytes=6)
def test_every_case_runs_on_a_small_stack():
    import torch

    from tests.torch_cases import differentiate_fully, tensors

    def run(case):
        print(case, file=sys.stderr)  # The last line names the culprit.
        case.call_numpy(case.arrays())
        for n, dtype in (SMALL, torch.float16), (SMALL, torch.float64), (2000, torch.float32):
            differentiate_fully(case, tensors(case, n, dtype=dtype))

    # PyTorch's first backward pass imports modules, which takes more stack than any call.
    torch.ones(1, requires_grad=True).backward(torch.ones(1))
    threading.stack_size(max(64 << 10, os.sysconf("SC_THREAD_STACK_MIN")))
    with ThreadPoolExecutor(1) as pool:
        list(pool.map(run, all_cases()))
