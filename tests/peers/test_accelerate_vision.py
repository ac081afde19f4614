"""What `--accelerate` replaces in torchvision, transformers and mmcv, against their own paths."""

import functools
import math

import pytest
import torch
import torchvision
from torch.testing import assert_close
from torchvision import ops

from sureops.compat._accelerate import PATCHES
from sureops.compat._accelerate.deformable_attention import KNOWN
from tests.accelerate.support import accelerated, assert_same, leaf, outcomes_of, spoiled
from tests.accelerate.test_deformable_attention import SHAPES, samples

once = functools.partial(assert_same, orders=[1])


@pytest.fixture(scope="module", autouse=True)
def _accelerated():
    torch.manual_seed(0)
    with accelerated(torchvision):
        yield


def whole_boxes(count, dtype=torch.float32):
    """Many IoUs equal a threshold exactly. Some boxes are empty, or inside out."""
    corner = torch.randint(-6, 6, (count, 2))
    return torch.cat([corner, corner + torch.randint(-1, 7, (count, 2))], 1).to(dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("threshold", [0, 0.1, 0.2, 0.3, 1 / 3, 0.5, 0.6, 0.7, 1, -0.5])
def test_nms_with_ties(dtype, threshold):
    boxes, scores = whole_boxes(1100, dtype), torch.randint(30, (1100,)).to(dtype)
    groups = torch.randint(-1, 4, (1100,))
    once("nms", ops.nms, boxes, scores, threshold)
    once("batched_nms", ops.batched_nms, boxes, scores, groups, threshold)
    once("nms", ops.batched_nms, boxes[:300], scores[:300], groups[:300], threshold)


def test_nms_of_special_values():
    boxes, scores, refused = whole_boxes(30), torch.rand(30), "arguments that sureops refuses"
    once("nms", ops.nms, boxes, spoiled(scores, math.nan), 0.5, outcome=refused)
    once("nms", ops.nms, spoiled(boxes, math.inf), scores, 0.5, outcome=refused)
    once("nms", ops.nms, boxes, spoiled(scores, math.inf, -math.inf), 0.5)
    for scale in (1e25, 1e-25):
        once("nms", ops.nms, boxes * scale, scores, 0.5, outcome="huge or tiny coordinates")


@pytest.mark.parametrize("aligned", [False, True])
def test_roi_align(aligned):
    x, boxes = leaf(2, 3, 9, 8), [whole_boxes(4, torch.float64), leaf(3, 4).detach() * 5]
    boxes = [part.view(-1, 2, 2).sort(1).values.flatten(1) for part in boxes]
    once("roi_align", ops.roi_align, x, boxes, (3, 2), 0.5, -1, aligned)
    once("roi_align", ops.RoIAlign(3, 1.0, 2, aligned), x, boxes)
    once("roi_align", ops.roi_align, spoiled(x, math.nan), boxes, 3, outcome="NaN or infinity")


def test_deform_conv2d():
    layer = ops.DeformConv2d(4, 6, (3, 2), stride=(1, 2), padding=1, groups=2).double()
    x, offset, mask = leaf(2, 4, 5, 6), leaf(2, 24, 5, 4), leaf(2, 12, 5, 4)
    once("deform_conv2d", layer, x, offset, mask)
    once("deform_conv2d", layer, x, offset.detach().round().requires_grad_())
    once("deform_conv2d", layer, spoiled(x, math.inf), offset, outcome="NaN or infinity")
    with pytest.raises(RuntimeError, match="shape of the offset tensor"):
        layer(x, offset[:, :5])


def test_scripts_and_traces_see_only_the_library():
    arguments = whole_boxes(30), torch.rand(30)
    scripted = torch.jit.script(ops.nms)
    traced = torch.jit.trace(lambda *a: ops.nms(*a, 0.5), arguments, check_trace=False)
    assert all("torchvision::nms" in str(other.graph) for other in (scripted, traced))
    assert outcomes_of(lambda: assert_close(scripted(*arguments, 0.5), traced(*arguments))) == set()


# One model for each way of writing it.
MODELS = [n for n in PATCHES if n.endswith(("deformable_detr", "mask2former", "d_fine", "_attn"))]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_deformable_attention(name, dtype):
    module = pytest.importorskip(name, exc_type=ImportError)
    value, locations, weights = samples(dtype)
    check, shapes = functools.partial(once, rtol=1e-4, atol=1e-3), torch.tensor(SHAPES)
    with accelerated(module):
        if name.endswith("detr"):
            layer = module.MultiScaleDeformableAttention()
            check("forward", layer, value, shapes, SHAPES, None, locations, weights, 64)
            return
        (path,) = set(KNOWN) & set(vars(module))
        if path.endswith("v2"):
            flat = [x.detach().flatten(3, 4).requires_grad_() for x in (locations, weights)]
            for points in ([3, 3], [2, 4]):
                check(path, getattr(module, path), value, SHAPES, *flat, points)
        else:
            check(path, getattr(module, path), value, shapes, locations, weights)
