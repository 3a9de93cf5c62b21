"""A student can look up every name that a chapter's visible cells use."""

import ast
import re
from pathlib import Path

import jupytext
import pytest

import xdrift as xd
from xdrift import studies

ROOT = Path(__file__).parents[1]
API = (ROOT / "book/reference/api.md").read_text(encoding="utf-8")
DOCUMENTED = {
    "xd": {*re.findall(r"autofunction:: xdrift\.(\w+)$", API, re.MULTILINE), "InputError"},
    "studies": set(re.findall(r"autofunction:: xdrift\.studies\.(\w+)$", API, re.MULTILINE)),
}
HIDDEN = {"remove-input", "remove-cell", "hide-input", "imports", "parameters", "check"}


def undocumented(cells):
    """What the visible cells take from xdrift without a page in the manual. A cell is its tags and source."""
    internal = {"page", "experiment", "experiments"}
    wrong = set()
    for tags, source in cells:
        nodes = list(ast.walk(ast.parse(source)))
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("xdrift"):
                internal |= {each.asname or each.name for each in node.names} - set(DOCUMENTED)
        if not HIDDEN.isdisjoint(tags):
            continue
        stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        for node in nodes:
            if isinstance(node, ast.Name) and node.id in internal - stored:
                wrong.add(node.id)
            module = getattr(node.value, "id", None) if isinstance(node, ast.Attribute) else None
            if module in DOCUMENTED and node.attr not in DOCUMENTED[module]:
                wrong.add(f"{module}.{node.attr}")
    return wrong


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("[0-9]*.py")), ids=lambda path: path.stem)
def test_visible_cells_use_only_the_names_on_the_api_page(path):
    code = [cell for cell in jupytext.read(path).cells if cell.cell_type == "code"]
    assert not undocumented([(cell.metadata.get("tags", []), cell.source) for cell in code])


def test_the_check_sees_an_internal_name():
    cells = [
        (["imports"], "from xdrift import studies\nfrom xdrift.studies.tables import pick"),
        (["remove-input"], "page.say(pick(table))"),
        ([], "pick(xd.split(xd.models.wrap(studies.grid)))"),
    ]
    assert undocumented(cells) == {"pick", "xd.models", "studies.grid"}


def test_the_api_page_lists_every_public_name_and_study():
    assert DOCUMENTED["xd"] == set(xd.__all__) and DOCUMENTED["studies"] == set(studies.__all__)
    assert all(callable(getattr(studies, name)) for name in studies.__all__)
