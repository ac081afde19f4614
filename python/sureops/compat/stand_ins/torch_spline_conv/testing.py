"""Parameters for test suites that were written against torch_spline_conv."""

import torch

from sureops.compat import _testing
from sureops.compat._testing import tensor as tensor

devices = _testing.available_devices()
dtypes = [torch.float32, torch.float64, torch.bfloat16]
