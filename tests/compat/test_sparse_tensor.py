"""SparseTensor at the edges of its arguments. tests/spmm has its ordinary results."""

import pytest
import torch
from torch.testing import assert_close
from torch_sparse import SparseTensor

pytestmark = pytest.mark.any_isa


@pytest.fixture
def dense():
    return torch.tensor([[0.0, 1, 2], [3, 0, 4], [5, 6, 0]])


@pytest.mark.parametrize("part", [slice(-4, None), slice(-9, None), slice(-4, -1), slice(-9)])
def test_a_slice_from_before_the_start_begins_at_0(dense, part):
    matrix = SparseTensor.from_dense(dense)
    assert_close(matrix[part].to_dense(), dense[part])
    assert_close(matrix[:, part].to_dense(), dense[:, part])


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize(("start", "length"), [(1, -1), (-5, 2)])
def test_a_negative_range_is_refused(dense, dim, start, length):
    with pytest.raises(IndexError, match=r"narrow: .* has 3"):
        SparseTensor.from_dense(dense).narrow(dim, start, length)


@pytest.mark.parametrize("name", ["add_nnz_", "mul_nnz_"])
def test_a_wrong_layout_changes_no_value(dense, name):
    matrix = SparseTensor.from_dense(dense)
    with pytest.raises(ValueError, match="layout is 'CSR'"):
        getattr(matrix, name)(torch.full((6,), 2.0), "CSR")
    assert_close(matrix.to_dense(), dense)


@pytest.mark.parametrize("name", ["add", "mul"])
@pytest.mark.parametrize("suffix", ["_nnz", "_nnz_"])
@pytest.mark.parametrize("has_value", [True, False])
def test_numbers_that_come_by_columns_meet_their_own_entries(dense, name, suffix, has_value):
    matrix = SparseTensor.from_dense(dense, has_value)
    other = torch.arange(10.0, 19).view(3, 3)
    expected = getattr(torch, name)(matrix.to_dense(), other) * (dense != 0)
    assert_close(getattr(matrix, name + suffix)(other.T[dense.T != 0], "csc").to_dense(), expected)


def test_entries_are_selected_by_their_number_in_column_order():
    matrix = SparseTensor.from_dense(torch.tensor([[0.0, 1, 2], [3, 0, 0], [0, 0, 4]]))
    row, col, value = matrix.index_select_nnz(torch.tensor([0, 1]), "csc").coo()
    assert (row.tolist(), col.tolist(), value.tolist()) == ([0, 1], [1, 0], [1, 3])
