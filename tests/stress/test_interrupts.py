"""Ctrl-C stops a long call of every operator within a second."""

import itertools
import math
import signal
import time

import pytest

import sureops
from sureops import _C
from sureops._numpy.kernels import kernels
from tests.cases import FAMILIES, tables
from tests.stress.child import capped

pytestmark = pytest.mark.any_isa

DELAY = 0.12
DEFAULTS = {"output": True, "flag": False, "integer": 0, "real": 0.0}
LONG_CALLS = {name: call for family in FAMILIES for name, call in tables(family).LONG_CALLS.items()}


def arguments_for(operator):
    given = LONG_CALLS[operator]()
    for name, kind in _C.OPERATORS[operator]:
        yield given.get(name, DEFAULTS.get(kind))


def seconds_to_stop(operator):
    """In processor time; infinite if the call ran to its end."""
    arguments, results = (operator, *arguments_for(operator)), []
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, DELAY)
    try:
        # A call that ran to its end stores its result before Python sees the signal.
        results.extend(itertools.starmap(getattr(kernels, operator), [arguments]))
    except KeyboardInterrupt:
        if not results:
            return time.process_time() - start - DELAY
    signal.setitimer(signal.ITIMER_PROF, 0)
    return math.inf


def test_every_operator_has_a_long_call():
    assert set(LONG_CALLS) == set(_C.OPERATORS), "see LONG_CALLS in tests/cases.py"


@capped(seconds=240, gigabytes=12)
def test_an_interrupt_stops_every_operator():
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    sureops.set_num_threads(1)
    late = {name: s for name in _C.OPERATORS if (s := seconds_to_stop(name)) > 1}
    assert not late, late
    assert sureops.scatter_sum([1, 2], [0, 0]).item() == 3
