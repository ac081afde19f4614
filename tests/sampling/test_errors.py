import math
import re

import pytest
import torch

import sureops
from sureops.torch import fps, fps_by_count
from tests.support import refused, spoiled

pytestmark = pytest.mark.any_isa

POINTS, BATCH = torch.rand(6, 3), torch.tensor([0, 0, 0, 1, 1, 1])


@pytest.mark.parametrize("random_start", [False, True])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"src": torch.tensor(1.0)}, ["src", "0-D"]),
        ({"src": torch.rand(6, 0)}, ["src", "(6, 0)"]),
        ({"src": POINTS > 0}, ["src", "bool"]),
        ({"src": POINTS.cfloat()}, ["src", "complex64"]),
        ({"src": [[1.0]]}, ["src", "list"]),
        ({"src": spoiled(POINTS, (4, 1), math.nan)}, ["src[4, 1]", "finite"]),
        ({"src": spoiled(POINTS, (4, 1), math.inf).half()}, ["src[4, 1]", "finite"]),
        ({"src": POINTS[:1].expand(1 << 40, 3)}, ["src", 1 << 40, "limit"]),
        ({"batch": BATCH[:5]}, ["batch", 5, 6]),
        ({"batch": BATCH - 1}, ["batch[0]", -1]),
        ({"batch": BATCH.flip(0)}, ["batch[3]", "sorted"]),
        ({"batch": BATCH + 0.5}, ["batch[0]", 0.5, "whole"]),
        ({"batch": BATCH.view(2, 3)}, ["batch", "(2, 3)"]),
        ({"batch": "first"}, ["batch", "str"]),
        ({"batch": BATCH.to("meta")}, ["meta", "cpu"]),
        ({"batch": BATCH, "batch_size": 1}, ["batch_size", 1]),
        ({"batch": BATCH, "batch_size": 2.5}, ["batch_size"]),
        ({"ptr": [1, 6]}, ["ptr[0]", 1, 6]),
        ({"ptr": [0, 4, 2, 6]}, ["ptr[2]", 2, 6]),
        ({"ptr": [0, 5]}, ["ptr[1]", 5, 6]),
        ({"ptr": [0, "six"]}, ["ptr"]),
        ({"ptr": []}, ["ptr"]),
        ({"ratio": 0}, ["ratio", 0]),
        ({"ratio": 512}, ["ratio", 512, "fps_by_count"]),
        ({"ratio": math.nan}, ["ratio", "nan"]),
        ({"ratio": "half"}, ["ratio"]),
        ({"batch": BATCH, "ratio": torch.tensor([0.5, 1.5])}, ["ratio[1]", 1.5]),
        ({"batch": BATCH, "ratio": torch.full((3,), 0.5)}, ["ratio", 3, 2]),
    ],
)
def test_fps_refuses(arguments, words, random_start):
    with refused("fps", *words):
        fps(**{"src": POINTS, **arguments}, random_start=random_start)


@pytest.mark.parametrize(
    ("count", "ptr", "words"),
    [
        (-1, None, ["count", -1]),
        (2.5, None, ["count"]),
        (torch.tensor([2.0]), None, ["count"]),
        ([1, 2, 3], [0, 3, 6], ["count", 3, 2]),
        (2, [0, 3, 3, 6], ["cloud 1", "empty"]),
        (1 << 50, None, ["count", 1 << 50, "limit"]),
    ],
)
def test_fps_by_count_refuses(count, ptr, words):
    with refused("fps_by_count", *words):
        fps_by_count(POINTS, count, ptr)


def test_a_huge_cloud_number_matters_only_to_a_random_start():
    assert fps(POINTS, BATCH << 50, 0.1, False).tolist() == [0, 3]
    with refused("batch", "random_start", "limit"):
        fps(POINTS, BATCH << 50)


def test_numpy_refuses_a_bad_seed():
    with refused("fps", "rng", -1):
        sureops.fps(POINTS.numpy(), rng=-1)


@pytest.mark.parametrize("library", [sureops, sureops.torch])
def test_a_dense_batch_warns_and_names_the_right_call(library):
    batch = torch.rand(4, 50, 3)
    given = batch if library is sureops.torch else batch.numpy()
    with pytest.warns(UserWarning, match=r"4 points with 150 coordinates.*fps_by_count") as caught:
        assert len(library.fps(given, ratio=0.5)) == 2
    assert caught[0].filename == __file__
    advice = re.search(r"call (.*);", str(caught[0].message))[1]
    rows = eval(advice, {"fps_by_count": library.fps_by_count, "src": given, "count": 5})
    assert (rows // 50).tolist() == [cloud for cloud in range(4) for _ in range(5)]
