"""The family's calls for the tests that span all families. See tests/cases.py."""

import numpy as np

import sureops
from tests.cases import Case, G, K, M, ones, repeated, uniform


def attention(draw, n):
    return {
        "value": draw.normal(2, 40, 3, 5),
        "spatial_shapes": np.array([[5, 6], [3, 3]]),
        "level_start_index": np.array([0, 30]),
        "sampling_locations": draw.real(2, n, 3, 2, 3, 2) * 1.4 - 0.2,
        "attention_weights": draw.real(2, n, 3, 2, 3),
    }


def convolution(draw, n):
    return {
        "input": draw.normal(n, 3, 4, 6),
        "offset": draw.normal(n, 2, 4, 32),
        "mask": draw.real(n, 2, 4, 16),
        "stride": (2, 1),
        "padding": (1, 1),
        "groups": 2,
        "offset_scale": 1.5,
        "remove_center": True,
    }


CASES = [
    Case(
        "ms_deform_attn",
        attention,
        differentiable=("value", "sampling_locations", "attention_weights"),
        indices=("spatial_shapes", "level_start_index"),
    ),
    Case("dcnv3", convolution, differentiable=("input", "offset", "mask")),
]


def long_attention():
    return {
        "value": ones(1, 4, 1, 16 * K),
        "spatial_shapes": np.array([[2, 2]]),
        "level_start_index": np.array([0]),
        "sampling_locations": repeated(0.5, 1, K, 1, 1, 8 * K, 2),
        "attention_weights": ones(1, K, 1, 1, 8 * K),
        "grad_output": ones(1, K, 16 * K),
    }


def long_convolution():
    images = ones(1, 32, 32, 16 * K)
    settings = {"kernel_size": (91, 91), "stride": (1, 1), "padding": (45, 45), "dilation": (1, 1)}
    samples = {"offset": ones(1, 32, 32, 2 * 91**2), "mask": ones(1, 32, 32, 91**2)}
    return {"input": images, "grad_output": images, "groups": 1} | settings | samples


LONG_CALLS = {
    "ms_deform_attn": long_attention,
    "ms_deform_attn_backward": long_attention,
    "dcnv3": long_convolution,
    "dcnv3_backward": long_convolution,
}


def attend(pixels=1, channels=1, points=1):
    weights = ones(1, 1, 1, 1, points)
    locations = ones(*weights.shape, 2)
    return sureops.ms_deform_attn(ones(1, pixels, 1, channels), [[1, 1]], [0], locations, weights)


X = uniform(1, 1, 1, 1)

ABSURD_CALLS = {
    "value has .* pixels in an image, but the limit": lambda: attend(pixels=G + 1),
    "value has .* channels in a head, but the limit": lambda: attend(channels=G),
    "sampling_locations has .* samples for a head, but the limit": lambda: attend(points=M + 1),
    "input has .* with its padding, but the limit": lambda: sureops.dcnv3(X, X, X, padding=G),
}
