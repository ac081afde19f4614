"""sureops, standing in for torch_scatter."""

import torch as _torch

import sureops.torch as _native
from sureops.torch._script import define_composite as _define_composite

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
__all__ = list(_native._scatter.__all__)

# Saved TorchScript models call these. Dropping the library would unregister them.
_LIBRARY = _torch.library.Library("torch_scatter", "FRAGMENT")
_REDUCTIONS = ("sum", "mean", "min", "max")
for _name in (
    *(f"scatter_{reduce}" for reduce in (*_REDUCTIONS, "mul")),
    *(f"segment_{reduce}_{form}" for reduce in _REDUCTIONS for form in ("coo", "csr")),
    "gather_coo",
    "gather_csr",
):
    if not hasattr(_torch.ops.torch_scatter, _name):
        _define_composite(_LIBRARY, getattr(_native, _name))
