"""Makes PyTorch answer a request for a CUDA device with the CPU. It loads once torch has.

Attributes are replaced. A TorchFunctionMode would be off in other threads and in backward passes,
would miss the tensor types and storages, and would slow every operation.
"""

from sureops.compat._cuda_as_cpu import (
    devices,
    distributed,
    is_cuda,
    kernels,
    runtime,
    streams,
    tensor_types,
)


def patch(_torch: object) -> None:
    for part in (devices, tensor_types, runtime, streams, distributed, is_cuda, kernels):
        part.patch()
