import importlib
import io
import pickle

import pytest
import torch
import torch_scatter
from torch.testing import assert_close

import sureops.torch as ops

pytestmark = pytest.mark.any_isa
INDEX = torch.tensor([0, 0, 2, 2, 2])


def first(result):
    return result[0] if isinstance(result, tuple) else result


def test_a_scripted_caller_keeps_out_and_survives_saving():
    def accumulate(src: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
        out = torch.ones(3)
        torch_scatter.scatter_add(src, torch_scatter.utils.broadcast(index, src, -1), out=out)
        return out + torch.ops.torch_scatter.scatter_max(src, index, 0, None, None)[0]

    file = io.BytesIO()
    torch.jit.save(torch.jit.script(accumulate), file)
    file.seek(0)
    assert torch.jit.load(file)(torch.ones(5), INDEX).tolist() == [4, 1, 5]


def test_trace_records_the_operator():
    traced = torch.jit.trace(lambda x, i: ops.scatter_mean(x, i), (torch.ones(5), INDEX))
    assert traced(torch.tensor([2.0, 4.0]), torch.tensor([1, 1])).tolist() == [0, 3]


@pytest.mark.filterwarnings("error:Dynamo does not know")
def test_compile_with_out_and_with_a_size_from_the_data():
    def both(src, out):
        ops.scatter_sum(src, INDEX, out=out)
        return ops.scatter_sum(src * 2, INDEX) + 1

    out = torch.ones(3)
    assert torch.compile(both, backend="aot_eager")(torch.ones(5), out).tolist() == [5, 1, 7]
    assert out.tolist() == [3, 1, 4]


@pytest.mark.parametrize("name", ["sum", "mean", "max", "mul", "std", "softmax"])
def test_function_transforms(name):
    def energy(src, index=INDEX):
        return first(getattr(ops, f"scatter_{name}")(src, index, 0, dim_size=3)).square().sum()

    src = torch.randn(5, 2)
    assert_close(torch.func.hessian(energy)(src), torch.autograd.functional.hessian(energy, src))
    assert_close(torch.vmap(energy, 1)(src), torch.stack([energy(src[:, 0]), energy(src[:, 1])]))
    indices = torch.stack([INDEX, INDEX.flip(0)])
    expected = torch.stack([energy(src, index) for index in indices])
    assert_close(torch.vmap(energy, (None, 0))(src, indices), expected)


def test_autocast_keeps_the_dtype():
    with torch.autocast("cpu"):
        for dtype in (torch.float32, torch.bfloat16):
            assert ops.scatter_softmax(torch.ones(5, dtype=dtype), INDEX).dtype == dtype


def test_the_stand_in_has_the_old_modules():
    for module, member in [
        ("scatter", "scatter_mul"),
        ("segment_coo", "gather_coo"),
        ("segment_csr", "segment_add_csr"),
        ("composite", "scatter_std"),
        ("composite.softmax", "scatter_log_softmax"),
        ("composite.logsumexp", "scatter_logsumexp"),
        ("composite.std", "scatter_std"),
    ]:
        assert getattr(importlib.import_module(f"torch_scatter.{module}"), member) is getattr(
            ops, member
        )
    assert torch_scatter.segment_csr is ops.segment_csr
    assert len(torch_scatter.__all__) == 25
    assert pickle.loads(pickle.dumps(torch_scatter.scatter)) is ops.scatter
