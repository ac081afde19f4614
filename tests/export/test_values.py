"""Exported calls give the kernels' results in ONNX Runtime, on other sizes and values."""

from types import SimpleNamespace

import pointops
import pytest
import torch
from torch.testing import assert_close

import sureops.torch as ops
from tests.export.calls import CLOUDS, GROUPS, ROWS, SLOTS
from tests.export.stand_in_calls import PROPAGATION, STAND_INS
from tests.export.support import Exported, export, needs_dynamo, nodes, runner

pytestmark = [pytest.mark.any_isa, pytest.mark.cpu_only]
EVERY_GROUP = GROUPS | {"stand_ins": STAND_INS}
SIZES = (0, 1, 37, 600)


def compare(calls, inputs, dynamo, **options):
    exported = Exported(calls, inputs, dynamo, **options)
    for n in SIZES:
        exported.compare(n)
    return exported


@pytest.mark.parametrize("name", EVERY_GROUP)
def test_the_older_exporter(name):
    group = EVERY_GROUP[name]
    compare(group.calls | group.rare, group.inputs, dynamo=False)


@needs_dynamo
def test_the_newer_exporter():
    """All groups as one model. Its optimiser would treble the time; the next test has it."""

    def inputs(n):
        return {
            f"{prefix}__{name}": tensor
            for prefix, group in EVERY_GROUP.items()
            for name, tensor in group.inputs(n).items()
        }

    def within(prefix, call):
        return lambda t: call(
            SimpleNamespace(**{name.removeprefix(f"{prefix}__"): x for name, x in vars(t).items()})
        )

    calls = {
        name: within(prefix, call)
        for prefix, group in EVERY_GROUP.items()
        for name, call in group.calls.items()
    }
    compare(calls, inputs, dynamo=True, optimize=False)


@needs_dynamo
def test_the_optimiser_keeps_what_guards_a_division():
    def propagate(t):
        return PROPAGATION(t.places[None], t.places[None], None, t.features.t()[None])

    compare(
        {"interpolation": ROWS.calls["interpolation"], "propagation": propagate}, ROWS.inputs, True
    )


def test_opset_16_sorts_for_a_maximum():
    calls = {name: call for name, call in SLOTS.calls.items() if "max" in name or "min" in name}
    compare(calls | {"each": SLOTS.rare["scatter each"]}, SLOTS.inputs, False, opset_version=16)


@pytest.mark.parametrize("name", ["rows", "maps", "boxes"])
def test_opset_11(name):
    group = GROUPS[name]
    calls = {
        name: call
        for name, call in group.calls.items()
        if name not in ("attention_fusion", "roi_align")
    }
    Exported(calls, group.inputs, False, opset_version=11).compare(37)


def test_random_starts_and_orders_are_drawn_on_each_run():
    calls = {
        "fps": lambda t: ops.fps(t.x, t.batch_x, 0.5),
        "native": lambda t: ops.random_ball_query(t.x, t.y, 0.6, 2, t.ptr_x, t.ptr_y)[0],
        "pointops": lambda t: pointops.random_ball_query(
            2, 0.6, 0.0, t.x, t.ptr_x[1:], t.y, t.ptr_y[1:]
        )[0],
    }
    exported, given = Exported(calls, CLOUDS.inputs, False), CLOUDS.inputs(200)
    t, first, second = SimpleNamespace(**given), exported.run(given), exported.run(given)
    assert not any(map(torch.equal, first, second))
    assert_close(t.batch_x[first[0]], t.batch_x[calls["fps"](t)])
    in_ball = ops.ball_query(t.x, t.y, 0.6, 200, t.ptr_x, t.ptr_y)[0]
    for index in first[1:]:
        assert_close(index < 0, in_ball[:, :2] < 0)
        assert (index[:, :, None] == in_ball[:, None]).any(2).all()


class Pool(torch.nn.Module):
    def forward(self, x, index):
        size = int(index.max()) + 2
        weights = ops.scatter_softmax(x, index, 0) + ops.scatter_log_softmax(x, index, 0)
        total = ops.scatter_add(weights, index, 0, torch.ones(size, 3))
        return (
            total
            + ops.scatter(x, index, 0, None, size, "max")
            + ops.scatter_std(x, index, 0, None, size)
        )


def test_scripted_scatters():
    small, large = SLOTS.inputs(11), SLOTS.inputs(37)
    axes = {"src": [0], "index": [0]}
    proto = export(torch.jit.script(Pool()), (small["src"], small["index"]), False, axes)
    assert_close(runner(proto)(large)[0], Pool()(large["src"], large["index"]))


def test_a_write_to_a_new_tensor_reaches_its_later_uses():
    def call(t):
        out = t.src.new_zeros(t.table.shape)
        ops.scatter_add(t.src, t.index, 0, out)
        return out * 2

    exported = compare({"out": call}, SLOTS.inputs, dynamo=False)
    assert "ScatterElements" in {node.op_type for node in nodes(exported.proto.graph)}
