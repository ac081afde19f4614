import importlib
import io
import pickle

import pytest
import torch
import torch_scatter
from torch.testing import assert_close

import sureops.torch as ops

pytestmark = pytest.mark.any_isa
INDEX, INDPTR = torch.tensor([0, 0, 2, 2, 2]), torch.tensor([0, 2, 2, 5])


def arguments(name):
    src = torch.randn(3 if name.startswith("gather") else 5, 4, requires_grad=True)
    options = {"dim": 0} if name.startswith("scatter") else {}
    if not name.endswith("csr") and not name.startswith("gather"):
        options["dim_size"] = 3
    return (src, INDPTR if name.endswith("csr") else INDEX), options


def first(result):
    return result[0] if isinstance(result, tuple) else result


def assert_same_with_gradients(function, twin, args, options):
    results = [first(f(*args, **options)) for f in (function, twin)]
    seed = torch.randn_like(results[0])
    assert_close(*results)
    assert_close(*[torch.autograd.grad(result, args[0], seed) for result in results])


@pytest.mark.parametrize("name", torch_scatter.__all__)
def test_script(name):
    function = getattr(torch_scatter, name)
    assert_same_with_gradients(function, torch.jit.script(function), *arguments(name))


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


@pytest.mark.parametrize(
    "name", ["scatter_max", "scatter_mul", "scatter_softmax", "segment_mean_csr", "gather_coo"]
)
def test_compile_has_no_graph_break(name):
    function = getattr(ops, name)
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_same_with_gradients(function, compiled, *arguments(name))


@pytest.mark.filterwarnings("error:Dynamo does not know")
def test_compile_with_out_and_with_a_size_from_the_data():
    def both(src, out):
        ops.scatter_sum(src, INDEX, out=out)
        return ops.scatter_sum(src * 2, INDEX) + 1

    out = torch.ones(3)
    assert torch.compile(both, backend="aot_eager")(torch.ones(5), out).tolist() == [5, 1, 7]
    assert out.tolist() == [3, 1, 4]


def test_opcheck():
    src, small = torch.randn(5, 4, requires_grad=True), torch.randn(3, 4, requires_grad=True)
    arg = ops.scatter_max(src, INDEX, 0)[1]
    for name, args in [
        ("_sum_slots", (src, INDEX, "scatter", 0, 3, None)),
        ("_reduce_slots", (src, INDEX, "scatter", 0, None, small, "mul", 0.0, small)),
        ("_slot_winners", (src, INDPTR, "csr", 0, None, None, "max")),
        ("_gather_slots", (small, INDEX, "coo", 0, None, None)),
        ("_softmax_slots", (src, INDEX, 0, 3, True, 1e-12)),
        ("_place_winners", (small, arg, 0, 5)),
        ("_take_winners", (src, arg, 0)),
    ]:
        report = torch.library.opcheck(getattr(torch.ops.sureops, name).default, (name, *args))
        assert set(report.values()) == {"SUCCESS"}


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


def test_meta_tensors_give_shapes():
    values, arg = ops.segment_max_csr(torch.empty(5, 4, device="meta"), INDPTR.to("meta"))
    assert (values.shape, arg.dtype, arg.device.type) == ((3, 4), torch.int64, "meta")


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
