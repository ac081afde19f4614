"""`torch.ops.torch_spline_conv`, which saved TorchScript models call."""

from sureops.compat._torch_ops import cuda_version as cuda_version
from sureops.compat._torch_ops import provide
from sureops.torch import spline_basis, spline_weighting

provide("torch_spline_conv", cuda_version, spline_basis, spline_weighting)
