from functools import partial
from typing import Any

import torch

from bench.harness import Contest, Workload
from bench.workloads.shift import contest


def _on_gpu(**options: Any) -> Contest:
    with torch.device("cuda"):
        return contest((128, 64, 300, 25), **options)


_CASES: dict[str, dict[str, Any]] = {
    "contiguous": {},
    "channels-last": {"channels_last": True},
    "stride 2": {"stride": 2},
    "float16": {"dtype": torch.float16},
}
WORKLOADS = [
    Workload(
        f"shift, {title}{', with backward' * backward}",
        partial(_on_gpu, backward=backward, **options),
    )
    for title, options in _CASES.items()
    for backward in (False, True)
]
