"""What a page asks of IPython: plain results that read well, and a way to leave cells out without failing."""

import ast
import dataclasses
import dis
import re
import types
from collections.abc import Collection, Iterable, Iterator, Sequence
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


def start_page() -> None:
    """Undo `pass_over`, and show results plainly.

    Numbers lose their NumPy type and idle digits, verdicts are in words, and names are never taken for maths.
    """
    shell = get_ipython()
    if not shell or is_aside.get():
        return
    _absent.clear()
    if _PASS_OVER not in shell.ast_transformers:
        shell.ast_transformers.append(_PASS_OVER)
    formatters = shell.display_formatter.formatters
    for kind in (float, np.float64, np.float32, np.int64, np.int32, np.bool_, np.str_):
        formatters["text/plain"].for_type(kind, lambda value, printer, _: printer.text(_scalar(value)))
    formatters["text/html"].for_type(object, _as_html)
    formatters["text/html"].for_type(pd.DataFrame, _as_html)


def _scalar(value: Any) -> str:
    if not isinstance(value, float | np.floating):
        return repr(value.item())
    return repr(float(format(value, ".4f" if abs(float(value)) >= 0.1 else ".4g")))


def _as_html(value: Any) -> str | None:
    """Tables and findings in the page's style, and a study's result as a list of its parts."""
    match value:
        case Finding():
            return _as_html([value])
        case [Finding(), *_] if all(isinstance(each, Finding) for each in value):
            return _as_html(findings_table(value))
        case pd.Series():
            return _as_html(value.to_frame("" if value.name is None else value.name))
        case pd.DataFrame() if not len(value):
            return "<p><em>The table has no rows.</em></p>"
        case pd.DataFrame():
            digits = pd.get_option("display.precision")
            with pd.option_context("display.precision", 4 if digits == _PANDAS_DIGITS else digits):
                html = with_verdicts_in_words(value)._repr_html_() or ""
            # A cell of three words or more may wrap.
            html = re.sub("<td>(?=[^<]* [^<]* )", '<td class="xd-words">', html)
            return html and f'<div class="xd-frame mathjax_ignore tex2jax_ignore">{html}</div>'
    if own_way := get_real_method(value, "_repr_html_"):
        return own_way()
    if type(value).__module__.startswith("xdrift.studies") and (parts := parts_of(value)):
        items = "".join(
            f"<li><code>{name}</code>: {escape(_summary(part))}</li>" for name, part in parts.items()
        )
        return f'<ul class="mathjax_ignore tex2jax_ignore">{items}</ul>'
    return None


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

    def visit_Module(self, cell: ast.Module) -> ast.Module:
        if _absent:
            needs, sets = names_in(cell)
            if needs & _absent:
                _absent.update(sets)
                return ast.parse("")
            _absent.difference_update(sets)
        return cell


_PASS_OVER = _PassOver()
_absent: set[str] = set()


def names_in(cell: ast.Module | str) -> tuple[set[str], set[str]]:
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


def needed_by(code: str, cells: Sequence[str]) -> list[str]:
    """Those of some earlier `cells` that must run before `code` can, in their order."""
    needs, _ = names_in(code)
    needed: list[str] = []
    for cell in reversed(cells):
        its_needs, sets = names_in(cell)
        if needs & sets:
            needed.insert(0, cell)
            needs |= its_needs
    return needed


def pass_over(variables: Iterable[str]) -> None:
    """From the next cell on, leave out the cells that depend on these variables."""
    _absent.update(variables)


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
