from bench.gpu._moved import on_gpu
from bench.workloads import points

# The other rows have rivals that run only on the CPU.
WORKLOADS = on_gpu(
    points.WORKLOADS, without=("fps", "radius", "shell", "16,384", "x 1,024", "32 x 2,048")
)
