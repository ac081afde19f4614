import re
import runpy
import sys

import numpy as np
import pytest
import torch

from segmentation.scene import generate_scene
from segmentation.training import TILE, hold_out, normalise
from tests.support import ROOT

pytestmark = pytest.mark.any_isa


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pointnet2.py", *arguments])
        runpy.run_path(str(ROOT / "examples" / "pointnet2.py"), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return run


def test_it_learns_and_then_segments_another_cloud(run, tmp_path):
    report = run("--steps", "40")
    accuracy, majority = map(float, re.findall(r"([\d.]+)%", report)[:2])
    assert accuracy > majority + 10
    assert (tmp_path / "out" / "pointnet2.png").read_bytes().startswith(b"\x89PNG")

    other = generate_scene(seed=5, count=6000)
    np.save("other.npy", other.points[:, [1, 2, 0]] * 100 + 596_000)  # Centimetres, with y up.
    assert "segmented by" in run("other.npy", "--up", "y", "--save-labels", "labels.txt")
    predicted = (tmp_path / "labels.txt").read_text().split()
    assert np.mean(np.array(other.classes)[other.labels] == predicted) > 0.8

    # A class that the model does not know comes first, so the two number their classes otherwise.
    truth = np.array(other.classes)[other.labels]
    truth[:600] = "bridge"
    rows = [f"{x},{y},{z},{name}" for (x, y, z), name in zip(other.points, truth, strict=True)]
    (tmp_path / "other.csv").write_text("\n".join(["x,y,z,class", *rows, "nan,0,0,ground"]))
    report = run("other.csv", "--predict", "--save-labels", "labels.txt")
    right = np.mean(truth == (tmp_path / "labels.txt").read_text().split()[:-1])
    assert "skipped 1 that" in report
    assert "class bridge: 0.0% of 600" in report
    assert float(re.search(r"accuracy: ([\d.]+)%", report)[1]) == pytest.approx(
        100 * right, abs=0.1
    )
    assert "held-out accuracy: " in run("other.csv", "--steps", "1")


def test_problems_end_it_with_one_line(run, tmp_path):
    np.save("bare.npy", np.random.default_rng(0).random((50, 3)))
    np.save("few.npy", np.zeros((5, 3)))
    (tmp_path / "junk.pt").write_text("junk")
    for arguments, reason in [
        (["absent.ply"], "No such file"),
        (["few.npy"], "5 points"),
        (["--export", "model.pt"], "must end in .onnx"),
        (["bare.npy"], "no saved model"),
        (["bare.npy", "--model", "junk.pt"], "not a model"),
    ]:
        with pytest.raises(SystemExit, match=f"^pointnet2: .*{reason}.*$"):
            run(*arguments)


def test_whole_tiles_of_every_class_are_held_out():
    scene = generate_scene()
    points, labels = normalise(scene.points), torch.from_numpy(scene.labels)
    held_out = hold_out(points, labels, seed=0)
    tiles = ((points[:, :2] - points[:, :2].amin(0)) / TILE).long() @ torch.tensor([1, 10_000])
    assert not set(tiles[held_out].tolist()) & set(tiles[~held_out].tolist())
    for label in range(3):
        assert 0.15 < held_out[labels == label].float().mean() < 0.35
