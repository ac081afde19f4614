"""The family's calls for the tests that span all families. See tests/cases.py."""

import numpy as np

import sureops
from tests.cases import Case, G, K, M, ones, repeated, zeros


def grid(draw, n):
    """About a third of the cells are occupied, some of them twice."""
    shape = [3, 4, n // 8 + 3]
    indices = np.stack([draw.index(extent, n) for extent in (2, *shape)], axis=1)
    return {"indices": indices, "spatial_shape": shape, "batch_size": 2}


def links(draw, n):
    rows = n // 2 + 1
    ends = {"source": draw.index(n, 2 * n), "target": draw.index(rows, 2 * n)}
    return {"features": draw.normal(n, 5), **ends, "ptr": draw.ptr(2 * n, 6), "rows": rows}


ON_LINKS = {"indices": ("source", "target"), "boundaries": ("ptr",)}

CASES = [
    Case(
        "submanifold_links",
        lambda draw, n: grid(draw, n) | {"kernel_size": [3, 1, 3]},
        indices=("indices",),
        dynamic_shape=True,
    ),
    Case(
        "strided_links",
        lambda draw, n: grid(draw, n) | {"kernel_size": [3, 2, 3], "stride": [2, 2, 1]},
        indices=("indices",),
        dynamic_shape=True,
    ),
    Case(
        "sparse_conv",
        lambda draw, n: links(draw, n) | {"weight": draw.normal(3, 2, 3, 5), "bias": draw.real(3)},
        differentiable=("features", "weight", "bias"),
        **ON_LINKS,
    ),
    Case("sparse_pool", links, differentiable=("features",), **ON_LINKS),
    Case(
        "sparse_pool",
        lambda draw, n: links(draw, n) | {"reduce": "mean"},
        "mean",
        differentiable=("features",),
        minor=True,
        **ON_LINKS,
    ),
    Case(
        "sparse_to_dense",
        lambda draw, n: grid(draw, n) | {"features": draw.normal(n, 5)},
        differentiable=("features",),
        twice_differentiable=True,
        indices=("indices",),
    ),
]


def one_cell(rows, kernel_size):
    settings = {"kernel_size": [kernel_size] * 3, "stride": [1] * 3, "dilation": [1] * 3}
    settings["padding"] = [kernel_size - 1] * 3
    return {"indices": zeros(rows, 4), "spatial_shape": [1] * 3, "batch_size": 1, **settings}


def one_window():
    """Each voxel tries many taps for its one link."""
    shape = [1, 16, 128]
    return one_cell(8 * M, 1) | {"spatial_shape": shape, "kernel_size": shape}


def one_row(channels):
    row, ends = ones(1, channels), {"source": zeros(4 * M), "target": zeros(4 * M)}
    tensors = dict.fromkeys(("features", "output", "grad_output"), row)
    return tensors | ends | {"ptr": np.array([0, 4 * M]), "rows": 1, "reduce": "max"}


def convolved():
    return one_row(K) | {"weight": ones(K, 1, K), "bias": ones(K)}


def filled():
    indices = np.stack([zeros(M), np.arange(M)], axis=1)
    halves = {"features": repeated(1, M, 384, dtype="f2")}
    halves["grad_output"] = repeated(1, 1, 384, M, dtype="f2")
    return halves | {
        "indices": indices,
        "spatial_shape": [M],
        "batch_size": 1,
        "channels_first": True,
    }


LONG_CALLS = {
    "submanifold_links": lambda: one_cell(M, 31),
    "strided_links": one_window,
    "sparse_conv": convolved,
    "sparse_conv_backward": convolved,
    "sparse_pool": lambda: one_row(64 * K),
    "sparse_pool_backward": lambda: one_row(64 * K),
    "sparse_to_dense": filled,
    "sparse_to_dense_backward": filled,
}

ABSURD_CALLS = {
    r"indices has shape.*2\^31 - 1 rows": lambda: sureops.submanifold_links(
        zeros(4 * G, 2), [1], 1, 3
    ),
    r"2\^62 cells": lambda: sureops.submanifold_links(zeros(1, 4), [G, G, G], 1, 3),
    r"2\^15 taps": lambda: sureops.submanifold_links(zeros(1, 4), [1, 1, 1], 1, 33),
    r"links; the limit is 2\^31": lambda: sureops.strided_links(**one_cell(M, 31)),
    r"2\^24 channels": lambda: sureops.sparse_pool(ones(1, G), zeros(0), zeros(0), zeros(2), 1),
    "out needs.*memory limit": lambda: sureops.sparse_to_dense(ones(1, 1), zeros(1, 3), [M, M], 1),
}
