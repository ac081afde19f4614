"""Exports many calls as one model, and compares them one by one in ONNX Runtime."""

import io
import warnings
from types import SimpleNamespace

import onnx
import pytest
import torch
from torch.testing import assert_close

from tests.torch_cases import leaves

import onnxruntime  # isort: skip (after torch, which may bring a newer libstdc++)

onnxruntime.disable_telemetry_events()

needs_dynamo = pytest.mark.skipif(
    torch.__version__ < "2.7", reason="the newer exporter is served from PyTorch 2.7 on"
)
EXPORTERS = [
    pytest.param(False, id="torchscript"),
    pytest.param(True, id="dynamo", marks=needs_dynamo),
]


def export(model, args, dynamo, axes=None, **options):
    """Return the ONNX model. `axes` has the dynamic axes of each argument, by its name."""
    if axes is not None:
        options["input_names"] = list(axes)
        if dynamo:
            free = [dict.fromkeys(some, torch.export.Dim.DYNAMIC) for some in axes.values()]
            options["dynamic_shapes"] = (tuple(free),)
        else:
            named = {name: {i: f"{name}_{i}" for i in some} for name, some in axes.items()}
            options["dynamic_axes"] = named
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if dynamo:
            return torch.onnx.export(model, args, dynamo=True, verbose=False, **options).model_proto
        file = io.BytesIO()
        older = {"dynamo": False} if torch.__version__ >= "2.5" else {}
        torch.onnx.export(model, args, file, **older, **options)
        return onnx.load_from_string(file.getvalue())


def nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes(attribute.g)


def runner(proto):
    """Check that the model is standard ONNX. Return a function of its inputs, by name."""
    onnx.checker.check_model(proto)
    assert {node.domain for node in nodes(proto.graph)} == {""}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(
        proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )

    def run(inputs):
        feed = {given.name: inputs[given.name].numpy() for given in session.get_inputs()}
        return [torch.from_numpy(result) for result in session.run(None, feed)]

    return run


class Model(torch.nn.Module):
    """Each call is a function of a namespace that holds all of the inputs."""

    def __init__(self, calls, names):
        super().__init__()
        self.calls, self.names = calls, list(names)
        self.eval()

    def forward(self, *tensors):
        given = SimpleNamespace(**dict(zip(self.names, tensors, strict=True)))
        return tuple(leaves([call(given) for call in self.calls.values()]))


class Exported:
    """`inputs(n)` returns tensors by name. Each axis that depends on n is dynamic."""

    def __init__(self, calls, inputs, dynamo, **options):
        example, other = inputs(11), inputs(64)
        axes = {
            name: [i for i, size in enumerate(tensor.shape) if size != other[name].shape[i]]
            for name, tensor in example.items()
        }
        self.calls, self.inputs = calls, inputs
        self.proto = export(Model(calls, example), tuple(example.values()), dynamo, axes, **options)
        self.run = runner(self.proto)

    def compare(self, n):
        given = self.inputs(n)
        results, faults = iter(self.run(given)), []
        for name, call in self.calls.items():
            for i, expected in enumerate(leaves(call(SimpleNamespace(**given)))):
                is_float = expected.dtype in (torch.float32, torch.float64)
                margins = {"rtol": 1e-4, "atol": 2e-5} if is_float else {}
                try:
                    assert_close(next(results), expected, equal_nan=True, **margins)
                except AssertionError as error:
                    faults.append(f"{name}, result {i}: {error}")
        assert not faults, "\n".join(faults)
