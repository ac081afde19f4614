from bench.gpu._moved import on_gpu
from bench.workloads import indexing

WORKLOADS = on_gpu(indexing.WORKLOADS, without=("softmax_csr",))
