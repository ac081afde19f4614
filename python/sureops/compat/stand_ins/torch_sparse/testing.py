"""Parameters for test suites that were written against torch_sparse."""

import torch

from sureops.compat import _testing
from sureops.compat._testing import tensor as tensor

devices = _testing.available_devices()
grad_dtypes = [torch.float16, torch.float32, torch.float64, torch.bfloat16]
dtypes = [*grad_dtypes[:3], torch.int32, torch.int64, torch.bfloat16]
reductions = ["sum", "add", "mean", "min", "max"]
