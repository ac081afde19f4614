"""Layout, storage dtype and thread count together change no result, at any size from 0 up.

Each family's own tests compare the plain call with an independent reference.
"""

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sureops.torch as ops
from tests.support import FLOATS, LAYOUTS, threads


def calls(n, real, index):
    """`real(*shape)` and `index(bound, *shape)` make the inputs."""

    def boxes(count):
        return real(count, 4, shift=torch.tensor([0, 0, 1, 1]))

    def batch(count):
        return index(3, count, sort=True)

    def priors():
        return real(n + 1, 4, shift=0.25)

    def walks():
        return ops.random_walk(index(9, n), index(9, n), index(9, n), 4, 0.5, 2.0, num_nodes=9)

    def loss():
        targets = [real(min(n, 5), 5, shift=torch.tensor([0, 0, 1, 1, 0])) for _ in range(2)]
        for target in targets:
            target[:, 4] = 1
        return ops.multibox_loss(real(2, n + 1, 4), real(2, n + 1, 3), priors(), targets)

    return {
        "scatter_max": lambda: ops.scatter_max(real(n, 20), index(9, n), 0),
        "scatter_softmax": lambda: ops.scatter_softmax(real(n, 20), index(n, n), 0),
        "fps": lambda: ops.fps(real(n, 3), batch(n), 0.5, random_start=False),
        "grid_cluster": lambda: ops.grid_cluster(real(n, 3), torch.full((3,), 0.125)),
        "graclus": lambda: ops.graclus_cluster(index(9, n), index(9, n), real(n), 9),
        "random_walk": walks,
        "knn": lambda: ops.knn(real(n, 3), real(n // 2, 3), 5, batch(n), batch(n // 2)),
        "radius_graph": lambda: ops.radius_graph(real(n, 3), 0.25, batch(n)),
        "aggregation": lambda: ops.aggregation(
            real(9, 16), real(n, 3, 16), real(n, 3, 4), index(9, n, 3)
        ),
        "deform_conv": lambda: ops.deform_conv2d(
            real(n // 20, 4, 6, 5), real(n // 20, 18, 4, 3), real(5, 4, 3, 3)
        ),
        "shift": lambda: ops.shift(real(2, 5, n, 7), real(5), real(5)),
        "box_iou": lambda: ops.box_iou(boxes(n), boxes(30)),
        "nms": lambda: ops.nms(boxes(n), real(n), 0.5),
        "multibox_loss": loss,
        "ssd_detect": lambda: ops.ssd_detect(real(2, n + 1, 4), real(2, n + 1, 3), priors(), 9),
    }


def run(name, n, dtype, stored_as, index_dtype, layout, count):
    def real(*shape, shift=0):
        return layout((torch.rand(shape) * 0.9 + shift).to(dtype).to(stored_as))

    def index(bound, *shape, sort=False):
        values = torch.randint(max(bound, 1), shape)
        return layout((values.sort().values if sort else values).to(index_dtype))

    torch.manual_seed(n)
    with threads(count):
        result = calls(n, real, index)[name]()
    return list(result) if isinstance(result, tuple) else [result]


@pytest.mark.parametrize("name", calls(0, None, None))
@given(
    n=st.integers(0, 70) | st.integers(0, 3000),
    dtype=st.sampled_from(FLOATS),
    index_dtype=st.sampled_from([torch.int32, torch.int64]),
    layout=st.sampled_from(list(LAYOUTS)),
    count=st.integers(2, 5),
)
@example(n=0, dtype=torch.float16, index_dtype=torch.int32, layout="sliced", count=2)
@settings(max_examples=12)
def test_an_unusual_call_equals_the_plain_one(name, n, dtype, index_dtype, layout, count):
    unusual = (name, n, dtype, dtype, index_dtype, LAYOUTS[layout])
    results = run(*unusual, count)
    torch.testing.assert_close(results, run(*unusual, 1), rtol=0, atol=0)
    wide = torch.promote_types(dtype, torch.float32)
    plain = run(name, n, dtype, wide, torch.int64, LAYOUTS["contiguous"], 1)
    torch.testing.assert_close(
        results, [p.to(r.dtype) for p, r in zip(plain, results, strict=True)]
    )
