"""Checked, fast operators for vision and point-cloud models.

The functions here take NumPy arrays, and never import PyTorch. `sureops.torch` has them for
tensors, with gradients, and `sureops.compat` serves them under the old packages' names.
"""

# `sureops enable` imports this as Python starts, so it leaves out `typing`, which is slow to load.
from importlib import import_module as _import_module

from sureops import _C
from sureops._errors import AllocationError as AllocationError
from sureops._errors import InputError as InputError

__version__ = _C.VERSION


def isa() -> str | None:
    """Return the instruction set that the CPU kernels use.

    It is the best one that this build and processor share, unless the environment variable
    SUREOPS_ISA names another.

    Returns
    -------
    name : str or None
        Such as "avx2", or None if SUREOPS_ISA names one that cannot run.

    Examples
    --------
    >>> from sureops import available_isas, isa
    >>> isa() in available_isas()
    True
    """
    return _C.isa()


def available_isas() -> list[str]:
    """Return the instruction sets that the environment variable SUREOPS_ISA may name here.

    Returns
    -------
    names : list of str
        Those that this build has and this processor runs, slowest first.

    Examples
    --------
    >>> from sureops import available_isas
    >>> fastest = available_isas()[-1]
    >>> fastest in ("baseline", "avx2", "avx512", "neon")
    True
    """
    return list(_C.ISAS)


# NumPy loads on first use. `sureops run` imports this package before a script's first line, which
# may still want to set OMP_NUM_THREADS.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from sureops.numpy import *
else:

    def _load_operators() -> dict[str, object]:
        operators = vars(_import_module("sureops.numpy"))
        globals().update({name: value for name, value in operators.items() if name[0] != "_"})
        return globals()

    def __getattr__(name: str) -> object:
        if name in ("torch", "compat", "numpy"):
            return _import_module(f"sureops.{name}")
        if name == "__all__":
            names = set(_load_operators()) - {"torch", "compat", "numpy", "cli"}
            return sorted(public for public in names if public[0] != "_")
        if name[0:1] != "_" and name in _load_operators():
            return globals()[name]
        raise AttributeError(f"module 'sureops' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(_load_operators())


del TYPE_CHECKING
