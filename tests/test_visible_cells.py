"""What a student sees of a chapter: its lesson first, and only names that can be looked up."""

import ast
import itertools
import re
from pathlib import Path

import jupytext
import pytest

import xdrift as xd
from xdrift import studies
from xdrift.publish import exercises, pairs, sources
from xdrift.publish.sphinx import hiding_tag

ROOT = Path(__file__).parents[1]
API = (ROOT / "book/reference/api.md").read_text(encoding="utf-8")
DOCUMENTED = {
    "xd": {*re.findall(r"autofunction:: xdrift\.(\w+)$", API, re.MULTILINE), "InputError"},
    "studies": set(re.findall(r"autofunction:: xdrift\.studies\.(\w+)$", API, re.MULTILINE)),
}
CHAPTERS = sorted((ROOT / "notebooks").glob("[0-9]*.py"))
each_chapter = pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)


def undocumented(cells):
    """What visible cells take from xdrift that the manual lacks. A cell is whether it is seen, and its source."""
    internal = {"page", "setup"}
    wrong = set()
    for is_seen, source in cells:
        nodes = list(ast.walk(ast.parse(source)))
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("xdrift"):
                internal |= {each.asname or each.name for each in node.names} - set(DOCUMENTED)
        if not is_seen:
            continue
        stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        for node in nodes:
            if isinstance(node, ast.Name) and node.id in internal - stored:
                wrong.add(node.id)
            module = getattr(node.value, "id", None) if isinstance(node, ast.Attribute) else None
            if module in DOCUMENTED and node.attr not in DOCUMENTED[module]:
                wrong.add(f"{module}.{node.attr}")
    return wrong


def code_of(path):
    return [cell for cell in jupytext.read(path).cells if cell.cell_type == "code"]


@each_chapter
def test_visible_cells_use_only_the_names_on_the_api_page(path):
    cells = [
        (not pairs.is_folded(c) or exercises.SOLUTION in sources.tags(c), c.source) for c in code_of(path)
    ]
    assert not undocumented(cells)


@each_chapter
def test_a_chapter_opens_on_its_lesson(path):
    title, *rest = jupytext.read(path).cells
    opening = list(itertools.takewhile(lambda cell: cell.cell_type == "code", rest))
    assert title.source.startswith("# ") and len(opening) <= 3 and all(map(pairs.is_folded, opening))
    assert sources.PARAMETERS in sources.tags(opening[0]) and sources.is_set_up(opening[1])


@each_chapter
def test_what_the_book_hides_is_folded_under_a_line_that_says_what_it_is(path):
    for cell in code_of(path):
        assert pairs.is_folded(cell) == bool(hiding_tag(cell)), cell.source
        assert not pairs.is_folded(cell) or cell.source.startswith("# "), cell.source
        assert not pairs.is_folded(cell) or not re.search(r"studies\.\w+\(", cell.source), cell.source


@each_chapter
def test_a_chapter_gives_one_answer_and_is_closed_after_its_last_result(path):
    kept = [cell for cell in code_of(path) if sources.FULL_BOOK not in sources.tags(cell)]
    for cells in (code_of(path), kept):
        calls = re.findall(r"page\.(\w+)\(", "\n".join(cell.source for cell in cells))
        assert calls[-1] == "close"
        assert calls.count("answer") == (path.stem != "00_primer")


@each_chapter
def test_a_caption_that_says_simulated_is_marked_for_export(path):
    source = path.read_text(encoding="utf-8")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("page.figure", "page.table"):
            is_marked = "simulated=True" in ast.unparse(node) or "globals(), simulated=True" in source
            assert is_marked or "Simulated data" not in ast.unparse(node)


def test_the_check_sees_an_internal_name():
    cells = [
        (False, "from xdrift import studies\nfrom xdrift.studies.tables import pick"),
        (False, "page.say(pick(table))"),
        (True, "pick(xd.split(xd.models.wrap(studies.grid)))"),
    ]
    assert undocumented(cells) == {"pick", "xd.models", "studies.grid"}


def test_the_api_page_lists_every_public_name_and_study():
    assert DOCUMENTED["xd"] == set(xd.__all__) and DOCUMENTED["studies"] == set(studies.__all__)
    assert all(callable(getattr(studies, name)) for name in studies.__all__)
