import io
import pickle

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import sureops.torch as ops
from pointnet2 import PointNet2
from tests.support import run_python

pytestmark = pytest.mark.any_isa


class EveryFamily(nn.Module):
    def __init__(self):
        super().__init__()
        self.deform, self.shift = ops.DeformConv2d(2, 3, 3, padding=1), ops.Shift(3)

    def forward(self, points, image, offset, boxes):
        centres = points[ops.fps_by_count(points, 4, random_start=False)]
        index, _ = ops.knn_padded(points, centres, 3)
        cells = ops.grid_cluster(points, torch.full((3,), 0.6))
        return (
            ops.grouping(points, index, points, centres),
            ops.scatter_max(points, cells, 0)[0],  # The sizes of these three depend on the data.
            ops.radius_graph(points, 0.3),
            ops.nms(boxes, boxes[:, 0], 0.3),
            self.shift(self.deform(image, offset)),
        )


def inputs(count):
    boxes = torch.rand(9, 4) + torch.tensor([0, 0, 1, 1])
    return torch.rand(count, 3), torch.randn(2, 2, 5, 6), torch.randn(2, 18, 5, 6), boxes


def test_an_exported_model_runs_in_a_new_process_on_other_input(tmp_path):
    model, other = EveryFamily(), inputs(70)
    shapes = ({0: torch.export.Dim("points", min=8)}, None, None, None)
    torch.export.save(
        torch.export.export(model, inputs(30), dynamic_shapes=shapes), tmp_path / "m.pt2"
    )
    torch.save(other, tmp_path / "inputs.pt")
    run_python(f"""
        import os, torch, sureops.torch
        os.chdir({str(tmp_path)!r})
        torch.save(torch.export.load("m.pt2").module()(*torch.load("inputs.pt")), "results.pt")
    """)
    assert_close(torch.load(tmp_path / "results.pt"), model(*other))


def test_models_survive_pickling():
    cloud = (torch.rand(200, 3) * 10, torch.zeros(200, dtype=torch.int64))
    for model, args in [(EveryFamily(), inputs(30)), (PointNet2(3).eval(), cloud)]:
        file = io.BytesIO()
        torch.save(model, file)
        file.seek(0)
        for copy in (pickle.loads(pickle.dumps(model)), torch.load(file, weights_only=False)):
            assert_close(copy(*args), model(*args), rtol=0, atol=0)


def test_the_names_and_shapes_that_users_store():
    stored = {name: tuple(value.shape) for name, value in EveryFamily().state_dict().items()}
    assert stored == {
        "deform.weight": (3, 2, 3, 3),
        "deform.bias": (3,),
        "shift.xpos": (3,),
        "shift.ypos": (3,),
    }
