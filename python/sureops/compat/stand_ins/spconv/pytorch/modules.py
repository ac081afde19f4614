"""The containers of spconv 2.3."""

from torch import Tensor

from .. import modules
from ..core import SparseConvTensor
from ..modules import Identity, SparseModule, ToDense
from ..modules import is_spconv_module as is_spconv_module

__all__ = ["Identity", "SparseModule", "SparseSequential", "ToDense"]


class SparseSequential(modules.SparseSequential):
    """Leaves its input as it is."""

    def _with_features(self, x: SparseConvTensor, features: Tensor) -> SparseConvTensor:
        return x.replace_feature(features)
