"""Python imports this at startup in every process under `sureops run`.

Its folder is on PYTHONPATH, so it must hold nothing else. The process may belong to another
environment, which has no sureops, and is then left alone.
"""

import importlib
import importlib.util
import os
import sys


def _run_hidden_sitecustomize() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    this = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, this)


def _install() -> None:
    words = os.environ.get("SUREOPS_RUN", "").split(",")
    if "stand_ins" in words and importlib.util.find_spec("sureops"):
        import sureops.compat

        options: dict[str, object] = {}
        for word in words[1:]:
            option, _, names = word.partition("=")
            options[option] = names.split() if names else True
        sureops.compat.install(**options)  # type: ignore[arg-type]


try:
    _run_hidden_sitecustomize()
finally:
    _install()
