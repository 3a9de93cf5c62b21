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

WITHIN = "within"
"""The key under which an exercise with random draws says how far a right answer can lie from ours."""
_read = cache(sources.read_notebook)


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
    parts = _parts(key.answer)
    many = f"a list of {len(parts)}" if parts[1:] else ""
    if isinstance(parts[0], str):
        kind = f"{many} words or phrases" if many else "a word or phrase"
    else:
        kind = (f"{many} numbers" if many else "a number") + ", with two significant digits or more"
    return f"**Not yet.** The answer is {kind}. Open the hint, and try again."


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
    start = f"notebooks/{number.partition('.')[0]:0>2}"
    chapter = next(name for name in sources.chapters() if name.startswith(start))
    values = page.LAST_PARAMETERS.get(chapter.removeprefix("notebooks/"), {}) | {"export_dir": None}
    return _key(number, chapter, repr(values))


@cache
def _key(number: str, chapter: str, values: str) -> Key:
    """It is worked out once, so that an exercise with random draws is always held to the same answer."""
    solution = exercises.solutions(_read(chapter))[number]
    mistakes = tomllib.loads(sources.read_text("book/mistakes.toml"))[number]
    within = mistakes.pop(WITHIN, 0.0)
    waiting, shared = _progress(chapter, values)
    with shell.aside():
        for cell in shell.needed_by("\n".join([solution, *mistakes.values()]), waiting):
            exec(cell, shared)
            waiting.remove(cell)
        names = dict(shared)
        exec(solution, names)
        wrong = {mistake: eval(code, names) for mistake, code in mistakes.items()}
    return Key(names[exercises.variable(number)], wrong, within)


@cache
def _progress(chapter: str, values: str) -> tuple[list[str], dict[str, Any]]:
    """A chapter's set-up and lab cells that no solution has needed yet, and what the others have set."""
    notebook = _read(chapter)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    waiting = [cell.source for cell in code if sources.is_set_up(cell) or sources.LAB in sources.tags(cell)]
    return waiting, sources.declared(notebook) | ast.literal_eval(values)


def table(*chapters: str) -> pd.DataFrame:
    """For instructors: the expected answer and the usual mistakes of each exercise in some chapters."""
    rows = []
    for chapter in chapters:
        for number in exercises.solutions(_read(f"notebooks/{chapter}")):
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
