"""Notebooks for JupyterLab: copies of the chapters, and a short lab for each lesson, cut from their cells."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from xdrift import replacing
from xdrift.errors import InputError
from xdrift.publish import exercises, markup, shell, sources
from xdrift.publish.sources import tags


class Lesson(NamedTuple):
    """A lesson's title, and the chapters that its lab is cut from."""

    title: str
    chapters: tuple[str, ...]


LESSONS = {
    1: Lesson("What is drift?", ("00_primer", "02_drift")),
    2: Lesson("Explaining an anomaly", ("04_structure", "05_fidelity")),
    3: Lesson("After a retrain", ("06_transfer", "09_controls")),
    4: Lesson("Judging claims", ("07_stability", "10_scenarios")),
    5: Lesson("A model in production", ("12_boosted_trees", "13_audit")),
    6: Lesson("When, and for which models?", ("14_when", "15_other_models")),
    7: Lesson("A retrain that keeps its reasons", ("16_steady_retraining",)),
}
_HOW_TO = (
    "Run the cells in order, with Shift+Enter. At an exercise, put your answer in place of the `...`, and run the "
    "check below it. A check works the answer out afresh, which can take a few seconds."
)
_FOLDED_PARAMETERS = f"{sources.PARAMETERS_HEADING}: click to see or change them, and then run all cells\n"
"""All that a student sees of that cell until it is opened."""
_EXERCISES = "## Exercises\n\n"


def copy_chapters(folder: Path, *, solutions: bool) -> list[Path]:
    """Write the chapters into `folder`, without the book's own markup. Returns those that were not there."""
    chapters = sources.chapters()
    paths = [_write(folder, page, sources.read_notebook(page), solutions, chapters) for page in chapters]
    return [path for path in paths if path]


def write_lab(folder: Path, number: int, *, solutions: bool) -> Path | None:
    """Write one lesson's lab into `folder`. Returns its path, or None if a file of that name was there."""
    return _write(folder, f"lesson_{number}", lab(number), solutions)


def _write(
    folder: Path, page: str, notebook: Any, solutions: bool, beside: Collection[str] = ()
) -> Path | None:
    """Only its links to the chapters `beside` it stay. Solutions go next to a student's copy, under another name."""
    path = folder / f"{Path(page).name}.ipynb"
    if solutions and path.is_file() and f'"{exercises.SOLUTION}"'.encode() not in path.read_bytes():
        path = path.with_stem(f"{path.stem}_solutions")
    for_jupyter(exercises.for_a_student(notebook, answered=solutions), page, beside)
    return path if replacing.add(path, nbformat.writes(notebook)) else None


def for_jupyter(notebook: Any, page: str = "", beside: Collection[str] = ()) -> None:
    """Give a `page` plain prose, folded hints and the glossary's entries, and only its links to pages `beside` it."""
    exercises.with_folded_hints(notebook)
    notebook.metadata.pop("jupytext", None)
    for cell in notebook.cells:
        cell.source = re.sub(rf"^{sources.PARAMETERS_HEADING}\n", _FOLDED_PARAMETERS, cell.source)
    if terms := markup.glossary_entries("\n".join(cell.source for cell in _prose(notebook.cells))):
        notebook.cells.append(new_markdown_cell(f"## Terms\n\n{terms}"))
    markup.rewrite_prose(notebook, lambda prose: markup.plain_markdown(prose, page, beside))


def _prose(cells: list[Any]) -> list[Any]:
    return [cell for cell in cells if cell.cell_type == "markdown"]


def lab(number: int) -> Any:
    """A lesson's lab, in the book's markup and with its solutions."""
    if number not in LESSONS:
        raise InputError(f"There is no lesson {number}. Choose from 1 to {len(LESSONS)}.")
    chapters = [sources.read_notebook(f"notebooks/{name}") for name in LESSONS[number].chapters]
    cells = [cell for chapter in chapters for cell in _part(chapter)]
    cells[0].source = f"# Lesson {number}. {LESSONS[number].title}\n\n{_HOW_TO}\n\n{cells[0].source}"
    return new_notebook(cells=cells, metadata={"kernelspec": chapters[0].metadata["kernelspec"]})


def _part(chapter: Any) -> list[Any]:
    """One chapter's part of a lab: its title, one cell of set-up, and the method with the exercises."""
    title = new_markdown_cell(chapter.cells[0].source.partition("\n")[0])
    set_up = [cell for cell in chapter.cells if sources.PARAMETERS in tags(cell) or sources.is_set_up(cell)]
    method = [part for cell in chapter.cells[1:] if sources.LAB in tags(cell) for part in _by_section(cell)]
    tasks = [cell for cell in chapter.cells if tags(cell) & exercises.TAGS]
    first, later = tasks[:3], tasks[3:]
    first[0].source = first[0].source.removeprefix(_EXERCISES)
    later[0].source = _EXERCISES + later[0].source

    # The first exercise follows the worked example, and any other cells that its solution needs.
    texts = [cell.source for cell in method]
    needed = shell.needed_by(first[-1].source, [cell.source for cell in method if cell.cell_type == "code"])
    sections = [number for number, text in enumerate(texts) if text.startswith("## ")]
    place = max([sections[1] if sections[1:] else len(method), *(texts.index(cell) + 1 for cell in needed)])

    code = "\n\n".join(cell.source for cell in set_up)
    cells = [title, new_code_cell(code, metadata={"jupyter": {"source_hidden": True}})]
    cells += [*_joined(method[:place]), *first, *_joined(method[place:]), *later]
    for cell in _prose(cells):
        cell.source = re.sub(r"(?m)^(?=#+ )", "#", cell.source)  # under the lesson's title
    return cells


def _by_section(cell: Any) -> list[Any]:
    """A cell of prose as several, of which each but the first starts at a heading."""
    if cell.cell_type != "markdown":
        return [cell]
    return [new_markdown_cell(section) for section in re.split(r"\n+(?=## )", cell.source)]


def _joined(cells: list[Any]) -> list[Any]:
    """With neighbouring cells of prose as one."""
    joined: list[Any] = []
    for cell in cells:
        if joined and joined[-1].cell_type == cell.cell_type == "markdown":
            joined[-1].source += f"\n\n{cell.source}"
        else:
            joined.append(cell)
    return joined
