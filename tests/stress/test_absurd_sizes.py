"""Each limit of docs/limits.md is refused by name, before memory or time is spent."""

import re

import numpy as np
import pytest

import sureops as so
from tests.stress.child import capped, repeated, uniform

pytestmark = pytest.mark.any_isa

HUGE = 2**40
X, BOX = uniform(4, 3), [0.25, 0.25, 0.5, 0.5]
MANY_POINTS, ROWS, PRIORS = repeated(0.5, HUGE, 3), np.arange(4), repeated(BOX, 2, 4)
IMAGE, OFFSET, WEIGHT = uniform(1, 1, 2, 2), uniform(1, 2, 2, 2), uniform(1, 1, 1, 1)
LOC = uniform(1, 2, 4)

# Each call, by a pattern for its message.
CALLS = {
    "scatter": {
        f"dim_size is {HUGE}.*memory limit": lambda: so.scatter_sum(X, ROWS, 0, dim_size=HUGE),
        f"index is {2**60}.*memory limit": lambda: so.scatter_max([1.0], [2**60]),
        f"index is {2**61}": lambda: so.segment_mean_coo([1.0], [2**61]),
        f"indptr is {HUGE}": lambda: so.gather_csr([1.0], [0, HUGE]),
        f"dim_size is {2**64}": lambda: so.scatter_sum([1.0], [0], dim_size=2**64),
        "src has 9 dimensions": lambda: so.scatter_sum(np.ones([1] * 9), [0]),
        r"src has shape.*2\^56": lambda: so.scatter_sum(repeated(1.0, 2**57), [0]),
    },
    "sampling": {
        r"src has .* points.*2\^30": lambda: so.fps(MANY_POINTS, ratio=0.5),
        f"count is {HUGE}.*memory limit": lambda: so.fps_by_count(X, HUGE),
    },
    "cluster": {
        "size.*overflow int64": lambda: so.grid_cluster(X, [1e-12] * 3),
        "pos of shape.*memory limit": lambda: so.grid_cluster(MANY_POINTS, [1.0] * 3),
        f"num_nodes is {HUGE}": lambda: so.graclus_cluster([0], [1], num_nodes=HUGE),
        f"is {2**60}.*memory limit": lambda: so.graclus_cluster([0], [2**60]),
        f"walk_length is {HUGE}": lambda: so.random_walk([0], [0], [0], HUGE),
    },
    "neighbors": {
        f"k is {HUGE}.*memory limit": lambda: so.knn_padded(X, X, HUGE),
        f"k is {2**60}.*memory limit": lambda: so.ball_query(X, X, 1.0, 2**60),
        f"x has {HUGE} points": lambda: so.knn(MANY_POINTS, X, 1),
        "memory limit": lambda: so.knn_graph(repeated(0.5, 2**20, 3), 2**20),
    },
    "grouping": {
        "index of shape.*memory limit": lambda: so.grouping(X, repeated(0, 2**20, 2**20)),
        f"rows is {HUGE}": lambda: so.attention_fusion([[1.0]], [[[1.0]]], [0], [0], HUGE),
        f"k is {HUGE}": lambda: so.dilate_neighbors([[0, 1]], HUGE, 0),
    },
    "deform": {
        r"padding.*2\^30": lambda: so.deform_conv2d(IMAGE, OFFSET, WEIGHT, padding=HUGE),
        r"weight.*2\^24": lambda: so.deform_conv2d(IMAGE, OFFSET, repeated(1.0, 2**25, 1, 1, 1)),
        r"input.*2\^30 cells": lambda: so.deform_conv2d(
            repeated(1.0, 1, 1, 2**16, 2**16), OFFSET, WEIGHT, stride=2**15
        ),
    },
    "shift": {
        "input of shape.*memory limit": lambda: so.shift(
            repeated(1.0, 2**20, 1, 2**10, 2**10), X[0, :1], X[0, :1]
        ),
    },
    "detect": {
        f"feature_maps.*limit is {2**26}": lambda: so.ssd_priors(300, [2**20], [8], [3], [6], [[]]),
        f"boxes.*limit is {2**26}": lambda: so.nms(
            repeated(BOX, HUGE, 4), repeated(1.0, HUGE), 0.5
        ),
        f"top_k is {HUGE}": lambda: so.ssd_detect(LOC, LOC, PRIORS, HUGE),
        f"classes.*limit is {2**20}": lambda: so.multibox_loss(
            LOC, repeated(0.0, 1, 2, HUGE), PRIORS, [np.zeros((0, 5))]
        ),
        "boxes1 of shape.*memory limit": lambda: so.box_iou(*[repeated(BOX, 2**21, 4)] * 2),
    },
}


@pytest.mark.parametrize("family", CALLS)
@capped(seconds=5, gigabytes=1)
def test_absurd_sizes_are_refused_at_once(family):
    for pattern, call in CALLS[family].items():
        with pytest.raises(so.InputError) as caught:
            call()
        assert re.search(pattern, str(caught.value)), caught.value
    assert so.scatter_sum([1, 2], [0, 0]).item() == 3


def test_every_family_is_listed(request):
    families = {path.name for path in (request.config.rootpath / "src" / "ops").iterdir()}
    assert families == set(CALLS)
