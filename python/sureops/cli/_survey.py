"""Reads a repository's Python files, without running them, for the ways they reach native code."""

import ast
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

_SKIPPED_FOLDERS = {"site-packages", "dist-packages", "node_modules", "__pycache__", "build"}
_LARGEST_FILE = 2**21  # Anything longer is generated data.
_NATIVE_SOURCE = re.compile(r"\.(c|cc|cpp|cxx|cu|pyx)$")
# CUDAExtension, CppExtension, Cython's Extension, and a project's helper such as make_cuda_ext.
_BUILDER = re.compile(r"(?i)(^|[a-z_])extension$|^make_\w*ext$")
_IMPORT_LINE = re.compile(r"^[ \t]*((?:from +[\w.]+ +)?import +[\w., ]*\w)", re.MULTILINE)


@dataclass
class Use:
    """`kind` is "import", "load" for a compilation on import, or "build" for one in setup.py."""

    kind: str
    name: str
    file: Path
    line: int
    is_guarded: bool = False  # Inside a `try` whose handlers carry on.
    sources: list[str] = field(default_factory=list)
    attributes: set[str] = field(default_factory=set)  # What the file takes from it.


def python_files(root: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(root):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
        kept = [name for name in folders if name[0] != "." and name not in _SKIPPED_FOLDERS]
        folders[:] = [] if is_environment and Path(parent) != root else sorted(kept)
        yield from (Path(parent, name) for name in sorted(files) if name.endswith(".py"))


def read(file: Path) -> str:
    """Return a file's text, or none if it is a pipe, a broken link, unreadable or huge."""
    try:
        if not file.is_file() or file.stat().st_size > _LARGEST_FILE:
            return ""
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def _parse(text: str) -> ast.Module:
    """A file for Python 2, or a broken one, still gives its imports."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            tree = ast.Module([], [])
        for found in _IMPORT_LINE.finditer(text):
            try:
                statement = ast.parse(found[1]).body[0]
            except SyntaxError:
                continue
            tree.body.append(ast.increment_lineno(statement, text.count("\n", 0, found.start())))
    return tree


def _package_of(file: Path, root: Path) -> list[str]:
    """Folders without __init__.py import too, so start at the outermost one that has it."""
    parts = file.relative_to(root).parent.parts
    marked = (
        i for i in range(len(parts)) if root.joinpath(*parts[: i + 1], "__init__.py").exists()
    )
    return list(parts[next(marked, 0) :])


def _strings(node: ast.AST) -> list[str]:
    constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _carries_on(statement: ast.Try) -> bool:
    inside = (node for handler in statement.handlers for node in ast.walk(handler))
    return bool(statement.handlers) and not any(isinstance(node, ast.Raise) for node in inside)


class _File:
    def __init__(self, path: Path, root: Path, text: str) -> None:
        self.path, self.package, self.tree = path, _package_of(path, root), _parse(text)
        self.nodes = list(ast.walk(self.tree))
        self.compiles = "cpp_extension" in text
        self.builds = bool(re.search(r"ext_modules|utils\.ffi", text))
        self.guarded: set[ast.AST] = set()
        self.members: dict[str, set[str]] = {}  # "a.b" -> {"c"}, for each a.b.c
        self.values: dict[str, ast.AST] = {}
        for node in self.nodes:
            if isinstance(node, ast.Try) and _carries_on(node):
                self.guarded.update(each for part in node.body for each in ast.walk(part))
            elif isinstance(node, ast.Attribute) and not node.attr.startswith("__"):
                self.members.setdefault(_dotted(node.value), set()).add(node.attr)
            elif isinstance(node, ast.Assign):
                self.values.update({_dotted(target): node.value for target in node.targets})

    def use(self, kind: str, name: str, node: ast.stmt | ast.expr, bound_to: str = "") -> Use:
        attributes = set(self.members.get(bound_to, ())) if bound_to else set()
        return Use(kind, name, self.path, node.lineno, node in self.guarded, attributes=attributes)

    def imports(self, node: ast.Import | ast.ImportFrom) -> Iterator[Use]:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield self.use("import", alias.name, node, alias.asname or alias.name)
            return
        start = self.package[: len(self.package) + 1 - node.level] if node.level else []
        parent = ".".join([*start, *filter(None, [node.module])])
        if parent:
            whole = self.use("import", parent, node)
            whole.attributes = {alias.name for alias in node.names} - {"*"}
            yield whole
        for alias in node.names:  # Any of these may be a module.
            name = ".".join(filter(None, [parent, alias.name]))
            yield self.use("import", name, node, alias.asname or alias.name)

    def text_of(self, node: ast.AST | None) -> str:
        node = self.values.get(node.id) if isinstance(node, ast.Name) else node
        return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""

    def sources_of(self, call: ast.Call) -> list[str]:
        """They are often computed, so fall back on the file's strings and then on its folder."""
        for node in (call, self.tree):
            if named := [s for s in _strings(node) if _NATIVE_SOURCE.search(s) and "*" not in s]:
                return named
        nearby = (path for depth in ("*", "*/*", "*/*/*") for path in self.path.parent.glob(depth))
        return [path.name for path in nearby if _NATIVE_SOURCE.search(path.name)]

    def call(self, node: ast.Call) -> Iterator[Use]:
        function = _dotted(node.func)
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        name = self.text_of(keywords.get("name") or next(iter(node.args), None))
        if not re.fullmatch(r"[\w.]+", name):
            return
        if self.compiles and re.search(r"(^|cpp_extension\.)load(_inline)?$", function):
            target = next((key for key, value in self.values.items() if value is node), "")
            use = self.use("load", name, node, target)
            use.sources = self.sources_of(node)
            yield use
        elif self.builds and _BUILDER.search(function.rpartition(".")[2]):
            parts = [self.text_of(keywords.get("module")), name]
            yield self.use("build", ".".join(filter(None, parts)), node)
        elif function.endswith(("import_module", "__import__")) and name[0] != ".":
            yield self.use("import", name, node)
        elif function.endswith("get_plugin"):  # NVIDIA's wrapper around `load`.
            use = self.use("load", name, node)
            use.sources = self.sources_of(node)
            yield use


def uses_in(path: Path, root: Path, text: str) -> Iterator[Use]:
    file = _File(path, root, text)
    for node in file.nodes:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from file.imports(node)
        elif isinstance(node, ast.Call):
            yield from file.call(node)
