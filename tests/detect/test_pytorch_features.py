"""The modules under compilation, a scripted caller, and autocast."""

import pytest
import torch
from torch.testing import assert_close

import sureops.torch as ops
from tests.detect.reference import SSD300, loss_inputs, random_boxes

pytestmark = pytest.mark.any_isa


def test_compiles_as_one_graph():
    criterion = ops.MultiBoxLoss(5, 0.5, True, 0, True, 3, 0.5, False)
    detect, prior_box = ops.Detect(5, 0, 9, 0.1, 0.5), ops.PriorBox(SSD300)

    def step(loc, conf, priors, targets):
        boxes, labels = targets[0][:, :4], targets[0][:, 4]
        total = (
            sum(criterion((loc, conf, priors), targets)) + ops.box_iou(loc[0].exp(), boxes)[0, 0]
        )
        total = total + ops.gather(conf[0], 1, labels.long()[:, None]).sum()
        return total, detect(loc, conf, priors), ops.match_priors(boxes, labels, prior_box())

    inputs = loss_inputs(side=2)
    leaves = [x.requires_grad_() for x in inputs[:2]]
    compiled = torch.compile(step, backend="aot_eager", fullgraph=True)
    results = [function(*inputs) for function in (compiled, step)]
    assert_close(*results)
    assert_close(*(torch.autograd.grad(result[0], leaves) for result in results))


def test_scripts():
    def choose(boxes: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        keep = ops.nms(boxes, scores, 0.2)
        keep = keep[ops.batched_nms(boxes[keep], ops.gather(scores, 0, keep), keep % 2, 0.1)]
        return ops.box_iou(boxes[keep], boxes)

    boxes, scores = random_boxes(30), torch.rand(30)
    assert_close(torch.jit.script(choose)(boxes, scores), choose(boxes, scores))


def test_autocast_gives_float32_losses():
    loc, conf, priors, targets = loss_inputs()
    head = torch.nn.Linear(5, 5)
    with torch.autocast("cpu", torch.bfloat16):
        logits = head(conf)
        losses = ops.multibox_loss(loc.bfloat16(), logits, priors, targets)
    assert_close(losses, ops.multibox_loss(loc.bfloat16().float(), logits.float(), priors, targets))
    losses[1].backward()
    assert head.weight.grad.any()


def test_a_second_derivative_of_the_loss_is_refused():
    loc, conf, priors, targets = loss_inputs()
    loss = ops.multibox_loss(loc.requires_grad_(), conf, priors, targets)[0]
    (slope,) = torch.autograd.grad(loss, loc, create_graph=True)
    with pytest.raises(RuntimeError, match="multibox_loss has no second derivative"):
        slope.sum().backward()
