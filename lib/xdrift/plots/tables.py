"""A DataFrame as a rounded table in HTML or LaTeX, with headers in words. Text stays text."""

from collections.abc import Callable, Mapping
from html import escape
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from xdrift.finding import with_verdicts_in_words
from xdrift.intervals import Estimate, Interval, limits

Formats = str | Mapping[str, str]
"""One format for every fraction and estimate, or one for each of some columns."""

HEADERS = {"estimate": "estimate (95% interval)", "p_value": "p-value", "p_adjusted": "adjusted p-value"}
_SYMBOLS = {"−": "-", "≤": r"\le", "≥": r"\ge", "≈": r"\approx", "<": "<", ">": ">", "|": "|"}
_GREEK = {
    "Δ": "Delta",
    "α": "alpha",
    "λ": "lambda",
    "μ": "mu",
    "ρ": "rho",
    "σ": "sigma",
    "τ": "tau",
    "φ": "phi",
}
_IN_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*`'"},  # these could join the mark before them
        **{symbol: f"${maths}$" for symbol, maths in _SYMBOLS.items()},
        **{letter: f"$\\{name}$" for letter, name in _GREEK.items()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
    }
)


def as_html(table: pd.DataFrame, caption: str = "", formats: Formats = ".3g", anchor: str = "") -> str:
    """The table under its caption, for links to `anchor`."""
    grid = _styler(table, formats, _in_html).to_html(exclude_styles=True)
    # A <caption> would scroll sideways with a wide table.
    title = f'<p class="xd-caption">{escape(caption)}</p>' if caption else ""
    target = f' id="{escape(anchor)}"' if anchor else ""
    return f'<div class="xd-table mathjax_ignore tex2jax_ignore"{target}>{title}<div tabindex="0">{grid}</div></div>'


def as_latex(table: pd.DataFrame, caption: str = "", formats: Formats = ".3g") -> str:
    """A ``tabular`` that needs no package. The caption is a comment above it, as a paper has its own."""
    alignment = "".join("r" if _holds_numbers(column) else "l" for _, column in table.items())
    rules = [{"selector": rule, "props": ":hline;"} for rule in ("toprule", "midrule", "bottomrule")]
    styler = _styler(table, formats, _in_latex).set_table_styles(rules)
    comment = f"% {' '.join(caption.split())}\n" if caption else ""
    with pd.option_context("styler.render.max_elements", table.size + 1):
        return comment + styler.to_latex(column_format=alignment)


def _styler(table: pd.DataFrame, formats: Formats, write: Callable[[Any, str], str]) -> Any:
    """`write` puts a header, or a value in its format, into the markup."""
    specs = [formats if isinstance(formats, str) else formats.get(name, "") for name in table]
    headers = [write(HEADERS.get(name, str(name).replace("_", " ")), "") for name in table]
    rows = [map(write, row, specs) for row in with_verdicts_in_words(table).itertuples(index=False)]
    return pd.DataFrame(rows, columns=headers).style.hide()


def _in_html(value: Any, spec: str) -> str:
    text, interval = _cell(value, spec)
    shown = escape(text).replace("\n", "<br>")
    return f'{shown} <small class="xd-limits">{interval}</small>' if interval else shown


def _in_latex(value: Any, spec: str) -> str:
    text = " ".join(_cell(value, spec))
    if isinstance(value, Real | Estimate | Interval):
        text = text.replace("-", "−")
    printable = "".join(filter(str.isprintable, " ".join(text.split())))
    return printable.translate(_IN_LATEX).replace("--", "-{}-")


def _holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" or any(isinstance(cell, Estimate | Interval) for cell in column)


def _cell(value: Any, spec: str) -> tuple[str, str]:
    """A value's text, and its interval's, which may be empty."""
    if not isinstance(value, Estimate | Interval):
        return _plain(value, spec), ""
    interval = limits(value)
    centre, low, high = (format(Interval(x), spec) for x in (interval.value, interval.low, interval.high))
    return centre, "" if np.isnan(interval.low) else f"({low} to {high})"


def _plain(value: Any, spec: str) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if pd.isna(value) is True:
        return "undefined"
    if isinstance(value, float | np.floating):
        needs_exponent = abs(float(value)) >= 999.5 and spec in ("", ".3g")
        return format(value, ",.0f" if needs_exponent else spec or ".3g")
    if isinstance(value, pd.Timestamp):
        return value.strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")
    return str(value)
