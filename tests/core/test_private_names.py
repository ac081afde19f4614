"""If PyTorch drops a private name that we use, results stay the same."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import sureops

pytestmark = pytest.mark.any_isa

# PyTorch itself needs these names, so they are hidden from our module alone.
WITHOUT_PRIVATE_NAMES = """
import builtins, importlib.util, sys
import torch
from sureops import _torch

def public_getattr(owner, name, *default):
    return default[0] if name.startswith("_") and default else getattr(owner, name, *default)

spec = importlib.util.find_spec("sureops._torch.private")
private = sys.modules[spec.name] = _torch.private = importlib.util.module_from_spec(spec)
private.getattr = public_getattr
spec.loader.exec_module(private)
assert private.in_func_transform() and private.dispatch_mode_count()

import sureops.torch as ops

src = torch.tensor([1.0, 2.0, 4.0], dtype=torch.float64, requires_grad=True)
index = torch.tensor([0, 1, 0])
assert ops.scatter_sum(src, index).tolist() == [5, 2]
assert ops.scatter_sum(src, index, out=torch.ones(2).double()).tolist() == [6, 3]
assert [x.tolist() for x in ops.scatter_max(src, index)] == [[4, 2], [2, 1]]
assert ops.knn(src[:, None], src[:1, None], 2).tolist() == [[0, 0], [0, 1]]
assert torch.autograd.gradcheck(lambda x: ops.scatter_softmax(x, index), src, check_forward_ad=True)
"""


def test_the_fall_backs_work():
    subprocess.run([sys.executable, "-c", WITHOUT_PRIVATE_NAMES], check=True)


def private_uses(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, (ast.Attribute, ast.ImportFrom)):
            text = ast.unparse(node).removeprefix("from ").replace(" import ", ".")
            parts = text.split(".")
            is_ours = parts[:3] == ["torch", "ops", "sureops"]
            hidden = any(part.startswith("_") and not part.startswith("__") for part in parts)
            if parts[0] == "torch" and hidden and not is_ours:
                yield text


def test_private_names_stand_in_one_file():
    root = Path(sureops.__file__).parent
    folders = ("_onnx", "_ops", "_torch", "torch", "compat/stand_ins")
    paths = [path for folder in folders for path in (root / folder).rglob("*.py")]
    users = {path.relative_to(root).as_posix() for path in paths if any(private_uses(path))}
    assert users == {"_torch/private.py"}
