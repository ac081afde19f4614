"""The family's calls for the tests that span all families. See tests/cases.py."""

import sureops
from tests.cases import HUGE, Case, K, ones, repeated, uniform


def images(draw, n):
    count = -(-n // 20)
    tensors = {"input": draw.real(count, 4, 6, 5), "offset": draw.real(count, 18, 4, 3)}
    return tensors | {
        "weight": draw.real(5, 4, 3, 3),
        "stride": (1, 1),
        "padding": (0, 0),
        "dilation": (1, 1),
    }


def volumes(draw, n):
    """With two groups, four offset groups, a bias and a mask."""
    count, size = -(-n // 100) * 2, (3, 4, 5)
    return {
        "input": draw.real(count, 4, *size),
        "offset": draw.normal(count, 4 * 9 * 3, *size),
        "weight": draw.real(6, 2, 3, 1, 3),
        "bias": draw.real(6),
        "stride": (1, 1, 1),
        "padding": (1, 0, 1),
        "dilation": (1, 1, 1),
        "mask": draw.real(count, 4 * 9, *size),
    }


CASES = [
    Case("deform_conv2d", images, differentiable=("input", "offset", "weight")),
    Case("deform_conv3d", volumes, differentiable=("input", "offset", "weight", "bias", "mask")),
]


def convolution():
    image = ones(1, K, 256, 256)
    tensors = {"input": image, "offset": ones(1, 18, 256, 256), "weight": ones(K, K, 3, 3)}
    settings = {"stride": (1, 1), "padding": (1, 1), "dilation": (1, 1), "kernel": ()}
    settings |= {"groups": None, "offset_groups": None}
    return {"axes": 2, "grad_output": image, "rim": "inside", **tensors, **settings}


LONG_CALLS = {
    "deform_conv": convolution,
    "deform_conv_backward": lambda: convolution() | {"grad_bias": False, "grad_mask": False},
}

IMAGE, OFFSET, WEIGHT = uniform(1, 1, 2, 2), uniform(1, 2, 2, 2), uniform(1, 1, 1, 1)

ABSURD_CALLS = {
    r"padding.*2\^30": lambda: sureops.deform_conv2d(IMAGE, OFFSET, WEIGHT, padding=HUGE),
    r"weight.*2\^24": lambda: sureops.deform_conv2d(IMAGE, OFFSET, repeated(1.0, 2**25, 1, 1, 1)),
    r"input.*2\^30 cells": lambda: sureops.deform_conv2d(
        repeated(1.0, 1, 1, 2**16, 2**16), OFFSET, WEIGHT, stride=2**15
    ),
}
