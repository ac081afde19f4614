"""The Python in the README and docs runs, and their links lead somewhere."""

import re
import runpy

import pytest
import torch

from tests.cli.support import sureops, write
from tests.support import ROOT

pytestmark = pytest.mark.any_isa
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda p: p.name)
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": "example"}
    for block in code_of(page):
        exec(compile(block, str(page), "exec"), scope)
    assert len(scope) > 2


def test_the_table_of_packages_is_that_of_the_code():
    table = runpy.run_path(str(ROOT / "docs/packages_table.py"))
    assert table["PAGE"].read_text() == table["page"](), "run docs/packages_table.py"


@pytest.mark.cpu_only
@pytest.mark.skipif(torch.cuda.is_available(), reason="the page shows a machine without a GPU")
def test_the_tutorial_shows_what_its_commands_print(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text()
    write(tmp_path, {"model/train.py": re.search(r"```py\n(.*?)```", page, re.DOTALL)[1]})
    commands = re.findall(r"```console\n\$ sureops (.*?)\n(.*?)```", page, re.DOTALL)
    assert len(commands) == 2
    for command, printed in commands:
        assert sureops(*command.split(), cwd=tmp_path).stdout == printed


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
