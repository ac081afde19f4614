"""Every public function and class has a full numpydoc docstring, whose example runs."""

import ast
import doctest
import inspect
import re
import subprocess
import sys

import pytest

import sureops
import sureops.compat
import sureops.numpy
import sureops.torch

pytestmark = pytest.mark.any_isa


def public_objects():
    found = {}
    for module in (sureops.torch, sureops.numpy, sureops.compat, sureops):
        for name in getattr(module, "__all__", dir(module)):
            value = getattr(module, name)
            if not name.startswith("_") and callable(value):
                found[f"{module.__name__}.{name}"] = value
    return found


PUBLIC = public_objects()
# One name for each docstring, since an operator has the same one in every module.
DISTINCT = sorted({value.__doc__: name for name, value in PUBLIC.items()}.values())
# Its example changes what later imports give, so it needs a process of its own.
LASTING = "sureops.compat.install"


def sections(value):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(value.__doc__), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def documented_parameters(value):
    """Return each name under Parameters with the text after its colon."""
    entries = re.findall(r"^(\S.*?) : (.+)\n    \S", sections(value).get("Parameters", ""), re.M)
    return {name.lstrip("*"): kind for names, kind in entries for name in names.split(", ")}


def parameters(value):
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    return {} if is_error else inspect.signature(value).parameters


def test_every_module_is_covered():
    assert {"sureops.isa", "sureops.numpy.knn", "sureops.torch.Shift", LASTING} <= set(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_sections_match_the_signature(name):
    value = PUBLIC[name]
    assert re.match(r".+\.\n\n", value.__doc__ or ""), "it needs a summary of one line"
    needed = {"Examples"}
    if not inspect.isclass(value):
        if inspect.signature(value).return_annotation not in (None, "None"):
            needed.add("Returns")
        if "ndarray" in sections(value).get("Parameters", ""):
            needed.add("Raises")
    assert needed <= set(sections(value))

    documented = documented_parameters(value)
    assert list(documented) == list(parameters(value))
    for parameter in parameters(value).values():
        stated = re.search(r", (optional|default (.+))$", documented[parameter.name])
        assert bool(stated) == (parameter.default is not parameter.empty), parameter.name
        if stated:
            default = ast.literal_eval(stated[2] or "None")
            # A lone number stands for the same one on each axis.
            assert parameter.default in (default, (default,) * 2, (default,) * 3), parameter.name


@pytest.mark.parametrize("name", [name for name in DISTINCT if name != LASTING])
def test_example_runs(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    result = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example)
    assert result.attempted
    assert not result.failed


def test_example_of_install_runs(tmp_path):
    example = tmp_path / "example.txt"
    example.write_text(sections(PUBLIC[LASTING])["Examples"])
    subprocess.run([sys.executable, "-m", "doctest", example], check=True)
