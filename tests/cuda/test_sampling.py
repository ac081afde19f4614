"""Sizes that reach each path of the kernels for farthest point sampling."""

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import assert_same_as_cpu, needs_kernels

pytestmark = needs_kernels

# Cloud sizes, their samples, and the width.
PATHS = {
    "small blocks": ([300, 0, 4, 129], [20, 0, 9, 1], 3),
    "large blocks": ([1500, 40], [12, 5], 5),
    "boxes": ([45, 7, 16_400, 3], [9, 0, 32, 5], 2),
    "a launch for each sample": ([3, 1100], [5, 8], 120),
}


@pytest.mark.parametrize(("sizes", "counts", "width"), PATHS.values(), ids=PATHS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.int16])
def test_samples(sizes, counts, width, dtype):
    """Whole coordinates tie often, and compute in float64."""
    src = (torch.rand(sum(sizes), width) * 6).to(dtype)
    ptr = [0, *torch.tensor(sizes).cumsum(0).tolist()]
    assert_same_as_cpu(ops.fps_by_count, src, counts, ptr)


def test_a_share_of_each_cloud():
    batch = torch.arange(90) // 40
    assert_same_as_cpu(ops.fps, torch.randn(3, 90).half().T, batch, 0.3)


def test_distances_of_more_points_than_a_block_has_threads():
    assert_same_as_cpu(ops.fps_distances, torch.randint(50, (2, 300, 300)).half(), 6)
