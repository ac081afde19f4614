"""Each way of asking for a stand-in, on rows made for the test."""

import importlib
import importlib.metadata
import sys
from pathlib import Path

import pytest
import torch
from torch.utils import cpp_extension

import sureops.compat
from sureops.compat import _choice, _table, stand_ins
from sureops.compat._finder import FINDER
from sureops.compat._table import StandIn
from tests.cli.support import write
from tests.support import refused, run_python

pytestmark = pytest.mark.any_isa
BINARY = importlib.machinery.EXTENSION_SUFFIXES[0]


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(FINDER, "names", set(FINDER.names))
    monkeypatch.setattr(FINDER, "overrules", {})

    def install(files, keep=(), replace=(), **fields):
        write(tmp_path, files)
        row = StandIn("made_up", "a test", module="shift_cuda", **fields)
        monkeypatch.setattr(_table, "TABLE", [*_table.TABLE, row])
        sureops.compat.install("made_up", keep=keep, replace=replace)
        importlib.invalidate_caches()

    yield install
    for name in list(sys.modules):
        if name.split(".")[0] in ("made_up", "made_up_parent", "layers", "data"):
            del sys.modules[name]


def gets_ours(name="made_up"):
    return _choice.is_stand_in(importlib.import_module(name))


def test_every_stand_in_has_a_row_and_every_row_a_stand_in():
    files = {path.stem for path in Path(stand_ins.__path__[0]).iterdir()}
    assert files - {"__init__", "__pycache__"} == {row.module for row in _table.TABLE}
    assert all(_table.named(row.name) is row for row in _table.TABLE)


@pytest.mark.parametrize(
    ("files", "options", "is_ours"),
    [
        ({}, {}, True),
        ({f"made_up{BINARY}": "broken"}, {}, True),
        ({"made_up/notes.txt": ""}, {}, True),
        ({"made_up.py": ""}, {}, False),
        ({"made_up/__init__.py": ""}, {}, False),
        ({"made_up.py": ""}, {"replace": ["made_up"]}, True),
        ({"made_up.py": ""}, {"partial": True}, False),
        ({"made_up.py": "raise OSError('undefined symbol')"}, {"partial": True}, True),
        ({}, {"private": True}, True),
    ],
)
def test_who_wins_a_name(serve, files, options, is_ours):
    serve(files, **options)
    assert _choice.is_stand_in(__import__("made_up")) == is_ours


def test_a_kept_name_is_never_served(serve):
    serve({}, keep=["made_up"], distribution=("made-up", "1.2"))
    with pytest.raises(ModuleNotFoundError):
        gets_ours()
    with pytest.raises(importlib.metadata.PackageNotFoundError):
        importlib.metadata.version("made-up")
    with refused("both kept and replaced"):
        sureops.compat.install(keep=["D3D"], replace=["d3d"])


def test_a_library_that_probes_for_a_private_name_finds_nothing(serve):
    serve({"site-packages/made_up_parent.py": "import made_up"}, private=True)
    assert importlib.util.find_spec("made_up") is None
    sys.path.insert(0, f"{sys.path[0]}/site-packages")
    with pytest.raises(ModuleNotFoundError, match="'made_up'"):
        importlib.import_module("made_up_parent")


@pytest.mark.parametrize("imports", ["made_up_parent._C", "*._C"])
def test_a_child_of_the_users_package(serve, imports):
    serve({"made_up_parent/__init__.py": "from . import _C\nmine = 1"}, imports=(imports,))
    assert gets_ours("made_up_parent._C")
    assert sys.modules["made_up_parent"].mine == 1


def test_a_child_without_a_parent(serve):
    serve({}, imports=("made_up_parent._C",), orphan=True)
    assert gets_ours("made_up_parent._C")


def test_a_parent_with_a_common_name_needs_its_landmark(serve, tmp_path):
    serve({"made_up_parent/__init__.py": ""}, imports=("made_up_parent._C",), landmarks=("csrc",))
    assert importlib.util.find_spec("made_up_parent._C") is None
    (tmp_path / "made_up_parent/csrc").mkdir()
    assert gets_ours("made_up_parent._C")


def test_compiling_on_import(serve, monkeypatch):
    serve({}, imports=(), loads=(("made_*", "kernel.cu"),))
    monkeypatch.setattr(
        cpp_extension, "_jit_compile", lambda name, *args, **kwargs: f"built {name}"
    )
    ours = cpp_extension.load("made_up", ["a.cpp", Path("absent/kernel.cu")], verbose=True)
    assert _choice.is_stand_in(ours)
    assert cpp_extension.load(sources="kernel.cu", name="made_up") is ours
    assert "made_up" not in sys.modules
    assert cpp_extension.load("made_up", ["other.cu"]) == "built made_up"
    assert cpp_extension.load("other", ["kernel.cu"]) == "built other"


@pytest.mark.parametrize("files", [{}, {"made_up.py": ""}])
def test_metadata_follows_what_the_import_gives(serve, files):
    serve(files, distribution=("made-up", "1.2"))
    found = [each.version for each in importlib.metadata.distributions(name="Made_Up")]
    assert found == ([] if files else ["1.2"])
    assert "made-up" not in [each.name for each in importlib.metadata.distributions()]


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_that_names_an_old_operator_loads(tmp_path):
    importlib.import_module("torch_scatter")

    def pool(src, index):
        return torch.ops.torch_scatter.scatter_max(src, index, 0, None, None)[0]

    torch.jit.script(pool).save(str(tmp_path / "pool.pt"))
    code = f"""
        import sureops.compat
        sureops.compat.install()
        import torch
        with open({str(tmp_path / "pool.pt")!r}, "rb") as file:
            print(torch.jit.load(file)(torch.tensor([1.0, 5, 3]), torch.tensor([0, 0, 1])).tolist())
    """
    assert run_python(code).strip() == "[5.0, 3.0]"


def test_ssd_is_replaced_only_on_request(serve):
    theirs = ["layers/modules/multibox_loss.py", "layers/functions/detection.py"]
    config = {"data.py": "coco = {'variance': [0.3, 0.4]}\nvoc = {'variance': [0.5, 0.6]}"}
    serve(dict.fromkeys(theirs, "") | config)
    sureops.compat.install()
    assert not gets_ours("layers.modules.multibox_loss")
    del sys.modules["layers.modules.multibox_loss"]
    sureops.compat.install(replace=["ssd"])
    importlib.import_module("data")
    loss = importlib.import_module("layers.modules.multibox_loss").MultiBoxLoss
    detect = importlib.import_module("layers.functions.detection").Detect
    assert loss(21, 0.5, True, 0, True, 3, 0.5, False).variance == (0.3, 0.4)
    assert detect(21, 0, 200, 0.01, 0.45).variance == (0.5, 0.6)
