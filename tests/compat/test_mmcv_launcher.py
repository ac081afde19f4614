"""Under the launcher, mmcv finds the stand-in, and its wrappers call the kernels on a CPU."""

import pytest

from tests.cli.support import sureops as run_sureops
from tests.cli.support import write

pytestmark = [pytest.mark.any_isa, pytest.mark.cpu_only]


def test_under_the_launcher(tmp_path):
    files = dict.fromkeys(["mmcv/__init__.py", "mmcv/ops/__init__.py"], "")
    files["mmcv/_ext.py"] = "raise ImportError('undefined symbol')"
    files["mmcv/ops/multi_scale_deform_attn.py"] = """
        import importlib
        IS_CUDA_AVAILABLE = False
        ext_module = importlib.import_module("mmcv._ext")
        def takes_the_kernel(x): return IS_CUDA_AVAILABLE and x.is_cuda
    """
    files["mmdet/models/losses/focal_loss.py"] = """
        import torch
        def takes_the_kernel(x): return torch.cuda.is_available() and x.is_cuda
    """
    files["main.py"] = """
        import pkgutil, torch
        assert pkgutil.find_loader("mmcv._ext")
        from mmcv.ops import multi_scale_deform_attn as attention
        from mmdet.models.losses import focal_loss
        x = torch.ones(1, 4)
        print(attention.ext_module.nms(x, x[0, :1], iou_threshold=0.5, offset=0).tolist())
        print(attention.takes_the_kernel(x), focal_loss.takes_the_kernel(x))
        print(torch.cuda.is_available(), x.is_cuda)
    """
    write(tmp_path, files)
    result = run_sureops("run", "--cuda-as-cpu", "--legacy", "main.py", cwd=tmp_path)
    assert result.stdout.split() == ["[0]", "True", "True", "False", "False"], result.stderr
