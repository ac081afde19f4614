"""`--legacy` with libraries that the tests do not install: small imitations take their place."""

import textwrap

import pytest

from tests.cli.support import environment, sureops, write

pytestmark = pytest.mark.any_isa


def run(folder, program, *options, installed=None):
    write(folder, {"main.py": program})
    write(folder / "site-packages", installed or {})
    env = environment(folder / "site-packages")
    result = sureops("run", *options, "main.py", cwd=folder, env=env)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_the_options_import_no_library(tmp_path):
    program = """
        import sys
        print(*{"inspect", "numpy", "packaging", "torch", "yaml"} & set(sys.modules), "started")
        import collections, distutils.version, importlib, inspect, pkg_resources, pkgutil
        print(*{"numpy", "torch", "yaml"} & set(sys.modules), collections.Iterable.__name__)
    """
    assert run(tmp_path, program, "--legacy", "--cuda-as-cpu") == ["started", "Iterable"]


def test_torchvision(tmp_path):
    installed = {
        "torchvision/__init__.py": "from . import models, ops, transforms\n__version__ = '0.24.0'",
        "torchvision/ops/__init__.py": "from . import misc",
        "torchvision/ops/misc.py": "",
        "torchvision/transforms/__init__.py": "from . import _functional_tensor",
        "torchvision/transforms/_functional_tensor.py": "def rgb_to_grayscale(img): return 'grey'",
        "torchvision/models/resnet.py": "def resnet18(): ...\ndef resnet9(): ...",
        "torchvision/models/__init__.py": """
            from types import SimpleNamespace as Names
            from . import resnet
            WEIGHTS = {"resnet18": Names(IMAGENET1K_V1=Names(url="18.pth")), "resnet9": Names()}
            list_models = lambda module: list(WEIGHTS)
            get_model_weights, get_model_builder = WEIGHTS.get, vars(resnet).get
        """,
    }
    program = """
        from torchvision.models.utils import load_state_dict_from_url
        from torchvision.models.resnet import model_urls
        from torchvision.ops import _new_empty_tensor
        from torchvision.ops.misc import _NewEmptyTensorOp, _output_size
        from torchvision.transforms.functional_tensor import rgb_to_grayscale
        import torch, torchvision

        assert load_state_dict_from_url is torch.hub.load_state_dict_from_url
        assert model_urls == {"resnet18": "18.pth"}
        x = torch.ones(0, 3, 5, 7, dtype=torch.float64, requires_grad=True)
        for empty in (_new_empty_tensor, _NewEmptyTensorOp.apply):
            y = empty(x, [0, 3, 2, 2])
            assert (y.shape, y.dtype) == ((0, 3, 2, 2), x.dtype)
            assert torch.autograd.grad(y.sum(), x)[0].shape == x.shape
        for size, factor in [((4, 6), None), (None, 1.5), (None, (0.5, 2))]:
            expected = torch.nn.functional.interpolate(x, size, factor).shape[2:]
            assert tuple(_output_size(2, x, size, factor)) == expected
        print(rgb_to_grayscale(x), torchvision.__version__)
    """
    assert run(tmp_path, program, "--legacy", installed=installed) == ["grey", "0.24.0"]


@pytest.mark.parametrize("package", ["pytorch_lightning", "lightning.pytorch"])
def test_lightning_hparams(tmp_path, package):
    mixin = """
        class HyperparametersMixin:
            hparams = property(lambda self: self._hparams)
            _to_hparams_dict = staticmethod(vars)
    """
    installed = {f"{package.replace('.', '/')}/core/mixins/hparams_mixin.py": mixin}
    program = f"""
        from argparse import Namespace
        from {package}.core.mixins.hparams_mixin import HyperparametersMixin
        model = HyperparametersMixin()
        model.hparams = Namespace(lr=3)
        print(model.hparams["lr"], model._hparams_name)
    """
    assert run(tmp_path, program, "--legacy", installed=installed) == ["3", "hparams"]


PROBE = """
    try:
        import apex
    except ImportError:
        apex = None
"""


