"""Every case gives the CPU's results and gradients on the CUDA kernels."""

import torch

from tests.cuda.support import assert_same_as_cpu, needs_kernels
from tests.torch_cases import each_case, function_of, tensors, with_grad

pytestmark = needs_kernels


@each_case(lambda case: not case.host_only)
def test_the_kernels_agree_with_the_cpu(case):
    assert_same_as_cpu(function_of(case), **with_grad(case, tensors(case, dtype=torch.float64)))
