"""Serves sureops under the import names of the packages that it replaces."""

# `sureops enable` imports this as Python starts, so whatever is not needed at once loads later.
from __future__ import annotations

import sys
import warnings

from sureops._errors import InputError
from sureops.compat import _table
from sureops.compat._finder import FINDER, LAST_RESORT
from sureops.compat._hooks import after_import, lazily

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

__all__ = ["STAND_INS", "acceleration_report", "install"]

STAND_INS = tuple(
    row.name
    for row in _table.TABLE
    if not row.enabled_by and row.name in row.imports and "." not in row.name
)
_PROBED_BY_PYG = {"torch_scatter", "torch_cluster", "torch_sparse", "torch_spline_conv", "pyg_lib"}


def install(
    *packages: str,
    cuda_as_cpu: bool = False,
    legacy: bool = False,
    keep: Iterable[str] = (),
    replace: Iterable[str] = (),
    accelerate: bool = False,
    report: bool = False,
) -> None:
    """Make ``import torch_scatter`` and the like give sureops, even if the old package is there.

    Call it before the model's imports. It imports none of the packages itself, and a second call
    does no harm. Its changes last until the process ends; docs/cli.md lists them.

    Parameters
    ----------
    *packages : str
        Serve only these stand-ins. By default, all.
    cuda_as_cpu : bool, default False
        Make code that was written for a GPU run on the CPU.
    legacy : bool, default False
        Restore what old code expects of Python, NumPy, PyTorch and other libraries.
    keep : list of str, default ()
        Never serve these names.
    replace : list of str, default ()
        Serve these names even if a working package or a module of your own has them.
    accelerate : bool, default False
        Send slow general code of PyG, torchvision, transformers and mmcv to our kernels, on the
        CPU. docs/accelerate.md lists what is replaced, and when.
    report : bool, default False
        As the process ends, print what `accelerate` replaced.

    Raises
    ------
    InputError
        If a name has no stand-in, or is both kept and replaced; or if `report` is set without
        `accelerate`.

    Examples
    --------
    >>> import sureops.compat
    >>> sureops.compat.install("torch_scatter")
    >>> import torch_scatter
    >>> torch_scatter.__version__
    '2.1.2'
    """
    if report and not accelerate:
        raise InputError("install: report lists what accelerate replaced; set accelerate=True too")
    kept, replaced = _rows(keep), _rows(replace)
    for row in kept:
        if row in replaced:
            raise InputError(f"install: {row.name} is both kept and replaced; choose one")
    rows = _rows(packages) or [
        row for row in _table.TABLE if not row.enabled_by or (legacy and row.enabled_by == "legacy")
    ]
    new = [row for row in rows + replaced if not FINDER.serves(row) and row not in kept]
    FINDER.serve(rows + replaced)
    FINDER.overrules |= {row.name: "keep" for row in kept}
    FINDER.overrules |= {row.name: "replace" for row in replaced}
    _warn_if_too_late(list(filter(FINDER.serves, dict.fromkeys(new))))

    if FINDER not in sys.meta_path:
        sys.meta_path.insert(0, FINDER)
        sys.meta_path.append(LAST_RESORT)
    after_import("torch", lazily("_loaders", "patch_jit_load"))
    after_import("torch.utils.cpp_extension", lazily("_loaders", "patch_cpp_extension"))
    after_import("pkg_resources", lazily("_metadata", "patch_pkg_resources"))
    if cuda_as_cpu:
        after_import("torch", lazily("_cuda_as_cpu", "patch"))
    if legacy:
        from sureops.compat._legacy import RESTORERS

        for name, restore in RESTORERS.items():
            after_import(name, restore)
    if accelerate:
        _start_accelerating(report)


def acceleration_report(*, reset: bool = False) -> dict[str, dict[str, int]]:
    """Count the calls that ``install(accelerate=True)`` has met in this process.

    Parameters
    ----------
    reset : bool, default False
        Start counting from 0 again afterwards.

    Returns
    -------
    counts : dict
        For each function or layer, how many calls were "replaced", and how many kept the library's
        own path for each reason. Compiled and scripted calls are not counted.

    Examples
    --------
    >>> import sureops.compat
    >>> counts = sureops.compat.acceleration_report()
    >>> counts.get("torchvision.ops.nms", {}).get("replaced", 0)
    0
    """
    from sureops.compat._accelerate.report import outcomes

    return outcomes(reset=reset)


def _start_accelerating(with_report: bool) -> None:
    import atexit

    from sureops.compat._accelerate import PATCHES, report

    for name, patch in PATCHES.items():
        after_import(name, patch)
    if with_report:
        atexit.unregister(report.show)
        atexit.register(report.show)


def _rows(names: Iterable[str]) -> list[_table.StandIn]:
    rows = []
    for name in [names] if isinstance(names, str) else names:
        row = _table.named(name) if isinstance(name, str) else None
        if row is None:
            choices = ", ".join(each.name for each in _table.TABLE)
            raise InputError(
                f"install: there is no stand-in for {name!r}; the choices are {choices}"
            )
        rows.append(row)
    return rows


def _warn_if_too_late(rows: list[_table.StandIn]) -> None:
    problems = []
    imported = [(row, name) for row in rows for name in row.imports if sys.modules.get(name)]
    for row, name in imported:
        from sureops.compat._choice import is_original, is_stand_in

        spec, is_forced = getattr(sys.modules[name], "__spec__", None), row.name in FINDER.overrules
        if not is_stand_in(sys.modules[name]) and (is_forced or (spec and is_original(row, spec))):
            problems.append(f"{name} is already imported, so sureops cannot replace it")
    if "torch_geometric" in sys.modules and any(row.name in _PROBED_BY_PYG for row in rows):
        problems.append(
            "torch_geometric is already imported, and looks for its extensions only once"
        )
    for problem in problems:
        warnings.warn(
            f"{problem}; call sureops.compat.install() first. In a notebook, restart the kernel "
            "and make that call in the first cell",
            RuntimeWarning,
            stacklevel=3,
        )
