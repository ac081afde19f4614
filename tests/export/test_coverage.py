"""What exports is tested and documented, what does not says so, and nothing else is affected."""

import re
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import sureops.torch as ops
from sureops._onnx.registry import translations
from tests.cases import all_cases
from tests.export.calls import BOXES, GROUPS, SLOTS
from tests.export.support import EXPORTERS, Exported, export
from tests.support import ROOT, run_python
from tests.torch_cases import function_of, tensors

pytestmark = [pytest.mark.any_isa, pytest.mark.cpu_only]
TRANSLATED = {name for name in translations() if name.startswith("_")}
RANDOM = {"_one_per_cloud", "_shuffle_clouds"}  # These have a test of their own.


class Reached(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "sureops":
            self.names.add(operator.__name__.partition(".")[0])
        return operator(*args, **kwargs or {})


def test_every_translation_is_compared():
    with Reached() as reached:
        for group in GROUPS.values():
            given = SimpleNamespace(**group.inputs(5))
            for call in (group.calls | group.rare).values():
                call(given)
    assert reached.names == TRANSLATED - RANDOM


def test_the_table_lists_what_exports():
    section = (ROOT / "docs" / "deploy.md").read_text().split("### What exports")[1].split("###")[0]
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)))
    assert set(listed) <= {case.name for case in all_cases()}
    with Reached() as reached:
        for case in all_cases():
            if case.name in listed:
                function_of(case)(**tensors(case))
    assert reached.names - RANDOM == TRANSLATED - RANDOM


@pytest.mark.parametrize("dynamo", EXPORTERS)
def test_an_operator_without_a_translation_says_what_to_do(dynamo):
    calls = {"cells": lambda t: ops.grid_cluster(t.src, t.table[0].abs() + 1)}
    words = re.search("grid_cluster cannot be .*", (ROOT / "docs" / "deploy.md").read_text())[0]
    with pytest.raises(RuntimeError, match=words):
        Exported(calls, SLOTS.inputs, dynamo)


@pytest.mark.parametrize(
    ("call", "opset", "words"),
    [
        (
            lambda t: ops.scatter_add(t.scores, t.classes.abs()),
            13,
            "scatter_add .*opset_version=16",
        ),
        (lambda t: ops.box_iou(t.boxes, t.boxes), 10, "box_iou .*opset_version=11"),
        (lambda t: ops.nms(t.boxes, t.scores, -1), 17, "nms .*below 0; take"),
        (
            lambda t: ops.roi_pool(t.feature_map, t.rois, 2, rounded=False),
            17,
            "roi_pool .*use round",
        ),
        (lambda t: ops.roi_align(t.feature_map, t.rois, t.rois.size(0)), 17, "a Python number"),
        (
            lambda t: ops.sigmoid_focal_loss(t.boxes, t.boxes * 0),
            17,
            "sigmoid_focal_loss .*its loss",
        ),
    ],
)
def test_settings_that_do_not_export_are_named(call, opset, words):
    with pytest.raises(NotImplementedError, match=words):
        Exported({"call": call}, BOXES.inputs, False, opset_version=opset)


class Search(torch.nn.Module):
    def forward(self, x):
        return ops.knn(x, x, 2)


def test_scripted_code_is_told_to_export_unscripted():
    with pytest.raises(NotImplementedError, match=r"^knn cannot .*without torch\.jit\.script"):
        export(torch.jit.script(Search()), (torch.rand(4, 3),), False)


def test_torch_export_keeps_the_operators():
    program = torch.export.export(Search(), (torch.rand(4, 3),))
    assert torch.ops.sureops._knn.default in [node.target for node in program.graph.nodes]


def test_nothing_of_onnx_is_imported_before_an_export():
    run_python("""
        import sys, torch
        before = set(sys.modules)
        import sureops.torch as ops
        ops.scatter_sum(torch.ones(2), torch.tensor([0, 0]))
        assert not [name for name in set(sys.modules) - before if "onnx" in name]
    """)
