from bench.gpu._moved import on_gpu
from bench.workloads import spline

WORKLOADS = on_gpu(spline.WORKLOADS)
