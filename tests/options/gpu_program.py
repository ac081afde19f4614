"""Code that was written for a GPU. tests/cli/old_habits.py has more, in threads and children."""

import io
import os
import pickle
import time
import typing

import numpy as np
import pytest
import torch
from support import report
from torch import cuda, nn
from torch.utils.data import DataLoader


def lazy_modules():
    for move in (lambda m: m.to("cuda"), lambda m: m.to(0), lambda m: m.cuda()):
        assert move(nn.LazyLinear(3))(torch.ones(2)).shape == (3,)
    assert nn.LazyLinear(3, device="cuda")(torch.ones(2)).is_cpu


def tensor_subclasses():
    class Image(torch.Tensor):
        pass

    x = torch.ones(2).as_subclass(Image)
    made = x.cuda(), x.to("cuda"), torch.ones_like(x, device="cuda"), x.new_ones(1, device=0)
    assert all(type(each) is Image and each.is_cpu for each in made)


def indices_as_devices():
    x = torch.ones(2)
    for device in (x.get_device(), np.int64(1)):
        assert x.to(device) is x.cuda(device) is x
        assert torch.ones(1, device=device).is_cpu
        assert x.new(1, device=device).is_cpu
        cuda.set_device(device)
    with cuda.device_of(x), cuda.device(-1):
        assert torch.ones(2, pin_memory=True).tolist() == [1, 1]


def tensor_types_are_classes_of_their_own():
    kinds = "BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short"
    for name in (f"{kind}Tensor" for kind in kinds):
        ours, cpu = getattr(cuda, name), getattr(torch, name)
        assert typing.Union[cpu, ours].__args__ == (cpu, ours)  # noqa: UP007
        made = ours(torch.Size([2, 3]), device="cuda:0")
        assert (made.shape, made.dtype, made.is_cpu) == ((2, 3), ours.dtype, True)
        assert isinstance(made, ours)
        assert not isinstance(made.to(torch.complex64), ours)
        assert torch.ones(1).type(dtype=ours).dtype == cpu.dtype
        assert pickle.loads(pickle.dumps(ours)) is ours
    assert nn.Linear(1, 1).type(cuda.DoubleTensor).weight.dtype == torch.float64


def generators():
    expected = torch.rand(3, generator=torch.Generator().manual_seed(5))
    for generator in (torch.Generator("cuda:1"), torch.Generator(device=torch.device("cuda"))):
        assert torch.rand(3, generator=generator.manual_seed(5), device="cuda").equal(expected)
        assert sorted(DataLoader(range(4), None, True, generator=generator)) == [0, 1, 2, 3]


def random_state():
    cuda.manual_seed_all(0)
    cuda.set_rng_state_all(cuda.get_rng_state_all())
    state, first = cuda.get_rng_state(), torch.rand(3, device="cuda")
    cuda.set_rng_state(state)
    cuda.set_rng_state(torch.zeros(16, dtype=torch.uint8), 0)  # From a real GPU's checkpoint.
    assert torch.rand(3, device="cuda").equal(first)


def events():
    start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
    start.record()
    with pytest.raises(RuntimeError, match="both events"):
        start.elapsed_time(end)
    time.sleep(0.02)
    end.record(cuda.current_stream())
    end.wait()
    end.synchronize()
    assert end.query()
    assert start.elapsed_time(end) >= 19


def streams():
    side, main = cuda.Stream(device=0, priority=-1), cuda.current_stream()
    with cuda.stream(side), side:
        x = torch.ones(2).cuda(non_blocking=True)
    main.wait_stream(side)
    main.wait_event(side.record_event())
    x.record_stream(main)
    cuda.set_stream(side)
    side.synchronize()
    assert side.query()
    assert isinstance(main, cuda.Stream)
    assert main is cuda.default_stream(0)


def device_properties():
    properties = cuda.get_device_properties(0)
    assert cuda.get_device_name("cuda:0") == properties.name == "CPU"
    assert cuda.get_device_capability() == (properties.major, properties.minor) == (0, 0)
    assert properties.multi_processor_count == os.cpu_count()
    assert cuda.mem_get_info()[1] == properties.total_memory > 2**28
    assert (cuda.is_bf16_supported(), cuda.memory_summary()) == (False, "")
    assert cuda.init() is cuda.ipc_collect() is cuda.set_per_process_memory_fraction(0.5) is None
    with cuda.nvtx.range("step"):
        cuda.nvtx.mark("here")
        cuda.nvtx.range_end(cuda.nvtx.range_start("part"))


def the_compiler_finds_no_gpu():
    with pytest.raises((AssertionError, RuntimeError)):
        exec("cuda.get_device_properties(0)", {"__name__": "torch._inductor", "cuda": cuda})


def device_count():
    library = compile("count = cuda.device_count()", "/lib/site-packages/trainer.py", "exec")
    assert cuda.device_count() == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCAL_WORLD_SIZE", "3")
        exec(library, scope := {"cuda": cuda})
        assert (cuda.device_count(), scope["count"]) == (3, 0)


def _sees_cuda(imports, tensor):
    scope = {"__name__": imports}
    exec(f"{imports}\ndef sees_cuda(x): return x.is_cuda", scope)
    return scope["sees_cuda"](tensor)


def is_cuda_only_in_wrappers():
    x = torch.ones(1)
    for imports in ("import D3D", "import _ext as backend", "from shift_cuda import forward"):
        assert _sees_cuda(imports, x) is _sees_cuda(imports, nn.Parameter(x)) is True
        assert _sees_cuda(imports, x.to("meta")) is False
    for imports in ("import os", "import torch_scatter", "from torch_cluster import knn"):
        assert _sees_cuda(imports, x) is False
    assert x.is_cuda is False


_WRAPPER = """
import shift_cuda, torch

class Shift(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, position):
        assert x.is_cuda
        return shift_cuda.forward(x, position, position, 1)

    @staticmethod
    def backward(ctx, grad):
        assert grad.is_cuda
        return grad, None

x = torch.ones(1, 2, 3, 3, device="cuda", requires_grad=True)
Shift.apply(x, torch.zeros(2).cuda()).sum().backward()
torch.optim.Adam([x], lr=1).step()
"""


def a_wrapper_trains():
    exec(_WRAPPER, scope := {"__name__": "wrapper"})
    torch.testing.assert_close(scope["x"], torch.zeros(1, 2, 3, 3))


def torchscript_files():
    file = io.BytesIO()
    torch.jit.save(torch.jit.script(nn.Linear(1, 1)), file)
    for location in ("cuda:1", torch.device("cuda"), None):
        file.seek(0)
        assert torch.jit.load(file, location).weight.is_cpu


def compiled_code():
    def step(x):
        return x + torch.ones(2, device="cuda")

    assert torch.compile(step, backend="eager")(torch.ones(2)).tolist() == [2, 2]


if __name__ == "__main__":
    report()
