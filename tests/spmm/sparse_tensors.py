"""Calls of torch_sparse, for the stand-in's own tests and for the comparison with the real one.

Each takes the package, a 6 x 5 SparseTensor without repeated entries, and a dense 5 x 3 matrix.
"""

import torch

ROWS, COLUMNS = torch.tensor([4, 0, 4, 2]), torch.tensor([3, 3, 0])
ROW_MASK = torch.tensor([True, False, True, True, False, True])


def example(package, values="numbers", seed=0):
    """Its entries come unsorted. Row 1 and column 2 are empty."""
    generator = torch.Generator().manual_seed(seed)
    row, col = torch.tensor([0, 2, 3, 4, 5]), torch.tensor([0, 1, 3, 4])
    index = torch.cartesian_prod(row, col)[torch.randperm(20, generator=generator)[:13]].t()
    shape = {"none": None, "numbers": (13,), "vectors": (13, 2)}[values]
    value = shape and torch.randn(shape, generator=generator, dtype=torch.float64)
    return package.SparseTensor.from_edge_index(index, value, (6, 5))


def like_values(a, *shape):
    shape = (*shape, *a.sizes()[2:])
    return torch.linspace(1, 2, torch.Size(shape).numel(), dtype=torch.float64).view(shape)


def twin(ts, a):
    return example(ts, ["none", "numbers", "vectors"][a.dim() - 1 if a.has_value() else 0], seed=1)


def listed(a):
    row, col, value = a.coo()
    return torch.stack([row, col]).flip(1), value.flip(0)


def doubled(ts, a):
    row, col, value = a.coo()
    value = None if value is None else torch.cat([value, value[:4] + 1])
    return ts.SparseTensor(torch.cat([row, row[:4]]), None, torch.cat([col, col[:4]]), value)


# For values of any kind.
CALLS = {
    "formats": lambda ts, a, x: (a.coo(), a.csr(), a.csc(), a.to_dense(), repr(a)),
    "sizes": lambda ts, a, x: (a.sizes(), a.dim(), a.nnz(), a.numel(), a.size(-1), a.dtype()),
    "statistics": lambda ts, a, x: (
        *(a.density(), a.sparsity(), a.avg_row_length(), a.avg_col_length()),
        *(a.bandwidth(), a.avg_bandwidth(), a.bandwidth_proportion(1), a.is_quadratic()),
    ),
    "from_rowptr": lambda ts, a, x: ts.SparseTensor(None, *a.csr(), is_sorted=True),
    "from_dense": lambda ts, a, x: ts.SparseTensor.from_dense(a.to_dense()),
    "torch_coo": lambda ts, a, x: a.from_torch_sparse_coo_tensor(a.to_torch_sparse_coo_tensor()),
    "eye": lambda ts, a, x: [a.eye(3, 5, fill_cache=True), a.eye(4, 2, False)],
    "copies": lambda ts, a, x: [a.copy(), a.clone(), a.detach(), a.cpu(), a.clear_cache_()],
    "dtypes": lambda ts, a, x: [a.half(), a.long(), a.to(torch.float32), a.to("cpu", torch.int8)],
    "set_value": lambda ts, a, x: [a.set_value(like_values(a, 13), "csc"), a.fill_value(2.0)],
    "resize": lambda ts, a, x: [a.sparse_resize((8, 7)), a.sparse_reshape(-1, 3)],
    "equality": lambda ts, a, x: (a == a.clone(), a == twin(ts, a), a == 1, a.is_symmetric()),
    "symmetric": lambda ts, a, x: [a.to_symmetric("max"), a.to_symmetric().is_symmetric()],
    "coalesce": lambda ts, a, x: [doubled(ts, a).coalesce(r) for r in ("sum", "mean", "min")],
    "t": lambda ts, a, x: [a.t(), a.t().t()],
    "narrow": lambda ts, a, x: [a.narrow(0, 1, 3), a.narrow(1, -4, 3), a.select(0, -1)],
    "index_select": lambda ts, a, x: [a.index_select(0, ROWS), a.index_select(1, COLUMNS)],
    "masked_select": lambda ts, a, x: [a[ROW_MASK], a.masked_select(1, ROW_MASK[1:])],
    "getitem": lambda ts, a, x: [a[2], a[1:-1, [3, 1]], a[ROWS.numpy(), :2], a[:, 3]],
    "select_nnz": lambda ts, a, x: [
        a.index_select_nnz(torch.tensor([1, 4, 9]), "coo"),
        *(a.masked_select_nnz(torch.arange(13) % 3 > 0, layout) for layout in ("coo", "csc")),
    ],
    "permute": lambda ts, a, x: a.narrow(0, 1, 5).permute(torch.tensor([3, 0, 4, 1, 2])),
    "remove_diag": lambda ts, a, x: [a.remove_diag(k) for k in (0, 1, -2)],
    "fill_diag": lambda ts, a, x: [a.fill_diag(7.0, k) for k in (0, 1, -2)],
    "set_diag": lambda ts, a, x: [a.set_diag(like_values(a, 5)), a.get_diag()],
    "add": lambda ts, a, x: [a + like_values(a, 6, 1), like_values(a, 1, 5) + a, a + twin(ts, a)],
    "mul": lambda ts, a, x: [a * like_values(a, 6, 1), like_values(a, 1, 5) * a],
    "nnz": lambda ts, a, x: [f(a, like_values(a, 13), "coo") for f in (ts.add_nnz, ts.mul_nnz)],
    "in_place": lambda ts, a, x: a.add_(like_values(a, 6, 1)).mul_(like_values(a, 1, 5)),
    "reduce": lambda ts, a, x: [
        reduce(a, dim) for reduce in (ts.sum, ts.mean, ts.min, ts.max) for dim in (None, 0, 1, -1)
    ],
    "cat": lambda ts, a, x: [ts.cat([a, twin(ts, a), a], dim) for dim in (0, 1, -1, (0, 1))],
    "blocks": lambda ts, a, x: ts.cat([a, a], [0, 1]).__narrow_diag__((6, 5), (6, 5)),
}

