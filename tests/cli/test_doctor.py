import json
from functools import partial

import pytest
import torch

import sureops as library
from sureops import _answers
from sureops.cli import _doctor, _extensions, main
from tests.cases import FAMILIES
from tests.cli.support import environment, sureops, write

pytestmark = pytest.mark.any_isa
ALL_OK = dict.fromkeys(FAMILIES, "ok")
EGG = "def __bootstrap__(): pass\n"  # The loader beside a binary for another Python.
NO_TORCH = {"torch.py": "raise ModuleNotFoundError(\"No module named 'torch'\", name='torch')"}


@pytest.fixture
def no_extensions(monkeypatch):
    monkeypatch.setattr(_doctor, "probe_extensions", lambda timeout: [])


def test_every_family_has_known_answers():
    assert _answers.families() == FAMILIES, "each needs python/sureops/_ops/FAMILY/answers.py"


def test_known_answers_hold_where_autograd_is_off():
    with torch.inference_mode():
        assert _answers.check_family("scatter", partial(_answers.call_torch, "cpu")) == "ok"


def test_a_healthy_installation(no_extensions, capsys):
    assert main(["doctor", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [device["device"] for device in report["devices"][:2]] == ["numpy", "cpu"]
    assert all(device["families"] == ALL_OK for device in report["devices"])
    assert report["isa"]["used"] == library.isa()
    assert report["torch"]["threads"] >= 1
    assert main(["doctor"]) == 0
    assert capsys.readouterr().out.endswith("sureops works.\n")


def test_wrong_answers_fail(no_extensions, monkeypatch, capsys):
    shift = library.torch.shift
    monkeypatch.setattr(library, "shift", lambda input, *positions: input)
    monkeypatch.setattr(library, "nms", None)
    monkeypatch.setattr(library.torch, "shift", lambda x, *rest: shift(2 * x - x.detach(), *rest))
    assert main(["doctor"]) == 1
    printed = capsys.readouterr().out
    assert "shift on numpy: shift gave a wrong result" in printed
    assert "detect on numpy: nms raised TypeError" in printed
    assert "shift on cpu: shift gave a wrong gradient" in printed
    assert "scatter ok" in printed


def test_an_impossible_instruction_set_fails(tmp_path):
    write(tmp_path, NO_TORCH)
    result = sureops("doctor", cwd=tmp_path, env=environment(tmp_path, SUREOPS_ISA="mmx"))
    assert result.returncode == 1
    assert "SUREOPS_ISA must be" in result.stdout


def test_broken_extensions_with_numpy_alone(tmp_path):
    old = {
        "torch_scatter.py": "import os, signal\nos.kill(os.getpid(), signal.SIGSEGV)",
        "pointops/__init__.py": "import time\ntime.sleep(600)\nimport pointops._C",
        "D3D.py": EGG + "raise ImportError('D3D.so: undefined symbol: _ZN3c105ErrorC1Ev')",
        "D3D.cpython-36m.so": "",
        "shift_cuda.py": EGG + "print('chatter')",
        "shift_cuda.cpython-36m.so": "",
        "_ext.py": "open('ran', 'w')",  # The user's own.
    }
    write(tmp_path, NO_TORCH | old)
    result = sureops("doctor", "--json", "--timeout", 2, cwd=tmp_path, env=environment(tmp_path))
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["torch"]["problem"] == "not installed"
    assert [device["families"] for device in report["devices"]] == [ALL_OK]

    found = {extension["name"]: extension for extension in report["extensions"]}
    statuses = {"torch_scatter": "crashes", "pointops": "hangs", "D3D": "fails"}
    for name, status in statuses.items():
        assert found[name]["status"] == status
        assert "sureops run" in found[name]["fix"]
    assert "signal 11" in found["torch_scatter"]["detail"]
    assert found["D3D"]["cause"] == "it was built for another PyTorch"
    assert found["shift_cuda"]["status"] == "works"
    assert "_ext" not in found
    assert not (tmp_path / "ran").exists()
    assert "D3D fails" in "\n".join(_doctor._describe(report))


def test_an_extension_that_loads_but_cannot_launch(tmp_path, monkeypatch):
    source = """
        def scatter_max(src, index, dim):
            raise RuntimeError("CUDA error: no kernel image is available for execution on the "
                               "device\\nCompile with TORCH_USE_CUDA_DSA")
    """
    write(tmp_path, {"torch_scatter.py": source})
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(_extensions, "STAND_INS", ["torch_scatter"])
    (found,) = _extensions.probe_extensions(60)
    assert (found.status, found.cause) == ("fails", "it has no code for this GPU")
    assert "TORCH_CUDA_ARCH_LIST" in found.fix


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("OSError: libcudart.so.10.1: cannot open shared object file", "CUDA library"),
        ("OSError: libtorch_cuda_cu.so: cannot open shared object file", "CUDA library"),
        ("OSError: libtorch_cpu.so: cannot open shared object file", "another PyTorch"),
        ("RuntimeError: they were compiled with different CUDA versions", "another CUDA"),
        ("ImportError: x.so: undefined symbol: _PyThreadState_Current", "another Python"),
        ("ImportError: version `GLIBCXX_3.4.29' not found", "runtime"),
        ("ModuleNotFoundError: No module named 'torch'", "needs PyTorch"),
        ("KeyError: 3", "unknown"),
    ],
)
def test_causes(message, cause):
    log = f"Traceback (most recent call last):\n  File 'x'\n    no kernel image\n{message}\n"
    _, detail, found, _ = _extensions._diagnose(1, log, 30)
    assert detail == message
    assert cause in found
