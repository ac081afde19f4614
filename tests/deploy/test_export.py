import io
import pickle

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import sureops.torch as ops
from pointnet2 import PointNet2
from tests.cases import all_cases
from tests.support import run_python
from tests.torch_cases import function_of, leaves, tensors

pytestmark = pytest.mark.any_isa


class Pipeline(nn.Module):
    """Operators that take each other's results, and modules with parameters."""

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


class EveryCase(nn.Module):
    cases = tuple(case for case in all_cases() if case.traceable and not case.minor)

    def __init__(self):
        super().__init__()
        self.settings = [tensors(case) for case in self.cases]

    def forward(self, *given):
        return [
            function_of(case)(**(settings | arrays))
            for case, settings, arrays in zip(self.cases, self.settings, given, strict=True)
        ]

    def inputs(self, seed):
        """Only tensors: the export makes constants of the rest."""
        return tuple(
            {name: value for name, value in tensors(case, seed=seed).items() if leaves(value)}
            for case in self.cases
        )


def test_exported_models_run_in_a_new_process_on_other_input(tmp_path):
    pipeline, every_case = Pipeline(), EveryCase()
    shapes = ({0: torch.export.Dim("points", min=8)}, None, None, None)
    programs = [
        torch.export.export(pipeline, inputs(30), dynamic_shapes=shapes),
        torch.export.export(every_case, every_case.inputs(0), strict=False),
    ]
    for number, program in enumerate(programs):
        torch.export.save(program, tmp_path / f"{number}.pt2")
    others = inputs(70), every_case.inputs(1)
    torch.save(others, tmp_path / "inputs.pt")
    run_python(f"""
        import os, torch, sureops.torch
        os.chdir({str(tmp_path)!r})
        models = [torch.export.load(name).module() for name in ("0.pt2", "1.pt2")]
        torch.manual_seed(1)
        results = [model(*args) for model, args in zip(models, torch.load("inputs.pt"))]
        torch.save(results, "results.pt")
    """)
    torch.manual_seed(1)
    expected = pipeline(*others[0]), every_case(*others[1])
    assert_close(torch.load(tmp_path / "results.pt"), expected)


def test_models_survive_pickling():
    cloud = (torch.rand(200, 3) * 10, torch.zeros(200, dtype=torch.int64))
    for model, args in [(Pipeline(), inputs(30)), (PointNet2(3).eval(), cloud)]:
        file = io.BytesIO()
        torch.save(model, file)
        file.seek(0)
        for copy in (pickle.loads(pickle.dumps(model)), torch.load(file, weights_only=False)):
            assert_close(copy(*args), model(*args), rtol=0, atol=0)


def test_the_names_and_shapes_that_users_store():
    stored = {name: tuple(value.shape) for name, value in Pipeline().state_dict().items()}
    assert stored == {
        "deform.weight": (3, 2, 3, 3),
        "deform.bias": (3,),
        "shift.xpos": (3,),
        "shift.ypos": (3,),
    }
