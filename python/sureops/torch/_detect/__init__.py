"""SSD, non-maximum suppression and gather. docs/operators/detect.md gives their rules."""

from sureops.numpy._targets import *
from sureops.torch._detect.functions import *
from sureops.torch._detect.modules import *
