"""The stand-in against dense matrices. tests/peers compares it with the real package."""

import importlib
import pickle

import pytest
import torch
import torch_sparse
from torch import Tensor
from torch.testing import assert_close
from torch_sparse import SparseStorage, SparseTensor

from tests.spmm.sparse_tensors import COLUMNS, ROW_MASK, ROWS, TRIALS, example, flattened

pytestmark = pytest.mark.any_isa
X = torch.linspace(-1, 2, 15, dtype=torch.float64).view(5, 3)


def rebuilt(result):
    """Return the same result, with each SparseTensor made anew from its entries in reverse."""
    if isinstance(result, (list, tuple)):
        return [rebuilt(part) for part in result]
    if not isinstance(result, SparseTensor):
        return result
    row, col, value = (x if x is None else x.flip(0) for x in result.coo())
    return SparseTensor(row, None, col, value, result.sparse_sizes())


@pytest.mark.cpu_only
@pytest.mark.filterwarnings("ignore:Sparse")
def test_results_are_sorted_and_their_caches_are_true():
    for name, call, values in TRIALS:
        result = call(torch_sparse, example(torch_sparse, values).fill_cache_(), X)
        plain = call(torch_sparse, example(torch_sparse, values), X)
        lists = [
            [x.tolist() if isinstance(x, Tensor) else x for x in flattened(outcome)]
            for outcome in (result, rebuilt(result), plain)
        ]
        assert lists[0] == lists[1] == lists[2], (name, values)


DIAGONAL = torch.eye(6, 5, dtype=torch.bool)
LIKE_DENSE = {
    "t": (lambda a: a.t(), lambda a: a.t()),
    "rows": (lambda a: a[ROWS], lambda a: a[ROWS]),
    "columns": (lambda a: a[..., COLUMNS], lambda a: a[:, COLUMNS]),
    "masks": (lambda a: a[ROW_MASK, ROW_MASK[1:]], lambda a: a[ROW_MASK][:, ROW_MASK[1:]]),
    "slices": (lambda a: a[1:-1, 1:], lambda a: a[1:-1, 1:]),
    "remove_diag": (lambda a: a.remove_diag(), lambda a: a.masked_fill(DIAGONAL, 0)),
    "fill_diag": (lambda a: a.fill_diag(3.0), lambda a: a.masked_fill(DIAGONAL, 3)),
    "get_diag": (lambda a: a.get_diag(), lambda a: a.diag()),
    "reshape": (lambda a: a.sparse_reshape(10, -1), lambda a: a.reshape(10, 3)),
    "symmetric": (lambda a: a[:5].to_symmetric(), lambda a: a[:5] + a[:5].t()),
    "scale": (lambda a: a * X[None, :, 0], lambda a: a * X[None, :, 0]),
    "sum": (lambda a: a[1:] + a[:5], lambda a: a[1:] + a[:5]),
    "product": (lambda a: a[1:] * a[:5], lambda a: a[1:] * a[:5]),
    "degrees": (lambda a: a.sum(0), lambda a: a.sum(0)),
    "matmul": (lambda a: a @ X, lambda a: a @ X),
    "beside": (lambda a: torch_sparse.cat([a, a], 1), lambda a: torch.cat([a, a], 1)),
    "blocks": (lambda a: torch_sparse.cat([a, a], (0, 1)), lambda a: torch.block_diag(a, a)),
}


@pytest.mark.parametrize("name", LIKE_DENSE)
def test_values_and_gradients_are_those_of_a_dense_matrix(name):
    matrix, (sparse_call, dense_call) = example(torch_sparse).requires_grad_(), LIKE_DENSE[name]
    found, expected = sparse_call(matrix), dense_call(matrix.to_dense())
    found = found.to_dense()
    assert_close(found, expected)
    value = matrix.storage.value()
    assert_close(*[torch.autograd.grad(x.square().sum(), value) for x in (found, expected)])


def test_sparse_times_sparse():
    matrix = example(torch_sparse).requires_grad_()
    product = matrix @ matrix.t()
    assert_close(product.to_dense(), matrix.to_dense() @ matrix.to_dense().t())
    assert not product.requires_grad()
    assert not (matrix.set_value(None) @ matrix.set_value(None).t()).has_value()


def test_the_transposed_structure_is_built_once():
    matrix, x = example(torch_sparse), X.clone().requires_grad_()
    matrix @ X
    assert matrix.storage.cached_keys() == []
    (matrix @ x).sum().backward()
    order = matrix.storage._csr2csc
    (matrix @ x).sum().backward()
    assert matrix.storage.cached_keys() == ["colptr", "csr2csc"]
    assert matrix.storage._csr2csc is order
    assert_close(x.grad, 2 * matrix.to_dense().sum(0)[:, None].expand(5, 3))


def test_a_huge_matrix_needs_memory_only_for_its_entries():
    index, size = torch.tensor([[2**40, 3, 2**40], [1, 2**41, 1]]), 2**50
    index, value = torch_sparse.transpose(index, torch.tensor([1, 2, 4]), size, size)
    assert (index.tolist(), value.tolist()) == ([[1, 2**41], [2**40, 3]], [5, 2])
    assert SparseTensor(*index[:1], None, index[1]).t().storage.row().tolist() == [3, 2**40]


