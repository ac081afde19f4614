import pytest
import torch

import sureops.torch as ops
from tests.support import seeded

pytestmark = pytest.mark.any_isa

POS, WEIGHT = torch.rand(30, 3, requires_grad=True), torch.rand(60)
ROW, COL, ROWPTR = torch.arange(60) // 3, torch.arange(60) * 7 % 20, torch.arange(21) * 3
CALLS = [
    (ops.grid_cluster, (POS, torch.full((3,), 0.2))),
    (ops.graclus_cluster, (ROW, COL, None, 20)),
    (ops.graclus_cluster_csr, (ROWPTR, COL, WEIGHT)),
    (ops.random_walk, (ROW, COL, COL, 4)),
    (ops.random_walk_csr, (ROWPTR, COL, COL, 4, 0.5, 2.0, True)),
]


@pytest.mark.parametrize(("function", "args"), CALLS)
def test_script_compile_and_autocast(function, args):
    expected = seeded(function, *args)
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    for variant in (torch.jit.script(function), compiled, torch.autocast("cpu")(function)):
        torch.testing.assert_close(seeded(variant, *args), expected)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("_grid_cluster", (POS, torch.ones(3), None, torch.ones(3))),
        ("_graclus", (torch.tensor([0, 1]), None, torch.tensor([1, 0]), None, None, None)),
        ("_random_walk", (ROW, None, COL, COL, 3, 2.0, 1.0, True, None, None, ROW[9], True)),
        (
            "_random_walk",
            (None, ROWPTR, COL, COL, 1, 1.0, 1.0, False, None, WEIGHT[:, None], None, False),
        ),
    ],
)
def test_opcheck(name, args):
    torch.library.opcheck(getattr(torch.ops.sureops, name).default, ("cluster", *args))
