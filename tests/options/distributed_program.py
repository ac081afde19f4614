"""Two processes of a script for NCCL. Its argument is a file through which they meet."""

import os
import sys

import pytest
import torch
from torch import distributed, nn


def train(rank):
    torch.cuda.set_device(rank)
    device = torch.device("cuda", rank)
    meeting = {"init_method": f"file://{sys.argv[1]}", "world_size": 2, "rank": rank}
    distributed.init_process_group("nccl", **meeting, device_id=device)
    group = distributed.new_group([0, 1], backend=distributed.Backend.NCCL)
    assert distributed.get_backend() == distributed.get_backend(group) == "gloo"

    model = nn.parallel.DistributedDataParallel(nn.Linear(1, 1).cuda(), [rank], output_device=rank)
    model(torch.tensor([1.0 + rank], device=device)).backward()
    assert model.module.weight.grad.item() == 1.5

    norm = nn.SyncBatchNorm.convert_sync_batchnorm(nn.BatchNorm1d(1, eps=1e-12)).to(device)
    model = nn.parallel.DistributedDataParallel(norm, device_ids=[rank])
    with pytest.warns(RuntimeWarning, match="each process's own batch"):
        normalised = model(torch.tensor([[0.0], [2.0]]) + rank)
    torch.testing.assert_close(normalised, torch.tensor([[-1.0], [1.0]]))
    distributed.barrier(device_ids=[rank])
    distributed.destroy_process_group()
    os.write(1, b"done\n")


if __name__ == "__main__":
    torch.multiprocessing.start_processes(train, nprocs=2, start_method="fork")
