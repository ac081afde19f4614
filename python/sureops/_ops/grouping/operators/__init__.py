"""include/sureops/grouping.h as PyTorch operators."""

from .attention import aggregation as aggregation
from .attention import attention_fusion as attention_fusion
from .attention import attention_relation as attention_relation
from .indices import dilate_neighbors as dilate_neighbors
from .indices import offset_to_ptr as offset_to_ptr
from .linear import grouping as grouping
from .linear import interpolation as interpolation
from .linear import subtraction as subtraction
from .points import gather_points as gather_points
from .points import gather_rows as gather_rows
