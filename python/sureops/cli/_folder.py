"""`sureops doctor FOLDER`: reports a repository's extensions, and the command that runs it."""

import dataclasses
import importlib
import json
import re
import shlex
from pathlib import Path

from sureops.cli._findings import Finding, Repository, findings_in
from sureops.cli._run import MistakeError
from sureops.compat import _table

_NEEDS_A_GPU = re.compile(r"\.cuda\(|torch\.cuda\.(?!is_available|manual_seed)\w|['\"]cuda[:'\"]")
_OLD_HABITS = re.compile(
    r"\b(np|numpy)\.(int|float|object|complex|str)\b|torch\._six|\.data\[0\]|\.next\(\)"
    r"|collections(\.| import .*)(Iterable|Sequence|Mapping|Callable)|pkg_resources|distutils"
    r"|yaml\.load\([^,\n]*\)|\bverbose=|\bapex\b|_NewEmptyTensorOp|_new_empty_tensor|fill_value="
    r"|find_loader|self\.hparams =|_download_url_to_file|functional_tensor|model_urls"
)
_SCRIPT_WORDS = ("train", "main", "run", "demo", "test", "eval")  # The likeliest first.


def _has_gpu() -> bool:
    try:
        return bool(importlib.import_module("torch").cuda.is_available())
    except Exception:  # Plain `doctor` says what is wrong with PyTorch.
        return False


def _script(repository: Repository) -> Path | None:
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


def _command(repository: Repository, findings: list[Finding]) -> tuple[Path, str]:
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
    repository = Repository(root)
    if not repository.texts:
        raise MistakeError(f"{folder} has no Python files; type the folder of a cloned repository")
    findings = findings_in(repository)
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
