import pytest
import torch

import sureops.torch as ops
from tests.support import refused

pytestmark = pytest.mark.any_isa
T = torch.tensor
SRC, INDEX = T([1.0, 2.0, 3.0]), T([0, 1, 1])

BAD_CALLS = [
    (ops.scatter, (SRC, INDEX), {"reduce": "median"}, ["reduce", "'median'", "mul"]),
    (ops.segment_coo, (SRC, INDEX), {"reduce": "mul"}, ["reduce", "'mul'", "mean"]),
    (ops.scatter_logsumexp, (INDEX, INDEX), {}, ["src", "int64"]),
    (ops.scatter_max, (SRC > 1, INDEX), {}, ["src", "bool"]),
    (ops.scatter_sum, (SRC[0], INDEX[0]), {}, ["src", "()"]),
    (ops.scatter_sum, (SRC, INDEX), {"dim": -2}, ["dim", -2, "rank 1"]),
    (ops.scatter_sum, (SRC, INDEX.short()), {}, ["index", "int16"]),
    (ops.scatter_sum, (SRC, INDEX.to("meta")), {}, ["index", "meta", "src", "cpu"]),
    (ops.scatter_sum, (SRC.to("meta"), INDEX), {}, ["index", "meta", "src", "cpu"]),
    (ops.scatter_sum, (SRC, INDEX[:2]), {}, ["index", "(2,)", "src", "(3,)"]),
    (ops.scatter_sum, (SRC, [0, 1, 1]), {}, ["index", "list"]),
    (ops.scatter_sum, (SRC, None), {}, ["index", "needed"]),
    (ops.segment_sum_csr, (SRC, T([[0, 1], [1, 2]])), {}, ["indptr", "(2, 2)", "(3,)"]),
    (ops.scatter_min, (SRC, T([0, -1, -5])), {}, ["scatter_min", "index[1] is -1"]),
    (ops.scatter_mean, (SRC, T([0, 9, 7])), {"dim_size": 2}, ["index[1] is 9", "[0, 1]"]),
    (ops.gather_coo, (SRC, T([0, 3])), {}, ["index[1] is 3", "src has 3"]),
    (ops.segment_sum_coo, (SRC, T([0, 1, 0])), {}, ["index[2] is 0", "after 1", "scatter"]),
    (ops.segment_sum_csr, (SRC, T([-1, 1, 3])), {}, ["indptr[0] is -1"]),
    (ops.segment_sum_csr, (SRC, T([0, 1, 4])), {}, ["indptr[2] is 4", "src has 3"]),
    (ops.segment_max_csr, (SRC, T([0, 3, 2])), {}, ["indptr[2] is 2", "after 3"]),
    (ops.gather_csr, (SRC, T([0, 2])), {}, ["src has 3", "indptr has 2"]),
]


@pytest.mark.parametrize(("function", "args", "kwargs", "words"), BAD_CALLS)
def test_bad_input_is_named_and_changes_nothing(function, args, kwargs, words):
    with refused(*words):
        function(*args, **kwargs)
    out = torch.full((2,), 7.0)
    with refused():
        function(*args, **kwargs, out=out)
    assert out.tolist() == [7, 7]
    assert ops.scatter_sum(SRC, INDEX).tolist() == [1, 5]


@pytest.mark.parametrize("function", [ops.scatter_softmax, ops.scatter_log_softmax])
def test_softmax_of_integers(function):
    with refused("src", "int64"):
        function(INDEX, INDEX)


@pytest.mark.parametrize(
    ("size", "words"),
    [(-3, ["dim_size is -3"]), (2.5, ["dim_size is 2.5"]), (2**70, ["dim_size", "64 bits"])],
)
def test_bad_dim_size(size, words):
    with refused(*words):
        ops.scatter_sum(SRC, INDEX, dim_size=size)


@pytest.mark.parametrize("function", [ops.scatter_sum, ops.scatter_max, ops.scatter_logsumexp])
def test_absurd_sizes_are_refused_by_name(function):
    with refused(f"dim_size is {2**40}", "limit"):
        function(SRC, INDEX, dim_size=2**40)
    for index in (2**60, 2**63 - 1):
        with refused(f"index is {index}", "limit"):
            function(SRC, T([0, 1, index]))


@pytest.mark.parametrize("tracked", [False, True])
def test_bad_out(tracked):
    table = torch.ones(3, 4, requires_grad=tracked).clone()
    src = table[:, :2]
    for out, words in [
        (torch.zeros(2, 2, dtype=torch.float64), ["out", "float64", "float32"]),
        (torch.zeros(2, 5), ["out", "(2, 5)", "(2, 2)"]),
        (torch.zeros(2), ["out", "(2,)", "2-D"]),
        (torch.zeros(1, 2), ["index[1] is 1", "out has 1"]),
        (torch.zeros(2, 2, device="meta"), ["out", "meta", "cpu"]),
        (torch.zeros(2).expand(2, 2), ["out", "overlap"]),
        (table[:2, 1:3], ["out overlaps src"]),
    ]:
        with refused(*words):
            ops.scatter_sum(src, INDEX, 0, out)
    assert table.eq(1).all()
    ops.scatter_sum(src, INDEX, 0, table[:2, 2:])  # Interleaved with src, but apart from it.
    assert table[:, 2].tolist() == [2, 3, 1]


def test_gathers_check_out():
    with refused("indptr[3] is 9", "out has 4"):
        ops.gather_csr(SRC, T([0, 1, 2, 9]), torch.zeros(4))
    with refused("out", "(4,)", "(3,)"):
        ops.gather_coo(SRC, INDEX, torch.zeros(4))


def test_the_first_offender_is_found_in_a_large_strided_index():
    index = torch.zeros(2, 100_000, dtype=torch.int32).t()
    index[70_000, 1], index[90_000, 0] = -2, -1
    with refused("index[70000, 1] is -2"):
        ops.scatter_sum(torch.ones(100_000, 2), index, 0)
    index = torch.arange(100_000)
    index[2**14] = 0  # Where the check cuts its work.
    with refused(f"index[{2**14}] is 0"):
        ops.segment_sum_coo(torch.ones(100_000), index)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize(
    ("shape", "slots"), [((40_001,), 30_000), ((50,), 20), ((300, 37), 90), ((5, 70), 11)]
)
def test_an_index_as_large_as_the_data(shape, slots, dtype):
    """The kernel checks such an index as it goes, unless it writes to `out`."""
    src, table = torch.ones(shape), torch.ones(slots, *shape[1:])
    place = [size - 1 for size in shape]
    for bad in (-1, slots, torch.iinfo(dtype).min, torch.iinfo(dtype).max):
        index = torch.randint(slots, shape, dtype=dtype)
        index[tuple(place)] = bad
        words = f"index{place} is {bad}", f"[0, {slots - 1}]"
        for function in (ops.scatter_sum, ops.scatter_max):
            with refused(*words):
                function(src, index, 0, dim_size=slots)
        with refused(*words):
            ops.gather(table, 0, index)
        with refused(*words):
            ops.scatter_sum(src, index, 0, table)
        assert table.eq(1).all()
