from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_equal

import sureops
from tests.cases import all_cases
from tests.stress.child import capped

pytestmark = pytest.mark.any_isa


def call_every_case(number):
    """Each number gives other data, and its own error."""
    with pytest.raises(sureops.InputError, match=rf"index\[0\] is {-number};"):
        sureops.scatter_sum([1.0], [-number])
    cases = [case for case in all_cases() if not case.minor]
    return [case.call_numpy(case.arrays(3000 + number, number), number) for case in cases]


@capped()
def test_eight_threads_get_what_one_gets():
    numbers = list(range(1, 9))
    expected = [call_every_case(number) for number in numbers]
    with ThreadPoolExecutor(8) as pool:
        assert_equal(list(pool.map(call_every_case, numbers * 2)), expected * 2)
