from functools import partial

from bench.gpu._moved import on_gpu
from bench.harness import Workload
from bench.workloads import detect
from bench.workloads.detect import nms, scattered

# A small and a large size of each operator come first, since a run may be cut short.
_FIRST = (
    "nms, 100 boxes",
    "nms, 8,732 SSD boxes at 0.45",
    "multibox_loss with backward, one image",
    "multibox_loss with backward, (32, 8732, 21)",
    "ssd_detect, one image",
    "ssd_detect, (8, 8732, 21)",
)
_BY_NAME = {workload.name: workload for workload in detect.WORKLOADS}
_LONG = [
    Workload("nms, 50,000 scattered boxes", partial(nms, scattered, 50_000)),
    Workload("batched_nms, 50,000 boxes in 80 groups", partial(nms, scattered, 50_000, 80)),
]
WORKLOADS = on_gpu(
    [*(_BY_NAME.pop(name) for name in _FIRST), *_LONG, *_BY_NAME.values()],
    without=("against", "around one object"),
)