def test_apex_is_offered_only_to_the_project(tmp_path):
    program = """
        import importlib.util, library
        print(library.apex, importlib.util.find_spec("apex"))
        from apex import amp
        print(amp.__name__)
    """
    found = run(tmp_path, program, "--legacy", installed={"library.py": PROBE})
    assert found == ["None", "None", "apex.amp"]


def test_apex_needs_the_option(tmp_path):
    assert run(tmp_path, textwrap.dedent(PROBE) + "print(apex)") == ["None"]


@pytest.mark.parametrize("name", ["apex", "pkg_resources"])
def test_a_real_package_is_kept(tmp_path, name):
    installed = {f"{name}/__init__.py": "REAL = get_distribution = True"}
    program = f"import {name}; print({name}.REAL)"
    assert run(tmp_path, program, "--legacy", installed=installed) == ["True"]


def test_pkg_resources(tmp_path):
    installed = {
        "my_tool-1.2.dist-info/METADATA": "Name: my_tool\nVersion: 1.2\n",
        "my_tool-1.2.dist-info/top_level.txt": "tool\n",
        "my_tool-1.2.dist-info/entry_points.txt": "[tool.plugins]\nfirst = tool:PLUGIN\n",
        "tool/__init__.py": "PLUGIN = 7",
        "tool/data/words.txt": "hello",
        "space/__init__.py": "__import__('pkg_resources').declare_namespace(__name__)",
    }
    write(tmp_path, {"more/space/part.py": "NAME = 'part'"})
    program = """
        import importlib, os, sys
        import pkg_resources as p
        from pkg_resources import get_distribution, packaging
        from pytest import raises

        importlib.reload(p)  # As mmengine does.
        tool = get_distribution("My-Tool")
        assert (tool.project_name, tool.key, tool.version) == ("my-tool", "my-tool", "1.2")
        assert tool.location == os.path.abspath("site-packages")
        assert tool.has_metadata("top_level.txt") and not tool.has_metadata("nothing")
        assert tool.get_metadata("top_level.txt") == "tool\\n"
        assert tool.parsed_version == packaging.version.parse("1.2.0") < p.parse_version("1.10")
        assert get_distribution("torch-scatter").version == "2.1.2"
        raises(p.DistributionNotFound, get_distribution, "absent")
        raises(p.VersionConflict, get_distribution, "my_tool>=2")
        raises(p.ResolutionError, p.require, ["my_tool", "absent"])
        assert list(map(str, p.require("my_tool>1", "absent; os_name=='x'"))) == ["my-tool 1.2"]
        assert [each.name for each in p.parse_requirements("a>1 # b\\n\\n# c\\nd")] == ["a", "d"]
        assert "my-tool" in {each.key for each in p.working_set}
        assert [each.load() for each in p.iter_entry_points("tool.plugins", "first")] == [7]

        assert p.resource_filename("tool", "data") == os.path.join(tool.location, "tool", "data")
        assert p.resource_exists("tool", "data") and not p.resource_exists("tool", "nothing")
        assert p.resource_listdir("tool", "data") == ["words.txt"]
        with p.resource_stream("tool", "data/words.txt") as file:
            assert file.read() == p.resource_string("tool", "data/words.txt") == b"hello"
        raises(AttributeError, lambda: p.Environment).match("setuptools")
        sys.path.append("more")
        from space import part
        print(part.NAME)
    """
    options = "--legacy", "--replace", "pkg_resources"
    assert run(tmp_path, program, *options, installed=installed) == ["part"]


def test_distutils(tmp_path):
    program = """
        from distutils.command.build import build
        from distutils.util import strtobool
        from distutils.version import LooseVersion as V
        from pytest import raises

        assert V("0.9.0") < V("0.24.0+cpu") <= "0.24.1" and V("1.0") == "1.0" != V("1.0.0")
        assert [strtobool(word) for word in ("Yes", "on", "0", "FALSE")] == [1, 1, 0, 0]
        raises(ValueError, strtobool, "maybe")
        raises(NotImplementedError, build, None).match("setuptools")
        print(V("1.5b2"), *V("1.5b2+cu").version)
    """
    found = run(tmp_path, program, "--legacy", "--replace", "distutils")
    assert found == ["1.5b2", "1", "5", "b", "2", "+", "cu"]
