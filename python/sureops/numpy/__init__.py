"""The operators for NumPy arrays. `sureops` itself offers the same names."""

from sureops.numpy._cluster import *
from sureops.numpy._deform import *
from sureops.numpy._detect import *
from sureops.numpy._grouping import *
from sureops.numpy._kernels import get_num_threads as get_num_threads
from sureops.numpy._kernels import set_num_threads as set_num_threads
from sureops.numpy._neighbors import *
from sureops.numpy._sampling import *
from sureops.numpy._scatter import *
from sureops.numpy._shift import *
from sureops.numpy._targets import *
