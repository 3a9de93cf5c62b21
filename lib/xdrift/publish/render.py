"""Executed notebooks and prose, laid out in a staging folder and built by Jupyter Book."""

import copy
import gc
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import nbformat
import yaml
from nbformat.v4 import new_output

from xdrift.errors import InputError
from xdrift.publish import exercises, labs, markup, results, sources
from xdrift.publish.processes import Processes

Pages = dict[str, Any]
"""Each page's notebook, or None for a page of prose."""


def render(
    pages: Pages, stage: Path, processes: Processes, title: str | None = None, *, cut_pointers: bool = False
) -> Path:
    """Build `pages` with warnings as errors, and return the HTML folder.

    A link to an absent page becomes plain words. With `cut_pointers`, a sentence that points to one goes too.
    """
    runs = {page: notebook for page, notebook in pages.items() if notebook}
    pieces = [(page, piece) for page, run in runs.items() for piece in results.pieces(run)]
    _refuse_stale_commentary(pieces)
    anchors = [f"{page}#{piece['anchor']}" for page, piece in pieces if "anchor" in piece]
    present = {*pages, sources.FRONT, *anchors}
    without_dead = markup.without_pointers if cut_pointers else markup.unlinked

    def mend(page: str, markdown: str) -> str:
        return markup.to_notebooks(without_dead(markdown, page, present), page, runs)

    ignored = shutil.ignore_patterns("*.md", "*.py", "*.ipynb", ".*")
    for folder in ("book", "notebooks"):
        shutil.copytree(sources.root() / folder, stage / folder, ignore=ignored)
    for page in pages.keys() - runs:
        _write(stage / f"{page}.md", mend(page, sources.read_text(f"{page}.md")))
    for page, notebook in runs.items():
        markup.rewrite_prose(notebook, partial(mend, page))
        _write(stage / f"{staged(page)}.ipynb", nbformat.v4.writes(_for_reading(notebook)))
    if sources.FRONT not in pages:
        chapters = "\n".join(f"- [](/{page}.ipynb)" for page in runs)
        notice = "# Part of the book\n\nThis build has only these chapters. Without `--only`, it has all."
        _write(stage / "index.md", f"{notice}\n\n{chapters}\n")
    _write(stage / "_toc.yml", yaml.safe_dump(_toc(pages)))
    _write(stage / "_config.yml", yaml.safe_dump(_config(title)))

    html = _run_jupyter_book(stage, processes)
    for page, notebook in runs.items():
        _write(html / f"_sources/{staged(page)}.ipynb", nbformat.v4.writes(_for_download(notebook)))
    return html


def staged(page: str) -> str:
    """A page's place in the built book. The front page moves to the top, so that index.html is no redirect."""
    return "index" if page == sources.FRONT else page


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")


def _refuse_stale_commentary(pieces: list[tuple[str, dict[str, Any]]]) -> None:
    stale = "".join(
        f"\n  {Path(page).name}: {textwrap.shorten(piece['stale'], 200)}"
        for page, piece in pieces
        if "stale" in piece
    )
    if stale:
        message = f"The results do not bear out this commentary:{stale}"
        if os.environ.get("XDRIFT_GUARDS") != "print":
            raise InputError(f"{message}\nRewrite it, or set XDRIFT_GUARDS=print to build without it.")
        print(message)


def _toc(pages: Collection[str]) -> dict[str, Any]:
    toc = sources.read_yaml("_toc.yml")
    for part in toc["parts"]:
        part["chapters"] = [chapter for chapter in part["chapters"] if chapter["file"] in pages]
    return toc | {"root": "index", "parts": [part for part in toc["parts"] if part["chapters"]]}


def _config(title: str | None) -> dict[str, Any]:
    config = sources.read_yaml("_config.yml")
    config["execute"] = {"execute_notebooks": "off"}
    if title:
        config["title"] = re.sub(r"[^\w .:,()-]", " ", title)  # themes paste the title into HTML as it is
        # The book's licence and authors are not those of a report on someone's own table.
        theme = config["sphinx"]["config"]["html_theme_options"]
        theme |= {"extra_footer": "Made with xdrift.", "footer_content_items": ["extra-footer.html"]}
    return config


def _run_jupyter_book(stage: Path, processes: Processes) -> Path:
    log = stage / "sphinx.log"
    process = processes.start(partial(_build_html, stage, processes.cores), log)
    try:
        process.join()
    finally:  # after Ctrl-C, it must have stopped writing before its folder goes
        processes.close()
        process.join()
    if process.exitcode:
        said = log.read_text(errors="replace").strip()
        raise InputError(f"Jupyter Book could not build the pages:\n{said}")
    return stage / "_build/html"


def _build_html(stage: Path, cores: int) -> None:
    """As ``jupyter-book build``, which cannot be given more than one core."""
    gc.set_threshold(100_000)  # Sphinx's objects live to the end, so a search for garbage finds little
    from jupyter_book.sphinx import build_sphinx

    status = build_sphinx(
        stage,
        stage / "_build/html",
        noconfig=True,
        path_config=stage / "_config.yml",
        confoverrides={"latex_individualpages": False},
        jobs=cores,
        warningiserror=True,
        keep_going=True,
        quiet=True,
    )
    sys.exit(status)


def _for_reading(executed: Any) -> Any:
    """A copy without what follows if the page ended early. The outputs that show nothing go from both."""
    n_cells = next((n for n, cell in enumerate(executed.cells, 1) if results.ending({"cells": [cell]})), None)
    for cell in executed.cells:
        if cell.cell_type == "code":
            cell.outputs = [each for each in cell.outputs if "data" not in each or any(each.data.values())]
    notebook = copy.copy(executed)
    notebook.cells = executed.cells[:n_cells]
    return notebook


def _for_download(notebook: Any) -> Any:
    """What the page's download button gives: a lesson that stands alone, and whose solutions do not run."""
    exercises.for_a_student(notebook, solutions_to_read=True)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [each for output in cell.outputs for each in _without_need_of_trust(output)]
    labs.for_jupyter(notebook)
    return notebook


def _without_need_of_trust(output: Any) -> list[Any]:
    """Jupyter strips the pictures from the HTML of a notebook that it has not run, but it shows a PNG."""
    data = output.get("data", {})
    caption = re.search("<figcaption>(.*)</figcaption>", data.get("text/html", ""), re.DOTALL)
    if not (caption and "image/png" in data):
        return [output]
    del data["text/html"]
    output.metadata = {"image/png": {"width": 680}}
    return [
        output,
        new_output("display_data", {"text/html": f'<p class="mathjax_ignore"><em>{caption[1]}</em></p>'}),
    ]
