"""The operators for NumPy arrays. `sureops` itself offers the same names."""

import typing as _typing

from sureops import _numpy, _released
from sureops._numpy.kernels import get_num_threads as get_num_threads
from sureops._numpy.kernels import set_num_threads as set_num_threads
from sureops._ops.detect.targets import *

if _typing.TYPE_CHECKING:
    from sureops._ops.attention.functions import *
    from sureops._ops.boxes3d.functions import *
    from sureops._ops.cluster.functions import *
    from sureops._ops.deform.functions import *
    from sureops._ops.detect.functions import *
    from sureops._ops.filters.functions import *
    from sureops._ops.flow.functions import *
    from sureops._ops.graph_sampling.functions import *
    from sureops._ops.grouping.functions import *
    from sureops._ops.indexing.functions import *
    from sureops._ops.matching.functions import *
    from sureops._ops.matmul.functions import *
    from sureops._ops.messages.functions import *
    from sureops._ops.neighbors.functions import *
    from sureops._ops.pooling.functions import *
    from sureops._ops.regions.functions import *
    from sureops._ops.sampling.functions import *
    from sureops._ops.scatter.functions import *
    from sureops._ops.shift.functions import *
    from sureops._ops.sparse_conv.functions import *
    from sureops._ops.spline.functions import *
    from sureops._ops.spmm.functions import *
    from sureops._ops.voxels.functions import *
else:
    globals().update(_numpy.load_functions())

_released.add_aliases(__name__, globals())
