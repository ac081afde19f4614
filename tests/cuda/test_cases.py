"""Every case gives the CPU's results and gradients on the CUDA kernels."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.cuda.pretend import pretended_gpu
from tests.cuda.support import assert_same_as_cpu, mirror, needs_kernels, needs_shim, shim, switched
from tests.torch_cases import each_case, function_of, results_and_gradients, tensors, with_grad

pytestmark = needs_kernels
on_the_device = each_case(lambda case: not case.host_only)


@on_the_device
def test_the_kernels_agree_with_the_cpu(case):
    arguments = with_grad(case, tensors(case, dtype=torch.float64))
    seeded = {"rng": 0} if case.random else {}  # Else a GPU may draw from its own generator.
    assert_same_as_cpu(function_of(case), **arguments, **seeded)


@needs_shim
@on_the_device
def test_the_binding_takes_tensors_on_a_gpu(case):
    with switched(mirror, enabled=0):
        expected = results_and_gradients(case, tensors(case, dtype=torch.float64))
    launches = shim.launches
    with pretended_gpu():
        found = results_and_gradients(case, tensors(case, dtype=torch.float64))
    assert shim.launches > launches
    torch.testing.assert_close(found, expected, equal_nan=True)


class Capturing(TorchDispatchMode):
    """Captures each operator, except those that torch.compile would keep out of a graph."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        is_left_out = operator.namespace != "sureops" or torch.Tag.cudagraph_unsafe in operator.tags
        try:
            with switched(shim, capturing=int(not is_left_out)):
                return operator(*args, **(kwargs or {}))
        except RuntimeError as error:
            pytest.fail(f"{operator} needs `capturable=False`, or must not wait: {error}")


@needs_shim
@each_case(lambda case: not (case.host_only or case.dynamic_shape or case.minor))
def test_an_operator_can_be_captured_or_says_that_it_cannot(case):
    with pretended_gpu(), Capturing():
        results_and_gradients(case, tensors(case))
