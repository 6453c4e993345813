"""The manual's examples run, its links lead somewhere, and its generated pages are up to date."""

import ast
import inspect
import re
import runpy
import sys
from pathlib import Path
from types import ModuleType

import pytest

from deepcli.testing import Reply

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
async def test_the_examples_run(project, monkeypatch, page):
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    with project.serving(lambda _: Reply("done")):
        for example in examples(page):
            code = compile(example, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.isawaitable(pending := eval(code, vars(module))):
                await pending


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], anchor


@pytest.mark.parametrize("name", ["scripts/commands_reference.py", "scripts/library_reference.py"])
def test_generated_pages_are_up_to_date(name):
    script = runpy.run_path(str(ROOT / name))
    assert script["PAGE"].read_text() == script["page"](), f"run {name}"
