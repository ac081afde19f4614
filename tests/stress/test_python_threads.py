from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_equal

import sureops
from tests.stress.child import capped, uniform

pytestmark = pytest.mark.any_isa


def call_every_family(number):
    """Each number gives other data, and its own error."""
    n = 3000 + number
    x, features, images = uniform(n, 3), uniform(n, 16), uniform(2, 8, 20 + number, 20)
    index, distance = sureops.knn_padded(x, x, 8)
    row, col = sureops.radius_graph(x, 0.1)
    boxes = np.hstack([x[:, :2], x[:, :2] + 0.1])
    with pytest.raises(sureops.InputError, match=rf"index\[0\] is {-number};"):
        sureops.scatter_sum([1.0], [-number])
    return [
        sureops.fps(x, ratio=0.25, random_start=False),
        sureops.interpolation(features, index, distance),
        sureops.scatter_softmax(features[row], col, 0),
        sureops.grid_cluster(x, [0.1] * 3),
        sureops.graclus_cluster(row, col, rng=np.random.default_rng(number)),
        sureops.deform_conv2d(images, uniform(2, 18, 18 + number, 18), uniform(8, 8, 3, 3)),
        sureops.shift(images, features[0, :8], features[1, :8]),
        sureops.nms(boxes, x[:, 2], 0.5),
    ]


@capped()
def test_eight_threads_get_what_one_gets():
    numbers = list(range(1, 9))
    expected = [call_every_family(number) for number in numbers]
    with ThreadPoolExecutor(8) as pool:
        assert_equal(list(pool.map(call_every_family, numbers * 5)), expected * 5)
