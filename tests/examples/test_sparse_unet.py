import re
import runpy
import sys

import pytest
import torch

from sparse_unet import SparseUNet
from tests.support import ROOT

pytestmark = pytest.mark.any_isa


def test_it_learns(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["sparse_unet.py", "--steps", "40", "--device", "cpu"])
    runpy.run_path(str(ROOT / "examples" / "sparse_unet.py"), run_name="__main__")
    accuracy, majority = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out)[:2])
    assert accuracy > majority + 10


def test_the_clouds_of_a_batch_never_mix_and_may_have_outliers():
    model, points = SparseUNet(3).eval(), 6 * torch.randn(250, 3)
    points[0] = 1e12
    together = model(points, (torch.arange(250) >= 200).long())
    alone = model(points[200:], torch.zeros(50, dtype=torch.int64))
    torch.testing.assert_close(together[200:], alone)
