from bench.gpu._moved import on_gpu
from bench.workloads import detect

WORKLOADS = on_gpu(detect.WORKLOADS, without=("against", "around one object"))
