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
    options = os.environ.get("SUREOPS_RUN", "").split(",")
    if "stand_ins" in options and importlib.util.find_spec("sureops"):
        import sureops.compat

        sureops.compat.install(cuda_as_cpu="cuda_as_cpu" in options, legacy="legacy" in options)


try:
    _run_hidden_sitecustomize()
finally:
    _install()
