from bench.gpu._moved import on_gpu
from bench.workloads import flow

WORKLOADS = on_gpu(flow.WORKLOADS)
