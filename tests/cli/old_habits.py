"""A program for `sureops run --cuda-as-cpu --legacy`. It prints how each habit fares, and where."""

import io
import json
import pickle
import threading
import traceback
import warnings

import numpy as np
import torch
import yaml
from torch.optim import lr_scheduler
from yapf.yapflib.yapf_api import FormatCode

DEVICES = ["cuda", "cuda:1", torch.device("cuda"), torch.device("cuda", 2), 0]


def moves():
    x = torch.ones(1, 2, 3, 3)
    assert x.cuda() is x.cuda(1, non_blocking=True) is x
    assert x.cuda(memory_format=torch.channels_last).stride(1) == 1
    assert torch.nn.Linear(2, 2).cuda(0).weight.is_cpu


def devices():
    x = torch.ones(2)
    for device in DEVICES:
        assert x.to(device) is x.to(device=device) is x
        assert x.to(device, torch.int32).dtype == torch.int32
        made = [
            torch.zeros(2, device=device),
            torch.tensor([1], device=device),
            torch.normal(0, 1, (2,), device=device),
            torch.fft.fftfreq(2, device=device),
            torch.rand_like(x, device=device),
            x.new_full((2,), 3, device=device),
            torch.nn.Linear(2, 2, device=device).to(device).weight,
        ]
        assert all(tensor.is_cpu for tensor in made)
    with torch.device("cuda"), torch.cuda.device(0):
        assert torch.ones(1).is_cpu
    with torch.device("meta"):
        assert torch.ones(1).is_meta
    assert x.to("meta").is_meta
    assert x.to(torch.float64).dtype == x.to(x.double()).dtype == torch.float64
    assert pickle.loads(pickle.dumps(torch.zeros)) is torch.zeros


def pinning():
    x = torch.ones(2)
    assert x.pin_memory() is x


def tensor_types():
    assert torch.cuda.IntTensor([1, 2]).dtype == torch.int32
    assert torch.ones(1).type("torch.cuda.LongTensor").dtype == torch.int64
    assert torch.ones(1).type(torch.cuda.HalfTensor).type() == "torch.HalfTensor"
    torch.set_default_tensor_type("torch.cuda.DoubleTensor")
    assert torch.ones(1).dtype == torch.float64
    torch.set_default_tensor_type(torch.cuda.FloatTensor)
    assert torch.ones(1).type() == "torch.FloatTensor"


def housekeeping():
    cuda = torch.cuda
    assert cuda.set_device(3) is cuda.synchronize() is cuda.empty_cache() is None
    cuda.reset_peak_memory_stats()
    assert cuda.current_device() == cuda.max_memory_allocated(0) == cuda.memory_reserved() == 0
    assert not cuda.is_available()
    assert torch.nn.DataParallel(torch.nn.ReLU(), device_ids=[0, 1])(torch.ones(2)).sum() == 2


def checkpoints():
    for zipped in (True, False):
        file, registry = io.BytesIO(), torch.serialization._package_registry
        registry.insert(0, (0, lambda storage: "cuda:1", None))
        torch.save(torch.arange(3), file, _use_new_zipfile_serialization=zipped)
        del registry[0]
        assert b"cuda:1" in file.getvalue()
        for where in (None, "cuda", torch.device("cuda:0"), lambda storage, _: storage.cuda()):
            file.seek(0)
            assert torch.load(file, map_location=where).tolist() == [0, 1, 2]
    for storage in (torch.ones(1).storage(), torch.ones(1).untyped_storage()):
        assert storage.cuda(0) is storage


def integer_histograms():
    labels = torch.tensor([0, 2, 2, 255])
    for counts in (torch.histc(labels, bins=3, min=0, max=2), labels.histc(3, 0, 2)):
        assert (counts.tolist(), counts.dtype) == ([1, 0, 2], torch.int64)
    assert torch.histc(labels.float(), 3, 0, 2).dtype == torch.float32


def numpy_aliases():
    assert [getattr(np, name) for name in ("int", "float", "object")] == [int, float, object]


def verbose_schedulers():
    class Custom(lr_scheduler._LRScheduler):
        def __init__(self, optimizer):
            super().__init__(optimizer, -1, False)

        def get_lr(self):
            return [0.5]

    optimizer = torch.optim.SGD([torch.ones(1)], lr=1)
    assert lr_scheduler.ReduceLROnPlateau(optimizer, patience=3, verbose=True).patience == 3
    assert lr_scheduler.OneCycleLR(optimizer, 1, total_steps=9, verbose=False).total_steps == 9
    assert Custom(optimizer).get_last_lr() == [0.5]


def yaml_without_a_loader():
    assert yaml.load("a: [1]") == yaml.load("a: [1]", Loader=yaml.FullLoader) == {"a": [1]}
    try:
        yaml.load("!!python/tuple [1]")
    except yaml.YAMLError:
        return
    raise AssertionError("the default loader is not the safe one")


def yapf_verify():
    assert FormatCode("a=1", verify=True)[0] == "a = 1\n"


def function_instances():
    class Scale(torch.autograd.Function):
        def __init__(self, factor):
            self.factor = factor

        def forward(self, x):
            return x * self.factor

    class Trainable(Scale):
        def backward(self, grad):
            return grad * self.factor

    x = torch.ones(1, requires_grad=True)
    with warnings.catch_warnings(record=True) as caught, torch.enable_grad():
        warnings.simplefilter("always")
        results = [Scale(3)(x), Trainable(3)(x)]
    assert [(y.item(), y.requires_grad) for y in results] == [(3, False)] * 2
    assert [str(warning.message).split()[0] for warning in caught] == ["Trainable"]


def stand_ins():
    import shift_cuda

    # Large enough for threads. PyTorch's own would hang in a forked child, so NumPy fills it.
    input, still = torch.from_numpy(np.ones((4, 8, 300, 25), np.float32)), torch.zeros(8).cuda()
    assert shift_cuda.forward(input, still, still, 1).numpy().all()


def _made_like(x):
    return torch.zeros_like(x) + torch.arange(3, device=x.device) + x.to(torch.float32)


def compilers():
    x = torch.ones(3)
    assert torch.jit.script(_made_like)(x).tolist() == [1, 2, 3]
    assert torch.compile(_made_like, backend="eager", fullgraph=True)(x).tolist() == [1, 2, 3]


HABITS = [
    moves,
    devices,
    pinning,
    tensor_types,
    housekeeping,
    checkpoints,
    integer_histograms,
    numpy_aliases,
    verbose_schedulers,
    yaml_without_a_loader,
    yapf_verify,
    function_instances,
    stand_ins,
]


def practise(place, habits=HABITS):
    for habit in habits:
        try:
            habit()
            outcome = "ok"
        except Exception:
            outcome = traceback.format_exc()
        print(json.dumps([place, habit.__name__, outcome]), flush=True)


def main():
    context = torch.multiprocessing.get_context
    spawned = context("spawn").Process(target=practise, args=("spawned child",))
    spawned.start()
    spawned.join()
    practise("main thread", [*HABITS, compilers])
    thread = threading.Thread(target=practise, args=("thread",))
    thread.start()
    thread.join()
    x = torch.ones(1, requires_grad=True)
    x.register_hook(lambda grad: practise("backward pass"))
    (2 * x).backward()
    forked = context("fork").Process(target=practise, args=("forked child",))
    forked.start()
    forked.join()


if __name__ == "__main__":
    main()
