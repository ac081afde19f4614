"""`sureops run`: becomes Python, in an environment that makes every child install the stand-ins."""

import os
import sys
from pathlib import Path
from typing import NoReturn

# Keywords of compat.install().
OPTIONS = {
    "cuda_as_cpu": "whatever asks for a CUDA device gets the CPU",
    "legacy": "old NumPy, PyTorch, PyYAML and yapf calls work again",
}
VARIABLE = "SUREOPS_RUN"  # startup/sitecustomize.py reads it.
_STARTUP = str(Path(__file__).absolute().with_name("startup"))


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _interpreter_flags() -> list[str]:
    """Those of `python -u -m sureops`, unless they would keep sitecustomize from running."""
    flags = sys.orig_argv[1 : -len(sys.argv)]
    is_deaf = sys.flags.ignore_environment or sys.flags.no_site
    return flags[:-1] if flags[-1:] == ["-m"] and not is_deaf else []


def launch(program: list[str], options: list[str]) -> NoReturn:
    for option in options:
        print(f"sureops: {flag(option)} is on: {OPTIONS[option]}", file=sys.stderr, flush=True)
    path = os.pathsep.join(filter(None, [_STARTUP, os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": path, VARIABLE: ",".join(["stand_ins", *options])}
    os.execve(sys.executable, [sys.executable, *_interpreter_flags(), *program], environment)
