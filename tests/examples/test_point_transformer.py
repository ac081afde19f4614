import re
import runpy
import sys

import pytest
import torch

from point_transformer import PointTransformer
from tests.support import ROOT

pytestmark = pytest.mark.any_isa


def test_it_learns(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["point_transformer.py", "--steps", "40"])
    runpy.run_path(str(ROOT / "examples" / "point_transformer.py"), run_name="__main__")
    accuracy, majority = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out)[:2])
    assert accuracy > majority + 10
    assert (tmp_path / "out" / "point_transformer.png").read_bytes().startswith(b"\x89PNG")


def test_the_clouds_of_a_batch_never_mix():
    model, points = PointTransformer(3).eval(), 20 * torch.rand(205, 3)
    points[0] = points[200] = 0  # Both grids start at the lowest corner.
    together = model(points, (torch.arange(205) >= 200).long())
    alone = model(points[200:], torch.zeros(5, dtype=torch.int64))
    torch.testing.assert_close(together[200:], alone)
