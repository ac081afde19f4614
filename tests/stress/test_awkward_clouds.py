"""Point sets on which a k-d tree or a split of the work degenerates."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sureops
from tests.cases import repeated, uniform
from tests.stress.child import capped

pytestmark = pytest.mark.any_isa

N = 200_000


def rows(edges, width):
    return edges[1].reshape(-1, width)


@capped()
def test_searches_among_coincident_points():
    x = np.ones((N, 3), np.float32)
    lowest = repeated(np.arange(16), N, 16)
    assert_array_equal(rows(sureops.knn(x, x, 16), 16), lowest)
    assert_array_equal(rows(sureops.radius(x, x, 1.0, max_num_neighbors=16), 16), lowest)
    assert_array_equal(sureops.knn_graph(x, 16)[0].reshape(N, 16)[16:], lowest[16:])
    assert_array_equal(sureops.nearest(x, x + 1), 0)
    index, distance = sureops.ball_query(x, x[:200], 1.0, 16)
    assert_array_equal(index, repeated(np.arange(16) * N // 16, 200, 16))
    assert not distance.any()


@capped()
def test_sampling_and_suppressing_coincident_points():
    x = np.ones((N, 3), np.float32)
    assert_array_equal(sureops.fps(x, ratio=0.5, random_start=False), np.zeros(N // 2))
    assert_array_equal(sureops.grid_cluster(x, [0.1] * 3), 0)
    boxes = np.tile(np.float32([0, 0, 1, 1]), (N, 1))
    assert sureops.nms(boxes, np.ones(N, np.float32), 0.5).tolist() == [0]


@pytest.mark.parametrize("direction", [(1, 0, 0), (1, 1, 1)])
@capped()
def test_points_on_a_line(direction):
    steps = np.arange(N)
    x = np.outer(steps, direction).astype(np.float32)
    around = steps[1:-1, None] + [0, -1, 1]
    assert_array_equal(rows(sureops.knn(x, x, 3), 3)[1:-1], around)
    assert_array_equal(rows(sureops.radius(x, x[1:-1], 1.9), 3), np.sort(around))
    samples = sureops.fps(x, ratio=0.25, random_start=False)
    assert samples[:2].tolist() == [0, N - 1]
    assert np.diff(np.sort(samples)).min() >= 2


@capped()
def test_one_huge_cloud_among_tiny_ones():
    sizes = np.full(5001, 4)
    sizes[2500] = N
    batch = np.repeat(np.arange(len(sizes)), sizes)
    x = uniform(len(batch), 3)
    samples = sureops.fps(x, batch, 0.25)
    assert_array_equal(np.bincount(batch[np.unique(samples)]), sizes // 4)
    neighbours, centres = sureops.knn_graph(x, 8, batch)
    assert_array_equal(batch[neighbours], batch[centres])
    assert len(centres) == 8 * N + 5000 * 4 * 3
    neighbours, centres = sureops.radius_graph(x, 2.0, batch, max_num_neighbors=8)
    assert_array_equal(batch[neighbours], batch[centres])
    assert len(centres) == 8 * N + 5000 * 4 * 3
    assert_array_equal(sureops.nearest(x, x, batch, batch), np.arange(len(batch)))
    assert_array_equal(sureops.scatter_sum(np.ones_like(x), batch, 0)[:, 0], sizes)


@capped()
def test_a_star_graph():
    leaves, hub = np.arange(1, N), np.zeros(N - 1, np.int64)
    row, col = np.concatenate([hub, leaves]), np.concatenate([leaves, hub])
    assert len(np.unique(sureops.graclus_cluster(row, col))) == N - 1
    walks = sureops.random_walk(row, col, leaves, 8, p=0.25, q=4.0)
    assert_array_equal(walks[:, 1::2], 0)
    assert walks[:, ::2].all()
