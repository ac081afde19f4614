from functools import partial
from typing import Any

import torch

from bench.gpu._moved import prepare_on_gpu
from bench.harness import Workload
from bench.workloads.shift import contest

_CASES: dict[str, dict[str, Any]] = {
    "contiguous": {},
    "channels-last": {"channels_last": True},
    "stride 2": {"stride": 2},
    "float16": {"dtype": torch.float16},
}
WORKLOADS = [Workload("shift, small", partial(prepare_on_gpu, contest, (1, 8, 20, 25)))]
WORKLOADS += [
    Workload(
        f"shift, {title}{', with backward' * backward}",
        partial(prepare_on_gpu, contest, (128, 64, 300, 25), backward=backward, **options),
    )
    for title, options in _CASES.items()
    for backward in (False, True)
]
