"""OpenPCDet's three extensions."""

import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import sureops.torch as ops
from sureops.compat.stand_ins import iou3d_nms_cuda as iou3d
from sureops.compat.stand_ins import roiaware_pool3d_cuda as roiaware
from sureops.compat.stand_ins import roipoint_pool3d_cuda as roipoint
from tests.boxes3d import reference
from tests.support import LAYOUTS, refused, run_python, spoiled

pytestmark = pytest.mark.any_isa
each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
BOXES, POINTS = map(torch.from_numpy, reference.scene(9, 200, spread=2, dtype=np.float32))


def ints(*shape):
    return torch.zeros(shape, dtype=torch.int32)


@each_layout
@pytest.mark.parametrize("name", [name for name in iou3d.__all__ if "bev" in name])
def test_overlaps_fill_the_callers_tensor(name, layout):
    a, b = BOXES.double().requires_grad_(), BOXES.flip(0)
    expected = reference.overlaps(a, b, "iou" if "iou" in name else "intersection")
    is_paired = "aligned" in name or "paired" in name
    for shape in [(9,), (9, 1)] if is_paired else [(9, 9)]:
        out = layout(torch.full(shape, math.nan))
        assert getattr(iou3d, name)(layout(a), b, out) == 1
        assert_allclose(out.squeeze(), expected.diagonal() if is_paired else expected, atol=1e-5)


def test_the_union_is_at_least_1e_minus_8():
    speck, out = torch.tensor([[0, 0, 0, 1e-5, 1e-5, 1, 0]]), torch.zeros(1, 1)
    iou3d.boxes_iou_bev_gpu(speck, speck, out)
    assert out.item() == pytest.approx(0.01)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_nms_writes_the_front_of_keep(dtype):
    upright = spoiled(BOXES, (slice(None), 6), 0)
    for function, seen in ((iou3d.nms_gpu, BOXES), (iou3d.nms_normal_gpu, upright)):
        keep = torch.full([11], -5, dtype=dtype)
        expected = reference.greedy(reference.overlaps(seen, seen), -np.arange(9), 0.1)
        assert function(BOXES, keep, 0.1) == len(expected) < 9
        assert keep.tolist() == expected + [-5] * (11 - len(expected))
    assert iou3d.nms_gpu(BOXES[:0], keep[:0], 0.1) == 0


@each_layout
def test_points_in_boxes(layout):
    box = torch.tensor([[0.0, 0, 0, 4, 2, 2, 0]])
    points = torch.tensor([[2, 0, 0], [2.005, 0, 0], [2.02, 0, 0]])
    flags, first = layout(ints(1, 3) + 7), layout(ints(1, 3) + 7)
    assert roiaware.points_in_boxes_cpu(box, points, flags) == 1
    assert roiaware.points_in_boxes_gpu(box[None], points[None], first) == 1
    assert (flags.tolist(), first.tolist()) == ([[1, 1, 0]], [[0, 7, 7]])


@each_layout
@pytest.mark.parametrize("method", [0, 1])
def test_roiaware_pooling(layout, method):
    features, seed = torch.randn(200, 3, requires_grad=True), torch.randn(9, 2, 1, 2, 3)
    argmax, lists = layout(ints(9, 2, 1, 2, 3)), layout(ints(9, 2, 1, 2, 4))
    pooled, gradient = layout(torch.zeros_like(seed)), layout(torch.ones(200, 3))
    assert roiaware.forward(BOXES, POINTS, features, argmax, lists, pooled, method) == 1
    assert roiaware.backward(lists, argmax, layout(seed), gradient, method) == 1

    layer = ops.RoIAwarePool3d((2, 1, 2), reduce=("max", "mean")[method], max_points=3)
    expected = layer(POINTS, features, BOXES)
    assert_array_equal(pooled, expected.detach())
    assert_allclose(gradient - 1, torch.autograd.grad(expected, features, seed)[0], atol=1e-5)
    members = reference.cell_members(POINTS.numpy(), BOXES.numpy(), (2, 1, 2), 3)
    for cell in np.ndindex(9, 2, 1, 2):
        found = members.get(cell, [])
        assert lists[cell].tolist() == [len(found), *found, 0, 0, 0][:4]
        assert set(argmax[cell].tolist()) <= ({0} if method else set(found or [-1]))


