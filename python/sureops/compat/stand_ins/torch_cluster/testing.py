"""Parameters for test suites that were written against torch_cluster."""

import torch

from sureops.compat import _testing
from sureops.compat._testing import tensor as tensor

devices = _testing.available_devices()
dtypes = list(_testing.DTYPES)
grad_dtypes = [torch.float16, torch.float32, torch.float64]
