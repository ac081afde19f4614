"""A stand-in's refusal names the argument as its caller knows it."""

import pytest
import torch

from sureops.compat.stand_ins import flash_attn, pointnet2_stack_cuda
from tests.support import refused

pytestmark = pytest.mark.any_isa


def test_boundaries_in_a_list():
    with refused("cu_seqlens", "list"):
        flash_attn.flash_attn_varlen_qkvpacked_func(torch.zeros(2, 3, 1, 4).half(), [0, 2], 2)


def test_a_gradient_of_the_wrong_rank():
    rows = torch.zeros(2, 3)
    with refused("grad_features", "2 axes"):
        pointnet2_stack_cuda.three_interpolate_grad_wrapper(rows, rows.int(), rows, rows[0])
