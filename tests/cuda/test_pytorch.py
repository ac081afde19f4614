"""CUDA graphs, torch.compile, autocast and the stand-ins, on tensors that are on the device."""

import importlib

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.cuda.support import ON_GPU, assert_same_as_cpu, needs_gpu, needs_kernels
from tests.torch_cases import each_case, function_of, map_tensors, tensors

pytestmark = needs_kernels
DEVICE = "cuda" if ON_GPU else "cpu"


def is_plain(case):
    return not (case.host_only or case.dynamic_shape or case.random or case.minor or case.written)


def on_the_device(case, seed=0):
    return map_tensors(lambda tensor: tensor.to(DEVICE), tensors(case, seed=seed))


def assert_near(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-2, atol=1e-2, equal_nan=True)


class Tags(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.seen.update(tag.name for tag in operator.tags)
        return operator(*args, **(kwargs or {}))


@needs_gpu
@each_case(is_plain)
def test_a_graph_replays_on_new_values(case):
    arguments, others, function = on_the_device(case), on_the_device(case, 1), function_of(case)
    with Tags() as tags:
        expected = function(**others)
    if tags.seen & {"cudagraph_unsafe", "data_dependent_output", "dynamic_output_shape"}:
        pytest.skip("it reads values back")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = function(**arguments)
    for old, new in zip(*map(torch.utils._pytree.tree_leaves, (arguments, others)), strict=True):
        if isinstance(old, torch.Tensor):
            old.copy_(new)
    graph.replay()
    assert_near(found, expected)


def first_of_each_family():
    families = set()

    def is_first(case):
        is_wanted = is_plain(case) and case.traceable and case.family not in families
        families.update([case.family] if is_wanted else [])
        return is_wanted

    return each_case(is_first)


@first_of_each_family()
def test_compile(case):
    torch.compiler.reset()
    options = {"mode": "reduce-overhead"} if ON_GPU else {"backend": "aot_eager"}
    function = function_of(case)
    compiled = torch.compile(lambda arguments: function(**arguments), fullgraph=True, **options)
    for seed in range(3):  # It warms up, records and replays.
        arguments = on_the_device(case, seed)
        assert_near(compiled(arguments), function(**arguments))


@each_case(lambda case: is_plain(case) and case.differentiable)
def test_autocast(case):
    arguments = on_the_device(case)
    with torch.autocast(DEVICE, torch.float16):
        found = function_of(case)(**arguments)
    as_float = map_tensors(lambda x: x.float() if x.is_floating_point() else x, found)
    assert_near(as_float, function_of(case)(**arguments))


POINTS = torch.rand(40, 3, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
BATCH = torch.arange(40) // 20
INTS = (*[1] * 6, 0, 0, 0, *[1] * 6)  # A kernel of one tap.
VOLUME, CORNER = POINTS.view(1, 3, 2, 4, 5), POINTS[:3].view(3, 3, 1, 1, 1)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("torch_scatter.scatter_max", (POINTS, BATCH, 0)),
        ("torch_cluster.knn_graph", (POINTS, 3, BATCH)),
        ("pointops.grouping", (BATCH.view(20, 2), POINTS, POINTS)),
        ("shift_cuda.forward", (VOLUME[0][None, :, 0], POINTS[0], POINTS[1], 1)),
        (
            "D3D.deform_conv_forward",
            (VOLUME, CORNER, POINTS[0], VOLUME, *INTS),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_stand_in(name, arguments):
    module, function = name.split(".")
    assert_same_as_cpu(getattr(importlib.import_module(module), function), *arguments)
