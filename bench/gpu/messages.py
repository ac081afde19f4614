from bench.gpu._moved import on_gpu
from bench.workloads import messages

WORKLOADS = on_gpu(messages.WORKLOADS)
