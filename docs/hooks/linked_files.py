"""MkDocs hook: puts the README, and every file outside docs/ that a page links to, on the site.

So one relative link works both in a checkout and on the site.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[2]
# Code comes first, so that what only looks like a link there is passed over.
CODE_OR_LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?!https?:)([^)#]+)", re.DOTALL)


def site_path(path: Path) -> str:
    if path == ROOT / "README.md":
        return "index.md"
    if path.is_relative_to(ROOT / "docs"):
        return path.relative_to(ROOT / "docs").as_posix()
    return f"source/{path.relative_to(ROOT).as_posix().removesuffix('.md')}.md".replace("/.", "/_")


def as_markdown(path: Path) -> str:
    if path.suffix == ".md":
        return path.read_text()
    title = f"# {path.relative_to(ROOT)}\n\n"
    if path.is_dir():
        return title + "".join(f"- `{child.name}`\n" for child in sorted(path.iterdir()))
    return f"{title}````{path.suffix[1:]}\n{path.read_text()}````\n"


def relink(path: Path, targets: list[Path]) -> str:
    """Return the page for `path` with the site's links, and add where they lead to `targets`."""

    def replace(match: re.Match[str]) -> str:
        if match[1] is None or not (target := (path.parent / match[1]).resolve()).exists():
            return match[0]  # MkDocs reports a broken link.
        targets.append(target)
        return "](" + posixpath.relpath(site_path(target), posixpath.dirname(site_path(path)))

    return (
        CODE_OR_LINK.sub(replace, as_markdown(path)) if path.suffix == ".md" else as_markdown(path)
    )


def on_files(files: Files, config: MkDocsConfig) -> Files:
    targets = [ROOT / "README.md", ROOT / "CONTRIBUTING.md"]
    for page in files.documentation_pages():
        if page.abs_src_path:
            page.content_string = relink(Path(page.abs_src_path).resolve(), targets)
    while targets:
        path = targets.pop()
        if site_path(path) not in files.src_uris:
            files.append(File.generated(config, site_path(path), content=relink(path, targets)))
    return files
