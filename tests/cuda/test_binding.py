"""The extension's path for CUDA tensors, with CPU tensors that claim to be on the shim's GPU."""

import contextlib
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch

import sureops
import sureops.torch as ops
from sureops._torch import cuda as _cuda
from sureops._torch import private
from sureops._torch.kernels import kernels
from tests.cuda.support import needs_shim, shim, switched
from tests.deform.reference import Layer, seed_for, with_gradients
from tests.support import refused

STREAM = 0x5EED


class Claimant(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cpu, is_cuda, device = False, True, torch.device("cuda:1")

    def get_device(self):
        return 1


def claimed(values):
    return torch.tensor(values).as_subclass(Claimant)


def add(index, size=None, out=None):
    src, target = claimed([1.0, 2.0, 4.0]), True if out is None else out
    return kernels.reduce_slots("add", src, index, "scatter", 0, size, "sum", out, target, False)[0]


@pytest.fixture
def allocated(monkeypatch):
    """Lends a pretended GPU, and lists weak references to what is allocated on it."""
    references = []

    def recording(allocate):
        def call(*shape):
            tensor = allocate(*shape).fill_(77)
            references.append(weakref.ref(tensor))
            return tensor

        return call

    allocators = tuple(map(recording, _cuda.allocators_on(torch.device("cpu"))))
    monkeypatch.setattr(_cuda, "_equipment", lambda index: (allocators, None))
    monkeypatch.setattr(private, "current_cuda_stream", lambda index: STREAM)
    monkeypatch.setattr(_cuda, "_deferred", False)
    assert ops.device_path("cuda:1") == ("cuda", "")
    with switched(shim, unified=1):
        yield references


@needs_shim
def test_a_call_uses_the_callers_stream_device_and_allocator(allocated):
    src, index = claimed([1.0, 2.0, 4.0]), claimed([2, 0, 2])
    result, _ = kernels.reduce_slots("", src, index, "scatter", 0, None, "mean", None, True, False)
    assert result.tolist() == [2, 0, 2.5]
    assert (shim.last_stream, shim.last_device) == (STREAM, 1)
    assert len(allocated) > 1
    assert [reference() is result for reference in allocated if reference() is not None] == [True]


@needs_shim
def test_pytorch_makes_the_device_current(allocated, monkeypatch):
    current, lent_on = [0], []

    @contextlib.contextmanager
    def guard(device):
        current.append(device.index)
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current[-1])
    monkeypatch.setattr(torch.cuda, "device", guard)
    monkeypatch.setattr(
        private, "current_cuda_stream", lambda index: lent_on.append(current[-1]) or 1
    )
    assert add(claimed([2, 0, 2])).tolist() == [2, 0, 5]
    assert (lent_on, current) == ([1], [0])


@needs_shim
def test_any_thread(allocated):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda slot: add(claimed([slot] * 3)).tolist(), range(8))
    assert list(results) == [[0] * slot + [7] for slot in range(8)]


@needs_shim
def test_running_out_of_memory_raises_the_allocators_error(allocated, monkeypatch):
    def exhausted(*shape):
        raise torch.cuda.OutOfMemoryError("none left")

    monkeypatch.setattr(_cuda, "_equipment", lambda index: ((exhausted,) * 13, None))
    with pytest.raises(torch.cuda.OutOfMemoryError, match="none left") as caught:
        add(claimed([2, 0, 2]))
    assert isinstance(caught.value, sureops.AllocationError)


@needs_shim
def test_mixed_devices(allocated):
    with refused("index is on cpu", "src is on cuda:1"):
        add(torch.tensor([2, 0, 2]))


@needs_shim
def test_a_deferred_fault_gates_writes_and_is_reported_once(allocated):
    ops.set_fault_mode("deferred")
    out = claimed([9.0, 9.0])
    assert add(claimed([0, 5, 1]), out=out).tolist() == [9, 9]
    with refused("add: index[1] is 5, but initial has 2 entries", "deferred"):
        add(claimed([0, 1, 1]), out=out)
    assert add(claimed([0, 1, 1]), out=out).tolist() == [10, 15]
    assert add(claimed([0, 1, -1]), size=2).tolist() == [0, 0]
    with refused("index[2] is -1"):
        ops.check_faults("cuda:1")
    ops.check_faults("cuda:1")


@needs_shim
def test_the_work_is_queued_before_the_wait_for_the_checks(allocated):
    waits, overlapped = shim.waits, shim.overlapped
    assert add(claimed([2, 0, 2]), size=3).tolist() == [2, 0, 5]
    assert (shim.waits - waits, shim.overlapped - overlapped) == (1, 1)


@needs_shim
def test_a_given_result_is_not_cleared_beside_a_check_that_fails(allocated):
    src, index, out = claimed([1.0, 2.0]), claimed([0, 999]), claimed([9.0] * 999)
    with refused("index[1] is 999"):
        kernels.reduce_slots("add", src, index, "scatter", 0, 999, "sum", None, out, False)
    assert out.tolist() == [9] * 999


