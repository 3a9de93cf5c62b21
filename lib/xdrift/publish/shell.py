"""What a page asks of IPython: plain results that read well, and a way to leave cells out without failing."""

import ast
import dataclasses
import dis
import re
import types
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from IPython import get_ipython
from IPython.utils.capture import capture_output
from IPython.utils.dir2 import get_real_method

from xdrift.finding import Finding, findings_table, with_verdicts_in_words
from xdrift.publish import sources
from xdrift.text import counted

_PANDAS_DIGITS = 6  # any other number is the reader's own choice
_ENTRY_POINTS = {"xd", "studies"}
"""The names through which a chapter's visible cells can reach a dataset."""
is_aside = ContextVar("is_aside", default=False)


@contextmanager
def aside() -> Iterator[None]:
    """Run a chapter's cells from within another notebook. They show nothing there, and cannot end it."""
    token = is_aside.set(True)
    try:
        with capture_output():
            yield
    finally:
        is_aside.reset(token)


def given_parameters() -> list[str]:
    """The names in the last parameters cell that ran: papermill's, or the notebook's own as its reader left it."""
    shell = get_ipython()
    history = shell.history_manager.input_hist_raw if shell else []
    cells = [cell for cell in history if cell.startswith(sources.PARAMETERS_HEADING)]
    return re.findall(r"(?m)^(\w+) *=", cells[-1]) if cells else []


def show_results_plainly() -> None:
    """Numbers without their NumPy type or idle digits, verdicts in words, and names that are never maths."""
    if not (shell := get_ipython()):
        return
    plain = shell.display_formatter.formatters["text/plain"]
    for kind in (float, np.float64, np.float32, np.int64, np.int32, np.bool_, np.str_):
        plain.for_type(kind, lambda value, printer, _: printer.text(_scalar(value)))
    html = shell.display_formatter.formatters["text/html"]
    html.for_type(pd.DataFrame, _frame)
    html.for_type(pd.Series, _series)
    html.for_type(object, _other)


def _scalar(value: Any) -> str:
    if not isinstance(value, float | np.floating):
        return repr(value.item())
    if abs(float(value)) >= 0.1:
        return repr(round(float(value), 4))
    return repr(float(f"{value:.4g}"))


def _frame(table: pd.DataFrame) -> str | None:
    if not len(table):
        return "<p><em>The table has no rows.</em></p>"
    digits = pd.get_option("display.precision")
    with pd.option_context("display.precision", 4 if digits == _PANDAS_DIGITS else digits):
        html = with_verdicts_in_words(table)._repr_html_()
    return html and f'<div class="xd-frame mathjax_ignore tex2jax_ignore">{html}</div>'


def _series(series: pd.Series) -> str | None:
    return _frame(series.to_frame("" if series.name is None else series.name))


def _other(value: Any) -> Any:
    """Findings as a table, and a study's result as a list of its parts. Anything else shows as it likes."""
    if own_way := get_real_method(value, "_repr_html_"):
        return own_way()
    if isinstance(value, Finding):
        return _frame(findings_table([value]))
    if isinstance(value, list | tuple) and value and all(isinstance(each, Finding) for each in value):
        return _frame(findings_table(list(value)))
    if not type(value).__module__.startswith("xdrift.studies"):
        return None
    items = [
        f"<li><code>{name}</code>: {escape(_summary(part))}</li>" for name, part in parts_of(value).items()
    ]
    return f'<ul class="mathjax_ignore tex2jax_ignore">{"".join(items)}</ul>' if items else None


def parts_of(study: Any) -> dict[str, Any]:
    """The fields of a study's result, which is a dataclass or a named tuple."""
    if dataclasses.is_dataclass(study):
        return {field.name: getattr(study, field.name) for field in dataclasses.fields(study)}
    return getattr(study, "_asdict", dict)()


def _summary(part: Any) -> str:
    if isinstance(part, pd.DataFrame | pd.Series):
        return f"a table of {counted(len(part), 'row')}"
    return type(part).__name__


class _PassOver(ast.NodeTransformer):
    """Empties a cell that needs what was not computed. Any other cell runs."""

    def __init__(self, absent: set[str]) -> None:
        self.absent = absent

    def visit_Module(self, cell: ast.Module) -> ast.Module:
        needs, sets = names_in(cell)
        if needs.isdisjoint(self.absent):
            self.absent -= sets
            return cell
        self.absent |= sets
        return ast.parse("")


def names_in(cell: ast.Module) -> tuple[set[str], set[str]]:
    """The names that a cell takes from earlier cells, and those that it sets. Python's compiler tells them apart."""
    code = compile(cell, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    needs: set[str] = set()
    sets: set[str] = set()
    for step in dis.get_instructions(code):
        if step.opname == "STORE_NAME":
            sets.add(step.argval)
        elif step.opname == "LOAD_NAME" and step.argval not in sets:
            needs.add(step.argval)
    return needs | (_read_when_called(code) - sets), sets


def _read_when_called(code: types.CodeType) -> set[str]:
    """The notebook's variables that the functions and comprehensions in some code read."""
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    inner = [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return names.union(*map(_read_when_called, inner))


def pass_over(variables: Iterable[str]) -> None:
    """From the next cell on, leave out the cells that depend on these variables."""
    if shell := get_ipython():
        shell.ast_transformers.append(_PassOver(set(variables)))


def pass_over_the_rest(kept: Collection[str]) -> None:
    """From the next cell on, leave out the cells that depend on the library or on any data but the `kept` names.

    A notebook has no other way to end early and succeed.
    """
    if not (shell := get_ipython()):
        return

    def begin(result: Any) -> None:
        shell.events.unregister("post_run_cell", begin)
        tools = type | types.ModuleType | types.FunctionType
        data = {name for name, value in shell.user_ns.items() if not isinstance(value, tools)}
        pass_over((data | _ENTRY_POINTS) - {*kept, *shell.user_ns_hidden})

    shell.events.register("post_run_cell", begin)


def run_every_cell() -> None:
    """Undo `pass_over`."""
    if (shell := get_ipython()) and not is_aside.get():
        shell.ast_transformers[:] = [
            each for each in shell.ast_transformers if not isinstance(each, _PassOver)
        ]
