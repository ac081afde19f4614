"""Records the sureops that is imported in tests/release/VERSION.

    PYTHONPATH=CHECKOUT/python:CHECKOUT/examples python -m tests.release.record

CHECKOUT is the released commit, after `make build`. First extend programs.py to its new operators
and modules; a test fails while a recorded operator is in no file.
"""

import importlib
import json
import pickle
import re
import subprocess
import zipfile
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import sureops
from pointnet2 import PointNet2
from tests.release import c_interface, interface, programs, stored

CHECKOUT = Path(sureops.__file__).parents[2]
FOLDER = Path(__file__).parent / sureops.__version__
NATIVE = ("sureops", "sureops.numpy", "sureops.torch", "sureops.compat")


def repack(path):
    """Compress an archive, and drop TorchScript's source locations, which hold paths."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            if not name.endswith(".debug_pkl"):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)


def save(value, name):
    torch.save(value, FOLDER / name)
    repack(FOLDER / name)


def save_compactly(value, name):
    """For hundreds of small tensors, each of which would be a member of an archive."""
    torch.save(value, FOLDER / name, _use_new_zipfile_serialization=False)


def record_interface(stand_ins):
    modules = {name: interface.signatures(name) for name in (*NATIVE, *stand_ins)}
    described = {
        "modules": modules,
        "schemas": interface.schemas(),
        "flags": {name: interface.flags(name) for name in ("sureops", *interface.EXAMPLES)},
    }
    # A line for each signature.
    text = re.sub(r"\n {4}|\n {3}(?=\])", "", json.dumps(described, indent=1))
    (FOLDER / "interface.json").write_text(text + "\n")
    source = FOLDER / "interface.c"
    source.write_text(c_interface.program(CHECKOUT / "include", sureops.__version__))
    subprocess.run(["clang-format", "-i", source], check=True)


def record_pickles(stand_ins):
    for file, modules in (("functions.pkl", NATIVE), ("stand_in_functions.pkl", stand_ins)):
        functions = {
            (module, name): value
            for module in modules
            for name, value in interface.public_members(module).items()
            if callable(value)
        }
        (FOLDER / file).write_bytes(pickle.dumps(functions))
    (problem,) = sureops.check_targets([[[0.1, 0.1, 0.5, 0.5, 7]]], 3)
    values = problem, vars(problem).copy(), sureops.InputError("a message")
    (FOLDER / "values.pkl").write_bytes(pickle.dumps(values))
    layers = programs.layers()
    save(layers, "layers.pt")
    save(layers.state_dict(), "state_dict.pt")
    save(layers["shift"], "shift.pt")


def record_checkpoint():
    """Return an input and its logits. The weights take three values, so that they compress."""
    torch.manual_seed(0)
    model = PointNet2(2).eval()
    for weight in model.parameters():
        if weight.dim() == 2:
            weight.data = torch.randint_like(weight, -1, 2) / 4
    save({"classes": ["floor", "wall"], "state_dict": model.state_dict()}, "checkpoint.pt")
    cloud = torch.rand(64, 3) * 4, torch.zeros(64, dtype=torch.int64)
    return cloud, model(*cloud).detach()


class FirstCalls(TorchDispatchMode):
    """Keeps the arguments of the first call of each of our operators."""

    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "sureops" and operator.name() not in self.calls:
            copies = tree_map_only(torch.Tensor, lambda x: x.detach().clone(), args)
            self.calls[operator.name()] = copies
        return operator(*args, **kwargs or {})


def record_program(name, model, inputs, *, scriptable=False, traceable=True):
    if scriptable:
        torch.jit.script(model).save(FOLDER / f"{name}.scripted.pt")
    if traceable:
        traced = torch.jit.trace(model, (inputs,), strict=False, check_trace=False)
        traced.save(FOLDER / f"{name}.traced.pt")
    exported = torch.export.export(model, (inputs,))
    exported.example_inputs = None
    for node in exported.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(exported, FOLDER / f"{name}.exported.pt2")
    for path in FOLDER.glob(f"{name}.*ed.pt*"):
        repack(path)


def record_programs():
    inputs = programs.inputs()
    models = {
        "scatter": programs.Scatter(),
        "points": programs.Points(),
        "graphs_and_boxes": programs.GraphsAndBoxes(),
        "layers": programs.Layers(programs.layers()),
        "stand_ins": programs.StandIns(),
    }
    outcomes = {"inputs": inputs, "checkpoint": record_checkpoint()}
    forward, every = FirstCalls(), FirstCalls()
    for name, model in models.items():
        outcomes[name] = stored.outcome(model, inputs)
        record_program(name, model, inputs, scriptable=name not in ("layers", "stand_ins"))
        with forward:
            model(inputs)
        with every:
            stored.outcome(model, inputs)
    with every:  # Only a second derivative reaches _take_winners.
        src = inputs["src"].clone().requires_grad_()
        best = sureops.torch.scatter_max(src, inputs["index"], 0)[0]
        torch.autograd.grad(best.square().sum(), src, create_graph=True)[0].sum().backward()

    backward = sorted(every.calls.keys() - forward.calls.keys())
    model = programs.Calls([(interface.operator(name), every.calls[name]) for name in backward])
    outcomes["backward"] = stored.outcome(model, inputs)
    record_program("backward", model, inputs, traceable=False)  # A trace cannot record a bool[].
    save_compactly(outcomes, "outcomes.pt")

    calls = {}
    for name, args in sorted(every.calls.items()):
        torch.manual_seed(0)
        calls[name] = args, interface.operator(name)(*args)
    save_compactly(calls, "calls.pt")


def main():
    print(f"Recording {CHECKOUT}")
    FOLDER.mkdir()  # A record is never written again.
    sureops.compat.install()
    stand_ins = list(interface.stand_in_modules())
    for name in stand_ins:
        importlib.import_module(name)
    record_interface(stand_ins)
    record_pickles(stand_ins)
    record_programs()


if __name__ == "__main__":
    main()
