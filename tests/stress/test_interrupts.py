"""Ctrl-C stops a long call of every operator within a second."""

import itertools
import math
import signal
import time

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import sureops
from sureops import _C
from sureops.numpy._kernels import kernels
from tests.stress.child import capped, repeated, uniform

pytestmark = pytest.mark.any_isa

DELAY = 0.12
K, M, G = 2**10, 2**20, 2**30
BOX = [0.25, 0.25, 0.5, 0.5]
VARIANCES = (0.1, 0.2)


def ones(*shape):
    return repeated(1.0, *shape)


def zeros(*shape):
    return repeated(0, *shape)


def tangled(*shape):
    """Random values in little memory, since all rows overlap."""
    return as_strided(uniform(sum(shape)), shape, [4] * len(shape))


def slots():
    return {"src": ones(64 * G), "index": zeros(1), "slots": "scatter", "reduce": "sum"}


def search():
    x = tangled(128 * K, 128)
    sizes = {"k": 4, "max_num_neighbors": 4, "r": 1.0, "max_radius": 1.0}
    return {"x": x, "y": x, "flow": "source_to_target", **sizes}


def graph():
    edges = np.arange(32 * M, dtype=np.int32) * 7919 & (32 * M - 1)
    return {"row": edges, "col": edges[::-1]}


def sums():
    """A few rows, each of which sums very many neighbours."""
    index = zeros(16, M)
    return {"features": ones(1, 4 * K), "index": index, "distances": ones(16, M), "rows": 1}


def attention():
    table, edges = ones(1, 1, 64 * K), zeros(4 * M)
    tables = {"query": table, "key": table, "value": table}
    return {"target": edges, "source": edges, "grad": ones(4 * M, 1), **tables}


def convolution():
    image = ones(1, K, 256, 256)
    tensors = {"input": image, "offset": ones(1, 18, 256, 256), "weight": ones(K, K, 3, 3)}
    settings = {"stride": (1, 1), "padding": (1, 1), "dilation": (1, 1), "kernel": ()}
    return {"axes": 2, "grad_output": image, "rim": "inside", **tensors, **settings}


def shifted():
    images = ones(K, 1, K, K)
    return {"input": images, "grad_output": images, "xpos": ones(1), "ypos": ones(1), "stride": 1}


def predictions():
    priors, scores = repeated(BOX, M, 4), ones(1, M, K)
    tensors = {"loc": ones(1, M, 4), "conf": scores, "scores": scores, "priors": priors}
    return {"targets": [repeated([*BOX, 0], 64 * K, 5)], "variances": VARIANCES, **tensors}


def boxes(count):
    corners = uniform(count, 2)
    return np.hstack([corners, corners + 0.5])


