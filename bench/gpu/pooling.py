from bench.gpu._moved import on_gpu
from bench.workloads import pooling

WORKLOADS = on_gpu(pooling.WORKLOADS)
