"""Seeded calls of the real `pyg_lib.ops` and of the stand-in give equal results and gradients."""

import random

import pyg_lib.ops as old
import pytest
import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map_only

import sureops.torch as native
from sureops.compat.stand_ins.pyg_lib import _products, _reductions

each_seed = pytest.mark.parametrize("seed", range(12))


def outcome(function, *arguments):
    arguments = tree_map_only(
        torch.Tensor, lambda x: x.clone().requires_grad_(x.is_floating_point()), arguments
    )
    results, generator = tree_leaves(function(*arguments)), torch.Generator().manual_seed(0)
    seeds = [torch.randn(x.shape, generator=generator).to(x) for x in results]
    leaves = [x for x in tree_leaves(arguments) if torch.is_tensor(x) and x.requires_grad]
    return *results, *torch.autograd.grad(results, leaves, seeds)


def assert_agree(ours, theirs, *arguments):
    assert_close(outcome(ours, *arguments), outcome(theirs, *arguments), rtol=1e-4, atol=1e-4)


def draw(seed):
    """Dice, and the boundaries of a few runs."""
    torch.manual_seed(seed)
    return random.Random(seed), torch.tensor([0, *torch.randint(1, 40, (1 + seed % 5,))]).cumsum(0)


@each_seed
def test_products(seed):
    dice, ptr = draw(seed)
    count, depth, width = len(ptr) - 1, dice.randint(1, 70), dice.randint(1, 70)
    x, other, bias = map(torch.randn, [(ptr[-1], depth), (count, depth, width), (count, width)])
    assert_agree(
        _products.segment_matmul, old.segment_matmul, x, ptr, other, dice.choice([None, bias])
    )
    lists = list(x.split(ptr.diff().tolist())), list(other), dice.choice([None, list(bias)])
    assert_agree(native.grouped_matmul, old.grouped_matmul, *lists)


@each_seed
def test_softmax_csr(seed):
    dice, ptr = draw(seed)
    dim = dice.randrange(3)
    src = torch.randn(ptr[-1], dice.randint(1, 9), 2).movedim(0, dim).contiguous()
    assert_agree(_reductions.run_softmax, old.softmax_csr, src, ptr, dim)


@pytest.mark.parametrize("op", ["add", "sub", "mul", "div"])
@pytest.mark.parametrize("indexed", [(True, True), (True, False), (False, True), (False, False)])
def test_sampled(op, indexed):
    torch.manual_seed(0)
    indices = [torch.randint(30, (30,)) if wanted else None for wanted in indexed]
    left, right = 1 + torch.rand(2, 30, 5)
    theirs = getattr(old, f"sampled_{op}")
    assert_agree(lambda *given: native.sampled_op(*given, op), theirs, left, right, *indices)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("count", [0, 50, 100_000])
def test_index_sort(count, dtype):
    torch.manual_seed(0)
    keys = torch.randint(count // 3 + 1, (count,), dtype=dtype)
    values, order = old.index_sort(keys)
    assert_close(native.index_sort(keys)[0], values)
    assert_close(keys[native.index_sort(keys)[1]], keys[order])
