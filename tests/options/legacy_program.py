"""Code for old libraries. tests/cli/old_habits.py has more, in threads and children."""

# ruff: noqa: NPY001, NPY002, NPY003, NPY201

import collections.abc
import importlib
import inspect
import io
import math
import pickle
import pkgutil
import time
import urllib.parse

import numpy as np
import pytest
import torch
import torch_scatter
from support import report
from torch.utils.data import DataLoader


def abstract_classes():
    from collections import Iterable, Mapping, Sequence  # noqa: UP035

    assert all(isinstance([], kind) for kind in (Iterable, Sequence))
    assert isinstance({}, Mapping)
    for name in ("Callable", "Container", "Hashable", "Iterator", "MutableMapping", "Set", "Sized"):
        assert getattr(collections, name) is getattr(collections.abc, name)


def loaders_and_signatures():
    for find_loader in (importlib.find_loader, pkgutil.find_loader):
        assert find_loader("colorsys").get_filename().endswith("colorsys.py")
        assert find_loader("no_such_module") is None
    spec = inspect.getargspec(lambda a, b=1, *rest, **more: None)
    assert (spec.args, spec.varargs, spec.keywords, spec[3]) == (["a", "b"], "rest", "more", (1,))


def clock_and_images():
    from scipy.misc import imread, imresize

    assert 0 < time.clock() <= time.process_time()
    stored = io.BytesIO(b"P6 2 1 255 " + bytes(range(6)))
    assert imread(stored).tolist() == [[[0, 1, 2], [3, 4, 5]]]
    assert imread(stored, flatten=True).dtype == np.float32
    for size in (200, 2.0, (2, 4)):
        assert imresize([[-1.0, 3.0]], size, "nearest").tolist() == [[0, 0, 255, 255]] * 2


def numpy_names():
    assert (np.int, np.float, np.complex, np.str, np.object) == (int, float, complex, str, object)
    assert np.zeros(1, np.bool).dtype == bool
    assert np.Inf == np.Infinity == np.infty == math.inf
    assert math.isnan(np.NaN)
    kinds = [np.dtype(kind).char for kind in (np.float_, np.complex_, np.string_, np.unicode_)]
    assert kinds == ["d", "D", "S", "U"]
    assert (np.product([2, 3]), np.cumproduct([2, 3]).tolist()) == (6, [2, 6])
    assert (np.alltrue([1, 0]), np.sometrue([1, 0]), np.round_(1.26, 1)) == (False, True, 1.3)
    assert (np.trapz([1, 3]), np.row_stack([[1], [2]]).shape) == (2, (2, 1))


def ragged_choice():
    modes = (None, (0.1, None), (0.3, None, 2))
    np.random.seed(4)
    drawn = [np.random.choice(modes) for _ in range(9)] + list(np.random.choice(a=modes, size=2))
    np.random.seed(4)
    assert drawn == [modes[np.random.randint(3)] for _ in range(11)]
    assert np.random.choice([[1], [2, 3]], p=[0, 1]) == [2, 3]
    assert pickle.loads(pickle.dumps(np.random.choice)) is np.random.choice
    with pytest.raises(ValueError, match="1-dimensional"):
        np.random.choice([[1, 2], [3, 4]])


def six():
    assert (torch._six.PY2, torch._six.PY3, torch._six.PY37) == (False, True, True)
    from torch._six import container_abcs, inf, int_classes, nan, string_classes

    assert (container_abcs, inf, math.isnan(nan)) == (collections.abc, math.inf, True)
    assert isinstance(1, int_classes)
    assert [isinstance(value, string_classes) for value in ("", b"", 1)] == [True, True, False]


def downloads():
    for name in ("torch.hub", "torch.utils.model_zoo"):
        module = importlib.import_module(name)
        assert module._download_url_to_file is torch.hub.download_url_to_file
        assert module.urlparse is urllib.parse.urlparse
        assert module.HASH_REGEX.search("resnet-19c8e357.pth")[1] == "19c8e357"


