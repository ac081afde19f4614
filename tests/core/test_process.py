"""Imports, threads, signals and forks."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import sureops
import sureops.torch as ops
from tests.support import refused, run_python, threads

pytestmark = pytest.mark.any_isa


def test_arrays_need_no_pytorch():
    code = """
        import sys, sureops, sureops.compat
        sureops.compat.install()
        print(sureops.scatter_sum([1, 2], [1, 1]), "torch" in sys.modules)
    """
    assert run_python(code) == "[0 3] False\n"


@pytest.mark.parametrize("isa", sureops.available_isas())
def test_the_environment_picks_the_instruction_set(isa):
    env = {**os.environ, "SUREOPS_ISA": isa}
    assert run_python("import sureops; print(sureops.isa())", env=env) == f"{isa}\n"


def test_an_unknown_instruction_set_is_explained():
    code = """
        import sureops
        try:
            sureops.scatter_sum([1], [0])
        except RuntimeError as error:
            print(error)
    """
    message = run_python(code, env={**os.environ, "SUREOPS_ISA": "mmx"})
    assert "SUREOPS_ISA is 'mmx'" in message
    assert sureops.available_isas()[0] in message


def test_thread_count_for_arrays():
    before = sureops.get_num_threads()
    with refused("threads is 0"):
        sureops.set_num_threads(0)
    sureops.set_num_threads(3)
    try:
        assert sureops.get_num_threads() == 3
        total = sureops.scatter_sum(np.ones((50_000, 16)), np.arange(50_000) % 2, 0)
        assert np.unique(total).tolist() == [25_000]
    finally:
        sureops.set_num_threads(before)


def test_the_default_thread_count_follows_the_environment_and_affinity():
    code = """
        import os, sureops
        print(sureops.get_num_threads())
        del os.environ["OMP_NUM_THREADS"]
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(sureops.get_num_threads())
    """
    assert run_python(code, env={**os.environ, "OMP_NUM_THREADS": "3"}).split() == ["3", "1"]


@pytest.mark.cpu_only
def test_pytorchs_workers_flush_subnormals_only_for_our_call():
    tiny, index = torch.full((100_000, 16), 1e-40), torch.arange(100_000) // 2
    with threads(2):
        tiny.sum()  # Starts the workers, which keep the mode that they started in.
        try:
            if not torch.set_flush_denormal(True):
                pytest.skip("this CPU cannot flush subnormals")
            sums = [ops.segment_sum_coo(tiny, index) for _ in range(5)]
        finally:
            torch.set_flush_denormal(False)
        assert not torch.stack(sums).view(torch.int32).any()
        assert (tiny + tiny).view(torch.int32).all()


def test_eight_python_threads_get_their_own_results_and_errors():
    def work(number):
        index = torch.arange(20_000) % 50
        for _ in range(5):
            with refused(f"index[0] is {-number}"):
                ops.scatter_sum(torch.ones(1), torch.tensor([-number]))
            total = ops.scatter_sum(torch.full((20_000, 16), float(number)), index, 0)
        return total.unique().item()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(1, 9))) == [400 * number for number in range(1, 9)]


def test_ctrl_c_stops_a_call_that_would_take_hours():
    endless = torch.ones(()).expand(2**46)
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGALRM))
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            ops.scatter_logsumexp(endless, torch.tensor([0]))
    finally:
        timer.join()
        signal.signal(signal.SIGALRM, before)
    assert ops.scatter_sum(torch.ones(2), torch.tensor([0, 0])).item() == 2
