"""A child that imports sureops after a fork must not borrow OpenMP's workers, which it lost."""

import platform

import pytest

from sureops._torch import threads
from tests.support import run_python

pytestmark = pytest.mark.any_isa


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc counts forks")
def test_the_c_library_knows_of_an_earlier_fork():
    code = """
        import os
        if os.fork():
            os.wait()
        from sureops import _C
        print(_C.was_forked(), flush=True)
    """
    assert run_python(code).split() == ["True", "False"]


@pytest.mark.parametrize(
    ("flags", "by_libc", "forked"),
    [
        (0x400000, False, False),
        (0x400000, None, False),
        (0x400040, False, True),
        (0x400000, True, True),
        (0, True, True),  # gVisor reports no flags.
        (0, False, False),
        (0, None, True),
        (None, False, False),
        (None, None, True),
    ],
)
def test_either_witness_is_enough_and_doubt_means_yes(flags, by_libc, forked, tmp_path):
    stat = tmp_path / "stat"
    if flags is not None:
        stat.write_text(f"7 (a) b) R 1 7 7 0 -1 {flags} 0 0\n")
    assert threads.was_forked(stat, by_libc) == forked
