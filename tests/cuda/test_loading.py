"""Where there are no kernels, the reason is given."""

import os
from pathlib import Path

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import LIBRARY, ON_GPU, needs_shim
from tests.support import run_python

ROOT = Path(__file__).parents[2]
WITH_TESTS = {**os.environ, "PYTHONPATH": f"{ROOT}:{os.environ.get('PYTHONPATH', '')}"}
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
        (35, "the driver supports CUDA 11.4, but sureops was built with 12.2"),
        (209, "this GPU is sm_87, but sureops was built for sm_90"),
        (222, "update the driver"),
    ],
)
def test_an_unusable_gpu(error, words):
    reason = run_python(ASK, env={**os.environ, "SUREOPS_SHIM_ERROR": str(error)})
    assert words in reason
    assert f"CUDA error {error}" in reason


@needs_shim
def test_a_full_gpu_is_tried_again():
    code = """
        from sureops._torch import cuda
        from tests.cuda.support import shim
        cuda.allocators_on = lambda device: ()
        for shim.full in (1, 0):
            print(cuda.device_path("cuda:0")[0], cuda._equipment(0) is None)
    """
    assert run_python(code, env=WITH_TESTS).splitlines() == ["fallback True", "cuda False"]


@needs_shim
def test_asking_about_one_gpu_makes_no_context_on_another():
    code = """
        from tests.cuda.support import ops, shim
        print(ops.device_path("cuda:1")[0], bin(shim.contexts))
    """
    assert run_python(code, env=WITH_TESTS).strip() == "cuda 0b10"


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
