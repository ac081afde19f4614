"""The one function of flash-attn that Point Transformer V3 calls, over PyTorch's attention."""

import itertools
import math

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from sureops._errors import refusal
from sureops.compat._arguments import check_axes, check_tensor

__all__ = ["flash_attn_varlen_qkvpacked_func"]

_NAME = "flash_attn_varlen_qkvpacked_func"


def _lengths(qkv: Tensor, cu_seqlens: Tensor, max_seqlen: int) -> list[int]:
    check_axes(_NAME, "qkv", qkv, "rows", 3, "heads", "width")
    check_tensor(_NAME, "cu_seqlens", cu_seqlens)
    if qkv.dtype not in (torch.float16, torch.bfloat16):
        raise refusal(_NAME, f"qkv has dtype {qkv.dtype}; expected float16 or bfloat16")
    if cu_seqlens.dim() != 1 or cu_seqlens.dtype not in (torch.int32, torch.int64):
        raise refusal(
            _NAME,
            f"cu_seqlens is {cu_seqlens.dtype} of shape {tuple(cu_seqlens.shape)}; "
            "expected a vector of int32 or int64",
        )
    bounds = cu_seqlens.tolist()
    if bounds[:1] != [0] or bounds[-1] != len(qkv):
        raise refusal(
            _NAME,
            f"cu_seqlens has the ends {bounds[:1] + bounds[-1:]}, but qkv has {len(qkv)} rows; "
            f"it must run from 0 to {len(qkv)}",
        )
    lengths = [end - start for start, end in itertools.pairwise(bounds)]
    for i, length in enumerate(lengths):
        if not 0 <= length <= max_seqlen:
            raise refusal(
                _NAME,
                f"cu_seqlens[{i + 1}] is {bounds[i + 1]}, after {bounds[i]}; "
                f"a step must lie between 0 and max_seqlen, {max_seqlen}",
            )
    return lengths


def flash_attn_varlen_qkvpacked_func(
    qkv: Tensor,
    cu_seqlens: Tensor,
    max_seqlen: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
) -> Tensor:
    """Attend within each range of rows between two of the boundaries `cu_seqlens`, in float32."""
    lengths = filter(None, _lengths(qkv, cu_seqlens, int(max_seqlen)))
    # Consecutive sequences of one length, such as a cloud's patches, go as one batch.
    runs = [(len(list(run)), length) for length, run in itertools.groupby(lengths)]
    if not runs:
        return qkv[:, 2].clone()
    results = []
    with torch.autocast(qkv.device.type, enabled=False):
        for rows, run in zip(qkv.split([math.prod(run) for run in runs]), runs, strict=True):
            query, key, value = rows.float().unflatten(0, run).permute(2, 0, 3, 1, 4)
            out = scaled_dot_product_attention(
                query, key, value, dropout_p=dropout_p, is_causal=causal, scale=softmax_scale
            )
            results.append(out.transpose(1, 2).flatten(0, 1).to(qkv.dtype))
        return torch.cat(results)
