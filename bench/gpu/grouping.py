from bench.gpu._moved import on_gpu
from bench.workloads import grouping

WORKLOADS = on_gpu(grouping.WORKLOADS, without=("pointops.",))
