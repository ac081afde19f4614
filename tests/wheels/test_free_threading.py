"""Calls from many threads, with no GIL between them. .ci/wheels runs these, without PyTorch."""

import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_equal

import sureops
from sureops import _C
from tests.cases import all_cases

THREADS = 8

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.skipif(
        not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python"
    ),
]


@pytest.fixture(autouse=True)
def _without_the_gil():
    assert sys.flags.gil is None, "PYTHON_GIL would hide a module that turns the GIL on"
    yield
    assert not sys._is_gil_enabled()


def together(work):
    """Return work(0), work(1) and so on, each from a thread of its own. All start at once."""
    start = threading.Barrier(THREADS)

    def wait_and_work(number):
        start.wait(timeout=60)
        return work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(wait_and_work, range(THREADS)))


def test_threads_that_share_their_inputs_get_what_one_gets():
    calls = [(case, case.arrays(100)) for case in all_cases()]

    def call_every_case(_):
        return [
            case.call_numpy(arguments | {name: arguments[name].copy() for name in case.written})
            for case, arguments in calls
        ]

    assert_equal(together(call_every_case), [call_every_case(0)] * THREADS)


def test_each_thread_gets_its_own_results_and_errors_and_no_call_goes_uncounted():
    def work(number):
        for _ in range(2000):
            assert sureops.scatter_sum([number, 1.0], [0, 0]).tolist() == [number + 1]
            with pytest.raises(sureops.InputError, match=rf"index\[0\] is {~number};"):
                sureops.scatter_sum([1.0], [~number])

    def calls_during(run):
        before = sum(_C.call_counts().values())
        run()
        return sum(_C.call_counts().values()) - before

    assert calls_during(lambda: together(work)) == THREADS * calls_during(lambda: work(0)) > 0


def test_a_list_may_change_while_calls_read_it():
    values = [1.0] * 4

    def work(number):
        for i in range(2000):
            if number % 2:
                values[i % 4] = float("1")  # A new object, so that the old one is freed.
                sureops.set_num_threads(1 + i % 3)
            else:
                assert sureops.scatter_sum(values, [0] * 4, 0, None, np.int64(1)).tolist() == [4]

    before = sureops.get_num_threads()
    together(work)
    sureops.set_num_threads(before)


def test_threads_may_ask_about_forks_at_once():
    assert not any(together(lambda _: any(_C.was_forked() for _ in range(50000))))


def test_threads_may_all_make_the_first_call():
    code = f"""if True:
        import sys, threading
        start, sums = threading.Barrier({THREADS}), []

        def first_call():
            start.wait()
            import sureops
            sums.append(sureops.scatter_sum([1, 2], [0, 0]).item())

        threads = [threading.Thread(target=first_call) for _ in range({THREADS})]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert sums == [3] * {THREADS} and not sys._is_gil_enabled()
    """
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True, timeout=120)
