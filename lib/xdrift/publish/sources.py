"""The book's sources: finding them, and reading their notebooks, cells and profiles."""

import ast
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml

from xdrift.errors import unknown
from xdrift.publish import pairs

FRONT = "book/index"
IN_THE_BOOK = "XDRIFT_IN_THE_BOOK"
"""The environment variable by which a page knows that it is run for the book, and may use the book's markup."""
FULL_BOOK = "full-book"
"""The tag of a cell that a report on a user's table leaves out."""
LAB = "lab"
"""The tag of a cell that a lab takes, beside the set-up and the exercises."""
PARAMETERS = "parameters"
INJECTED = "injected-parameters"
"""The tags of the cell of defaults, and of the one that papermill puts after it."""
PARAMETERS_HEADING = "# Parameters"
"""The first line of both."""


def root() -> Path:
    """The folder with ``_toc.yml``: the checkout, or the copy inside an installed package."""
    package = Path(__file__).parents[1]
    return package / "_sources" if (package / "_sources").is_dir() else package.parents[1]


def read_text(path: str | Path) -> str:
    """One of the book's files, by its path from the `root`."""
    return (root() / path).read_text(encoding="utf-8")


def read_yaml(path: str | Path) -> Any:
    """The same for a YAML file's content."""
    return yaml.safe_load(read_text(path))


def pages() -> list[str]:
    """The pages in the table of contents, with the front page last: it sums up the others."""
    toc = read_yaml("_toc.yml")
    return [*(chapter["file"] for part in toc["parts"] for chapter in part["chapters"]), toc["root"]]


def chapters() -> list[str]:
    """The pages that are paired notebooks."""
    return [page for page in pages() if page.startswith("notebooks/")]


def read_notebook(page: str) -> Any:
    """A page's notebook, from the edited half of its pair or from its MyST text. None if it has no code."""
    text = root() / f"{page}.md"
    if not text.exists():
        notebook = pairs.read(pairs.current(root() / f"{page}.py"))
        notebook.metadata.pop(pairs.STAMP, None)
        for cell in notebook.cells:
            if cell.cell_type == "code":  # it may have been saved after a run
                cell.update(outputs=[], execution_count=None)
        return without(notebook, [INJECTED])
    return pairs.read(text) if "{code-cell}" in read_text(text) else None


def tags(cell: Any) -> set[str]:
    """A cell's tags."""
    return set(cell["metadata"].get("tags", []))


def is_set_up(cell: Any) -> bool:
    """Whether it is the cell that makes a chapter's page."""
    return cell.cell_type == "code" and "Page(" in cell.source


def without(notebook: Any, unwanted: Collection[str]) -> Any:
    """`notebook`, less the cells with any of these tags."""
    notebook.cells = [cell for cell in notebook.cells if tags(cell).isdisjoint(unwanted)]
    return notebook


def declared(notebook: Any) -> dict[str, Any]:
    """The parameters of a notebook, with their defaults."""
    return _assigned("\n".join(cell.source for cell in notebook.cells if PARAMETERS in tags(cell)))


def written_in(notebook: Any, values: Mapping[str, Any]) -> Any:
    """`notebook` with `values` as the defaults in its parameters cell, and papermill's extra cell gone."""
    for cell in notebook.cells:
        if PARAMETERS in tags(cell):
            for name in values.keys() & declared(notebook):
                old = ast.get_source_segment(cell.source, _assignments(cell.source)[name])
                cell.source = cell.source.replace(f"\n{old}", f"\n{name} = {values[name]!r}")
    return without(notebook, [INJECTED])


def declared_by(chapter: str) -> dict[str, Any] | None:
    """The same from a chapter's text, so that a kernel need not load jupytext. None if there is no such chapter."""
    for path in (root() / "notebooks" / f"{chapter}.py", root() / "book" / f"{chapter}.md"):
        if path.is_file():
            cells = re.findall(rf"(?ms)^{PARAMETERS_HEADING}$(.*?)^(?:# %%|```)", read_text(path))
            return _assigned("".join(cells))
    return None


def _assigned(code: str) -> dict[str, Any]:
    return {name: ast.literal_eval(each.value) for name, each in _assignments(code).items()}


def _assignments(code: str) -> dict[str, ast.Assign]:
    return {
        ast.unparse(each.targets[0]): each for each in ast.parse(code).body if isinstance(each, ast.Assign)
    }


def profiles() -> dict[str, Path]:
    """The file of each profile."""
    return {path.stem: path for path in (root() / "notebooks" / "profiles").glob("*.yml")}


def profile(name: str) -> dict[str, Any]:
    """The parameters of a profile."""
    files = profiles()
    if name not in files:
        raise unknown("profile", name, files)
    return read_yaml(files[name])
