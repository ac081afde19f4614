from bench.gpu._moved import on_gpu
from bench.workloads import matmul

WORKLOADS = on_gpu(matmul.WORKLOADS)
