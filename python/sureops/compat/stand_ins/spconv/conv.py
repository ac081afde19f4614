"""The convolutions of spconv 1.2: SubMConv3d and its kin."""

from . import _layers


class SparseConvolution(_layers.SparseConvolution):
    """Its weight is (*kernel_size, in, out), and it reuses a key's links whatever their kernel."""

    _is_version_1 = True


_CLASSES = _layers.convolutions(SparseConvolution, __name__)
globals().update(_CLASSES)
__all__ = list(_CLASSES)
