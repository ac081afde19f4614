"""What only a real GPU can show."""

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import needs_gpu
from tests.support import refused

pytestmark = needs_gpu


def test_a_call_follows_earlier_work_on_its_stream():
    index = torch.zeros(1000, dtype=torch.int64, device="cuda")
    src = torch.zeros(1000, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        assert ops.scatter_sum(src.add_(1), index).item() == 1000


def test_a_graph_replays_and_reports_its_faults():
    src, index = torch.ones(3, 16, device="cuda"), torch.tensor([0, 1, 1], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = ops.scatter_sum(src, index, 0, dim_size=2)
    graph.replay()
    assert result[:, 0].tolist() == [1, 2]
    index[2] = 9
    graph.replay()
    with refused("index[2] is 9"):
        ops.check_faults()


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_another_device_than_the_current_one():
    result = ops.scatter_sum(torch.ones(2, device="cuda:1"), torch.tensor([0, 0], device="cuda:1"))
    assert (result.item(), result.device.index, torch.cuda.current_device()) == (2, 1, 0)
