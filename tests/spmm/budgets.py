"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget

ROWS, ENTRIES = 250, 2500
ROW, COL = torch.arange(ENTRIES) // 10, torch.arange(ENTRIES) * 7 % ROWS
ROWPTR = torch.arange(ROWS + 1) * 10
TRANSPOSED = {"colptr": ROWPTR, "order": COL.argsort(stable=True)}


def features():
    return torch.rand(ROWS, 4, requires_grad=True)


def product(reduce, **options):
    return lambda: ops.spmm(ROWPTR, COL, torch.rand(ENTRIES), features(), reduce, **options)


BUDGETS = [
    Budget(
        "spmm, with its transposed structure", product("mean", **TRANSPOSED), (3, 1, 2), (5, 0, 2)
    ),
    Budget("spmm, without it", product("sum"), (3, 1, 2), (9, 0, 2)),
    Budget("spmm, maximum", product("max"), (3, 1, 3), (3, 0, 1)),
    Budget("sddmm", lambda: ops.sddmm(ROWPTR, COL, *torch.rand(2, ROWS, 4)), (2, 1, 1)),
    Budget("coo_to_csr", lambda: ops.coo_to_csr(COL, ROW, ROWS), (6, 1, 4)),
    Budget("coo_coalesce", lambda: ops.coo_coalesce(COL, ROW, ROWS, ROWS), (11, 1, 4), None, 1),
    Budget(
        "spspmm",
        lambda: ops.spspmm(ROWPTR[:26], COL[:250], None, ROWPTR, COL, None),
        (19, 3, 4),
        deferred_waits=3,
    ),
]

WIDE_LOADS = [r"product<float, 4,", r"sample_as<float, 4>"]
