from bench.gpu._moved import on_gpu
from bench.workloads import spmm

WORKLOADS = on_gpu(spmm.WORKLOADS)
