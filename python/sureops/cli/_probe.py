"""Loads and tries one old extension, in a process of its own: _probe.py NAME SECONDS PATH...

Any fault ends the process, and the parent reads it from the status and stderr.
"""

import contextlib
import faulthandler
import importlib
import resource
import sys
from typing import Any


def _exercise(name: str, module: Any, torch: Any) -> None:
    """A build for another GPU loads well, and fails only when a kernel is launched."""
    has_gpu = torch.cuda.is_available()
    points = torch.rand(4, 3, device="cuda" if has_gpu else "cpu")
    if name == "torch_scatter":
        module.scatter_max(points, points[:, 0].long(), dim=0)
    elif name == "torch_cluster":
        module.knn(points, points, 1)
    elif has_gpu and name == "pointops" and hasattr(module, "knn_query"):
        module.knn_query(1, points, points.new_tensor([4]).int())
    elif has_gpu and name == "shift_cuda":
        module.forward(points[None, None], points[0, :1], points[0, :1], 1)
    elif has_gpu and name in ("D3D", "DCN"):
        one, offset = points.new_ones(1, 1, 1, 1, 1), points.new_zeros(1, 3, 1, 1, 1)
        module.deform_conv_forward(one, one, one.view(1), offset, *[1] * 6, 0, 0, 0, *[1] * 6)
    points.sum().item()  # Reports a launch that the extension did not check.


def main(name: str, seconds: str, *path: str) -> None:
    sys.path[:] = path
    # After `sureops enable`, this process has the stand-ins too.
    sys.meta_path[:] = [f for f in sys.meta_path if type(f).__module__ != "sureops.compat._finder"]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    torch = None
    with contextlib.suppress(Exception):  # The report has its own line for PyTorch.
        torch = importlib.import_module("torch")
    faulthandler.dump_traceback_later(float(seconds), exit=True)
    module = importlib.import_module(name)
    if torch:
        _exercise(name, module, torch)


if __name__ == "__main__":
    main(*sys.argv[1:])
