from bench.gpu._moved import on_gpu
from bench.workloads import attention

WORKLOADS = on_gpu(attention.WORKLOADS)
