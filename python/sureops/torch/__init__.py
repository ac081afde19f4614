"""The operators for PyTorch tensors, with gradients.

Importing this registers every family's operators, which a saved TorchScript or export file needs.
"""

from sureops import _released
from sureops._ops.attention.functions import *
from sureops._ops.boxes3d.functions import *
from sureops._ops.boxes3d.modules import *
from sureops._ops.cluster.functions import *
from sureops._ops.deform.functions import *
from sureops._ops.deform.modules import *
from sureops._ops.detect.functions import *
from sureops._ops.detect.modules import *
from sureops._ops.detect.targets import *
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
from sureops._ops.pooling.modules import *
from sureops._ops.regions.functions import *
from sureops._ops.sampling.functions import *
from sureops._ops.scatter.functions import *
from sureops._ops.shift.functions import *
from sureops._ops.shift.modules import *
from sureops._ops.sparse_conv.functions import *
from sureops._ops.sparse_conv.modules import *
from sureops._ops.sparse_conv.voxels import *
from sureops._ops.spline.functions import *
from sureops._ops.spmm.functions import *
from sureops._ops.voxels.functions import *
from sureops._ops.voxels.modules import *
from sureops._torch.cuda import check_faults as check_faults
from sureops._torch.cuda import device_path as device_path
from sureops._torch.cuda import set_fault_mode as set_fault_mode

_released.add_aliases(__name__, globals())
