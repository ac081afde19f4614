import pytest
import torch

from sureops.torch import fps, fps_by_count
from tests.support import seeded

pytestmark = pytest.mark.any_isa

POINTS, BATCH, PTR = torch.rand(40, 3), torch.arange(40) // 20, torch.tensor([0, 20, 40])
DRAWS = torch.tensor([0.3, 0.8], dtype=torch.float64)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("_fps", (POINTS, BATCH, None, None, 0.5, None, DRAWS)),
        ("_fps_by_count", (POINTS, PTR, [4], None, DRAWS, True)),
        ("_fps_by_count", (POINTS, PTR, [], torch.tensor([1, 2]), None, False)),
        ("_one_per_cloud", (BATCH,)),
    ],
)
def test_opcheck(name, args):
    torch.library.opcheck(getattr(torch.ops.sureops, name).default, ("fps", *args))


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (fps, (BATCH,)),
        (fps, (None, torch.tensor([0.2, 0.4]), True, None, [0, 20, 40])),
        (fps_by_count, (5, PTR)),
        (fps_by_count, ([1, 30], PTR)),
    ],
)
def test_script_and_autocast(function, args):
    expected = seeded(function, POINTS, *args)
    assert torch.equal(seeded(torch.jit.script(function), POINTS, *args), expected)
    with torch.autocast("cpu"):
        assert torch.equal(seeded(function, POINTS, *args), expected)


def test_a_fixed_count_compiles_to_one_graph():
    def centres(points):
        return points[fps_by_count(points, 5, PTR)].view(2, 5, 3)

    compiled = torch.compile(centres, backend="aot_eager", fullgraph=True)
    assert torch.equal(seeded(compiled, POINTS), seeded(centres, POINTS))
    assert fps_by_count(POINTS.to("meta"), [3, 4], PTR).shape == (7,)


def test_two_compiled_calls_start_apart():
    def two_views(points):
        return points[fps(points, BATCH)], points[fps(points, BATCH)]

    compiled, points = (
        torch.compile(two_views, backend="aot_eager"),
        POINTS.clone().requires_grad_(),
    )
    torch.testing.assert_close(seeded(compiled, points), seeded(two_views, points))