def test_operators():
    matrix, x = example(torch_sparse), X.clone().requires_grad_()
    ops, (rowptr, col, value), row = torch.ops.torch_sparse, matrix.csr(), matrix.storage.row()
    assert_close((ops.ind2ptr(row, 6), ops.ptr2ind(rowptr, 13)), (rowptr, row))
    colptr, order = matrix.storage.colptr(), matrix.storage.csr2csc()
    results = {
        "sum": ops.spmm_sum(None, rowptr, col, value, colptr, None, x),
        "mean": ops.spmm_mean(row, rowptr, col, value, None, colptr, order, x),
        "min": ops.spmm_min(rowptr, col, value, x)[0],
        "max": ops.spmm_max(rowptr, col, value, x)[0],
    }
    for reduce, found in results.items():
        both = found, matrix.matmul(x, reduce)
        assert_close(*[(out, torch.autograd.grad(out.square().sum(), x)) for out in both])
    mask = ops.non_diag_mask(torch.tensor([0, 1]), torch.tensor([1, 0]), 2, 2, 0)
    assert mask.tolist() == [False, True, True, False]


def scripted_layer(index: Tensor, x: Tensor) -> Tensor:
    matrix = SparseTensor(row=index[0], col=index[1], sparse_sizes=(5, 5)).fill_value(1.0)
    matrix = torch_sparse.fill_diag(torch_sparse.t(matrix), 2.0)
    matrix = torch_sparse.mul(matrix, torch_sparse.sum(matrix, dim=1).view(-1, 1))
    matrix = torch_sparse.add(matrix, torch_sparse.matmul(matrix, matrix, "sum"))
    matrix = torch_sparse.cat([matrix, torch_sparse.mul(matrix, matrix)], 0)
    return torch_sparse.matmul(matrix, x, "max") + torch_sparse.matmul(matrix, x, "mean")


def test_every_function_can_be_scripted(capfd):
    index, x = torch.tensor([[4, 0, 2, 0], [1, 3, 2, 1]]), X.clone().requires_grad_()
    both = torch.jit.script(scripted_layer)(index, x), scripted_layer(index, x)
    assert_close(*[(out, torch.autograd.grad(out.sum(), x)) for out in both])
    names = "narrow select index_select index_select_nnz masked_select masked_select_nnz permute"
    names += " remove_diag get_diag add_ mul_ max coalesce transpose eye spmm spspmm spadd"
    for name in (*names.split(), "__narrow_diag__"):
        torch.jit.script(getattr(torch_sparse, name))
    torch.jit.script(importlib.import_module("torch_sparse.matmul").spmm_max)
    assert not capfd.readouterr().err


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_trace_follows_the_values():
    index = torch.tensor([[4, 0, 2, 0], [1, 3, 2, 1]])

    def layer(x):
        matrix = SparseTensor.from_edge_index(index, x[:4, 0], (5, 5))[:, index[1]]
        listed = torch_sparse.spmm(index, x[:4, 1], 5, 5, x)
        return scripted_layer(index, x), matrix @ x[1:], listed

    traced = torch.jit.trace(layer, X.clone().requires_grad_(), check_trace=False)
    assert_close(traced(X.cos()), layer(X.cos()))


def test_a_pickle_names_what_the_real_package_has():
    matrix = example(torch_sparse).fill_cache_()
    data = pickle.dumps(matrix)
    assert pickle.loads(data) == matrix
    assert b"torch_sparse.tensor" in data
    assert b"torch_sparse.storage" in data
    assert b"sureops" not in data
    names = "row rowptr col value sparse_sizes rowcount colptr colcount csr2csc csc2csr"
    assert list(vars(matrix.storage)) == [f"_{name}" for name in names.split()]


INDEX = torch.tensor([0, 2, 1])
REFUSALS = {
    r"row\[1\] is 2, but sparse_sizes\[0\] is 2": lambda: SparseTensor(
        INDEX, None, INDEX, None, (2, 3)
    ),
    r"col\[1\] is -2": lambda: SparseTensor(INDEX, None, -INDEX),
    r"col\[1\] is 2, but sparse_sizes\[1\] is 2": lambda: SparseTensor(
        None, torch.tensor([0, 3]), INDEX, None, (1, 2), True
    ),
    r"rowptr\[2\] is 1, after 2": lambda: SparseTensor(None, INDEX, INDEX),
    r"rowptr runs from 0 to 2, but len\(col\) is 3": lambda: SparseTensor(None, INDEX[:2], INDEX),
    r"row\[2\] is 1, after 2": lambda: SparseTensor(INDEX, None, INDEX, is_sorted=True).csr(),
    "it needs col": lambda: SparseStorage(INDEX),
    "row has shape .2. and dtype torch.int64; expected 3": lambda: SparseStorage(
        INDEX[1:], None, INDEX
    ),
    "col has shape .3. and dtype torch.int32": lambda: SparseStorage(INDEX, None, INDEX.int()),
    "value has shape .5, 3., but col has 13": lambda: example(torch_sparse).set_value(X, "csc"),
    r"src has shape \[6, 5\], but other has shape \[3, 5\]": lambda: example(torch_sparse) @ X.t(),
    r"expected \(M, K\) and \(K, N\)": lambda: example(torch_sparse) @ example(torch_sparse),
    r"idx\[1\] is 6, but rowptr describes 6": lambda: example(torch_sparse)[INDEX * 3],
    r"the rows are \[4, 7\)": lambda: example(torch_sparse)[4:7],
    "mask has shape .6.; expected 5": lambda: example(torch_sparse)[:, ROW_MASK],
    "too many indices": lambda: example(torch_sparse)[0, 0, 0],
    r"expected \(6, 1, ...\) or \(1, 5, ...\)": lambda: example(torch_sparse) * X,
    r"index\[1\]\[1\] is 2, but n is 2": lambda: torch_sparse.spmm(
        INDEX.repeat(2, 1), X[0], 3, 2, X[:2]
    ),
}


@pytest.mark.parametrize("pattern", REFUSALS)
def test_refusals(pattern):
    with pytest.raises((ValueError, IndexError), match=pattern):
        REFUSALS[pattern]()
