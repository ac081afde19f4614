import pytest
import torch

from sureops.torch import fps, fps_by_count
from tests.support import seeded

pytestmark = pytest.mark.any_isa

POINTS, BATCH, PTR = torch.rand(40, 3), torch.arange(40) // 20, torch.tensor([0, 20, 40])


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
