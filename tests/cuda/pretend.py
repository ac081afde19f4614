"""Makes every tensor claim to be on the shim's GPU, to try the binding's path for CUDA."""

import contextlib
from functools import partial
from unittest import mock

import torch

import sureops.torch as ops
from sureops._torch import cuda, private, self_check
from tests.cuda.support import mirror, shim, switched

DEVICE, STREAM = 1, 0x5EED


class OnHost(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cpu, is_cuda = True, False


@contextlib.contextmanager
def pretended_gpu():
    assert ops.device_path(f"cuda:{DEVICE}") == ("cuda", "")
    cpu = torch.device("cpu")
    equipment = cuda.allocators_on(cpu), partial(cuda._multiply, cpu)
    claims = {
        "is_cpu": False,
        "is_cuda": True,
        "get_device": lambda tensor: DEVICE,
        "cpu": lambda tensor: tensor.as_subclass(OnHost),
    }
    with (
        mock.patch.multiple(torch.Tensor, **claims),
        mock.patch.object(cuda, "_equipment", return_value=equipment),
        mock.patch.object(private, "current_cuda_stream", return_value=STREAM),
        mock.patch.object(self_check, "_device", return_value="cpu"),
        mock.patch.object(self_check, "_is_capturing", side_effect=lambda: bool(shim.capturing)),
        switched(shim, unified=1),
        switched(mirror, enabled=0),
    ):
        yield
