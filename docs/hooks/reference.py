"""MkDocs hook: makes a page of the API reference for each family, and lists the operator pages."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files

DOCS = Path(__file__).resolve().parents[1]
PUBLIC_MODULES = ("sureops.torch", "sureops.numpy", "sureops.compat", "sureops")


def public_paths() -> dict[str, dict[str, str]]:
    """Return, for each page, the public path of each function and class by its name."""
    package = griffe.load(
        "sureops",
        search_paths=[DOCS.parent / "python"],
        allow_inspection=False,
        resolve_aliases=True,
    )
    pages: dict[str, dict[str, str]] = defaultdict(dict)
    for path in PUBLIC_MODULES:
        module = package.modules_collection[path]
        for name, member in module.members.items():
            if name.startswith("_") or (module.exports is not None and name not in module.exports):
                continue
            if member.is_function or member.is_class:
                _, folder, family, *_ = f"{member.canonical_path}.".split(".")
                pages[family if folder == "_ops" else "general"].setdefault(name, member.path)
    return pages


def exported_names() -> set[str]:
    """Return what the families list in `__all__`, and what the public modules define or offer."""
    names: set[str] = set()
    for file in (DOCS.parent / "python/sureops/_ops").rglob("*.py"):
        if "operators" not in (file.stem, file.parent.name):
            for listed in re.findall(r"^__all__ = (\[.*?\])", file.read_text(), re.M | re.S):
                names.update(ast.literal_eval(listed))
    for module in PUBLIC_MODULES:
        source = (DOCS.parent / "python" / module.replace(".", "/") / "__init__.py").read_text()
        names.update(re.findall(r"^(?:def|class) ([^\W_]\w*)", source, re.M))
        names.update(re.findall(r"import (\w+) as \1$", source, re.M))
    return names


def on_files(files: Files, config: MkDocsConfig) -> Files:
    sections = {
        key: value
        for entry in config.nav
        if isinstance(entry, dict)
        for key, value in entry.items()
    }
    sections["Operators"] += sorted(
        f"operators/{page.name}" for page in DOCS.glob("operators/*.md")
    )
    for page, paths in sorted(public_paths().items()):
        blocks = [f"# {page}"]
        if (DOCS / "operators" / f"{page}.md").exists():
            blocks.append(f"The [guide](../operators/{page}.md) has the rules that these share.")
        blocks += [f"::: {paths[name]}" for name in sorted(paths, key=str.lower)]
        files.append(File.generated(config, f"api/{page}.md", content="\n\n".join(blocks)))
        sections["API reference"].append(f"api/{page}.md")
    return files


def on_post_build(config: MkDocsConfig) -> None:
    """Fail unless each name that the package exports has an entry on the site.

    The names are found without griffe here, which passes over what it cannot resolve.
    """
    site = "".join(page.read_text() for page in Path(config.site_dir).glob("api/*.html"))
    entries = set(re.findall(r'<h2 id="sureops[\w.]*\.(\w+)"', site))
    if missing := sorted(exported_names() - entries):
        raise PluginError(f"The API reference lacks {', '.join(missing)}")
