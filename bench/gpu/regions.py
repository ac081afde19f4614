from bench.gpu._moved import on_gpu
from bench.workloads import regions

WORKLOADS = on_gpu(regions.WORKLOADS)
