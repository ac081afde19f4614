"""`sureops doctor FOLDER`: which of a repository's extensions are served, and what to type."""

import dataclasses
import importlib
import importlib.util
import json
import re
import shlex
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from pathlib import Path

from sureops.cli import _survey
from sureops.cli._run import MistakeError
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
_NEEDS_A_GPU = re.compile(r"\.cuda\(|torch\.cuda\.(?!is_available|manual_seed)\w|['\"]cuda[:'\"]")
_OLD_HABITS = re.compile(
    r"\b(np|numpy)\.(int|float|object|complex|str)\b|torch\._six|\.data\[0\]|\.next\(\)"
    r"|collections(\.| import .*)(Iterable|Sequence|Mapping|Callable)|pkg_resources|distutils"
    r"|yaml\.load\([^,\n]*\)|\bverbose=|\bapex\b|_NewEmptyTensorOp|_new_empty_tensor|fill_value="
    r"|find_loader|self\.hparams =|_download_url_to_file|functional_tensor|model_urls"
)
_SCRIPT_WORDS = ("train", "main", "run", "demo", "test", "eval")  # The likeliest first.


@dataclass
class Finding:
    """`status` is "served", "partly served" or "not served"."""

    name: str
    status: str
    stand_in: str | None
    is_optional: bool
    places: list[str]
    not_provided: list[str] = field(default_factory=list)


class _Repository:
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


def _findings(repository: _Repository) -> list[Finding]:
    groups: dict[tuple[str, _table.StandIn | None], list[Use]] = {}
    for use in sorted(repository.uses, key=lambda use: use.kind == "build"):
        key = repository.extension_of(use)
        if use.kind == "build" and key and key not in groups:
            key = next((each for each in groups if f".{each[0]}".endswith(f".{key[0]}")), key)
        if key:
            groups.setdefault(key, []).append(use)
    findings = [_finding(*key, uses, repository.root) for key, uses in groups.items()]
    return sorted(findings, key=lambda finding: finding.name.lower())


def _has_gpu() -> bool:
    try:
        return bool(importlib.import_module("torch").cuda.is_available())
    except Exception:  # Plain `doctor` says what is wrong with PyTorch.
        return False


def _script(repository: _Repository) -> Path | None:
    """Return the file that most likely trains the model."""
    ranked = []
    for file, text in repository.texts.items():
        path = file.relative_to(repository.root)
        words = [i for i, word in enumerate(_SCRIPT_WORDS) if word in file.stem.lower()]
        is_program = "__main__" in text or "parse_args" in text or file.name == "train.py"
        if is_program and file.name not in ("setup.py", "__init__.py"):
            word = min(words, default=len(_SCRIPT_WORDS))
            ranked.append((word > 1, len(path.parts), word, len(path.name), path))
    return min(ranked)[-1] if ranked else None


def _rows(findings: list[Finding]) -> list[_table.StandIn]:
    return list(filter(None, (_table.named(finding.stand_in or "") for finding in findings)))


def _command(repository: _Repository, findings: list[Finding]) -> tuple[Path, str]:
    """Return where to type the command, within the repository, and the command."""
    words = ["sureops", "run"]
    rows = _rows(findings)
    is_on_a_library = any(row.used_by for row in rows)  # Its code has both habits.
    if (is_on_a_library or repository.mentions(_NEEDS_A_GPU)) and not _has_gpu():
        words.append("--cuda-as-cpu")
    if is_on_a_library or repository.mentions(_OLD_HABITS) or any(row.enabled_by for row in rows):
        words.append("--legacy")
    for row in _table.TABLE:
        files = [repository.root / f"{name.replace('.', '/')}.py" for name in row.imports]
        if row.enabled_by == "replace" and all(map(Path.exists, files)):
            words += ["--replace", row.name]
    script = _script(repository) or Path("SCRIPT.py")
    imported = (use.name for use in repository.uses if use.file == repository.root / script)
    places = (
        place for name in imported for place in repository.modules.get(name.split(".")[0], ())
    )
    # Python puts the script's folder on the path, and not the root.
    if script.parent.parts and repository.root in places:
        return Path(), shlex.join(["PYTHONPATH=.", *words, str(script)])
    return script.parent, shlex.join([*words, script.name])


def _describe(folder: str, findings: list[Finding], start: str, command: str) -> list[str]:
    lines = [f"{folder} uses {'these' if findings else 'no'} compiled extensions"]
    lines[0] += ":" if findings else "."
    width = max((len(finding.name) for finding in findings), default=0)
    for finding in findings:
        more = f" and {len(finding.places) - 1} more" if finding.places[1:] else ""
        optional = ", optional" if finding.is_optional else ""
        where = f"({finding.places[0]}{more}{optional})"
        lines.append(f"  {finding.status:<13}  {finding.name:<{width}}  {where}")
        if finding.not_provided:
            lines.append(f"{'':17}not provided: {', '.join(finding.not_provided)}")
    if any(finding.status != "served" for finding in findings):
        lines += ["", "Code that calls what is not served still needs that extension built."]
    installs = [
        f"  pip install {shlex.quote(row.requires)}  # In place of {row.name}."
        for row in _rows(findings)
        if row.requires
    ]
    return [*lines, "", "To run it:", *installs, f"  cd {shlex.quote(start)}", f"  {command}"]


def main(folder: str, *, as_json: bool) -> int:
    root = Path(folder).resolve()
    if not root.is_dir():
        what = "a file" if root.exists() else "not there"
        raise MistakeError(f"{folder} is {what}; type the folder of a cloned repository")
    repository = _Repository(root)
    if not repository.texts:
        raise MistakeError(f"{folder} has no Python files; type the folder of a cloned repository")
    findings = _findings(repository)
    inner, command = _command(repository, findings)
    start = str(Path(folder, inner))
    is_ok = all(finding.stand_in or finding.is_optional for finding in findings)
    if as_json:
        extensions = list(map(dataclasses.asdict, findings))
        report = {"ok": is_ok, "extensions": extensions, "folder": start, "command": command}
        report["install"] = [row.requires for row in _rows(findings) if row.requires]
        print(json.dumps(report, indent=2))
    else:
        print("\n".join(_describe(folder, findings, start, command)))
    return 0 if is_ok else 1
