"""A Sphinx extension for the book's pages: exercises, folded cells, links to figures, and search."""

import os
import re
from typing import Any

import nbformat
from sphinx import addnodes
from sphinx.search.en import SearchEnglish
from sphinx.transforms.post_transforms import SphinxPostTransform

from xdrift.publish import exercises, pairs, sources


class _Search(SearchEnglish):
    def stem(self, word: str) -> str:
        """As the browser stems a query. Sphinx's own index files "KS" under "k", where no query looks."""
        return word.lower() if len(word) < 3 else super().stem(word)


class _LinksToFigures(SphinxPostTransform):
    """Lets a link name a figure or a table. MyST knows only headings, and the anchors are in cells' outputs."""

    default_priority = 8  # just before MyST resolves links

    def run(self, **_: Any) -> None:
        for link in self.document.findall(addnodes.pending_xref):
            anchor = link.get("reftargetid") or ""
            if anchor.startswith(("figure-", "table-")):
                known = self.env.metadata[link["reftarget"]].setdefault("myst_slugs", {})
                known[anchor] = (0, anchor, "")


def _for_the_page(app: Any, page: str, source: list[str]) -> None:
    """Fold a chapter's hints, and hide its code as Jupyter Book's own tags would."""
    if not page.startswith("notebooks/"):
        return
    notebook = exercises.with_folded_hints(nbformat.v4.reads(source[0]))
    for cell in notebook.cells:
        if cell.cell_type == "code" and (tag := hiding_tag(cell)):
            for label in sources.tags(cell) & {exercises.SOLUTION, sources.PARAMETERS}:
                prompts = {"code_prompt_show": f"Show the {label}", "code_prompt_hide": f"Hide the {label}"}
                cell.metadata["mystnb"] = prompts
            cell.metadata["tags"] = sorted({tag, *sources.tags(cell)})
    source[0] = nbformat.v4.writes(notebook)


def hiding_tag(cell: Any) -> str | None:
    """How the book hides a chapter's code cell. One that calls the page is plumbing, though it was left open."""
    if exercises.CHECK in sources.tags(cell):
        return "remove-cell"
    if sources.tags(cell) & {sources.PARAMETERS, exercises.SOLUTION}:
        return "hide-cell"
    if sources.is_set_up(cell):
        return "hide-input"
    return "remove-input" if pairs.is_folded(cell) or re.search(r"\bpage\.\w+\(", cell.source) else None


def _allow_several_cores(app: Any) -> None:
    """All the book's extensions can read pages side by side, but not all of them say so."""
    for extension in app.extensions.values():
        extension.parallel_read_safe = True


def setup(app: Any) -> None:
    """Sphinx's entry point."""
    os.environ[sources.IN_THE_BOOK] = "1"
    app.connect("builder-inited", _allow_several_cores)
    app.add_search_language(_Search)
    app.add_post_transform(_LinksToFigures)
    app.connect("source-read", _for_the_page)
