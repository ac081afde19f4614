"""The family's calls for the tests that span all families. See tests/cases.py."""

import sureops
from tests.cases import HUGE, Case, K, ones, zeros


def whole(draw, n):
    return {
        "input": draw.normal(n, 5),
        "weight": draw.normal(70, 5),
        "bias": draw.normal(70),
        "index": draw.index(n // 4 + 2, n),
        "dim_size": n // 4 + 2,
        "normalize": True,
        "norm_weight": draw.normal(5),
        "norm_bias": draw.normal(5),
        "negative_slope": 0.25,
    }


def inference(draw, n):
    statistics = {"mean": draw.normal(5), "variance": draw.real(5) + 0.5}
    return {"input": draw.normal(n, 5), "weight": draw.normal(3, 5), "normalize": True} | statistics


CASES = [
    Case(
        "shared_mlp_layer",
        whole,
        differentiable=("input", "weight", "bias", "norm_weight", "norm_bias"),
        indices=("index",),
    ),
    Case("shared_mlp_layer", inference, "given", differentiable=("input", "weight"), minor=True),
]


def long_call():
    """The weights are small enough to copy quickly."""
    return {"input": ones(16 * K, 512), "weight": ones(16 * K, 512), "negative_slope": 1.0}


LONG_CALLS = {
    "shared_mlp_layer": lambda: long_call() | {"index": zeros(16 * K), "dim_size": 1},
    "shared_mlp_layer_backward": lambda: (
        long_call()
        | {"index": zeros(16 * K), "winners": zeros(16 * K, 256)}
        | {"grad_output": ones(1, 16 * K), "counts": 0 * ones(1, 16 * K)}
    ),
}

ABSURD_CALLS = {
    "dim_size is .*, so out needs": lambda: sureops.shared_mlp_layer(
        ones(1, 64), index=zeros(1), dim_size=HUGE
    ),
}
