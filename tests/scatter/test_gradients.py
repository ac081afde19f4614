import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import sureops.torch as ops
from tests.support import LAYOUTS

T = torch.tensor
INDEX, SORTED, INDPTR = T([3, 0, 3, 3, 0, 1]), T([0, 0, 1, 3, 3, 3]), T([1, 3, 3, 4, 5])
REDUCTIONS = ("sum", "mean", "min", "max")


def leaf(*shape):
    return (torch.rand(shape, dtype=torch.float64) + 0.5).requires_grad_()


def check(function, *inputs):
    def values(*tensors):
        result = function(*tensors)
        return result[0] if isinstance(result, tuple) else result

    assert gradcheck(values, inputs, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(values, inputs, fast_mode=True)


@pytest.mark.parametrize("name", [*REDUCTIONS, "mul", "logsumexp", "std"])
@pytest.mark.parametrize("index", [INDEX, torch.stack([INDEX, SORTED], 1), T([[3, 0]])])
def test_scatter(name, index):
    function = getattr(ops, f"scatter_{name}")
    check(lambda src: function(src, index, 0), leaf(6, 2))
    check(lambda src, old: function(src, index, 0, old.clone()), leaf(6, 2), leaf(4, 2))


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize(
    ("function", "index"), [(ops.segment_coo, SORTED), (ops.segment_csr, INDPTR)]
)
def test_segments(function, index, reduce):
    check(lambda src: function(src, index, reduce=reduce), leaf(6, 2))
    check(
        lambda src, old: function(src, index[None], old.clone(), reduce=reduce),
        leaf(2, 6),
        leaf(2, 4),
    )


@pytest.mark.parametrize(("function", "index"), [(ops.gather_coo, INDEX), (ops.gather_csr, INDPTR)])
def test_gathers(function, index):
    check(lambda src: function(src, index), leaf(4, 2))
    check(lambda src, old: function(src, index[None], old.clone()), leaf(2, 4), leaf(2, 6))


@pytest.mark.parametrize("function", [ops.scatter_softmax, ops.scatter_log_softmax])
def test_softmax(function):
    check(lambda src: function(src, INDEX, 0), leaf(6, 2))


@pytest.mark.parametrize("eps", [1e-3, 0.5])
def test_a_large_eps(eps):
    check(lambda src: ops.scatter_log_softmax(src, INDEX, 0, eps), leaf(6, 2))
    check(lambda src: ops.scatter_logsumexp(src, INDEX, 0, eps=eps), leaf(6, 2))
    check(
        lambda src, old: ops.scatter_logsumexp(src, INDEX, 0, old.clone(), eps=eps),
        leaf(6, 8),
        leaf(4, 8),
    )


def test_product_with_zero_factors():
    src = T([0, 2, 3, 0, 0, 5, 0, 0, 0], dtype=torch.float64, requires_grad=True)
    check(lambda x: ops.scatter_mul(x, torch.arange(9) // 3), src)


def gradient(function, values, *args):
    src = T(values, requires_grad=True)
    return torch.autograd.grad(function(src, *args).sum(), src)[0].tolist()


def test_product_whose_total_vanishes():
    assert gradient(ops.scatter_mul, [2.0**-100, 2.0**-100], T([0, 0])) == [2.0**-100] * 2


def test_points_without_a_derivative_get_zero():
    assert gradient(ops.scatter_std, [2.0, 2.0, 5.0], T([0, 0, 1])) == [0, 0, 0]
    assert gradient(ops.scatter_logsumexp, [-torch.inf, torch.inf, 1.0], T([0, 1, 1])) == [0, 0, 0]


def test_the_first_of_equal_winners_takes_all():
    assert gradient(lambda x: ops.scatter(x, T([0, 0, 0]), reduce="max"), [1.0, 4.0, 4.0]) == [
        0,
        1,
        0,
    ]


def test_a_half_precision_mean_counts_exactly():
    src = torch.ones(70_000, dtype=torch.float16, requires_grad=True)
    ops.scatter_mean(src, torch.zeros(70_000, dtype=torch.int64)).backward(T([35_000.0]).half())
    assert_close(src.grad, torch.full_like(src, 0.5))


@pytest.mark.parametrize("layout", LAYOUTS.values())
@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_any_layout_of_the_incoming_gradient(layout, reduce):
    src, seed = leaf(6, 20), torch.randn(4, 20, dtype=torch.float64)
    rule = {"min": "amin", "max": "amax"}.get(reduce, reduce)
    plain = seed.scatter_reduce(0, INDEX[:, None].expand(6, 20), src, rule, include_self=False)
    assert_close(
        torch.autograd.grad(ops.scatter(src, INDEX, 0, reduce=reduce), src, layout(seed)),
        torch.autograd.grad(plain, src, seed),
    )


def test_writing_out_is_seen_by_autograd():
    weight, out = leaf(4), torch.ones(4, dtype=torch.float64)
    loss = (weight * out).sum()
    ops.scatter_sum(leaf(6).detach(), INDEX, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_recorded_sum_into_out_writes_it_in_place():
    """And a write that autograd refuses changes nothing."""
    src, start = (
        torch.tensor([1.0, 2.0, 4.0], requires_grad=True),
        torch.ones(3, requires_grad=True),
    )
    index, out = torch.tensor([0, 2, 0]), start * 3
    assert ops.scatter_sum(src, index, out=out) is out
    assert out.tolist() == [8, 3, 5]
    out.backward(torch.tensor([1.0, 10.0, 100.0]))
    assert (src.grad.tolist(), start.grad.tolist()) == ([1, 100, 1], [3, 30, 300])
    with pytest.raises(RuntimeError, match="leaf"):
        ops.scatter_sum(src, index, out=start)
    assert start.tolist() == [1, 1, 1]
