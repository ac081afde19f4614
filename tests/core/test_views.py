"""What the extension makes of unusual tensors and arrays."""

import numpy as np
import pytest
import torch

import sureops
import sureops.torch as ops
from tests.support import refused

pytestmark = pytest.mark.any_isa
INDEX = torch.tensor([0, 1, 1])


def test_the_error_is_both_kinds():
    assert issubclass(sureops.InputError, ValueError)
    assert issubclass(sureops.InputError, RuntimeError)


def test_lazily_negated_and_zero_tensors_are_read_right():
    negated = torch.tensor([1j, 2j, 3j]).conj().imag
    assert negated.is_neg()
    assert ops.scatter_sum(negated, INDEX).tolist() == [-1, -5]
    assert ops.scatter_sum(torch._efficientzerotensor(3), INDEX).tolist() == [0, 0]


def test_a_subclass_keeps_its_type():
    class Tagged(torch.Tensor):
        pass

    result = ops.scatter_sum(torch.ones(3).as_subclass(Tagged), INDEX)
    assert (type(result), result.tolist()) == (Tagged, [1, 2])


def test_results_ignore_the_default_device():
    src = torch.ones(3)
    with torch.device("meta"):
        assert ops.scatter_sum(src, INDEX).tolist() == [1, 2]


def test_inference_mode():
    with torch.inference_mode():
        assert ops.scatter_sum(torch.ones(3), INDEX, out=torch.ones(2)).tolist() == [2, 3]


@pytest.mark.parametrize("size", [0, 8])
def test_a_shrunken_storage(size):
    src = torch.ones(3)
    src.untyped_storage().resize_(size)
    with refused("src", "storage"):
        ops.scatter_sum(src, INDEX)


@pytest.mark.parametrize(
    ("src", "words"),
    [
        (torch.ones(3).to_sparse(), ["src", "dense"]),
        (torch.ones(3).to(torch.float8_e5m2), ["src", "torch.float8_e5m2"]),
        (torch.ones([1] * 8 + [3]), ["src", "9 dimensions", 8]),
        (np.ones(3), ["src", "ndarray", "torch.Tensor"]),
    ],
)
def test_tensors_that_cannot_be_read(src, words):
    with refused(*words):
        ops.scatter_sum(src, INDEX)


def test_numbers_may_be_tensors_or_numpy_scalars():
    assert len(ops.scatter_sum(torch.ones(3), INDEX, np.int32(0), dim_size=INDEX.max() + 3)) == 4


def test_packed_and_byte_swapped_arrays_are_read_and_written():
    records = np.array([(1, 0), (2, 1), (3, 1)], dtype=[("x", ">f4"), ("label", "u1")])
    assert sureops.scatter_sum(records["x"], [0, 1, 1]).tolist() == [1, 5]
    sureops.scatter_sum(np.ones(3, np.float32), [0, 1, 1], out=records["x"])
    assert records.tolist() == [(2, 0), (4, 1), (3, 1)]


def test_arrays_that_cannot_be_used():
    with refused("src", "object"):
        sureops.scatter_sum(np.array([None]), [0])
    with refused("src", "cannot be read"):
        sureops.scatter_sum([[1], [2, 3]], [0, 1])
    with refused("out", "writable"):
        sureops.scatter_sum(np.ones(1), [0], out=np.broadcast_to(np.ones(1), 1))


def test_an_array_is_updated_in_place():
    out = np.ones(4)
    assert sureops.scatter_sum([1.0, 2.0], [0, 1], out=out[::-2]).base is out
    assert out.tolist() == [1, 3, 1, 2]


@pytest.mark.skipif(not hasattr(torch.Tensor, "const_data_ptr"), reason="an older PyTorch")
def test_a_tensor_that_is_shared_until_written_is_copied_only_to_be_written():
    original, index = torch.ones(3), torch.tensor([0, 0, 2])
    shared = torch._lazy_clone(original)
    assert ops.scatter_sum(shared, index).tolist() == [2, 0, 1]
    assert shared.const_data_ptr() == original.const_data_ptr()
    ops.scatter_sum(original, index, out=shared)
    assert (original.tolist(), shared.tolist()) == ([1, 1, 1], [3, 1, 2])


def test_an_item_of_a_list_is_named_by_its_position():
    matrices = [torch.ones(1, 1)] * 123
    with pytest.raises(sureops.InputError, match=r"others\[120\] is of type str"):
        ops.grouped_matmul(matrices, [*matrices[:120], "x", *matrices[:2]])


def test_a_call_within_a_call_has_its_own_state():
    class Length:
        def __index__(self):
            return int(ops.scatter_sum(torch.ones(9), torch.zeros(9).long()))

    assert ops.scatter_sum(torch.ones(3), INDEX, dim_size=Length()).tolist() == [1, 2] + [0] * 7
