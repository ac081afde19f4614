"""The public names of torch_scatter and torch_cluster. As a script, prints the stand-ins'."""

import importlib
import inspect
import json
import pkgutil

import torch

PACKAGES = ("torch_scatter", "torch_cluster")


def _modules(package):
    root = importlib.import_module(package)
    names = [found.name for found in pkgutil.walk_packages(root.__path__, f"{package}.")]
    return [root, *(importlib.import_module(name) for name in names if "._" not in name)]


def _is_borrowed(value):
    return inspect.ismodule(value) or value is torch.Tensor or type(value).__module__ == "typing"


def _describe(value):
    """Parameters with their defaults for a function, and the value of anything else."""
    if not callable(value):
        return repr(value)
    parameters = inspect.signature(value).parameters.values()
    return [[p.name, None if p.default is p.empty else [p.default]] for p in parameters]


def public_names():
    names = {}
    for package in PACKAGES:
        for module in _modules(package):
            for name, value in vars(module).items():
                if (name[0] != "_" or name == "__version__") and not _is_borrowed(value):
                    names[f"{module.__name__}.{name}"] = _describe(value)
    for schema in torch._C._jit_get_all_schemas():
        if schema.name.split("::")[0] in PACKAGES:
            names[schema.name] = [str(part.type) for part in (*schema.returns, *schema.arguments)]
    return names


if __name__ == "__main__":
    import sureops.compat

    sureops.compat.install(*PACKAGES)
    print(json.dumps(public_names()))
