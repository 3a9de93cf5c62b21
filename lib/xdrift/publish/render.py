"""Executed notebooks and prose, laid out in a staging folder and built by Jupyter Book."""

import copy
import os
import re
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import nbformat
import yaml
from nbformat.v4 import new_output

from xdrift.errors import InputError
from xdrift.publish import exercises, labs, markup, results, sources

Pages = dict[str, Any | None]
"""Each page's notebook, or None for a page of prose."""


def render(pages: Pages, stage: Path, title: str | None, *, cut_pointers: bool = False) -> Path:
    """Build `pages` with warnings as errors, and return the HTML folder.

    A link to an absent page becomes plain words. With `cut_pointers`, a sentence that points to one goes too.
    """
    pieces = [(page, piece) for page, run in pages.items() if run for piece in results.pieces(run)]
    _refuse_stale_commentary(pieces)
    anchors = [f"{page}#{piece['anchor']}" for page, piece in pieces if "anchor" in piece]
    present = {*pages, sources.FRONT, *anchors}
    notebooks = [page for page, notebook in pages.items() if notebook]
    without_dead = markup.without_pointers if cut_pointers else markup.unlinked

    def mend(markdown: str, page: str) -> str:
        return markup.to_notebooks(without_dead(markdown, page, present), page, notebooks)

    _stage_assets(stage)
    for page, notebook in pages.items():
        _stage_page(page, notebook, stage, partial(mend, page=page))
    if sources.FRONT not in pages:
        (stage / "index.md").write_text(_stand_in_front(pages), encoding="utf-8")
    (stage / "_toc.yml").write_text(yaml.safe_dump(_toc(pages)), encoding="utf-8")
    (stage / "_config.yml").write_text(yaml.safe_dump(_config(title)), encoding="utf-8")

    html = _run_jupyter_book(stage)
    for page, notebook in pages.items():
        if notebook:
            download = _for_download(notebook, partial(mend, page=page))
            nbformat.write(download, html / "_sources" / f"{staged(page)}.ipynb")
    return html


def staged(page: str) -> str:
    """A page's place in the built book. The front page moves to the top, so that index.html is no redirect."""
    return "index" if page == sources.FRONT else page


def _refuse_stale_commentary(pieces: list[tuple[str, dict[str, Any]]]) -> None:
    stale = [
        f"\n  {Path(page).name}: {textwrap.shorten(piece['stale'], 200)}"
        for page, piece in pieces
        if "stale" in piece
    ]
    if not stale:
        return
    message = f"The results do not bear out this commentary:{''.join(stale)}"
    if os.environ.get("XDRIFT_GUARDS") != "print":
        raise InputError(f"{message}\nRewrite it, or set XDRIFT_GUARDS=print to build without it.")
    print(message)


def _stage_assets(stage: Path) -> None:
    for folder in ("book", "notebooks/profiles"):
        if (sources.root() / folder).is_dir():
            shutil.copytree(
                sources.root() / folder, stage / folder, ignore=shutil.ignore_patterns("*.md", ".*")
            )


def _stage_page(page: str, notebook: Any | None, stage: Path, mend_links: Callable[[str], str]) -> None:
    path = stage / staged(page)
    path.parent.mkdir(parents=True, exist_ok=True)
    if notebook is None:
        markdown = (sources.root() / f"{page}.md").read_text(encoding="utf-8")
        path.with_suffix(".md").write_text(mend_links(markdown), encoding="utf-8")
    else:
        nbformat.write(_for_reading(notebook, mend_links), path.with_suffix(".ipynb"))


def _stand_in_front(pages: Pages) -> str:
    """The front page of a build that did not run the real one."""
    chapters = "\n".join(f"- [](/{page}.ipynb)" for page, notebook in pages.items() if notebook)
    return f"# Part of the book\n\nThis build has only these chapters. Without `--only`, it has all.\n\n{chapters}\n"


def _toc(pages: Collection[str]) -> dict[str, Any]:
    toc = sources.read_yaml(sources.root() / "_toc.yml")
    for part in toc["parts"]:
        part["chapters"] = [chapter for chapter in part["chapters"] if chapter["file"] in pages]
    return toc | {"root": "index", "parts": [part for part in toc["parts"] if part["chapters"]]}


def _config(title: str | None) -> dict[str, Any]:
    config = sources.read_yaml(sources.root() / "_config.yml")
    config["execute"] = {"execute_notebooks": "off"}
    if title:
        config["title"] = re.sub(r"[^\w .:,()-]", " ", title)  # themes paste the title into HTML as it is
        # The book's licence and authors are not those of a report on someone's own table.
        sphinx = config.setdefault("sphinx", {}).setdefault("config", {})
        theme = sphinx.setdefault("html_theme_options", {})
        theme |= {"extra_footer": "Made with xdrift.", "footer_content_items": ["extra-footer.html"]}
    return config


def _run_jupyter_book(stage: Path) -> Path:
    # Sphinx's objects live to the end, so searching them for garbage less often saves a fifth of its time.
    start = "import gc; gc.set_threshold(100_000); from jupyter_book.cli.main import main; main()"
    command = [sys.executable, "-c", start, "build", "-W", "--keep-going", "-q", "."]
    done = subprocess.run(command, cwd=stage, capture_output=True, text=True, errors="replace")
    if done.returncode:
        warnings = done.stderr.partition("Traceback (most recent call last)")[0].strip()
        raise InputError(
            f"Jupyter Book could not build the pages in {stage}:\n{warnings or done.stderr[-2000:]}"
        )
    return stage / "_build" / "html"


def _for_reading(executed: Any, mend_links: Callable[[str], str]) -> Any:
    """With the book's own markup, and without what follows if the page ended early."""
    notebook = _without_records(executed, mend_links)
    for number, cell in enumerate(executed.cells):
        if results.ending({"cells": [cell]}):
            del notebook.cells[number + 1 :]
    return notebook


def _for_download(executed: Any, mend_links: Callable[[str], str]) -> Any:
    """What the page's download button gives: a lesson that stands alone, and whose solutions do not run."""
    notebook = exercises.for_a_student(_without_records(executed, mend_links), solutions_to_read=True)
    markup.rewrite_prose(notebook, markup.unlinked)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [each for output in cell.outputs for each in _without_need_of_trust(output)]
    return labs.for_jupyter(notebook)


def _without_need_of_trust(output: Any) -> list[Any]:
    """Jupyter strips the pictures from the HTML of a notebook that it has not run, but it shows a PNG."""
    data = output.get("data", {})
    caption = re.search("<figcaption>(.*)</figcaption>", data.get("text/html", ""), re.DOTALL)
    if not (caption and "image/png" in data):
        return [output]
    picture = {kind: data[kind] for kind in ("image/png", "text/plain")}
    return [
        new_output("display_data", picture, metadata={"image/png": {"width": 680}}),
        new_output("display_data", {"text/html": f'<p class="mathjax_ignore"><em>{caption[1]}</em></p>'}),
    ]


def _without_records(executed: Any, mend_links: Callable[[str], str]) -> Any:
    """A copy with its links mended, and without the outputs that show nothing, such as the stored tables."""
    notebook = copy.deepcopy(executed)
    markup.rewrite_prose(notebook, mend_links)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [each for each in cell.outputs if "data" not in each or any(each.data.values())]
    return notebook
