"""The operators for PyTorch tensors, with gradients."""

from sureops.torch._cluster import *
from sureops.torch._cuda import check_faults as check_faults
from sureops.torch._cuda import device_path as device_path
from sureops.torch._cuda import set_fault_mode as set_fault_mode
from sureops.torch._deform import *
from sureops.torch._detect import *
from sureops.torch._grouping import *
from sureops.torch._neighbors import *
from sureops.torch._sampling import *
from sureops.torch._scatter import *
from sureops.torch._shift import *
