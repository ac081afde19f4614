import os
import socket
import subprocess
import sys

import pytest
import torch

from pointnet2 import PointNet2
from segmentation.cloud import UNLABELLED
from segmentation.scene import generate_scene
from segmentation.training import crops, normalise
from tests.support import ROOT, threads

pytestmark = pytest.mark.any_isa

# Runs the example as it is, and keeps the gradients that its optimiser is given.
RANK_SCRIPT = """
import os, runpy, sys, torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

def keep(optimiser, *_):
    gradients = [parameter.grad for parameter in optimiser.param_groups[0]["params"]]
    torch.save(gradients, f"gradients{os.environ['RANK']}.pt")

register_optimizer_step_pre_hook(keep)
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def gradients_in_one_process(ranks):
    scene = generate_scene()
    points, labels = normalise(scene.points), torch.from_numpy(scene.labels)
    models = []
    for rank in range(ranks):
        torch.manual_seed(rank)
        models.append(PointNet2(3))  # Each rank draws weights, and then takes those of the first.
        crop, batch, targets = next(crops(points, labels))
        logits = models[0](crop, batch)
        (
            torch.nn.functional.cross_entropy(logits, targets, ignore_index=UNLABELLED) / ranks
        ).backward()
    return [parameter.grad for parameter in models[0].parameters()]


def test_two_ranks_get_the_gradients_of_one_process(tmp_path):
    (tmp_path / "rank.py").write_text(RANK_SCRIPT)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    env = {
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    result = subprocess.run(
        [*launcher, "rank.py", ROOT / "examples" / "pointnet2.py", "--steps=1"],
        cwd=tmp_path,
        env={**os.environ, **env},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("held-out accuracy") == 1
    with threads(1):
        expected = gradients_in_one_process(2)
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"gradients{rank}.pt"), expected)
