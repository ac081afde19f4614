"""Files stored with a release still load, and give the same results and gradients."""

import importlib
import io
import json
import pickle
import re
import zipfile

import pytest
import torch

import sureops.torch
from pointnet2 import PointNet2
from segmentation.command import load_model
from tests.release import interface, programs, stored
from tests.support import ROOT, run_python

pytestmark = pytest.mark.cpu_only
PROGRAMS = [path for release in stored.RELEASES for path in sorted(release.glob("*.*ed.pt*"))]
# An absolute path, or any that ends in a Python file of a folder other than TorchScript's own.
SOURCE_PATH = re.compile(rb"(?<![\w/.])/[\w.-]{2,}/[\w.-]{2,}/|[\w.-]+[/\\]\w+\.py\b")


@pytest.fixture(params=stored.RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


def import_stand_ins():
    for name in sureops.compat.STAND_INS:
        importlib.import_module(name)


def contents(data):
    """Yield a file's bytes, or those of each member if it is an archive, at any depth."""
    if not data.startswith(b"PK\3\4"):
        yield data
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in archive.namelist():
            yield from contents(archive.read(name))


def source_paths(path):
    return [found for data in contents(path.read_bytes()) for found in SOURCE_PATH.findall(data)]


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_program(path):
    import_stand_ins()
    stored.check_file(path)


@pytest.mark.any_isa
def test_programs_name_every_operator(release):
    named = {
        f"sureops::{name.decode()}"
        for path in release.glob("*.*ed.pt*")
        for data in contents(path.read_bytes())
        for name in re.findall(rb"ops\.sureops\.(\w+)", data)
    }
    schemas = json.loads((release / "interface.json").read_text())["schemas"]
    assert named == {text.partition("(")[0] for text in schemas if text.startswith("sureops::")}


def test_operators_by_position_and_by_keyword(release):
    import_stand_ins()
    schemas = json.loads((release / "interface.json").read_text())["schemas"]
    keywords = {s.name: [a.name for a in s.arguments] for s in map(torch._C.parse_schema, schemas)}
    calls = stored.load(release / "calls.pt")
    assert calls.keys() == {name for name in keywords if name.startswith("sureops::_")}
    for name, (args, expected) in calls.items():
        for positional, named in ((args, {}), ((), dict(zip(keywords[name], args, strict=True)))):
            torch.manual_seed(0)
            result = interface.operator(name)(*positional, **named)
            stored.assert_close({name: result}, {name: expected})


def test_modules_pickled_whole(release):
    layers = torch.load(release / "layers.pt", weights_only=False)
    for layer in layers.values():
        assert type(layer) is getattr(sureops.torch, type(layer).__name__)
        assert repr(layer).startswith(type(layer).__name__)
    stored.check(programs.Layers(layers), release, "layers")


def test_state_dict(release):
    state = stored.load(release / "state_dict.pt")
    layers = programs.layers()
    for parameter in layers.parameters():
        parameter.data.zero_()
    layers.load_state_dict(state)
    stored.check(programs.Layers(layers), release, "layers")


@pytest.mark.any_isa
def test_weights_only_with_a_safe_class(release):
    with torch.serialization.safe_globals([sureops.torch.Shift]):
        shift = torch.load(release / "shift.pt", weights_only=True)
    layers = torch.load(release / "layers.pt", weights_only=False)
    layers["shift"] = shift
    stored.check(programs.Layers(layers), release, "layers")


@pytest.mark.any_isa
@pytest.mark.parametrize("file", ["functions.pkl", "stand_in_functions.pkl"])
def test_functions_pickled_by_reference(release, file):
    functions = pickle.loads((release / file).read_bytes())
    assert functions
    for (module, name), function in functions.items():
        current = getattr(importlib.import_module(module), name)  # It may take more calls now.
        assert function in (current, getattr(current, "__wrapped__", None)), (module, name)


@pytest.mark.any_isa
def test_pickled_values(release):
    problem, fields, error = pickle.loads((release / "values.pkl").read_bytes())
    assert problem == sureops.TargetProblem(**fields)
    assert fields["message"] in str(problem)
    assert (type(error), str(error)) == (sureops.InputError, "a message")
    assert isinstance(error, ValueError)
    assert isinstance(error, RuntimeError)


def test_checkpoint_of_an_example(release):
    model, classes = load_model(release / "checkpoint.pt", PointNet2)
    cloud, logits = stored.load(release / "outcomes.pt")["checkpoint"]
    assert classes == ["floor", "wall"]
    stored.assert_close(model(*cloud), logits)


@pytest.mark.any_isa
def test_programs_need_only_the_import_of_sureops_torch(release):
    printed = run_python(f"""
        import pathlib, sys
        sys.path.insert(0, {str(ROOT)!r})
        import sureops.torch
        from tests.release import stored
        for path in pathlib.Path({str(release)!r}).glob("*.*ed.pt*"):
            if not path.name.startswith("stand_ins"):
                stored.check_file(path)
                print(path.name)
    """)
    assert "backward.exported.pt2" in printed.split()


@pytest.mark.any_isa
def test_pickles_need_no_import(release):
    run_python(f"""
        import pathlib, pickle, sys, torch
        sys.path.insert(0, {str(ROOT)!r})
        release = pathlib.Path({str(release)!r})
        layers = torch.load(release / "layers.pt", weights_only=False)
        for file in ("values.pkl", "functions.pkl"):
            pickle.loads((release / file).read_bytes())
        from tests.release import programs, stored
        stored.check(programs.Layers(layers), release, "layers")
    """)


@pytest.mark.any_isa
def test_no_file_holds_a_source_path(release):
    files = [path for path in release.iterdir() if path.suffix != ".c"]
    assert not {path.name: found for path in files if (found := source_paths(path))}


@pytest.mark.any_isa
def test_a_source_path_would_be_found(tmp_path):
    torch.jit.script(programs.Scatter()).save(tmp_path / "scripted.pt")
    assert source_paths(tmp_path / "scripted.pt")
