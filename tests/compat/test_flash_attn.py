"""The stand-in for flash-attn's packed attention."""

import importlib.metadata
import itertools

import pytest
import torch
from flash_attn import flash_attn_varlen_qkvpacked_func as attend
from torch.testing import assert_close

from tests.support import refused, run_python

pytestmark = pytest.mark.any_isa


@pytest.mark.parametrize(("scale", "causal"), [(None, False), (0.1, True)])
def test_attention_stays_within_each_sequence(scale, causal):
    bounds = [0, 5, 10, 10, 15, 16, 23]
    qkv = torch.randn(23, 3, 2, 8).half().requires_grad_()
    parts = []
    for first, end in itertools.pairwise(bounds):
        query, key, value = qkv[first:end].double().permute(1, 2, 0, 3)
        scores = query @ key.mT * (scale or 8**-0.5)
        hidden = torch.ones_like(scores).triu(1).bool() & causal
        parts.append((scores.masked_fill(hidden, -torch.inf).softmax(-1) @ value).transpose(0, 1))
    with torch.autocast("cpu"):
        out = attend(qkv, torch.tensor(bounds).int(), 7, softmax_scale=scale, causal=causal)
    expected, seed = torch.cat(parts).half(), torch.randn_like(out)
    assert_close(out, expected)
    assert_close(
        *(torch.autograd.grad(y, qkv, seed) for y in (out, expected)), rtol=2e-3, atol=1e-4
    )


def test_bad_input():
    qkv = torch.ones(6, 3, 1, 4).half()
    with refused("torch.float32"):
        attend(qkv.float(), torch.tensor([0, 6]), 6)
    with refused("cu_seqlens", "6 rows"):
        attend(qkv, torch.tensor([0, 7]), 7)
    with refused("cu_seqlens[1] is 4", "max_seqlen"):
        attend(qkv, torch.tensor([0, 4, 6]), 3)


def test_only_an_import_finds_it():
    with pytest.raises(importlib.metadata.PackageNotFoundError):
        importlib.metadata.version("flash_attn")
    run_python("""
        import importlib.util, sureops.compat
        sureops.compat.install()
        assert importlib.util.find_spec("flash_attn") is None
        importlib.import_module("flash_attn")
    """)
