"""`torch.ops.torch_spline_conv`, which saved TorchScript models call."""

from sureops.compat._torch_ops import provide
from sureops.torch import spline_basis, spline_weighting


def cuda_version() -> int:
    """-1 means that no CUDA version has to match PyTorch's."""
    return -1


provide("torch_spline_conv", cuda_version, spline_basis, spline_weighting)
