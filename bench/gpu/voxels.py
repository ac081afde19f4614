from bench.gpu._moved import on_gpu
from bench.workloads import voxels

WORKLOADS = on_gpu(voxels.WORKLOADS)
