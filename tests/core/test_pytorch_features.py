"""Every case under opcheck, torch.compile, TorchScript and autocast, and with meta tensors."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from sureops import InputError
from tests.support import compiled
from tests.torch_cases import (
    differentiate_fully,
    each_case,
    function_of,
    leaves,
    map_tensors,
    results_and_gradients,
    tensors,
    with_grad,
)

pytestmark = pytest.mark.any_isa


class Recorder(TorchDispatchMode):
    """Keeps the arguments of the first call of each of our operators."""

    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "sureops" and op not in self.calls:
            self.calls[op] = map_tensors(
                lambda x: x.detach().clone().requires_grad_(x.requires_grad), args
            )
        return op(*args, **(kwargs or {}))


def recorded(case, dtype):
    """The calls of the forward pass, and those that only its derivatives make."""
    with Recorder() as forward:
        function_of(case)(**with_grad(case, tensors(case, dtype=dtype)))
    with Recorder() as every:
        differentiate_fully(case, tensors(case, dtype=dtype))
    return forward.calls, {op: args for op, args in every.calls.items() if op not in forward.calls}


@pytest.fixture(scope="module")
def traced():
    """The operators that have been through opcheck's tracing, which is slow."""
    return set()


@each_case(lambda case: case.traceable)
def test_opcheck(case, traced):
    forward, backward = recorded(case, torch.float32)
    assert forward
    if not case.twice_differentiable:
        backward = map_tensors(torch.Tensor.detach, backward)
    with Recorder() as once:
        results_and_gradients(case, tensors(case))
    for op, args in (forward | backward).items():
        if op not in once.calls:  # It computes a second derivative, and need not have a third.
            args = map_tensors(torch.Tensor.detach, args)
        checks = ["test_schema", "test_faketensor", "test_autograd_registration"]
        if op not in traced and (op in forward or case.twice_differentiable):
            checks.append("test_aot_dispatch_dynamic")
            traced.add(op)
        torch.library.opcheck(op, args, test_utils=checks)
    # With 16 bits, a result may be wider than the inputs.
    for calls in recorded(case, torch.float16) if not case.minor else ():
        for op, args in map_tensors(torch.Tensor.detach, calls).items():
            torch.library.opcheck(op, args, test_utils="test_faketensor")


def dtype_mixtures(case):
    """Everything in float64 and int32, then each float argument alone wider or narrower."""
    yield tensors(case, dtype=torch.float64, index_dtype=torch.int32)
    for dtype in (torch.float64, torch.bfloat16):
        for name, value in tensors(case, dtype=dtype).items():
            if any(tensor.is_floating_point() for tensor in leaves(value)):
                yield tensors(case) | {name: value}


@each_case(lambda case: case.traceable and not case.minor)
def test_fake_results_have_the_dtypes_of_the_kernel_for_mixed_input(case):
    checked = 0
    for arguments in dtype_mixtures(case):
        with Recorder() as recorder:
            try:
                results_and_gradients(case, arguments)
            except InputError:  # Many operators take one dtype.
                continue
        for op, args in map_tensors(torch.Tensor.detach, recorder.calls).items():
            with FakeTensorMode(shape_env=ShapeEnv()) as mode:
                fakes = leaves(op(*map_tensors(mode.from_tensor, args)))
            assert [x.dtype for x in fakes] == [x.dtype for x in leaves(op(*args))], op
            checked += 1
    assert checked


def assert_same_as_eager(case, function):
    actual = results_and_gradients(case, tensors(case), function)
    assert_close(actual, results_and_gradients(case, tensors(case)))


@each_case(lambda case: case.traceable and not case.minor)
def test_compile(case, monkeypatch):
    # Dynamo flushes the processor's caches for each frame, only to log how long its guards take.
    monkeypatch.setattr("torch._dynamo.guards.profile_guard_manager", lambda *_: 0.0, raising=False)
    function = compiled(function_of(case), fullgraph=not case.dynamic_shape, dynamic=True)
    assert_same_as_eager(case, function)


@each_case(lambda case: case.scriptable)
def test_script(case):
    assert_same_as_eager(case, torch.jit.script(function_of(case)))


@each_case(lambda case: case.traceable)
def test_autocast_changes_nothing(case):
    assert_same_as_eager(case, torch.autocast("cpu")(function_of(case)))


@each_case(lambda case: not (case.dynamic_shape or case.host_only))
def test_meta_tensors_give_shapes(case):
    arguments = tensors(case)
    results = leaves(function_of(case)(**map_tensors(lambda x: x.to("meta"), arguments)))
    expected = leaves(function_of(case)(**arguments))
    assert [(x.shape, x.dtype) for x in results] == [(x.shape, x.dtype) for x in expected]
    assert all(x.is_meta for x in results)
