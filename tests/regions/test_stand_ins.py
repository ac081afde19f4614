"""The `_C` of maskrcnn-benchmark and its kin."""

import pytest
import torch
from torch.testing import assert_close

from sureops.compat.stand_ins import maskrcnn_benchmark as extension
from tests.regions import reference
from tests.regions.reference import random_rois
from tests.support import refused, run_python, spoiled

pytestmark = pytest.mark.any_isa


def expected_of(function, input, *args, **options):
    out = function(input.requires_grad_(), *args, **options)
    grad = torch.randn_like(out)
    return out.detach(), grad, torch.autograd.grad(out, input, grad)[0]


def test_roi_align():
    input, rois = torch.randn(2, 3, 8, 9).double(), random_rois(5, 2, 16, 18)
    out, grad, grad_input = expected_of(reference.roi_align, input, rois, (2, 3), 0.5, 2)
    actual = extension.roi_align_forward(input, rois, 0.5, 2, 3, 2)
    assert not actual.requires_grad
    assert_close(actual, out)
    assert_close(extension.roi_align_backward(grad, rois, 0.5, 2, 3, *input.shape, 2), grad_input)
    with refused("roi_align_backward", "grad", "(5, 3, 2, 3)", "(5, 3, 3, 2)"):
        extension.roi_align_backward(grad, rois, 0.5, 3, 2, *input.shape, 2)


def test_roi_pool():
    input, rois = torch.randn(1, 3, 8, 9).double(), random_rois(5, 1, 16, 18)
    out, grad, grad_input = expected_of(reference.roi_pool, input, rois, (2, 3), 0.5)
    actual, argmax = extension.roi_pool_forward(input, rois, 0.5, 2, 3)
    assert_close(actual, out)
    assert argmax.dtype == torch.int32
    winners = input[0].flatten(1)[torch.arange(3)[:, None, None], argmax]
    assert_close(winners.where(argmax >= 0, 0), out)
    settings = 0.5, 2, 3, *input.shape
    assert_close(extension.roi_pool_backward(grad, input, rois, argmax, *settings), grad_input)
    with refused("roi_pool_backward", "argmax", 72):
        extension.roi_pool_backward(grad, input, rois, spoiled(argmax, 1, 72), *settings)


def test_nms_ascends():
    dets, scores = torch.tensor([[0, 0, 1, 1], [1, 0, 2, 1], [5, 5, 5, 5.0]]), torch.arange(3.0)
    assert extension.nms(dets, scores, 0.3).tolist() == [1, 2]
    assert extension.ml_nms(dets, scores, torch.tensor([1.0, 2, 2]), 0.3).tolist() == [0, 1, 2]
    assert_close(extension.nms(torch.ones(0, 5), scores[:0], 0.3), torch.ones(0).long())
    with refused("nms", "dets", "(3, 3)"):
        extension.nms(dets[:, :3], scores, 0.3)


def test_focal_loss():
    logits, targets = torch.randn(4, 3), torch.tensor([-1, 0, 1, 3]).int()
    out, grad, d_logits = expected_of(reference.class_focal_loss, logits, targets, first_class=1)
    assert_close(extension.sigmoid_focalloss_forward(logits, targets, 3, 2.0, 0.25), out)
    assert_close(extension.sigmoid_focalloss_backward(logits, targets, grad, 3, 2, 0.25), d_logits)
    with refused("num_classes is 4", "(4, 3)"):
        extension.sigmoid_focalloss_forward(logits, targets, 4, 2.0, 0.25)


def test_position_sensitive_pooling_says_that_it_is_missing():
    with pytest.raises(NotImplementedError, match="deform_psroi_pooling_forward"):
        extension.deform_psroi_pooling_forward()


def test_only_a_detector_called_model_gets_the_extension(tmp_path):
    for package in ("maskrcnn_benchmark", "fcos_core", "model"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").touch()
    printed = run_python(f"""
        import importlib.util, os, sys
        import sureops.compat
        sys.path.insert(0, {str(tmp_path)!r})
        sureops.compat.install()
        from fcos_core import _C
        print(_C.ml_nms.__name__)
        from maskrcnn_benchmark import _C
        print(_C.deform_conv_forward.__name__, importlib.util.find_spec("model._C"))
        os.mkdir({str(tmp_path / "model" / "roi_layers")!r})
        from model import _C
        print(_C.roi_pool_forward.__name__)
    """)
    assert printed.split() == ["ml_nms", "deform_conv_forward", "None", "roi_pool_forward"]
