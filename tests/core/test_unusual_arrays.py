"""Unaligned and masked arrays, as each argument of every case."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_equal
from torch.testing import assert_close

import sureops
import sureops.torch as ops
from tests.cases import map_arrays
from tests.support import refused
from tests.torch_cases import each_case, leaves, results_and_gradients, tensors

pytestmark = pytest.mark.any_isa


def unaligned(array):
    copy = np.ndarray(array.shape, array.dtype, np.zeros(array.nbytes + 1, np.uint8), offset=1)
    copy[...] = array
    return copy


def masked(array):
    return np.ma.array(array, mask=np.arange(array.size).reshape(array.shape) == 0)


@each_case()
def test_unaligned_arrays(case):
    plain, odd = case.arrays(), map_arrays(unaligned, case.arrays())
    assert_equal(case.call_numpy(odd), case.call_numpy(plain))
    assert_equal(odd, plain)


@each_case()
def test_unaligned_tensors(case):
    plain = tensors(case)
    odd = map_arrays(torch.from_numpy, map_arrays(unaligned, case.arrays())) | case.torch_options
    assert_close(*[leaves(results_and_gradients(case, arguments)) for arguments in (odd, plain)])
    assert_close([odd[name] for name in case.written], [plain[name] for name in case.written])


@pytest.mark.parametrize(("module", "convert"), [(sureops, np.asarray), (ops, torch.from_numpy)])
def test_an_unaligned_out_is_written_in_place_and_only_on_success(module, convert):
    memory, src = convert(unaligned(np.ones(4))), convert(np.array([1.0, 2.0]))
    out = memory[::2]
    with refused("index"):
        module.scatter_sum(src, convert(np.array([0, 2])), out=out)
    assert module.scatter_sum(src, convert(np.array([0, 1])), out=out) is out
    assert memory.tolist() == [2, 1, 3, 1]


def test_an_unaligned_broadcast_is_not_expanded():
    src, index = unaligned(np.ones(1)), np.array([5])
    assert sureops.gather(np.broadcast_to(src, 2**40), 0, index).tolist() == [1]
    wide = torch.from_numpy(src).expand(2**40)
    assert ops.gather(wide, 0, torch.from_numpy(index)).tolist() == [1]


@each_case(lambda case: case.name != "check_targets")  # It reports, and never refuses.
def test_a_masked_entry_is_refused(case):
    arrays = case.arrays()
    assert_equal(case.call_numpy(map_arrays(np.ma.array, arrays)), case.call_numpy(case.arrays()))
    for name, value in arrays.items():
        found = []
        map_arrays(found.append, value)
        if found:
            with refused(name, "masked"):
                case.call_numpy(arrays | {name: map_arrays(masked, value)})


def test_masks_are_found_in_lists_wrappers_and_numbers():
    class Variable:
        def __array__(self, dtype=None, copy=None):
            return row

    row = masked(np.ones(2))
    for src in [row, row], [[1.0, np.ma.masked]], Variable():
        with refused("src", "masked"):
            sureops.scatter_sum(src, [0, 0])
    with refused("dim_size", "masked"):
        sureops.scatter_sum([1.0], [0], dim_size=np.ma.array(3, mask=True))
    with refused("size", "masked"):
        sureops.grid_cluster(np.ones((3, 2)), row)
    with refused("ptr", "masked"):
        ops.fps(torch.ones(4, 3), ptr=[0, np.ma.array(2, mask=True), 4])
    endless = []
    endless += [endless, endless]
    with refused("src", "nested"):
        sureops.scatter_sum(endless, [0, 0])
    (problem,) = sureops.check_targets([masked(np.array([[0, 0, 0.5, 0.5, 0]]))], 3)
    assert "masked" in str(problem)
