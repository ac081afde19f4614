"""Both versions have one tensor class."""

from ..core import ConvAlgo, SparseConvTensor

__all__ = ["ConvAlgo", "SparseConvTensor"]