@each_layout
def test_roipoint_pooling(layout):
    boxes, features = spoiled(BOXES, (4, 0), 99)[None], torch.randn(1, 200, 2)
    pooled, flags = layout(torch.zeros(1, 9, 5, 5)), layout(ints(1, 9))
    assert roipoint.forward(POINTS[None], boxes, features, pooled, flags) == 1
    assert_array_equal(pooled, ops.roipoint_pool3d(POINTS[None], features, boxes, 5)[0])
    assert flags.nonzero().tolist() == [[0, 4]]


def test_bad_input_writes_nothing():
    out, keep, wide = torch.ones(9, 9), torch.ones(9, dtype=torch.int64), torch.ones(9, 9)
    with refused("iou3d_nms_cuda.boxes_iou_bev_gpu", "boxes_b", "(9, 9)", 7):
        iou3d.boxes_iou_bev_gpu(BOXES, wide, out)
    with refused("out", "(9, 9)", "(9, 8)"):
        iou3d.boxes_iou_bev_gpu(BOXES, BOXES[1:], out)
    with refused("out", "int64", "float32"):
        iou3d.paired_boxes_overlap_bev_gpu(BOXES, BOXES, keep)
    with refused("out", "bool"):
        iou3d.boxes_iou_bev_gpu(BOXES, BOXES, False)
    with refused("keep", 8, 9):
        iou3d.nms_gpu(BOXES, keep[1:], 0.5)
    with refused("keep", "torch.float32", "int64"):
        iou3d.nms_gpu(BOXES, out[0], 0.5)
    with refused("thresh", "nan"):
        iou3d.nms_gpu(BOXES, keep, math.nan)
    with refused("out", "meta", "cpu"):
        roiaware.points_in_boxes_gpu(BOXES[None], POINTS[None], ints(1, 200).to("meta"))
    with refused("pooled_features.shape[2]", 0):
        roipoint.forward(
            POINTS[None], BOXES[None], POINTS[None], torch.ones(1, 9, 0, 6), ints(1, 9)
        )
    assert out.eq(1).all()
    assert keep.eq(1).all()


def test_bad_cells_change_no_gradient():
    cells, grad_in = ints(2, 1, 1, 2, 3), torch.ones(5, 3)
    pooled, last = torch.ones(cells.shape), (1, 0, 0, 1)
    with refused("pool_method", 2):
        roiaware.backward(cells, cells, pooled, grad_in, 2)
    with refused("pts_idx_of_voxels", 0, 1):
        roiaware.forward(BOXES[:2], POINTS, POINTS, cells, cells[..., :0], pooled, 0)
    for value in (-2, 5):
        with refused("argmax", "cell 3", value, "grad_in has 5 rows"):
            roiaware.backward(cells, spoiled(cells, (*last, 2), value), pooled, grad_in, 0)
    for row, words in (([3, 0, 0], "[0, 2]"), ([-1, 0, 0], -1), ([2, 0, 5], "[0, 4]")):
        with refused("pts_idx_of_voxels", "cell 3", words):
            roiaware.backward(spoiled(cells, last, torch.tensor(row)), cells, pooled, grad_in, 1)
    assert grad_in.eq(1).all()
    roiaware.backward(spoiled(cells, last, torch.tensor([1, 4, 99])), cells, pooled, grad_in, 1)
    assert grad_in[:, 0].tolist() == [1, 1, 1, 1, 2]  # What lies past a list's length is not read.


def test_a_clone_imports_them_under_any_parent(tmp_path):
    sources = {
        "pcdet/__init__.py": "from .version import __version__",
        "pcdet/ops/bev_pool/bev_pool.py": "from . import bev_pool_ext",
        "fork/boxes/utils.py": "from . import iou3d_nms_cuda, roipoint_pool3d_cuda",
    }
    for name, source in sources.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    printed = run_python(f"""
        import sys, sureops.compat
        sys.path.insert(0, {str(tmp_path)!r})
        sureops.compat.install()
        import pcdet.ops.bev_pool.bev_pool as bev
        from fork.boxes import roiaware_pool3d_cuda, utils
        print(sys.modules["pcdet"].__version__, utils.iou3d_nms_cuda.nms_gpu.__name__)
        try:
            bev.bev_pool_ext.bev_pool_forward()
        except NotImplementedError as error:
            print(error)
    """)
    assert printed.startswith("0.6.0+0000000 nms_gpu\nsureops does not provide bev_pool_ext.")
    assert not (tmp_path / "pcdet/version.py").exists()
