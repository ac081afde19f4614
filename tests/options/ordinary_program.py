"""A program that needs neither option. Each function must return the same with and without them."""

# ruff: noqa: NPY002

import collections
import copy
import inspect
import io
import pickle
import typing
import warnings

import numpy as np
import torch
import yaml
from support import report
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils.data import DataLoader


def _error_of(function):
    try:
        function()
    except Exception as error:
        return type(error).__name__, str(error).strip().partition("\n")[0]
    raise AssertionError("no error")


def training():
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.device_count() > 99 else "cpu"
    model = nn.Sequential(nn.Linear(3, 4), nn.SyncBatchNorm(4), nn.Dropout(), nn.Linear(4, 1))
    optimizer = torch.optim.Adam(model.to(device).parameters())
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    generator, losses = torch.Generator().manual_seed(1), []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for x in DataLoader(torch.randn(12, 3), 4, shuffle=True, generator=generator):
            loss = model(x.to(device)).square().mean()
            loss.backward()
            optimizer.step()
            scheduler.step()
            losses.append(loss.data)
    return losses, copy.deepcopy(model).state_dict(), [str(each.message) for each in caught]


def lazy_modules():
    torch.manual_seed(0)
    layer = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d()).to("cpu").to(torch.float64)
    unready = _error_of(lambda: layer[0].weight + 1)[0]
    return layer[0].weight.is_cuda, unready, layer(torch.eye(2, dtype=torch.float64))


def tensor_subclasses():
    class Plain(torch.Tensor):
        pass

    table = {torch.Tensor.to: "to", torch.Tensor.new_ones: "new_ones", torch.histc: "histc"}
    table[torch.Tensor.data.__get__] = "data"

    class Picky(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            if func is torch.zeros_like:
                return "zeros_like"
            return table.get(func) or super().__torch_function__(func, types, args, kwargs)

    class Duck:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func is torch.ones_like, table.get(func)

    x, y = torch.ones(2).as_subclass(Plain), torch.ones(2).as_subclass(Picky)
    kept = [x.to(torch.int32), torch.ones_like(x), x.new_zeros(1), x.type(torch.int8), x.data]
    seen = [y.to("cpu"), y.new_ones(1), torch.histc(y), torch.zeros_like(y), y.data]
    return kept, seen, x.is_cuda, torch.ones_like(Duck()), torch.histc(Duck())


def function_modes():
    seen = []

    class Watch(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            seen.append((func.__name__, func in {torch.zeros, torch.Tensor.to}))
            return func(*args, **(kwargs or {}))

    with Watch():
        torch.ones_like(torch.zeros(2).to("cpu"))
    with torch.device("meta"):
        return seen, torch.zeros(1), nn.Linear(1, 1).weight.device


def functions_as_values():
    class Holder:
        make = torch.zeros

    functions = [torch.zeros, torch.fft.fftfreq, torch.Tensor.to, torch.jit.script, torch.Generator]
    functions += [torch.cuda.FloatTensor, torch.cuda.is_available, torch.jit.load]
    copies = [pickle.loads(pickle.dumps(f)) is copy.deepcopy(f) is f for f in functions[:2]]
    names = [pickle.loads(pickle.dumps(f)).__name__ for f in functions]
    return Holder().make(2), copies, names, torch.zeros.__doc__[:40], torch.Tensor.to.__doc__[:40]


def tensor_types():
    either = typing.Union[torch.BoolTensor, torch.cuda.BoolTensor]  # noqa: UP007
    return len(either.__args__), torch.ones(1).type(), torch.ones(1).type(torch.LongTensor)


def generators():
    class Seeded(torch.Generator):
        pass

    plain, seeded = torch.Generator().manual_seed(3), Seeded().manual_seed(3)
    values = [torch.rand(2, generator=each) for each in (plain, seeded)]
    kinds = [isinstance(each, torch.Generator) for each in (torch.default_generator, seeded, 1)]
    with torch.random.fork_rng(devices=[]):
        return values, kinds, isinstance(plain, Seeded), issubclass(type(plain), torch.Generator)


def scalars():
    loss, weight = torch.tensor(2.0), nn.Parameter(torch.tensor(1.0))
    weight.data = weight.data + 1
    weight.data.mul_(3)
    errors = _error_of(lambda: loss[0]), _error_of(lambda: loss.data[1])
    indexed = loss.data[None], loss.data[False], torch.arange(3).data[0]
    return type(loss.data), nn.Parameter(loss.data), weight, indexed, errors


def checkpoints():
    file = io.BytesIO()
    torch.save({"x": torch.arange(3), "loss": torch.tensor(1.0).data}, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


def mistakes():
    x = torch.ones(1)
    return [
        _error_of(lambda: x.to("nowhere")),
        _error_of(lambda: torch.zeros(-1)),
        _error_of(lambda: x.type("torch.Nothing")),
        _error_of(lambda: np.random.choice([])),
        _error_of(lambda: np.random.choice([1, 2], p=[1, 1])),
    ]


class _Model(nn.Module):
    def forward(self, x):
        y = torch.zeros_like(x).to(torch.float64) + x.new_ones(3)
        return y + torch.arange(3, device=x.device) + torch.full((3,), 2.0)


def _branching(x: torch.Tensor, generator: typing.Optional[torch.Generator] = None):  # noqa: UP045
    return x if x.is_cuda else x.data + torch.ones(3)


def torchscript():
    @torch.jit.script
    class Pair:
        def __init__(self, x: torch.Tensor):
            self.x = _branching(x)

    x, file = torch.ones(3), io.BytesIO()
    scripted = torch.jit.script(_Model())
    torch.jit.save(scripted, file)
    file.seek(0)
    traced = torch.jit.trace(_Model(), x)
    return scripted.code, torch.jit.load(file)(x), traced(x), torch.jit.script(_branching)(x)


def _casting(x):
    return x.type(torch.DoubleTensor) + torch.Tensor.to(x, torch.int8), x.type(torch.int8).type()


def compilers():
    x = torch.ones(3)
    compiled = [
        torch.compile(f, backend="aot_eager", fullgraph=True)
        for f in (_Model(), _branching, _casting)
    ]
    exported = torch.export.export(_Model(), (x,))
    targets = [str(node.target) for node in exported.graph.nodes]
    mapped = torch.func.vmap(lambda row: torch.ones_like(row) + row.to(torch.float64))(x)
    return [f(x) for f in compiled], targets, exported.module()(x), mapped


def symbolic_tracing():
    traced = torch.fx.symbolic_trace(lambda x: torch.ones_like(x) + x.to("cpu").new_ones(1))
    return traced.code, traced(torch.ones(2))


def autograd_functions():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return 2 * x

        @staticmethod
        def backward(ctx, grad):
            return 2 * grad

    x = torch.ones(1, requires_grad=True)
    return torch.autograd.grad(Double.apply(x), x)


def other_libraries():
    np.random.seed(0)
    draws = np.random.choice(5, 3), np.random.choice(["a", "b"], size=2, p=[0.5, 0.5])
    parsed = yaml.load("a: !!python/tuple [1]", yaml.FullLoader)
    return draws, parsed, np.bool_, collections.Counter("aab"), inspect.signature(_error_of)


if __name__ == "__main__":
    report()
