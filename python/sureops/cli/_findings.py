"""Which compiled extensions a repository uses, and how much of each is served."""

import importlib
import importlib.util
import re
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from pathlib import Path

from sureops.cli import _survey
from sureops.cli._survey import Use
from sureops.compat import _choice, _table
from sureops.compat._missing import not_provided

# Packages from elsewhere that are compiled against PyTorch. An import alone does not show that.
_COMPILED_PACKAGES = """
    MinkowskiEngine apex causal_conv1d cumm detectron2 diff_gaussian_rasterization flash_attn frnn
    gsplat inplace_abn kaolin knn_cuda mamba_ssm natten neural_renderer nvdiffrast
    pointgroup_ops pointnet2_ops pointops2 pytorch3d selective_scan_cuda simple_knn sparseconvnet
    spatial_correlation_sampler spconv tinycudann torch_points_kernels torch_sparse
    torch_spline_conv torchsparse
""".split()  # noqa: SIM905


@dataclass
class Finding:
    """`status` is "served", "partly served" or "not served"."""

    name: str
    status: str
    stand_in: str | None
    is_optional: bool
    places: list[str]
    not_provided: list[str] = field(default_factory=list)


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.texts = {file: _survey.read(file) for file in _survey.python_files(root)}
        self.uses = [u for f, text in self.texts.items() for u in _survey.uses_in(f, root, text)]
        self.built = {use.name for use in self.uses if use.kind == "build"}
        self.modules: dict[str, list[Path]] = {}  # The folders in which each name imports.
        for file in self.texts:
            module = file.parent if file.name == "__init__.py" else file.with_suffix("")
            self.modules.setdefault(module.name, []).append(module.parent)

    def mentions(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.search, self.texts.values()))

    def has_own(self, name: str, row: _table.StandIn | None, use: Use) -> bool:
        """Return whether this import finds the repository's own Python, which it would keep."""
        *parents, child = name.split(".")
        for folder in self.modules.get(child, ()):
            in_reach = folder.name == parents[-1] if parents else use.file.is_relative_to(folder)
            spec = PathFinder.find_spec(child, [str(folder)]) if in_reach else None
            if spec is None or (spec.origin == str(use.file) and use.name == name):
                continue
            # Inside a package, a bare name finds a sibling only if the file is run as a script.
            is_doubtful = not parents and (folder / "__init__.py").exists()
            text = self.texts.get(Path(spec.origin or ""), "")
            if not is_doubtful or (use.attributes and all(a in text for a in use.attributes)):
                return not (row and _choice.is_original(row, spec))
        return False

    def has_landmark(self, row: _table.StandIn, name: str) -> bool:
        parent = name.split(".")[-2:-1]
        folders = {f for file in self.texts for f in file.parents if [f.name] == parent}
        return not parent or _choice.has_landmark(row, list(folders))

    def extension_of(self, use: Use) -> tuple[str, _table.StandIn | None] | None:
        """Return the extension that a use names, with its stand-in; or None for plain Python."""
        if use.kind == "load":
            return use.name, _table.for_load(use.name, use.sources)
        parts = use.name.split(".")
        for name in (".".join(parts[:length]) for length in range(1, len(parts) + 1)):
            for row in _table.for_import(name):
                is_plain_python = row.enabled_by and name not in _COMPILED_PACKAGES
                if is_plain_python or not self.has_landmark(row, name):
                    continue
                if not self.has_own(name, row, use):
                    return name, row
            for row in _table.TABLE:
                if name in row.used_by and not self.has_own(name, None, use):
                    return row.imports[0], row
            # setup.py may name it from another folder than the import does.
            same = (b for b in sorted(self.built) if f".{name}".endswith(f".{b}"))
            built = name if name in self.built else next(same, None)
            if (built or name in _COMPILED_PACKAGES) and not self.has_own(name, None, use):
                return built or name, None
        return None


def _lacking(row: _table.StandIn, wanted: set[str]) -> list[str]:
    """Return the names that the stand-in does not compute, if PyTorch is there to load it."""
    try:
        module = importlib.import_module(f"sureops.compat.stand_ins.{row.module}")
    except ImportError:
        return []

    def is_there(name: str) -> bool:
        if hasattr(module, name):
            return not isinstance(getattr(module, name), not_provided)
        is_package = hasattr(module, "__path__")
        return is_package and bool(importlib.util.find_spec(f"{module.__name__}.{name}"))

    return sorted(name for name in wanted if not is_there(name))


def _finding(name: str, row: _table.StandIn | None, uses: list[Use], root: Path) -> Finding:
    places = list(dict.fromkeys(f"{use.file.relative_to(root)}:{use.line}" for use in uses))
    wanted = {attribute for use in uses if use.name == name for attribute in use.attributes}
    lacking = _lacking(row, wanted) if row and wanted else []
    if row and len(lacking) == len(wanted) > 0 and not row.distinctive:
        row = None  # Another extension has the same name.
    if row and row.used_by:
        wrappers = {
            attribute
            for use in uses
            if use.name.startswith(f"{row.name}.")
            for attribute in use.attributes
        }
        lacking += _choice.lacking_wrappers(row, wrappers - wanted)
    status = "not served" if row is None else "partly served" if lacking else "served"
    is_optional = all(use.is_guarded for use in uses if use.kind != "build")
    return Finding(
        name, status, row.name if row else None, is_optional, places, lacking if row else []
    )


def findings_in(repository: Repository) -> list[Finding]:
    groups: dict[tuple[str, _table.StandIn | None], list[Use]] = {}
    for use in sorted(repository.uses, key=lambda use: use.kind == "build"):
        key = repository.extension_of(use)
        if use.kind == "build" and key and key not in groups:
            key = next((each for each in groups if f".{each[0]}".endswith(f".{key[0]}")), key)
        if key:
            groups.setdefault(key, []).append(use)
    findings = [_finding(*key, uses, repository.root) for key, uses in groups.items()]
    return sorted(findings, key=lambda finding: finding.name.lower())
