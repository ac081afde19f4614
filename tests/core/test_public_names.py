"""A released name stays, so none may be public by accident."""

import importlib
import inspect

import pytest

import sureops.compat
from tests.cases import FAMILIES, all_cases

pytestmark = pytest.mark.any_isa
# The public functions that are no operators.
SETTINGS = {"isa", "available_isas", "get_num_threads", "set_num_threads"}
SETTINGS |= {"check_faults", "device_path", "set_fault_mode"}


def exported(module):
    scope = {}
    exec(f"from {module} import *", scope)
    return {name: value for name, value in scope.items() if not name.startswith("__")}


@pytest.mark.parametrize("module", ["sureops", "sureops.numpy", "sureops.torch"])
def test_only_functions_and_classes_are_exported(module):
    assert [name for name, value in exported(module).items() if not callable(value)] == []


def test_each_array_operator_has_a_tensor_twin():
    without_twin = set(exported("sureops.numpy")) - set(exported("sureops.torch"))
    assert without_twin == {"get_num_threads", "set_num_threads"}


@pytest.mark.parametrize("module", ["sureops", "sureops.torch"])
def test_every_public_function_has_a_case(module):
    functions = {name for name, value in exported(module).items() if not isinstance(value, type)}
    assert functions - SETTINGS == {case.name for case in all_cases()}, "see tests/cases.py"


@pytest.mark.parametrize("module", sureops.compat.STAND_INS)
def test_a_stand_in_lists_its_exports(module):
    assert "__all__" in vars(importlib.import_module(module))


@pytest.mark.parametrize("module", ["sureops.numpy", "sureops.torch"])
def test_editors_see_every_family(module):
    source = inspect.getsource(importlib.import_module(module))
    assert [name for name in FAMILIES if f"_ops.{name}.functions import *" not in source] == []
