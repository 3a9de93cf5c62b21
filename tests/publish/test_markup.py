import nbformat
import pytest

from xdrift import text
from xdrift.publish import labs, markup, pairs, sources


@pytest.mark.parametrize(
    ("myst", "plain"),
    [
        ("{term}`Drift` in {term}`two\nwindows <window>`", "*Drift* in *two windows*"),
        ("{cite:p}`liu2008`", "([Liu et al. 2008](<https://doi.org/10.1109/ICDM.2008.17>))"),
        (":::{note}\n:class: x\nMind {term}`drift`.\n:::", "> **Note**\n> \n> Mind *drift*."),
    ],
)
def test_the_books_markup_becomes_plain_markdown(myst, plain):
    assert markup.plain_markdown(myst) == plain


@pytest.mark.parametrize("name", ["{term}`age` | years", "[cost](usd)"])
def test_a_users_name_is_not_taken_for_markup(name):
    prose = f"{text.name(name)} and {text.name(name)} lead."
    assert markup.without_pointers(markup.plain_markdown(prose), "index", []) == prose


@pytest.mark.parametrize(
    ("markdown", "kept"),
    [
        ("One. [Chapter 10](10.ipynb) has 0.5\nmore. Two.", "One. Two."),
        ("One.\n\nSee the [guide](/book/guide.md#a).\n\n## Two", "One.\n\n## Two"),
        ("One. See [chapter 10](10.ipynb).\n\nTwo.", "One.\n\nTwo."),
        ("- One.\n- See [chapter 10](10.ipynb).\n- Two.", "- One.\n- Two."),
        ("- [Chapter 10](10.ipynb) has it. One.\n- Two.", "- One.\n- Two."),
        ("*Why?* See [chapter 10](10.ipynb).\n\n- `a. b` moved.", "*Why?*\n\n- `a. b` moved."),
        ("One. See [the figure](09.ipynb#figure-absent).", "One."),
        ("One (see [chapter 10](10.ipynb)) and two.", "One and two."),
        (
            "A [placebo](10.ipynb), as in [chapter 9](09.ipynb#b).",
            "A placebo, as in [chapter 9](09.ipynb#b).",
        ),
    ],
)
def test_an_edition_points_to_no_page_that_it_lacks(markdown, kept):
    assert markup.without_pointers(markdown, "notebooks/05", ["notebooks/09"]) == kept


def test_copied_notebooks_are_lessons(tmp_path):
    for path in labs.copy_chapters(tmp_path, solutions=False):
        notebook = nbformat.read(path, 4)
        nbformat.validate(notebook)
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                assert not any(raw in cell.source for raw in ("{term}", "{cite", "```{", ":::", "book/")), (
                    path
                )
            elif "page." in cell.source or "parameters" in sources.tags(cell):
                assert pairs.is_folded(cell)
    assert "- **covariate shift.** " in nbformat.read(tmp_path / "00_primer.ipynb", 4).cells[-1].source
