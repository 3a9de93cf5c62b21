"""An exercise is three cells of a chapter: the task, a hint, and a solution that sets a variable.

Exercise 9.2, the second of chapter 9, sets ``answer_9_2``. A notebook for a student gets a check after each.
"""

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


def variable(number: str) -> str:
    """The name that holds an exercise's answer."""
    return f"answer_{number.replace('.', '_')}"


def solutions(notebook: Any) -> dict[str, str]:
    """The code of each solution, by its exercise's number."""
    return {number: cell.source for cell in notebook.cells if (number := _solved_by(cell))}


def for_a_student(notebook: Any, *, answered: bool = False, solutions_to_read: bool = False) -> Any:
    """`notebook` with a check after each solution. Unless it is to be `answered`, an empty cell takes its place.

    Folded `solutions_to_read` are text, and never run.
    """
    cells = []
    for cell in notebook.cells:
        if not (number := _solved_by(cell)):
            cells.append(cell)
            continue
        empty = new_code_cell(f"# Your answer\n{variable(number)} = ...", metadata={"tags": [ANSWER]})
        cells += [cell if answered else empty, _check_cell(number)]
        if solutions_to_read:
            cells.append(new_markdown_cell(folded("Solution", f"```python\n{cell.source}\n```")))
    notebook.cells = cells
    return notebook


def with_answers_shown(notebook: Any) -> Any:
    """`notebook` with each solution that ends in setting a variable also showing it."""
    for cell in notebook.cells:
        if cell.cell_type == "code" and SOLUTION in tags(cell):
            cell.source = cell.source.removeprefix("# Solution\n")  # the page has a label of its own
            match ast.parse(TransformerManager().transform_cell(cell.source)).body:
                case [*_, ast.Assign(targets=[ast.Name(id=name)])]:
                    cell.source += f"\n{name}"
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


def _solved_by(cell: Any) -> str | None:
    found = SOLUTION in tags(cell) and re.search(r"(?m)^answer_(\d+)_(\d+) =", cell.source)
    return ".".join(found.groups()) if found else None


def _check_cell(number: str) -> Any:
    """It brings its own import, and sets no name that a student would choose."""
    code = f'import xdrift.publish.marking\n\nxdrift.publish.marking.check("{number}", globals())'
    metadata = {"tags": [CHECK], "jupyter": {"source_hidden": True}}
    return new_code_cell(f"# Run this to check your answer\n{code}", metadata=metadata)
