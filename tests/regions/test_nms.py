"""NMS in whole pixels against the reference."""

import pytest
import torch

import sureops.torch as ops
from tests.regions import reference


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.int32])
@pytest.mark.parametrize("threshold", [0, 0.25, 0.5])  # Small boxes often meet these exactly.
@pytest.mark.parametrize("grouped", [False, True])
def test_small_boxes_with_tied_scores(dtype, threshold, grouped):
    low = torch.randint(14, (90, 2))
    boxes = torch.cat([low, low + torch.randint(4, (90, 2))], 1)
    scores, idxs = torch.randint(20, (90,)).float(), torch.randint(2, (90,)) if grouped else None
    expected = reference.pixel_nms(boxes.double(), scores, threshold, idxs)
    arguments = boxes.to(dtype), scores, threshold, idxs
    assert ops.pixel_nms(*arguments).tolist() == expected
    assert ops.pixel_nms(*arguments, order="index").tolist() == sorted(expected)


def test_the_last_pixel_is_not_lost_in_16_bits():
    boxes = torch.tensor([[4096, 0, 4096, 0]] * 2).half()
    assert ops.pixel_nms(boxes, torch.tensor([1, 2]), 0.5).tolist() == [1]
