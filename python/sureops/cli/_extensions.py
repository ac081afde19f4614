"""Finds the old extensions that are installed, and explains those that do not work."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sureops.cli._run import VARIABLE
from sureops.compat import STAND_INS, _choice, _table

_PROBE = Path(__file__).with_name("_probe.py")
_STARTUP_SECONDS = 120  # For Python and PyTorch, before the probe's own clock starts.

# What stderr says, the cause, and what would mend the extension itself. The first match counts.
_CAUSES = [
    (
        r"no kernel image|invalid device function|unsupported toolchain",
        "it has no code for this GPU",
        "rebuild it with this GPU's architecture in TORCH_CUDA_ARCH_LIST",
    ),
    (
        r"lib(cu|nv|c10_cuda|torch_cuda)\S*: cannot open shared object",
        "a CUDA library that it needs is missing",
        "install the CUDA build of PyTorch that it was compiled with",
    ),
    (
        r"different CUDA versions|Not compiled with CUDA",
        "it was built for another CUDA version than PyTorch, or for none",
        "rebuild it with the CUDA version of this PyTorch",
    ),
    (r"No module named '?torch'?$", "it needs PyTorch, which does not import", "install PyTorch"),
    (
        r"undefined symbol: _?Py|Python version mismatch",
        "it was built for another Python",
        "rebuild it with this Python",
    ),
    (
        r"undefined symbol|[Ss]ymbol not found|lib(torch|c10|caffe2)\S*: cannot open shared object",
        "it was built for another PyTorch",
        "rebuild it against this PyTorch",
    ),
    (
        r"GLIBC(XX)?_[\d.]+' not found|CXXABI_[\d.]+' not found",
        "it was built for a newer C or C++ runtime",
        "rebuild it on this machine",
    ),
]
_REBUILD = "rebuild it against this PyTorch"


@dataclass
class Extension:
    """`status` is "works", "fails", "crashes" or "hangs". The rest is empty if it works."""

    name: str
    location: str
    status: str
    detail: str = ""
    cause: str = ""
    fix: str = ""


def _installed() -> dict[str, str]:
    found = {}
    for row in filter(None, map(_table.named, STAND_INS)):
        spec = _choice.find_hidden(row.name)
        # A module of the user's own is not ours to run.
        if spec and spec.origin and (row.distinctive or _choice.is_original(row, spec)):
            found[row.name] = spec.origin
    return found


def _run_probe(name: str, timeout: float) -> tuple[int | None, str]:
    """Return the probe's exit status, or None if it had to be killed, and its stderr."""
    command = [sys.executable, str(_PROBE), name, str(timeout), *map(str, sys.path)]
    environment = {key: value for key, value in os.environ.items() if key != VARIABLE}
    # A file, since a process that the extension started could keep a pipe open.
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            start_new_session=True,
        )
        try:
            status = child.wait(timeout + _STARTUP_SECONDS)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with contextlib.suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - 65536))
        return status, log.read().decode(errors="replace")


def _diagnose(status: int | None, log: str, timeout: float) -> tuple[str, str, str, str]:
    """Return the status, detail, cause and remedy of a probe that failed."""
    if status is None or re.search(r"^Timeout \(", log, re.MULTILINE):
        remedy = "if it compiles on import, delete stale locks in ~/.cache/torch_extensions"
        return "hangs", f"no answer in {timeout:g} s", "it never finishes loading", remedy
    verdict = "crashes" if status < 0 else "fails"
    lines = [line for line in log.splitlines() if line.strip() and not line[0].isspace()]
    for pattern, cause, remedy in _CAUSES:
        for line in reversed(lines):
            if re.search(pattern, line):
                return verdict, line, cause, remedy
    if status < 0:
        detail = f"killed by signal {-status} ({signal.strsignal(-status)})"
        return verdict, detail, "it was probably built for another PyTorch", _REBUILD
    return verdict, lines[-1] if lines else f"exit status {status}", "unknown", _REBUILD


def probe_extensions(timeout: float) -> list[Extension]:
    extensions = []
    for name, location in _installed().items():
        status, log = _run_probe(name, timeout)
        if status == 0:
            extensions.append(Extension(name, location, "works"))
            continue
        verdict, detail, cause, remedy = _diagnose(status, log, timeout)
        # A package that has more than we serve is otherwise imported, to see whether it works.
        option = f" --replace {name}" if getattr(_table.named(name), "partial", False) else ""
        fix = f"start your program with `sureops run{option}`, which replaces it; or {remedy}"
        extensions.append(Extension(name, location, verdict, detail, cause, fix))
    return extensions
