"""What this machine can do at best, and how near a workload comes to it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from bench.harness import Contest, measure


def _tensors_in(value: Any, outer: tuple[int, ...] = ()) -> dict[int, int]:
    """Map the address of each tensor that a call holds or returns to its bytes."""
    if isinstance(value, torch.Tensor):
        return {value.data_ptr(): value.nbytes}
    if id(value) in outer:  # A function's closure may lead back to it.
        return {}
    outer += (id(value),)
    if isinstance(value, partial):
        value = [value.func, *value.args, *value.keywords.values()]
    elif closure := getattr(value, "__closure__", None):
        value = [cell.cell_contents for cell in closure]
    parts = value if isinstance(value, (list, tuple)) else []
    return {address: size for part in parts for address, size in _tensors_in(part, outer).items()}


@dataclass
class Machine:
    bytes_per_second: float
    flops_per_second: float

    @classmethod
    def measure(cls) -> "Machine":
        """Take the faster of a sum and a copy of 512 MB, and of a product and a convolution."""
        large, square = torch.ones(2**27), torch.rand(1024, 1024)
        images = torch.rand(8, 128, 32, 32).contiguous(memory_format=torch.channels_last)
        weight = torch.rand(128, 128, 3, 3).contiguous(memory_format=torch.channels_last)
        calls = {
            "copy": partial(torch.empty_like(large).copy_, large),
            "product": partial(torch.mm, square, square),
            "convolution": partial(torch.conv2d, images, weight, padding=1),
        }
        times = measure(Contest(large.sum, limits=dict(calls)), 0.5)
        flops = 2 * 1024**3 / times["product"], 2 * weight.numel() * 8 * 1024 / times["convolution"]
        return cls(large.nbytes / min(times["sureops"], times["copy"] / 2), max(flops))

    def share_of_limit(self, contest: Contest, seconds: float) -> str:
        """The least traffic is, unless stated, to read each input and write each result once."""
        moved = contest.bytes_moved or sum(_tensors_in([contest.ours, contest.ours()]).values())
        memory, arithmetic = moved / self.bytes_per_second, contest.flops / self.flops_per_second
        share = 100 * max(memory, arithmetic) / seconds
        amount = f"{share:.0f}" if share >= 1 else "<1"
        return f"{amount}% of {'memory' if memory > arithmetic else 'arithmetic'}"
