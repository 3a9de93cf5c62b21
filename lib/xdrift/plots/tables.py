"""A DataFrame as a rounded table in HTML or LaTeX, with headers in words. Text stays text."""

import re
import textwrap
from collections.abc import Mapping
from functools import cache
from html import escape
from itertools import zip_longest
from typing import Any, NamedTuple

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

# A LaTeX table is set in \footnotesize, and fits the text of an article of 10, 11 or 12 points.
PAGE_EMS = 40
PAGE_LINES = 40
_GAP_EMS = 1.45
_EMS = {"ijl.,:;!' -": 0.34, "ftrs()_I": 0.4, "0123456789acegoz": 0.5, "bdhknpquvxy": 0.56, "mw%+−=": 0.84}
_WIDEST = 1.03
_WRAPS = (64, 40, 28, 22, 16)
"""The lengths of line that are tried. At the last, any two columns fit side by side."""
_MOST_PARTS = 3
_MOST_LINES_IN_A_CELL = 6

Cell = tuple[str, str]
"""A value's text, and its interval's, which may be empty."""


def as_html(table: pd.DataFrame, caption: str = "", formats: Formats = ".3g", anchor: str = "") -> str:
    """The table under its caption, for links to `anchor`."""
    header, *rows = ([*map(_in_html, row)] for row in _cells(_folded(table), formats))
    grid = pd.DataFrame(rows, columns=header).style.hide().to_html(exclude_styles=True)
    # A <caption> would scroll sideways with a wide table.
    title = f'<p class="xd-caption">{escape(caption)}</p>' if caption else ""
    target = f' id="{escape(anchor)}"' if anchor else ""
    return f'<div class="xd-table mathjax_ignore tex2jax_ignore"{target}>{title}<div tabindex="0">{grid}</div></div>'


def as_latex(table: pd.DataFrame, caption: str = "", formats: Formats = ".3g", note: str = "") -> str:
    """As much of the table as fits a page, in LaTeX that needs no package.

    Long cells are wrapped. Columns that still lack room go on in a further ``tabular``, which repeats the first.
    A line below has the `note`, and says what was cut. The caption is a comment, as a paper has its own.
    """
    table = _folded(table)
    header, *rows = _cells(table.head(PAGE_LINES), formats)
    while (layout := _best_layout([header, *rows])).n_lines > PAGE_LINES:
        rows.pop()
    if (len(rows), layout.n_columns) != table.shape:
        note += (
            f" The first {len(rows)} of {len(table):,} rows, and {layout.n_columns} of {len(header)} columns. "
            "The CSV file has them all."
        )
    is_number = [_holds_numbers(column) for _, column in table.items()]
    tabulars = [_tabular(layout.rows, columns, is_number) for columns in layout.parts]
    paragraphs = [*tabulars, *filter(None, [in_latex(note)])]
    body = "\\par\\smallskip\n".join(f"\\noindent\n{each}\n" for each in paragraphs)
    comment = f"% {' '.join(caption.split())}\n" if caption else ""
    return f"{comment}{{\\footnotesize\\raggedright\n{body}\\par}}\n"


def in_latex(text: str) -> str:
    """Any text, as LaTeX that prints it."""
    printable = "".join(filter(str.isprintable, " ".join(text.split())))
    with_minus_signs = re.sub(r"(?<![^ (])-(?=\d)", "−", printable)
    return with_minus_signs.translate(_IN_LATEX).replace("--", "-{}-")


class _Layout(NamedTuple):
    """The lines of each cell, row by row with the header first, and the columns of each ``tabular``."""

    rows: list[list[list[str]]]
    parts: list[list[int]]

    @property
    def n_columns(self) -> int:
        return len({column for part in self.parts for column in part})

    @property
    def n_lines(self) -> int:
        heights = [max(len(row[column]) for column in part) for part in self.parts for row in self.rows]
        return sum(heights) + len(self.parts)


def _best_layout(rows: list[list[Cell]]) -> _Layout:
    """Of those that are narrow enough, one with most columns: in fewest parts if it fits, or else in fewest lines."""
    layouts = filter(None, (_layout(rows, length) for length in _WRAPS))
    return min(
        layouts,
        key=lambda each: (-each.n_columns, max(each.n_lines, PAGE_LINES), len(each.parts), each.n_lines),
    )


def _layout(rows: list[list[Cell]], length: int) -> _Layout | None:
    """With lines of this length, unless the first column and one other would be too wide."""
    wrapped = [[_lines(cell, length) for cell in row] for row in rows]
    widths = [_GAP_EMS + max(_ems(line) for cell in column for line in cell) for column in zip(*wrapped)]
    parts = [[0]] if widths else []
    for column in range(1, len(widths)):
        if sum(widths[each] for each in [*parts[-1], column]) > PAGE_EMS:
            parts.append([0])
        parts[-1].append(column)
    fits = all(sum(widths[each] for each in part) <= PAGE_EMS for part in parts)
    return _Layout(wrapped, parts[:_MOST_PARTS]) if fits else None


def _lines(cell: Cell, length: int) -> list[str]:
    """An interval moves to the next line whole, where it can."""
    whole = " ".join(cell).strip()
    if len(whole) <= length:
        return [whole]
    wrapper = textwrap.TextWrapper(length, max_lines=_MOST_LINES_IN_A_CELL, placeholder=" ...")
    return [line for text in cell for line in wrapper.wrap(text)]


@cache
def _ems(line: str) -> float:
    """No less than the line's width in Computer Modern."""
    return sum(next((ems for letters, ems in _EMS.items() if each in letters), _WIDEST) for each in line)


def _tabular(rows: list[list[list[str]]], columns: list[int], is_number: list[bool]) -> str:
    alignment = "".join("r" if is_number[column] else "l" for column in columns)
    header, *body = (
        "".join(
            " & ".join(map(in_latex, line)) + " \\\\\n"
            for line in zip_longest(*(row[column] for column in columns), fillvalue="")
        )
        for row in rows
    )
    parts = [f"\\begin{{tabular}}{{@{{}}{alignment}@{{}}}}\n", header, "".join(body), "\\end{tabular}"]
    return "\\hline\n".join(parts)


def _folded(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with the columns ``estimate``, ``low`` and ``high`` as one."""
    if not {"estimate", "low", "high"} <= set(table.select_dtypes("number")):
        return table
    intervals = [Interval(*row) for row in table[["estimate", "low", "high"]].to_numpy(float)]
    return table.assign(estimate=intervals).drop(columns=["low", "high"])


def _cells(table: pd.DataFrame, formats: Formats) -> list[list[Cell]]:
    """The header, and then each row."""
    specs = [formats if isinstance(formats, str) else formats.get(name, "") for name in table]
    header = [(HEADERS.get(name, str(name).replace("_", " ")), "") for name in table]
    rows = with_verdicts_in_words(table).itertuples(index=False)
    return [header, *([*map(_cell, row, specs)] for row in rows)]


def _in_html(cell: Cell) -> str:
    text, interval = cell
    shown = escape(text).replace("\n", "<br>")
    return f'{shown} <small class="xd-limits">{interval}</small>' if interval else shown


def _holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" or any(isinstance(cell, Estimate | Interval) for cell in column)


def _cell(value: Any, spec: str) -> Cell:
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