@needs_shim
def test_capture_never_waits(allocated):
    with switched(shim, capturing=1):
        assert add(claimed([1, 0, 1]), size=2).tolist() == [2, 5]
        with pytest.raises(RuntimeError, match="CUDA graph"):
            add(claimed([1, 0, 1]))


@pytest.mark.skipif(ops.device_path("cuda:1")[0] == "cuda", reason="this device has kernels")
def test_without_kernels_a_call_goes_through_the_cpu_and_warns_once(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)  # There may be no cuda:1.
    out = claimed([1.0, 1.0])
    with pytest.warns(RuntimeWarning, match="on cuda:1 through the CPU") as caught:
        results = [add(claimed([0, 1, 1]), out=out).tolist() for _ in range(2)]
    assert results == [[2, 7], [3, 13]]
    assert len(caught) == 1
    assert ops.device_path("cuda:1")[1] in str(caught[0].message)


def test_a_forked_child_gets_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "_is_in_bad_fork", lambda: True)
    with pytest.raises(RuntimeError, match="forked after CUDA had started"):
        add(claimed([0, 1, 1]))


def test_an_unknown_fault_mode():
    with refused("'never'", "'sync'"):
        ops.set_fault_mode("never")


@pytest.mark.parametrize("accumulate", [0, 1])
def test_the_lent_matrix_product(accumulate):
    a, b = torch.randn(2, 5, 3).mT, torch.randn(5, 4).expand(2, 5, 4)
    out = torch.full((2, 3, 9), 1 if accumulate else torch.nan, dtype=a.dtype)[..., 1::2]
    described = [(x.data_ptr(), tuple(x.shape), x.stride()) for x in (out, a, b)]
    _cuda._multiply(a.device, a.dtype, *described, accumulate)
    torch.testing.assert_close(out, a @ b + accumulate)


def lend_product(monkeypatch, multiply):
    allocators, _ = _cuda._equipment(1)
    monkeypatch.setattr(_cuda, "_equipment", lambda index: (allocators, multiply))


def convolution(layer, tensors):
    """The arguments that both passes start with."""
    claimants = [tensor.as_subclass(Claimant) for tensor in tensors]
    return "convolve", *claimants, len(layer.size), *layer.settings, (), None, None


@needs_shim
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("groups", [1, 2])
def test_a_convolution_calls_back_for_its_products(allocated, monkeypatch, dtype, groups):
    accumulated = []

    def multiply(*arguments):
        accumulated.append(arguments[-1])
        _cuda._multiply(torch.device("cpu"), *arguments)

    lend_product(monkeypatch, multiply)
    layer = Layer(groups=groups)
    tensors = layer.tensors(dtype)
    arguments = convolution(layer, tensors)
    with torch.autocast("cpu"):  # It must not reach the products.
        result = kernels.deform_conv(*arguments, True)
        seed = seed_for(result).as_subclass(Claimant)
        grads = kernels.deform_conv_backward(*arguments, seed, "inside", *[True] * 5)
    assert accumulated == [0, 0, 0]
    expected = with_gradients(layer.reference, tensors)
    torch.testing.assert_close((result, *grads), expected, rtol=1e-4, atol=1e-4)


def failing_product(*arguments):
    raise ZeroDivisionError("no product")


@needs_shim
def test_a_failed_product_raises_its_error_and_frees_everything(allocated, monkeypatch):
    lend_product(monkeypatch, failing_product)
    arguments = convolution(Layer(), Layer().tensors())
    with pytest.raises(ZeroDivisionError, match="no product"):
        kernels.deform_conv(*arguments, True)
    assert allocated
    assert all(reference() is None for reference in allocated)
    lend_product(monkeypatch, partial(_cuda._multiply, torch.device("cpu")))
    assert kernels.deform_conv(*arguments, True).shape == (2, 6, 5, 6)


@needs_shim
def test_the_columns_of_a_convolution_stay_within_their_bound(allocated, monkeypatch):
    held = []

    def measure(*arguments):
        held.append(sum(reference().nbytes for reference in allocated if reference() is not None))
        failing_product()  # One tile is enough.

    lend_product(monkeypatch, measure)
    layer = Layer((8, 16, 16), 256, 2, images=1, kernel=(5, 5, 5), padding=(2, 2, 2))
    tensors = layer.tensors()
    seed = torch.ones(1, 2, *layer.size).as_subclass(Claimant)
    with pytest.raises(ZeroDivisionError):
        kernels.deform_conv_backward(
            *convolution(layer, tensors), seed, "inside", True, *[False] * 4
        )
    bound = 3 * tensors[0].nbytes + 2**27 + 2**24  # The last is a chunk of the arena.
    assert held[0] < bound <= 125 * tensors[0].nbytes


@needs_shim
def test_grouping_can_be_captured(allocated):
    features, index = claimed([[1.0], [2.0]]), claimed([[1, -1, 0]])
    with switched(shim, capturing=1):
        grouped = kernels.grouping("grouping", features, index, None, None, False, True)
    assert grouped.flatten().tolist() == [2, 0, 1]
