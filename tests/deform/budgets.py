"""What the family's calls may cost on a GPU. See tests/cuda/cost.py.

Here each matrix product is a launch: one forward and two backward. Under PyTorch they are its own.
"""

from functools import partial

from tests.cuda.cost import Budget
from tests.deform.reference import Layer


def convolve(layer):
    return layer.ours(*[tensor.requires_grad_() for tensor in layer.tensors()])


BUDGETS = [
    Budget("deform_conv2d", partial(convolve, Layer((6, 6), 8, 8)), (5, 0, 2), (10, 0, 6)),
    Budget("deform_conv3d", partial(convolve, Layer((2, 3, 3), 8, 8)), (5, 0, 2), (10, 0, 6)),
]

WIDE_LOADS = [r"deform::visit_as<(float, float, 4|double, double, 2|[\w:]+, [\w:]+, 8),"]
