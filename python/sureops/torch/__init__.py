"""The operators for PyTorch tensors, with gradients."""

from sureops.torch._deform import *
from sureops.torch._detect import *
from sureops.torch._grouping import *
from sureops.torch._cluster import *
from sureops.torch._neighbors import *
from sureops.torch._sampling import *
from sureops.torch._scatter import *
from sureops.torch._shift import *
