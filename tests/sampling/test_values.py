import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sureops
from sureops.torch import fps, fps_by_count
from tests.sampling import reference
from tests.support import FLOATS, INTEGERS, LAYOUTS, assert_same_bits_for_any_threads, threads

CLOUDS = {
    "uniform": lambda n: torch.rand(n, 3),
    "lattice": lambda n: torch.randint(9, (n, 3)).float(),
    "line": lambda n: torch.randperm(n)[:, None] * torch.tensor([1.0, 2.0, 0.0]),
    "coincident": lambda n: torch.ones(n, 3),
    "few distinct": lambda n: torch.rand(5, 3)[torch.randint(5, (n,))],
    "far from the origin": lambda n: torch.rand(n, 3) + 4e5,
    "plane": lambda n: torch.randn(n, 2),
    "five axes": lambda n: torch.randn(n, 5),
    "wide": lambda n: torch.randn(n, 19),
    "wide surface": lambda n: torch.rand(n, 2) @ torch.randn(2, 12),
}


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("size", [70, 4200])
@pytest.mark.parametrize("kind", CLOUDS)
def test_sweeping_and_pruning_are_exact(kind, size, dtype):
    points, count = CLOUDS[kind](size).to(dtype), min(size + 5, 800)
    assert fps_by_count(points, count, random_start=False).tolist() == reference.farthest(
        points, count
    )


@pytest.mark.cpu_only
def test_a_deep_tree_is_exact():
    points = torch.randint(60, (70_000, 3)).float()
    assert fps_by_count(points, 600, random_start=False).tolist() == reference.farthest(points, 600)


@pytest.mark.cpu_only
def test_small_clouds_beside_a_pruned_one():
    ptr, counts = [0, 1, 1, 66, 6066, 6200, 6500], [3, 0, 65, 1500, 0, 20]
    points = torch.rand(ptr[-1], 3)
    assert fps_by_count(points, counts, ptr, False).tolist() == reference.by_count(
        points, ptr, counts
    )
    assert_same_bits_for_any_threads(lambda: fps_by_count(points, counts, ptr, False))


@pytest.mark.cpu_only
def test_threads_share_a_wide_cloud():
    points = torch.randint(2, (40_000, 64)).float()
    with threads(3):
        assert fps_by_count(points, 12, None, False).tolist() == reference.farthest(points, 12)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dimension", [2, 40])
def test_threads_share_the_first_steps_of_pruned_clouds(dimension):
    points = (
        torch.randint(9, (63_000, dimension)).float() @ torch.randint(2, (dimension, 40)).float()
    )
    ptr = [0, 60_000, 63_000]
    with threads(1):
        scanned = fps_by_count(points, 60, ptr, False).view(2, -1)
        alone = fps_by_count(points, 500, ptr, False).view(2, -1)
    with threads(4):
        assert torch.equal(fps_by_count(points, 500, ptr, False).view(2, -1), alone)
    assert torch.equal(alone[:, :60], scanned)


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [
        (torch.float32, 2.0**125),
        (torch.float32, 2.0**-90),
        (torch.float64, 2.0**1000),
        (torch.float64, 2.0**-900),
    ],
)
def test_squares_may_overflow_or_underflow(dtype, scale):
    points = torch.randn(300, 3).to(dtype)
    assert fps_by_count(points * scale, 40, None, False).tolist() == reference.farthest(points, 40)


def test_clouds_of_every_scale_in_one_call():
    points, ptr = torch.cat([torch.rand(50, 3) * 1e-30, torch.rand(50, 3) * 1e30]), [0, 50, 100]
    expected = reference.by_count(points.double(), ptr, [20, 20])
    assert fps_by_count(points, 20, ptr, False).tolist() == expected


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.float16, torch.float32])
def test_a_batch_may_have_any_dtype(dtype):
    points, batch = torch.rand(20, 3), torch.arange(20) // 12
    assert torch.equal(fps(points, batch.to(dtype), 0.5, False), fps(points, batch, 0.5, False))


@given(
    sizes=st.lists(st.integers(0, 140), max_size=4),
    shape=st.sampled_from([(), (1,), (2,), (3,), (11,), (2, 3)]),
    ratio=st.floats(1e-3, 1),
    dtype=st.sampled_from(FLOATS + INTEGERS),
    layout=st.sampled_from(list(LAYOUTS.values())),
    random_start=st.booleans(),
)
def test_any_batch(sizes, shape, ratio, dtype, layout, random_start):
    ptr = [0, *itertools.accumulate(sizes)]
    points = (torch.rand(ptr[-1], *shape) * 20).to(dtype)
    batch = torch.repeat_interleave(torch.tensor(sizes, dtype=torch.int32))
    torch.manual_seed(1)
    draws = torch.rand(len(sizes), dtype=torch.float64) if random_start else None
    expected = reference.by_ratio(points, ptr, ratio, draws)
    for clouds in ({"batch": layout(batch)}, {"ptr": ptr}, {"ptr": layout(torch.tensor(ptr))}):
        torch.manual_seed(1)
        samples = fps(layout(points), ratio=ratio, random_start=random_start, **clouds)
        assert samples.dtype == torch.int64
        assert samples.tolist() == expected


@pytest.mark.parametrize(
    ("size", "ratio", "count"), [(50, 0.3, 16), (100, 0.07, 7), (9, 1, 9), (9, None, 5)]
)
def test_the_count_is_rounded_in_float32(size, ratio, count):
    assert len(fps(torch.rand(size, 3, dtype=torch.float64), ratio=ratio)) == count


def test_a_value_for_each_cloud_counts_the_empty_ones():
    points, batch = torch.rand(12, 3, requires_grad=True), torch.tensor([0] * 4 + [2] * 8)
    expected = reference.by_count(points, [0, 4, 4, 12, 12], [4, 0, 2, 0])
    assert fps(points, batch, torch.tensor([1, 0.5, 0.25, 0.5]), False, 4).tolist() == expected
    assert fps_by_count(points, torch.tensor([4, 0, 2]), [0, 4, 4, 12], False).tolist() == expected


def test_numpy_arrays():
    points, ptr = torch.rand(90, 3), [0, 40, 90]
    draws = np.random.default_rng(3).random(2)
    batch = np.repeat([0, 1], [40, 50])
    assert sureops.fps(points.numpy(), batch, rng=3).tolist() == reference.by_ratio(
        points, ptr, 0.5, draws
    )
    assert sureops.fps(points.numpy(), None, [0.1, 0.1], False, ptr=ptr).tolist() == (
        reference.by_ratio(points, ptr, 0.1)
    )
    assert sureops.fps_by_count(points.numpy(), 7, ptr, rng=3).tolist() == reference.by_count(
        points, ptr, [7, 7], draws
    )