def loader_next():
    for workers in (0, 1):
        batches = iter(DataLoader(range(2), num_workers=workers))
        assert [batches.next().item(), batches.next().item()] == [0, 1]
        with pytest.raises(StopIteration):
            batches.next()


def first_of_a_scalar():
    loss, total = torch.tensor([1.0, 2.0], requires_grad=True).sum(), 0
    for _ in range(100):  # Python rewrites code that runs often.
        total += loss.data[0]
    count = torch.tensor(4).data[0]
    assert [(value, type(value)) for value in (total, count)] == [(300, float), (4, int)]
    assert (loss.data + 0).shape == ()


def _calls_a_library(x):
    return x + sum(collections.Counter("abab").values())


def _calls_that(x):
    return _calls_a_library(x)


def unscriptable_functions():
    for function in (_calls_a_library, _calls_that):
        with pytest.warns(RuntimeWarning, match=f"cannot compile {function.__name__}") as caught:
            assert torch.jit.script(function)(torch.ones(1)).item() == 5
        assert [each.filename for each in caught if each.category is RuntimeWarning] == [__file__]

    class Model(torch.nn.Module):
        def forward(self, x):
            return _calls_a_library(x)

    with pytest.raises(Exception, match="_calls_a_library"):
        torch.jit.script(Model())


def fill_value():
    src, index = torch.tensor([-3.0, -1.0, 4.0], requires_grad=True), torch.tensor([0, 0, 2])
    largest, where = torch_scatter.scatter_max(src, index, fill_value=-100)
    assert (largest.tolist(), where.tolist()) == ([-1, -100, 4], [1, -1, 2])
    assert torch.autograd.grad(largest.sum(), src)[0].tolist() == [0, 1, 1]
    # It takes part in the reduction, and PyG 1 passes it by position.
    assert torch_scatter.scatter_min(src, index, 0, None, 4, 2)[0].tolist() == [-3, 2, 2, 2]
    assert torch_scatter.scatter_add(src, index, fill_value=10).tolist() == [6, 10, 14]
    assert torch_scatter.scatter_mul(src, index, fill_value=2).tolist() == [6, 2, 8]
    assert torch_scatter.scatter_mean(src, index, fill_value=10).tolist() == [3, 10, 14]
    out = torch.ones(3)
    assert torch_scatter.scatter_add(src.detach(), index, out=out, fill_value=9) is out
    assert out.tolist() == [-3, 1, 5]
    with pytest.raises(RuntimeError, match=r"index\[2\] is 2"):
        torch_scatter.scatter_max(src, index, dim_size=2, fill_value=0)


def _pool(x: torch.Tensor, index: torch.Tensor):
    return torch_scatter.scatter_max(x, index)


def without_fill_value():
    scripted = torch.jit.script(_pool)
    assert isinstance(scripted, torch.jit.ScriptFunction)
    for pool in (_pool, scripted):
        largest, where = pool(torch.tensor([-3.0, 4.0]), torch.tensor([0, 2]))
        assert (largest.tolist(), where.tolist()) == ([-3, 0, 4], [0, 2, 1])
    assert pickle.loads(pickle.dumps(torch_scatter.scatter_max)) is torch_scatter.scatter_max


def apex():
    from apex import amp

    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), 1)
    assert not amp.init(enabled=False, verbose=False).is_active()
    assert amp.initialize(model, optimizer, opt_level="O0") == (model, optimizer)
    with pytest.warns(RuntimeWarning, match="opt_level='O1' has no effect"):
        assert amp.initialize(model) is model
    with pytest.warns(RuntimeWarning, match="enabled=True"):
        amp.init()
    with pytest.raises(ValueError, match="letter O"):
        amp.initialize(model, opt_level="01")
    for decorator in (amp.float_function, amp.half_function, amp.promote_function):
        assert decorator(len) is len
    with amp.scale_loss(model(torch.tensor([3.0])), optimizer) as scaled:
        scaled.backward()
    assert [each.grad.item() for each in amp.master_params(optimizer)] == [3, 1]
    assert amp.load_state_dict(amp.state_dict()) is None


if __name__ == "__main__":
    report()
