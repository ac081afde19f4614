"""Programs written against a release keep working. release.cmake does the same for C."""

import importlib
import json
import re

import pytest
import torch

from tests.release import interface
from tests.release.stored import RELEASES

pytestmark = [pytest.mark.any_isa, pytest.mark.cpu_only]
RECORDS = {path.name: json.loads((path / "interface.json").read_text()) for path in RELEASES}
# In these releases every call of the function raised, so no program depends on its signature.
ONLY_RAISED = {("0.1.0", "pyg_lib.sampler", "neighbor_sample")}


def each(part):
    return [(version, name) for version, record in RECORDS.items() for name in record[part]]


def accepts_calls_of(released, current):
    """Optional parameters may be added, but only after the positional ones of the release."""
    positional = [entry for entry in released if not entry.startswith("*")]
    added = [entry for entry in current if entry not in released]
    took_star_args = any(entry[0] == "*" and entry[1] not in "*," for entry in released)
    if took_star_args and any(not entry.startswith("*") for entry in added):
        return False
    return (
        current[: len(positional)] == positional
        and set(released) <= set(current)
        and all("=" in entry or (entry[0] == "*" and entry[1] != ",") for entry in added)
    )


@pytest.mark.parametrize(
    ("function", "compatible"),
    [
        (lambda a, b=1, *, c=2: 0, True),
        (lambda a, b=1, d=0, *, e=3, c=2, **more: 0, True),
        (lambda a, d=0, b=1, *, c=2: 0, False),
        (lambda a, b=2, *, c=2: 0, False),
        (lambda x, b=1, *, c=2: 0, False),
        (lambda a, /, b=1, *, c=2: 0, False),
        (lambda a, *, b=1, c=2: 0, False),
        (lambda a, b=1, *, c=2, d: 0, False),
        (lambda a, b=1: 0, False),
    ],
)
def test_what_counts_as_compatible(function, compatible):
    released = interface.parameters(lambda a, b=1, *, c=2: 0)
    assert accepts_calls_of(released, interface.parameters(function)) == compatible


@pytest.mark.parametrize(("version", "module"), each("modules"))
def test_signatures(version, module):
    released, current = RECORDS[version]["modules"][module], interface.signatures(module)
    assert not released.keys() - current.keys()
    changed = {
        name: (parameters, current[name])
        for name, parameters in released.items()
        if parameters is not None
        and (version, module, name) not in ONLY_RAISED
        and not accepts_calls_of(parameters, current[name])
    }
    assert not changed


@pytest.mark.parametrize("version", RECORDS)
def test_schemas(version):
    for module in RECORDS[version]["modules"]:
        importlib.import_module(module)
    changed = []
    for text in RECORDS[version]["schemas"]:
        released = torch._C.parse_schema(text)
        current = torch._C._jit_get_schemas_for_operator(released.name)
        # A call finds its overload by its arguments, so the overload's name may change.
        unnamed = [re.sub(r"\.\w+\(", "(", str(schema), count=1) for schema in current]
        default = interface.operator(released.name)._schema
        if not default.is_backward_compatible_with(released) and text not in unnamed:
            changed.append((text, str(default)))
    assert not changed


@pytest.mark.parametrize(("version", "program"), each("flags"))
def test_flags(version, program):
    assert not set(RECORDS[version]["flags"][program]) - set(interface.flags(program))