# For numbers, or no values.
CALLS_OF_MATRICES = {
    "matmul": lambda ts, a, x: [a.matmul(x, r) for r in ("sum", "add", "mean", "min", "max")],
    "batched": lambda ts, a, x: a @ torch.stack([x, x + 1]),
    "sparse_product": lambda ts, a, x: a.float() @ twin(ts, a).float().t(),
    "scipy": lambda ts, a, x: [
        type(a).from_scipy(a.to_scipy(layout)) for layout in ("coo", "csr", "csc")
    ],
    "torch_csr": lambda ts, a, x: (
        a.from_torch_sparse_csr_tensor(a.to_torch_sparse_csr_tensor()),
        a.to_torch_sparse_csc_tensor().to_dense(),
    ),
    "cuthill_mckee": lambda ts, a, x: a.reverse_cuthill_mckee(),
}

# For numbers only.
CALLS_OF_LISTS = {
    "intersection": lambda ts, a, x: a * twin(ts, a),
    "spmm": lambda ts, a, x: ts.spmm(*listed(a), 6, 5, x),
    "spspmm": lambda ts, a, x: ts.spspmm(*listed(a), *listed(a.t()), 6, 5, 6),
    "spadd": lambda ts, a, x: ts.spadd(*listed(a), *listed(twin(ts, a)), 6, 5),
    "transpose": lambda ts, a, x: [ts.transpose(*listed(a), 6, 5, flag) for flag in (True, False)],
    "coalesce_list": lambda ts, a, x: ts.coalesce(*listed(doubled(ts, a)), 6, 5, "max"),
    "convert": lambda ts, a, x: (
        ts.from_scipy(ts.to_scipy(*listed(a), 6, 5)),
        ts.from_torch_sparse(ts.to_torch_sparse(*listed(a), 6, 5).coalesce()),
        ts.eye(3),
    ),
}

TRIALS = [
    *((name, call, values) for name, call in CALLS.items() for values in ("none", "vectors")),
    *((name, call, "none") for name, call in CALLS_OF_MATRICES.items()),
    *((name, c, "numbers") for name, c in (CALLS | CALLS_OF_MATRICES | CALLS_OF_LISTS).items()),
]


def flattened(result):
    """Return its tensors and plain values. A SparseTensor gives its entries and every cache."""
    if isinstance(result, (list, tuple)):
        return [leaf for part in result for leaf in flattened(part)]
    if not hasattr(result, "storage") or isinstance(result, torch.Tensor):
        return [result]
    storage = result.storage
    caches = ("rowptr", "rowcount", "colptr", "colcount", "csr2csc", "csc2csr")
    return [*result.sizes(), *result.coo(), *(getattr(storage, name)() for name in caches)]
