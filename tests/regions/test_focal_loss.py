"""The focal loss against the reference."""

import math

import pytest
import torch
from torch.testing import assert_close

import sureops.torch as ops
from tests.regions import reference
from tests.support import FLOATS, assert_same_bits_for_any_threads
from tests.torch_cases import backward


def with_gradients(function, inputs, targets, *args, **options):
    tensors = [x.detach().requires_grad_(x.is_floating_point()) for x in (inputs, targets)]
    loss = function(*tensors, *args, **options)
    return loss.detach(), *backward(loss, [x for x in tensors if x.requires_grad])


def assert_as_reference(name, *args, tolerances=None, **options):
    actual = with_gradients(getattr(ops, name), *args, **options)
    expected = with_gradients(getattr(reference, name), *args, **options)
    assert_close(actual, expected, **tolerances or {})


@pytest.mark.parametrize("gamma", [0, 0.5, 1, 2, 3.5])
@pytest.mark.parametrize(("alpha", "reduction"), [(0.25, "none"), (-1, "sum"), (0.9, "mean")])
def test_soft_targets(gamma, alpha, reduction):
    inputs, targets = 4 * torch.randn(3, 1500).double(), torch.rand(3, 1500).double()
    tolerances = {"rtol": 1e-11, "atol": 1e-13}
    arguments = inputs, targets, alpha, gamma, reduction
    assert_as_reference("sigmoid_focal_loss", *arguments, tolerances=tolerances)


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_tiny_losses_are_accurate_too(gamma):
    inputs = torch.linspace(-25, 25, 101).repeat(2)
    targets, tolerances = torch.arange(202) > 100, {"rtol": 2e-5, "atol": 0}
    actual = ops.sigmoid_focal_loss(inputs, targets, 0.25, gamma)
    assert_close(actual, reference.sigmoid_focal_loss(inputs, targets, 0.25, gamma), **tolerances)


@pytest.mark.parametrize("gamma", [0, 0.1, 2])
@pytest.mark.parametrize("size", [95.0, 1e4, 3e38, math.inf])
def test_large_logits(gamma, size):
    inputs = torch.tensor([size, -size, size, -size], requires_grad=True)
    loss = ops.sigmoid_focal_loss(inputs, torch.tensor([1, 1, 0, 0]), 0.25, gamma)
    assert_close(loss.detach(), torch.tensor([0, 0.25 * size, 0.75 * size, 0]))
    assert_close(torch.autograd.grad(loss.sum(), inputs)[0], torch.tensor([0, -0.25, 0.75, 0]))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("classes", [1, 7, 80, 600])
@pytest.mark.parametrize("first_class", [0, 1])
def test_classes(dtype, classes, first_class):
    inputs, targets = torch.randn(60, classes).to(dtype), torch.randint(-2, classes + 1, (60,))
    targets[:2] = torch.tensor([-(2**63), classes])
    assert_as_reference("class_focal_loss", inputs, targets, 0.4, 1.5, first_class=first_class)


@pytest.mark.parametrize("first_class", [0, 1])
def test_class_weights(first_class):
    inputs, targets = torch.randn(90, 6), torch.randint(6, (90,)).int() + first_class
    options = {"weight": torch.rand(6), "first_class": first_class}
    assert_as_reference("class_focal_loss", inputs, targets, **options)


def test_an_ignored_row_hides_nan_and_no_other_does():
    inputs, targets = torch.full((2, 3), math.nan), torch.tensor([-1, 2])
    for result in with_gradients(ops.class_focal_loss, inputs, targets, first_class=1):
        assert result[0].tolist() == [0, 0, 0]
        assert result[1].isnan().all()


def test_no_elements_and_no_axes():
    empty = torch.ones(0, 3)
    assert ops.sigmoid_focal_loss(empty, empty).shape == (0, 3)
    assert ops.sigmoid_focal_loss(empty, empty, reduction="sum").item() == 0
    assert ops.class_focal_loss(empty, torch.ones(0).long(), reduction="mean").isnan()
    assert_as_reference("sigmoid_focal_loss", torch.tensor(0.3), torch.tensor(1.0))


@pytest.mark.cpu_only
def test_the_same_sum_for_any_threads():
    inputs, targets = torch.randn(3000, 80), torch.randint(81, (3000,))
    assert_same_bits_for_any_threads(lambda: ops.class_focal_loss(inputs, targets, reduction="sum"))
