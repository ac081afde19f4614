"""Describes the Python interface and the command lines of the sureops that is imported."""

import argparse
import importlib
import importlib.util
import inspect
import pkgutil
import runpy
from unittest import mock

import torch

import sureops.compat

NAMESPACES = ("sureops", "torch_scatter", "torch_cluster", "pyg")
EXAMPLES = (
    *("point_transformer", "pointnet2", "skeleton_actions", "ssd", "video_super_resolution"),
    *("serve.client", "serve.load_test", "serve.server"),
)


def stand_in_modules():
    """Yield the name of each stand-in, and of its public submodules."""
    for name in sureops.compat.STAND_INS:
        yield name
        folders = getattr(importlib.import_module(name), "__path__", [])
        for found in pkgutil.walk_packages(folders, f"{name}."):
            if "._" not in found.name:
                yield found.name


def public_members(module_name):
    """Return what a module offers by name, without submodules and what it merely imports."""
    module = importlib.import_module(module_name)
    members = {}
    for name in getattr(module, "__all__", None) or dir(module):
        value = getattr(module, name)
        if name.startswith("_") or inspect.ismodule(value):
            continue
        package = getattr(value, "__module__", "sureops").partition(".")[0]
        if package in ("sureops", *sureops.compat.STAND_INS):
            members[name] = value
    return members


def parameters(function):
    """Return entries such as "dim=-1", "*args", or "*, mode='sign'" for a keyword-only one."""
    forms = {
        "POSITIONAL_ONLY": "/, {}",
        "POSITIONAL_OR_KEYWORD": "{}",
        "VAR_POSITIONAL": "*{}",
        "KEYWORD_ONLY": "*, {}",
        "VAR_KEYWORD": "**{}",
    }
    return [
        forms[p.kind.name].format(p.name) + ("" if p.default is p.empty else f"={p.default!r}")
        for p in inspect.signature(function).parameters.values()
    ]


def signatures(module_name):
    """Return the parameters of each function, class and method, and None for a constant."""
    found = {}
    for name, value in public_members(module_name).items():
        if not inspect.isclass(value):
            found[name] = parameters(value) if callable(value) else None
            continue
        found[name] = None if issubclass(value, Exception) else parameters(value)
        for method, function in inspect.getmembers(value, inspect.isfunction):
            if not method.startswith("_") and function.__module__.startswith("sureops"):
                found[f"{name}.{method}"] = parameters(function)
    return found


def operator(name):
    namespace, _, short = name.partition("::")
    return getattr(getattr(torch.ops, namespace), short).default


def schemas():
    """Return the schemas of our operators, and of those that the imported stand-ins register."""
    names = torch._C._dispatch_get_all_op_names()
    return [str(operator(n)._schema) for n in sorted(names) if n.split("::")[0] in NAMESPACES]


class _Parsing(BaseException):
    """Stops a program when it starts to read its arguments, and carries its parser."""


def _flags(parser, command, with_defaults):
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for name, subparser in action.choices.items():
                yield from _flags(subparser, f"{command} {name}", with_defaults)
            continue
        default = f" default={action.default!r}" if with_defaults else ""
        for flag in action.option_strings or [action.dest]:
            yield f"{command} {flag} nargs={action.nargs}{default}"
            yield from (f"{command} {flag} {choice}" for choice in action.choices or ())


def flags(program):
    """Return a line for each argument of `python -m program`. An example may change defaults."""

    module = "sureops.__main__" if program == "sureops" else program

    def stop(parser, *args, **kwargs):
        raise _Parsing(parser)

    with (
        mock.patch.object(argparse.ArgumentParser, "parse_known_args", stop),
        mock.patch("sys.argv", [program, "--help"]),
    ):
        try:
            runpy.run_path(importlib.util.find_spec(module).origin, run_name="__main__")
        except _Parsing as parsing:
            return list(_flags(parsing.args[0], program, program == "sureops"))
    raise AssertionError(f"{program} reads no arguments")
