"""Sampling of dense batches, against the plain loop."""

import pytest
import torch

import sureops.torch as ops
from sureops._ops.backend import Random
from sureops._ops.sampling import operators
from tests.sampling.reference import farthest
from tests.support import refused, seeded, spoiled


def test_lengths_counts_and_padding():
    points, lengths, counts = torch.randint(5, (4, 40, 3)).float(), [40, 7, 0, 25], [9, 12, 3, 0]
    points[1, 7:] = torch.nan
    found = ops.fps_points(points, counts, torch.tensor(lengths), random_start=False)
    for row, cloud, length, count in zip(found.tolist(), points, lengths, counts, strict=True):
        expected = farthest(cloud[:length], min(count, length))
        assert row == expected + [-1] * (12 - len(expected))


def test_a_random_start_lies_within_its_cloud():
    points, lengths = torch.rand(70, 30, 2, dtype=torch.float64), torch.arange(70) % 9 + 4
    found = ops.fps_points(points, 3, lengths, rng=1)
    assert len(found[:, 0].unique()) > 4
    for row, cloud, length in zip(found.tolist(), points, lengths, strict=True):
        assert row == farthest(cloud[:length], 3, row[0])


@pytest.mark.parametrize(
    ("n", "count"), [(9, 13), pytest.param(3000, 200, marks=pytest.mark.cpu_only)]
)
def test_points_near_the_origin_are_skipped(n, count):
    points = torch.rand(3, n, 3, dtype=torch.float64) + 1
    points[0, ::3] *= 0.005
    points[1, 1::2] = 0
    points[2] *= 0.005
    found = operators.fps_points("fps", points, None, [count], repeat=True, skip_origin=True)
    for row, cloud in zip(found.tolist(), points, strict=True):
        assert row == farthest(cloud, count, allowed=cloud.square().sum(1) > 1e-3)


@pytest.mark.parametrize("count", [4, [2, 9, 0]])
def test_the_form_for_cuda_graphs_gives_the_same_samples(count):
    src, ptr = torch.randint(9, (30, 2)), torch.tensor([0, 12, 19, 30])
    captured = seeded(operators.captured_fps_by_count, "fps", src, ptr, count, Random("fps", None))
    assert captured.tolist() == seeded(ops.fps_by_count, src, count, ptr).tolist()


def test_a_cuda_graph_gets_no_start_from_the_cpu(monkeypatch):
    monkeypatch.setattr("sureops._ops.sampling.functions.is_captured", lambda value: True)
    monkeypatch.setattr(Random, "uniform_beside", lambda *_: torch.tensor([0.5]).double())
    assert ops.fps_by_count(torch.rand(10, 3), 1).tolist() == [5]
    with refused("random_start", "replay", "fps_by_count"):
        ops.fps(torch.rand(10, 3))


@pytest.mark.any_isa
def test_bad_input():
    points = torch.rand(2, 5, 3)
    for arguments, words in [
        ((points[0], 2), ["points", "(5, 3)"]),
        ((points, -1), ["count", -1]),
        ((points, [1, 2, 3]), ["count", 3, 2]),
        ((points, 2, torch.tensor([1, 6])), ["lengths[1]", 6, 5]),
        ((spoiled(points, (1, 4, 0), torch.inf), 2), ["points[1, 4, 0]", "finite"]),
    ]:
        with refused("fps_points", *words):
            ops.fps_points(*arguments)
