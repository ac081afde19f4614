import subprocess
import sys

import pytest

pytestmark = pytest.mark.any_isa

# The calls are large enough to use threads, in the parent and in the workers.
SCRIPT = """
import sys
order = sys.argv[1]
if order == "before torch":
    import sureops
import torch
from torch.utils.data import DataLoader

def work(seed):
    import sureops
    import sureops.torch as ops
    torch.set_num_threads(2)
    points = torch.rand(6000, 3, generator=torch.Generator().manual_seed(seed))
    query, neighbour = ops.knn(points, points, 8)
    rows = sureops.fps(points.numpy(), ratio=0.01, random_start=False)
    means = ops.scatter_mean(ops.gather_coo(points, neighbour), query, 0)
    return means.numpy()[rows].tolist()

class Work:
    def __len__(self):
        return 2

    def __getitem__(self, seed):
        return work(seed)

if __name__ == "__main__":
    torch.set_num_threads(2)
    torch.ones(1_000_000).exp().sum()  # Starts OpenMP's threads, which a fork loses.
    if order != "first in the child":
        work(9)
    results = [
        list(DataLoader(Work(), None, num_workers=1, multiprocessing_context=method, timeout=100))
        for method in ("fork", "spawn")
    ]
    assert ("sureops" in sys.modules) == (order != "first in the child")
    assert results == [[work(0), work(1)]] * 2
"""


@pytest.mark.parametrize("order", ["before torch", "after torch", "first in the child"])
def test_operators_work_in_forked_and_spawned_workers(order, tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "train.py", order]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stderr
