"""Sorting indices, arithmetic on picked rows and pyg_lib's softmax, against pyg-lib and PyTorch."""

import importlib
from functools import partial

import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Contest, Workload, peer, timed, with_backward


def sorting(count: int, bound: int) -> Contest:
    keys, old = torch.randint(bound, (count,)), peer("pyg_lib")

    def same_values(ours: tuple[Tensor, Tensor], theirs: tuple[Tensor, Tensor]) -> None:
        torch.testing.assert_close((ours[0], keys[ours[1]]), (theirs[0], keys[theirs[1]]))

    rivals = {"pyg-lib": old and partial(old.ops.index_sort, keys, bound), "torch.sort": keys.sort}
    return Contest(partial(ops.index_sort, keys), rivals, same_values, bytes_moved=24 * count)


def products(edges: int, channels: int, backward: bool) -> Contest:
    left, right = torch.randn(2, edges // 10, channels)
    row, col = torch.randint(edges // 10, (2, edges))
    old = peer("pyg_lib")
    functions = {
        "sureops": lambda a, b: ops.sampled_op(a, b, row, col, "mul"),
        "pyg-lib": old and (lambda a, b: old.ops.sampled_mul(a, b, row, col)),
        "index_select": lambda a, b: a.index_select(0, row) * b.index_select(0, col),
    }
    calls = {
        name: function and timed(backward, function, left, right)
        for name, function in functions.items()
    }
    return Contest(calls.pop("sureops"), calls, bytes_moved=4 * edges * channels)


def unfused_softmax(src: Tensor, ptr: Tensor) -> Tensor:
    """As PyG does without pyg_lib, here over the segment reductions of sureops."""

    def spread(totals: Tensor) -> Tensor:
        return totals.repeat_interleave(ptr.diff(), 0, output_size=src.shape[0])

    out = (src - spread(ops.segment_csr(src.detach(), ptr, reduce="max"))).exp()
    return out / spread(ops.segment_csr(out, ptr) + 1e-16)


def softmax(edges: int, heads: int) -> Contest:
    src, old = torch.randn(edges, heads), peer("pyg_lib")
    index = torch.randint(edges // 10, (edges,)).sort().values
    ptr = torch.searchsorted(index, torch.arange(edges // 10 + 1))
    ours = importlib.import_module("sureops.compat.stand_ins.pyg_lib._reductions").run_softmax
    rivals = {
        "pyg-lib": old and with_backward(lambda x: old.ops.softmax_csr(x, ptr), src),
        "PyG's steps": with_backward(lambda x: unfused_softmax(x, ptr), src),
    }
    return Contest(with_backward(lambda x: ours(x, ptr), src), rivals, bytes_moved=5 * src.nbytes)


WORKLOADS = [
    Workload("index_sort, 1M below 100,000", partial(sorting, 10**6, 10**5)),
    Workload("index_sort, 1M below 10^10", partial(sorting, 10**6, 10**10)),
    Workload("index_sort, 1M below 2^62", partial(sorting, 10**6, 2**62)),
    Workload("index_sort, 1M below 40", partial(sorting, 10**6, 40)),
    Workload("index_sort, 10M below 1M", partial(sorting, 10**7, 10**6)),
    Workload("index_sort, 50,000 below 10^7", partial(sorting, 50_000, 10**7)),
    Workload("index_sort, 5,000 below 1,000", partial(sorting, 5_000, 1_000)),
    Workload("index_sort, 100 below 30", partial(sorting, 100, 30)),
    Workload("sampled_op, 200,000 x 64", partial(products, 200_000, 64, False)),
    Workload("sampled_op, 200,000 x 64, with backward", partial(products, 200_000, 64, True)),
    Workload("sampled_op, 200,000 x 3", partial(products, 200_000, 3, False)),
    Workload("softmax_csr, 200,000 x 8, with backward", partial(softmax, 200_000, 8)),
    Workload("softmax_csr, 200,000 x 1, with backward", partial(softmax, 200_000, 1)),
    Workload("softmax_csr, 2,000 x 4, with backward", partial(softmax, 2_000, 4)),
]
