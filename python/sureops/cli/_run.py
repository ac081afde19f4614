"""`sureops run`: becomes the program, in an environment where each Python gets the stand-ins."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any, NoReturn

from sureops.cli._options import SWITCHES, flag

VARIABLE = "SUREOPS_RUN"  # startup/sitecustomize.py reads it.
_STARTUP = str(Path(__file__).absolute().with_name("startup"))


class MistakeError(Exception):
    """What is wrong with a command, and what to type, in one line."""


def _python() -> list[str]:
    """Keep the flags of `python -u -m sureops`, unless they keep sitecustomize from running."""
    flags = sys.orig_argv[1 : -len(sys.argv)]
    is_deaf = sys.flags.ignore_environment or sys.flags.no_site
    return [sys.executable, *(flags[:-1] if flags[-1:] == ["-m"] and not is_deaf else [])]


def _search_path() -> str:
    """A command's `python` and `torchrun` must be this environment's, even if it is not active."""
    ours, path = os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)
    found = shutil.which(os.path.basename(sys.executable), path=path)
    return path if found and os.path.dirname(found) == ours else os.pathsep.join([ours, path])


def _interpreter_of(script: Path) -> list[str] | None:
    """Return the command that runs a file: [] for a binary, and None for Python."""
    if script.suffix in (".py", ".pyc", ".pyz") or not script.is_file():
        return None
    try:
        with script.open("rb") as file:
            first = file.readline(256)
    except OSError:
        return None
    if first.startswith(b"#!"):
        return None if b"python" in first else os.fsdecode(first[2:]).split()
    if script.suffix in (".sh", ".bash"):
        return ["bash"]
    return [] if b"\0" in first and os.access(script, os.X_OK) else None


def _check_python_flags(command: list[str]) -> None:
    for word in command[1:]:
        if not word.startswith("-") or word[:2] in ("-c", "-m"):
            return
        if found := re.fullmatch(r"-[bBdiOqsuvx]*([EIS])[bBdEiIOqsSuvx]*", word):
            raise MistakeError(f"python -{found[1]} cannot load the stand-ins; leave that flag out")


def _command(program: list[str], path: str) -> list[str]:
    """Return what to execute for the words after the options."""
    words = program[program[:1] == ["--"] :]
    if words in ([], ["-m"]):
        raise MistakeError("expected a script, a command, or -m and a module: sureops run train.py")
    first = words[0]
    if program[0].startswith("-m"):
        return [*_python(), *program]
    script = Path(first)
    if os.path.exists(first) and (not script.is_dir() or (script / "__main__.py").exists()):
        interpreter = _interpreter_of(script)
        if interpreter is None:
            return [*_python(), *program]
        return [*interpreter, first if interpreter else str(script.absolute()), *words[1:]]
    if shutil.which(first, path=path):
        if re.fullmatch(r"python[\d.]*", script.name):
            _check_python_flags(words)
        return words
    if re.match(r"\w+=", first):
        raise MistakeError(f"put {first} first: {first} sureops run {shlex.join(words[1:])}")
    if " " in first.strip():
        raise MistakeError(f"there is no script {first!r}; type the command without quotes")
    if script.is_dir():
        raise MistakeError(f"{first} is a folder; type sureops doctor {first} to find its command")
    if script.suffix or os.sep in first:
        raise MistakeError(f"there is no script {first!r} in {os.getcwd()}; type its path")
    raise MistakeError(f"there is no script or command {first!r}; for a module, type -m {first}")


def launch(program: list[str], options: dict[str, Any]) -> NoReturn:
    path = _search_path()
    command = _command(program, path)
    for option in filter(options.get, SWITCHES):
        print(f"sureops: {flag(option)} is on: {SWITCHES[option]}", file=sys.stderr, flush=True)
    words = [
        name if value is True else f"{name}={' '.join(value)}" for name, value in options.items()
    ]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, [_STARTUP, os.environ.get("PYTHONPATH")])),
        VARIABLE: ",".join(["stand_ins", *words]),
        **({} if command[0] == sys.executable else {"PATH": path}),
    }
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        raise MistakeError(f"cannot start {command[0]}: {error.strerror}") from None
