"""Where there are no kernels, the reason is given."""

import os

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import LIBRARY, ON_GPU, needs_shim
from tests.support import run_python

ASK = "from sureops import _C; print(_C.why_unusable(0))"


def test_other_devices(monkeypatch):
    assert ops.device_path("cpu") == ("cpu", "")
    assert ops.device_path("mps") == ("fallback", "it has no kernels for mps")
    monkeypatch.setattr(torch.version, "hip", "6.2")
    assert ops.device_path("cuda:0") == ("fallback", "it has no kernels for ROCm")


@pytest.mark.any_isa
def test_a_library_that_does_not_load(tmp_path):
    path = tmp_path / "absent.so"
    reason = run_python(ASK, env={**os.environ, "SUREOPS_CUDA_LIBRARY": str(path)})
    assert reason.startswith(f"the CUDA library did not load: {path}")


@pytest.mark.skipif(
    not LIBRARY.endswith("libsureops_cuda.so") or ON_GPU or os.path.exists("/proc/driver/nvidia"),
    reason="runs in `make cuda`, on a machine with no driver",
)
def test_the_real_library_without_a_driver():
    assert ops.device_path("cuda:0") == ("fallback", "no NVIDIA driver was found (CUDA error 35)")
    assert ops.scatter_sum(torch.ones(2), torch.tensor([0, 0])).item() == 2


@needs_shim
@pytest.mark.parametrize(
    ("error", "words"),
    [
        (35, "the driver supports CUDA 11.4, but sureops was built with 12.0"),
        (209, "this GPU is sm_87, but sureops was built for sm_90"),
        (222, "update the driver"),
    ],
)
def test_an_unusable_gpu(error, words):
    reason = run_python(ASK, env={**os.environ, "SUREOPS_SHIM_ERROR": str(error)})
    assert words in reason
    assert f"CUDA error {error}" in reason


@needs_shim
def test_a_child_forked_after_cuda_started():
    code = """
        import os
        from sureops import _C
        print(_C.why_unusable(0), flush=True)
        if os.fork() == 0:
            print(_C.why_unusable(0), flush=True)
            os._exit(0)
        os.wait()
    """
    parent, child = run_python(code).splitlines()
    assert parent == "None"
    assert "forked after CUDA had started" in child
