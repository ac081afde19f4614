"""`mmcv._ext`, under the Python of mmcv-lite. Its callers record the graph."""

import sureops
from sureops.compat._missing import not_provided

from . import _batch_norm, _boxes, _boxes3d, _convolutions, _images, _points, _sparse, _voxels
from ._batch_norm import *
from ._boxes import *
from ._boxes3d import *
from ._convolutions import *
from ._images import *
from ._points import *
from ._sparse import *
from ._voxels import *

__all__ = ["get_compiler_version", "get_compiling_cuda_version"]
__all__ += [*_boxes.__all__, *_boxes3d.__all__, *_convolutions.__all__, *_images.__all__]
__all__ += [*_batch_norm.__all__, *_points.__all__, *_sparse.__all__, *_voxels.__all__]


def get_compiler_version() -> str:
    return f"sureops {sureops.__version__}"


get_compiling_cuda_version = get_compiler_version


def __getattr__(name: str) -> not_provided:
    """Importing `mmcv.ops` asserts that every binding exists, and each release adds some."""
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return not_provided(f"mmcv._ext.{name}")
