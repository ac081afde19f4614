import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sureops
from sureops.torch import grid_cluster
from tests.support import FLOATS, INTEGERS, LAYOUTS, assert_same_bits_for_any_threads, refused


def reference(pos, size, start=None, end=None):
    narrow = pos.dtype in (torch.float16, torch.bfloat16, torch.float32)
    pos = pos.reshape(len(pos), -1).to(torch.float32 if narrow else torch.float64)
    start = pos.amin(0) if start is None else start.to(pos)
    end = pos.amax(0) if end is None else end.to(pos)
    cells, counts = ((pos - start) / size.to(pos)).long(), ((end - start) / size.to(pos)).long() + 1
    numbers = 0
    for axis in reversed(range(pos.shape[1])):
        numbers = cells[:, axis] + counts[axis] * numbers
    return numbers


@given(
    rows=st.integers(1, 200),
    shape=st.sampled_from([(), (1,), (2,), (3,), (4,), (2, 3)]),
    dtype=st.sampled_from(FLOATS + INTEGERS),
    layout=st.sampled_from(list(LAYOUTS.values())),
    bounds=st.tuples(st.booleans(), st.booleans()),
)
def test_any_points(rows, shape, dtype, layout, bounds):
    width = math.prod(shape)
    pos, size = (torch.rand(rows, *shape) * 50).to(dtype), torch.rand(width).double() * 4 + 0.5
    start = torch.randint(20, (width,)) if bounds[0] else None
    end = torch.rand(width) * 20 + 20 if bounds[1] else None
    assert torch.equal(
        grid_cluster(layout(pos), layout(size), start, end), reference(pos, size, start, end)
    )


def test_points_on_faces_with_any_threads():
    pos, size = torch.randint(-300, 300, (50_000, 3)) * 0.1, torch.tensor([0.1, 0.3, 0.7])
    assert torch.equal(grid_cluster(pos, size), reference(pos, size))
    assert_same_bits_for_any_threads(lambda: grid_cluster(pos, size))


def test_numbers_up_to_the_limit_of_int64():
    pos = torch.tensor([[0, 0], [2**32 - 2, 2**31 - 1]])
    assert grid_cluster(pos, torch.ones(2)).tolist() == [0, (2**32 - 1) * 2**31 - 1]


def test_no_points():
    assert grid_cluster(torch.empty(0, 3), torch.ones(3)).shape == (0,)


def test_numpy_arrays():
    assert sureops.grid_cluster([[0, 0], [11, 9], [2, 8]], [5, 5]).tolist() == [0, 5, 3]


POS, ONES = torch.tensor([[0.0, 0.0], [4.0, 9.0]]), torch.ones(2)


@pytest.mark.any_isa
@pytest.mark.parametrize(
    ("args", "words"),
    [
        ((POS[0, 0], ONES), ["pos", "0-D"]),
        ((POS > 0, ONES), ["pos", "bool"]),
        ((POS.log(), ONES), ["pos[0, 0]", "finite"]),
        ((POS, 0.5), ["size", "float"]),
        ((POS, torch.ones(3)), ["size", 3, 2]),
        ((POS, ONES, None, torch.ones(1)), ["end", 1, 2]),
        ((POS, torch.tensor([1, -2])), ["size[1]", -2]),
        ((POS, ONES * math.nan), ["size[0]", "finite"]),
        ((POS, ONES, ONES.double() * 1e300), ["start[0]", "finite", "float32"]),
        ((POS, ONES, ONES * 3, ONES * 2), ["end[0]", 2, "start[0]", 3]),
        ((POS, ONES * 1e-10), ["size", "overflow"]),
        ((POS * 1e30, ONES, POS[0], ONES), ["size", "overflow"]),
        ((POS * 1e10, ONES, POS[0], torch.tensor([1e10, 1])), ["pos[1]", "size", "overflow"]),
        ((POS, ONES.to("meta")), ["size", "meta", "cpu"]),
    ],
)
def test_bad_input(args, words):
    with refused("grid_cluster", *words):
        grid_cluster(*args)


def test_an_empty_list_is_no_points():
    assert grid_cluster(torch.tensor([]), torch.ones(3)).tolist() == []


@pytest.mark.parametrize("scale", [2.0**100, 2.0**-120])
def test_units_of_length_change_nothing(scale):
    pos, size = torch.randint(-999, 999, (100, 3)) / 64, torch.tensor([0.75, 1, 3])
    assert torch.equal(grid_cluster(pos * scale, size * scale), grid_cluster(pos, size))