# The arguments by name. Others are None or 0, and every result is asked for.
LONG_CALLS = {
    "reduce_slots": lambda: slots() | {"arg": False},
    "softmax_slots": lambda: slots() | {"src": ones(G)},
    "logsumexp_slots": slots,
    "std_slots": slots,
    "gather_slots": lambda: {"src": ones(1), "index": zeros(G), "slots": "scatter"},
    "place_winners": lambda: {"src": ones(64 * G), "arg": zeros(64 * G), "length": 1},
    "take_winners": lambda: {"src": ones(1), "arg": zeros(G)},
    "fps": lambda: {"src": tangled(128 * K, 64), "ratio": [1.0]},
    "fps_by_count": lambda: {"src": uniform(4 * M, 3), "count": [4 * M]},
    "grid_cluster": lambda: {"pos": ones(G // 2, 3), "size": ones(3)},
    "graclus": graph,
    "graclus_sizes": lambda: {"row": zeros(G // 2), "col": zeros(G // 2)},
    "random_walk": lambda: (
        {"row": [0, 1], "col": [1, 0], "start": [0], "walk_length": G // 4, "p": 2.0, "q": 0.5}
    ),
    **dict.fromkeys(["knn", "knn_graph", "knn_padded", "nearest"], search),
    **dict.fromkeys(["radius", "radius_graph", "radius_padded", "ball_query"], search),
    "grouping": lambda: {"features": ones(1, 4), "index": zeros(16 * M, 16)},
    "grouping_backward": lambda: (
        sums() | {"grad": ones(16, M, 4 * K), "grad_points": False, "grad_centers": False}
    ),
    "subtraction": lambda: (
        {"centers": ones(16 * M, 4), "features": ones(1, 4), "index": zeros(16 * M, 16)}
    ),
    "subtraction_backward": lambda: sums() | {"grad": ones(16, M, 4 * K)},
    "interpolation": sums,
    "interpolation_backward": lambda: sums() | {"grad": ones(16, 4 * K)},
    "aggregation": lambda: sums() | {"weight": ones(16, M, 1)},
    "aggregation_backward": lambda: (
        sums() | {"weight": ones(16, M, 1), "grad": ones(16, 4 * K), "grad_position": False}
    ),
    "attention_relation": attention,
    "attention_relation_backward": attention,
    "attention_fusion": lambda: attention() | {"weight": ones(4 * M, 1)},
    "dilate_neighbors": lambda: {"index": zeros(M, 512), "k": 2},
    "offset_to_ptr": lambda: {"offset": ones(G // 2)},
    "deform_conv": convolution,
    "deform_conv_backward": lambda: convolution() | {"grad_bias": False, "grad_mask": False},
    "shift": shifted,
    "shift_backward": lambda: shifted() | {"position_grad": "exact"},
    "ssd_priors": lambda: (
        {"image_size": 300.0, "feature_maps": [5792], "steps": [1.0], "min_sizes": [1.0]}
        | {"max_sizes": [2.0], "ratio_counts": [0], "aspect_ratios": []}
    ),
    "box_iou": lambda: {"boxes1": boxes(32 * K), "boxes2": boxes(32 * K)},
    "box_iou_backward": lambda: {"boxes1": boxes(M), "boxes2": boxes(M), "grad": ones(M, M)},
    "target_faults": lambda: {"targets": [repeated([*BOX, 0], 64 * M, 5)], "num_classes": 2},
    "match_priors": lambda: predictions() | {"boxes": boxes(M), "labels": zeros(M)},
    "multibox_loss": predictions,
    "multibox_loss_backward": lambda: (
        predictions()
        | {"selection": repeated(0, 1, M, dtype="i4")}
        | {"grad_loc_loss": ones(), "grad_conf_loss": ones()}
    ),
    "nms": lambda: {"boxes": boxes(M), "scores": ones(M), "iou_threshold": 0.9999},
    "ssd_detect": lambda: predictions() | {"top_k": K, "nms_threshold": 0.5},
    "gather": lambda: {"src": ones(1), "index": zeros(G)},
}
OPTIONAL_NUMBERS = {"dim_size", "length", "batch_size", "num_nodes", "rows", "points"}
OPTIONAL_NUMBERS |= {"groups", "offset_groups"}


def arguments_for(operator):
    given = LONG_CALLS[operator]()
    for name, kind in _C.OPERATORS[operator]:
        number = kind == "value" and name not in OPTIONAL_NUMBERS
        yield given.get(name, True if kind == "output" else 0 if number else None)


def seconds_to_stop(operator):
    """In processor time; infinite if the call ran to its end."""
    arguments, results = (operator, *arguments_for(operator)), []
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, DELAY)
    try:
        # A call that ran to its end stores its result before Python sees the signal.
        results.extend(itertools.starmap(getattr(kernels, operator), [arguments]))
    except KeyboardInterrupt:
        if not results:
            return time.process_time() - start - DELAY
    signal.setitimer(signal.ITIMER_PROF, 0)
    return math.inf


@capped(seconds=60, gigabytes=12)
def test_an_interrupt_stops_every_operator():
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    sureops.set_num_threads(1)
    late = {name: s for name in _C.OPERATORS if (s := seconds_to_stop(name)) > 1}
    assert not late, late
    assert sureops.scatter_sum([1, 2], [0, 0]).item() == 3
