"""An exercise is four cells: the task, a hint, a solution that sets a variable, and a check of that variable."""

import ast
import re
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager
from nbformat.v4 import new_code_cell, new_markdown_cell

from xdrift.publish.sources import tags

TASK = "exercise"
HINT = "hint"
SOLUTION = "solution"
CHECK = "check"
ANSWER = "answer"
"""The cell in which a student answers. It takes the place of the solution."""
TAGS = {TASK, HINT, SOLUTION, CHECK, ANSWER}


def unanswered(notebook: Any, *, solutions_to_read: bool = False) -> Any:
    """`notebook` with a cell to answer in for each solution. Folded `solutions_to_read` are text, and never run."""
    cells = []
    for previous, cell, following in zip(
        [None, *notebook.cells], notebook.cells, [*notebook.cells[1:], None]
    ):
        cells.append(_answer_cell(following) if SOLUTION in tags(cell) else cell)
        if CHECK in tags(cell):
            cell.update(outputs=[], execution_count=None)
            if solutions_to_read and previous and SOLUTION in tags(previous):
                cells.append(new_markdown_cell(folded("Solution", f"```python\n{previous.source}\n```")))
    notebook.cells = cells
    return notebook


def with_answers_shown(notebook: Any) -> Any:
    """`notebook` with each solution that ends in setting a variable also showing it. A page has no checks."""
    for cell in notebook.cells:
        if cell.cell_type == "code" and SOLUTION in tags(cell):
            cell.source = cell.source.removeprefix("# Solution\n")  # the page has a label of its own
            match ast.parse(TransformerManager().transform_cell(cell.source)).body:
                case [*_, ast.Assign(targets=[ast.Name(id=variable)])]:
                    cell.source += f"\n{variable}"
    return notebook


def with_folded_hints(notebook: Any) -> Any:
    """`notebook` with each hint folded under its task."""
    cells: list[Any] = []
    for cell in notebook.cells:
        if HINT in tags(cell):
            cells[-1].source += f"\n\n{folded('Hint', cell.source)}"
        else:
            cells.append(cell)
    notebook.cells = cells
    return notebook


def folded(title: str, markdown: str) -> str:
    """Markdown that shows only its title until it is clicked, in the book and in JupyterLab alike."""
    return f'<details class="xd-folded"><summary>{title}</summary>\n\n{markdown}\n\n</details>'


def _answer_cell(check: Any | None) -> Any:
    checked = check and re.search(r"page\.check\(\s*(\w+)", check.source)
    variable = checked[1] if checked else "answer"
    return new_code_cell(f"# Your answer\n{variable} = ...", metadata={"tags": [ANSWER]})
