from bench.gpu._moved import on_gpu
from bench.workloads import boxes3d

WORKLOADS = on_gpu(boxes3d.WORKLOADS)
