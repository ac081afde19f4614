from bench.gpu._moved import on_gpu
from bench.workloads import filters

WORKLOADS = on_gpu(filters.WORKLOADS)
