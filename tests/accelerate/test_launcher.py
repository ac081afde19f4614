"""The option's way from the command line to a library that is imported later."""

import pytest

import sureops.compat
from tests.cli.support import sureops as command

pytestmark = [pytest.mark.any_isa, pytest.mark.cpu_only]

# A library with torchvision's names, whose functions say that they ran.
OPS = "".join(
    f"def {name}(*args): return 'own'\n"
    for name in ("nms", "batched_nms", "roi_align", "deform_conv2d")
)
PROGRAM = """
import torch, torch_geometric
from torchvision.ops import nms

boxes, scores = torch.tensor([[0.0, 0, 2, 2]] * 100), torch.arange(100.0)
print(nms(boxes, scores, 0.5).tolist(), nms(boxes.half(), scores.half(), 0.5))
"""


def test_run_replaces_and_reports(tmp_path):
    (tmp_path / "torchvision").mkdir()
    (tmp_path / "torchvision/__init__.py").write_text("from . import ops\n__version__ = '0.24.1'")
    (tmp_path / "torchvision/ops.py").write_text(OPS)
    (tmp_path / "torch_geometric.py").write_text("__version__ = '9.0'")
    (tmp_path / "train.py").write_text(PROGRAM)
    result = command("run", "--accelerate", "--report", "train.py", cwd=tmp_path)
    assert result.stdout == "[99] own\n", result.stderr
    assert result.stderr.splitlines()[-2:] == [
        "  torch_geometric: 0 replaced, 1 kept (unknown version 9.0)",
        "  torchvision.ops.nms: 1 replaced, 1 kept (not float32 or float64)",
    ]


def test_a_report_needs_the_option(tmp_path):
    result = command("run", "--report", "train.py", cwd=tmp_path)
    assert result.returncode == 2
    assert "type --accelerate --report" in result.stderr
    with pytest.raises(sureops.InputError, match="set accelerate=True"):
        sureops.compat.install(report=True)
