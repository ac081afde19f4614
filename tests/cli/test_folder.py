import json
import os

import pytest

from sureops.cli import _folder, main
from tests.cli.support import write

pytestmark = pytest.mark.any_isa
PROGRAM = "if __name__ == '__main__': pass\n"
SETUP = "setup(ext_modules=[CUDAExtension({!r}, ['kernel.cu'])])"


@pytest.fixture
def examine(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(_folder, "_has_gpu", lambda: False)

    def run(files):
        write(tmp_path, files)
        status = main(["doctor", str(tmp_path), "--json"])
        report = json.loads(capsys.readouterr().out)
        assert status == (0 if report["ok"] else 1)
        return report | {"by_name": {found["name"]: found for found in report["extensions"]}}

    return run


@pytest.mark.parametrize(
    ("files", "statuses"),
    [
        ({"a.py": "import numpy, torch"}, {}),
        ({"a.py": "from torch_scatter.composite import scatter_std"}, {"torch_scatter": "served"}),
        ({"a.py": "import torch_cluster as c\nprint 'Python 2'"}, {"torch_cluster": "served"}),
        ({"a.py": "importlib.import_module('shift_cuda')"}, {"shift_cuda": "served"}),
        ({"a.py": "import mmcv"}, {}),
        ({"a.py": "from mmcv.ops import RoIAlign, nms"}, {"mmcv._ext": "served"}),
        ({"a.py": "from mmcv.ops.carafe import CARAFEPack"}, {"mmcv._ext": "partly served"}),
        ({"a.py": "import MinkowskiEngine as ME"}, {"MinkowskiEngine": "not served"}),
        ({"a.py": "import D3D\nD3D.deform_conv_forward\nD3D.pool"}, {"D3D": "partly served"}),
        ({"a.py": "import _ext\n_ext.render()"}, {"_ext": "not served"}),
        ({"a.py": "import pointops", "pointops/__init__.py": "def mine(): pass"}, {}),
        (
            {"a.py": "import pointops", "pointops/__init__.py": "from pointops._C import x"},
            {"pointops": "served"},
        ),
        (
            {
                "net/__init__.py": "",
                "net/a.py": "from . import _C",
                "setup.py": SETUP.format("net._C"),
            },
            {"net._C": "not served"},
        ),
        (
            {"ops/warp/__init__.py": "import warp", "ops/warp/setup.py": SETUP.format("warp")},
            {"warp": "not served"},
        ),
        (
            {"a.py": "from torch.utils.cpp_extension import load\nop = load('wkv', ['wkv.cu'])"},
            {"wkv": "not served"},
        ),
        ({"a.py": "", "env/pyvenv.cfg": "", "env/lib/b.py": "import torchsparse"}, {}),
    ],
)
def test_what_is_found(examine, files, statuses):
    report = examine(files)
    assert {name: found["status"] for name, found in report["by_name"].items()} == statuses
    assert report["ok"] == ("not served" not in statuses.values())


def test_what_a_stand_in_lacks_is_named(examine):
    source = "import DCN\nDCN.deform_conv_forward(x)\nDCN.deform_psroi_pooling_forward(x)"
    found = examine({"ops/a.py": source})["by_name"]["DCN"]
    assert found["not_provided"] == ["deform_psroi_pooling_forward"]
    assert found["places"] == ["ops/a.py:1"]


@pytest.mark.parametrize(("handler", "is_optional"), [("pass", True), ("raise", False)])
def test_an_import_that_may_fail_is_optional(examine, handler, is_optional):
    report = examine({"a.py": f"try:\n  import torchsparse\nexcept ImportError:\n  {handler}"})
    assert report["ok"] == report["by_name"]["torchsparse"]["is_optional"] == is_optional


@pytest.mark.parametrize(
    ("files", "folder", "command"),
    [
        ({"test.py": PROGRAM, "train.py": PROGRAM}, "", "sureops run train.py"),
        ({"train.py": "", "trainer.py": ""}, "", "sureops run train.py"),
        ({"main.py": PROGRAM, "a.py": "x.cuda()"}, "", "sureops run --cuda-as-cpu main.py"),
        ({"code/train.py": PROGRAM + "np.int"}, "code", "sureops run --legacy train.py"),
        (
            {"tools/train.py": PROGRAM + "import net.a", "net/__init__.py": ""},
            "",
            "PYTHONPATH=. sureops run tools/train.py",
        ),
        (
            {"layers/modules/multibox_loss.py": "", "layers/functions/detection.py": ""},
            "",
            "sureops run --replace ssd SCRIPT.py",
        ),
    ],
)
def test_the_command(examine, tmp_path, files, folder, command):
    report = examine(files)
    assert (report["folder"], report["command"]) == (str(tmp_path / folder), command)


def test_nothing_runs_and_odd_files_do_no_harm(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"train.py": PROGRAM + "open('ran', 'w')\nimport torch_scatter"})
    (tmp_path / "binary.py").write_bytes(bytes(range(256)))
    (tmp_path / "deep.py").write_text("x = " + "+".join("1" * 20_000))
    (tmp_path / "latin.py").write_bytes(b"# caf\xe9\nimport D3D\n")
    (tmp_path / "gone.py").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(".")
    os.mkfifo(tmp_path / "pipe.py")
    before = sorted(tmp_path.iterdir())
    assert main(["doctor", "."]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["served", "torch_scatter", "(train.py:3)"] in lines
    assert ["served", "D3D", "(latin.py:2)"] in lines
    assert lines[-1] == ["sureops", "run", "train.py"]
    assert sorted(tmp_path.iterdir()) == before


def test_a_project_on_mmdetection_is_told_what_to_install(examine):
    report = examine({"train.py": f"from mmdet.apis import init_detector\n{PROGRAM}"})
    assert report["by_name"]["mmcv._ext"]["status"] == "served"
    assert report["install"] == ["mmcv-lite<2.2"]
    assert report["command"] == "sureops run --cuda-as-cpu --legacy train.py"
