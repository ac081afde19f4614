from functools import partial

import torch

from bench.harness import Workload
from bench.workloads.sparse_conv import SECOND, contest, surface

_NETWORKS = {"32 to 32": [(32, 32)], "128 to 128": [(128, 128)], "SECOND's backbone": SECOND}
WORKLOADS = [
    Workload(
        f"sparse_conv, {name}, {dtype}{', with backward' * backward}",
        partial(contest, surface, layers, backward=backward, device="cuda", dtype=dtype),
    )
    for name, layers in _NETWORKS.items()
    for dtype in (torch.float32, torch.float16)
    for backward in (False, True)
]
