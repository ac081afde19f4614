"""sureops, standing in for torch_scatter."""

import torch as _torch

from sureops._ops.scatter import functions as _functions

from . import _operators as _operators
from . import utils as utils

# `scatter`, `segment_coo` and `segment_csr` each name a module and then, from here on, a function.
from .composite import scatter_log_softmax as scatter_log_softmax
from .composite import scatter_logsumexp as scatter_logsumexp
from .composite import scatter_softmax as scatter_softmax
from .composite import scatter_std as scatter_std
from .scatter import *
from .segment_coo import *
from .segment_csr import *

__version__ = "2.1.2"
__all__ = list(_functions.__all__)

cuda_version = _operators.cuda_version()
is_cuda = _torch.version.cuda is not None
is_not_hip = _torch.version.hip is None
