"""Counts that pass the range of float32's integers, and offsets that pass that of int32."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import sureops
from tests.cases import all_cases, map_arrays
from tests.stress.child import capped

pytestmark = pytest.mark.any_isa

ROWS = 20_000_000  # Adding ones in float32 stalls at 16,777,216.
PAST_INT32 = 2**31 + 100


@pytest.mark.parametrize("channels", [(), (4,)])
@capped()
def test_one_slot_takes_20_million_rows(channels):
    ones, index = np.ones((ROWS, *channels), np.float32), np.ones(ROWS, np.int32)
    assert_array_equal(sureops.segment_sum_csr(ones, [0, ROWS]), ROWS)
    assert_array_equal(sureops.segment_sum_coo(ones, index)[1], ROWS)
    index[-1] = 0
    assert_allclose(sureops.scatter_sum(ones, index, 0)[1], ROWS - 1, rtol=1e-6)
    assert_allclose(sureops.scatter_mean(ones, index, 0), 1, rtol=1e-6)
    assert_allclose(sureops.scatter_logsumexp(ones, index, 0)[1], 1 + np.log(ROWS), rtol=1e-6)
    assert_allclose(sureops.scatter_softmax(ones, index, 0)[0], 1 / ROWS, rtol=1e-5)


@pytest.mark.parametrize("channels", [1, 5])
@capped()
def test_one_row_takes_20_million_edges(channels):
    ones, index = np.ones((1, 1, channels), np.float32), np.zeros(ROWS, np.int32)
    weight = np.ones((ROWS, 1), np.float32)
    assert_array_equal(sureops.attention_fusion(weight, ones, index, index), ROWS)
    assert_array_equal(sureops.aggregation(ones[0], None, weight[None], index[None]), ROWS)


@capped(gigabytes=4)
def test_a_source_of_more_than_2_to_the_31_elements():
    src = np.zeros(PAST_INT32, np.int8)  # Pages that are never written take no memory.
    src[-2:] = 7, 3
    assert sureops.segment_sum_csr(src, [0, 2**31, PAST_INT32]).tolist() == [0, 10]
    greatest, position = sureops.segment_max_csr(src, [2**31 - 5, PAST_INT32])
    assert (greatest.item(), position.item()) == (7, PAST_INT32 - 2)
    assert sureops.gather(src, 0, [PAST_INT32 - 1]).item() == 3
    assert sureops.grouping(src[:, None], [[PAST_INT32 - 2]]).item() == 7


@capped(gigabytes=4)
def test_a_result_of_more_than_2_to_the_31_elements():
    out = sureops.gather_csr(np.int8([[1], [2]]).repeat(1024, 1), [0, 2**21, 2**21 + 1])
    assert out.size > 2**31
    assert_array_equal(out[::4096], [[1] * 1024] * 512 + [[2] * 1024])


def spread(array):
    """The same values, with over 2^31 elements between the first row and the last."""
    step = PAST_INT32 // (len(array) - 1) + 1
    memory = np.zeros(step * (len(array) - 1) + array[0].size, array.dtype)
    view = as_strided(memory, array.shape, (step * array.itemsize, *array.strides[1:]))
    view[...] = array
    return view


def halved(array):
    return array.astype(np.float16) if array.dtype == np.float32 else array


@capped(gigabytes=6)
def test_every_case_reads_rows_more_than_2_to_the_31_elements_apart():
    def call(case, name, layout):
        arguments = map_arrays(halved, case.arrays())
        results = case.call_numpy(arguments | {name: layout(arguments[name])})
        return map_arrays(np.copy, results)  # An `out` would keep its 4 GB.

    for case in (case for case in all_cases() if not case.minor):
        for name, value in case.arrays().items():
            if getattr(value, "dtype", None) == np.float32 and len(value) > 1:
                assert_equal(call(case, name, spread), call(case, name, np.copy), f"{case}: {name}")
