"""The right answer and the usual mistakes of each exercise, for a student's check and the instructors' tables.

Both are computed from the chapter's own cells and ``book/mistakes.toml``, away from the notebook that asks. So no
variable of a student's can change them.
"""

import ast
import math
import tomllib
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from IPython.display import Markdown, display

from xdrift import text
from xdrift.errors import InputError
from xdrift.finding import WORDS
from xdrift.publish import exercises, page, shell, sources
from xdrift.publish.sources import tags

WITHIN = "within"
"""The key under which an exercise with random draws says how far a right answer can lie from ours."""


class Key(NamedTuple):
    """An exercise's answer, and what each usual mistake gives."""

    answer: Any
    mistakes: dict[str, Any]
    within: float


def check(number: str, namespace: Mapping[str, Any]) -> None:
    """Say whether a notebook's answer to an exercise, such as "9.2", is right."""
    display(Markdown(response(number, namespace.get(exercises.variable(number), ...))))


def response(number: str, answer: Any) -> str:
    """What a student is told of an answer."""
    if answer is ...:
        return "Not answered yet. Put your answer in place of the `...` above, and run both cells."
    try:
        key = key_of(number)
        is_right = agrees(answer, key.answer, key.within)
    except Exception as error:  # whatever went wrong, it was in our cells
        return f"**This check could not run, which is no fault of your answer.** {text.plain(error)}"
    if is_right:
        return "**Right.**"
    for mistake, value in key.mistakes.items():
        if agrees(answer, value, key.within):
            return f"**Not yet.** That answer usually comes from {mistake}."
    first, *others = _parts(key.answer)
    one, several = (
        ("a word or phrase", "words or phrases") if isinstance(first, str) else ("a number", "numbers")
    )
    kind = f"a list of {1 + len(others)} {several}" if others else one
    digits = "" if isinstance(first, str) else ", with two significant digits or more"
    return f"**Not yet.** The answer is {kind}{digits}. Open the hint, and try again."


def agrees(answer: Any, ours: Any, within: float = 0.0) -> bool:
    """Whether an answer is ours, as it may be rounded to two significant digits or two decimals.

    >>> agrees(0.99, 0.9855), agrees(0.98, 0.9855), agrees("Mend ", "mend"), agrees(400, 396)
    (True, False, True, False)
    """
    given = _parts(answer)
    expected = _parts(ours)
    return len(given) == len(expected) and all(_is_close(*pair, within) for pair in zip(given, expected))


def _parts(answer: Any) -> list[Any]:
    if isinstance(answer, np.ndarray | np.generic | pd.Series | pd.DataFrame):
        return np.ravel(answer).tolist()
    parts = answer if isinstance(answer, list | tuple) else [answer]
    return [part.item() if isinstance(part, np.generic) else part for part in parts]


def _is_close(given: Any, ours: Any, within: float) -> bool:
    if isinstance(ours, str):
        return isinstance(given, str) and given.strip().lower() in (ours, WORDS.get(ours))
    if isinstance(ours, int) or not isinstance(given, int | float):
        return isinstance(given, int | float) and given == ours
    second_digit = 10 ** (math.floor(math.log10(max(abs(ours), 1e-5))) - 1)
    is_rounded = given in (round(ours, 2), round(ours, 3))
    return is_rounded or abs(given - ours) <= max(0.5001 * second_digit, within)


def key_of(number: str) -> Key:
    """Under the parameters with which its chapter was last set up here, or else the defaults."""
    chapter = next(
        name for name in sources.chapters() if exercises.chapter_of(name) == number.partition(".")[0]
    )
    values = page.LAST_PARAMETERS.get(chapter.removeprefix("notebooks/"), {}) | {"export_dir": None}
    return _key(number, _cells_of(chapter, repr(values)))


@cache
def _key(number: str, cells: "_Cells") -> Key:
    """It is worked out once, so that an exercise with random draws is always held to the same answer."""
    solution = cells.solutions[number]
    mistakes = dict(_all_mistakes()[number])
    within = mistakes.pop(WITHIN, 0.0)
    with shell.aside():
        names = cells.names_for("\n".join([solution, *mistakes.values()]))
        exec(solution, names)
        wrong = {mistake: eval(code, names) for mistake, code in mistakes.items()}
    return Key(names[exercises.variable(number)], wrong, within)


def table(*chapters: str) -> pd.DataFrame:
    """For instructors: the expected answer and the usual mistakes of each exercise in some chapters."""
    rows = []
    for chapter in chapters:
        for number in exercises.solutions(sources.read_notebook(f"notebooks/{chapter}")):
            try:
                key = key_of(number)
            except InputError as error:
                rows.append((number, "not computed", str(error)))
                continue
            leeway = f", give or take {key.within:g}" if key.within else ""
            mistakes = [f"{_shown(value)}, from {mistake}" for mistake, value in key.mistakes.items()]
            rows.append((number, _shown(key.answer) + leeway, "; or ".join(mistakes)))
    return pd.DataFrame(rows, columns=["exercise", "expected answer", "usual mistake"])


def _shown(answer: Any) -> str:
    def word(part: Any) -> str:
        if isinstance(part, str):
            return f'"{WORDS.get(part, part)}"'
        return f"{part:,.0f}" if abs(part) >= 100 else f"{round(part, 5) + 0:.3g}".replace("-", "−")

    return text.listed(map(word, _parts(answer)))


@cache
def _all_mistakes() -> dict[str, dict[str, Any]]:
    return tomllib.loads((sources.root() / "book/mistakes.toml").read_text(encoding="utf-8"))


class _Cells:
    """A chapter's set-up and lab cells, of which each is run once, when a solution first needs it."""

    def __init__(self, chapter: str, values: Mapping[str, Any]) -> None:
        notebook = sources.read_notebook(chapter)
        code = [cell for cell in notebook.cells if cell.cell_type == "code"]  # type: ignore[union-attr]
        self.solutions = exercises.solutions(notebook)
        self.waiting = [cell.source for cell in code if sources.is_set_up(cell) or sources.LAB in tags(cell)]
        self.names = sources.declared(notebook) | dict(values)

    def names_for(self, code: str) -> dict[str, Any]:
        """A namespace of its own, with all that `code` takes from the chapter."""
        needs, _ = shell.names_in(ast.parse(code))
        needed = []
        for source in reversed(self.waiting):
            its_needs, sets = shell.names_in(ast.parse(source))
            if needs & sets:
                needed.append(source)
                needs |= its_needs
        for source in reversed(needed):
            exec(source, self.names)
            self.waiting.remove(source)
        return dict(self.names)


@cache
def _cells_of(chapter: str, values: str) -> _Cells:
    return _Cells(chapter, ast.literal_eval(values))
