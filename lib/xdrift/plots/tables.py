"""A DataFrame as a rounded table in HTML or LaTeX, with headers in words. Text stays text."""

import re
import textwrap
from collections.abc import Mapping
from functools import lru_cache
from html import escape
from itertools import chain, zip_longest
from typing import Any

import pandas as pd
from pandas.api.types import is_bool, is_float, is_integer

from xdrift.finding import with_verdicts_in_words
from xdrift.intervals import Estimate, Interval

Formats = str | Mapping[str, str]
"""One format for every fraction and estimate, or one for each of some columns."""

HEADERS = {"estimate": "estimate (95% interval)", "p_value": "p-value", "p_adjusted": "adjusted p-value"}
_SYMBOLS = "−≤≥≈<>|Δαλμρστφ"
_AS_MATHS = r"- \le \ge \approx < > | \Delta \alpha \lambda \mu \rho \sigma \tau \phi"
_IN_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*`'"},  # these could join the mark before them
        **{symbol: f"${maths}$" for symbol, maths in zip(_SYMBOLS, _AS_MATHS.split())},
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
Part = dict[int, list[list[str]]]
"""One ``tabular``: by the number of each of its columns, the lines of each cell, with the header first."""


def as_html(table: pd.DataFrame, caption: str = "", formats: Formats = ".3g", anchor: str = "") -> str:
    """The table under its caption, for links to `anchor`."""
    header, *rows = ([*map(_in_html, row)] for row in _cells(_folded(table), formats))
    grid = pd.DataFrame(rows, columns=header).style.hide().to_html(exclude_styles=True)
    # A <caption> would scroll sideways with a wide table.
    title = caption and f'<p class="xd-caption">{escape(caption)}</p>'
    target = anchor and f' id="{escape(anchor)}"'
    return f'<div class="xd-table mathjax_ignore tex2jax_ignore"{target}>{title}<div tabindex="0">{grid}</div></div>'


def as_latex(table: pd.DataFrame, caption: str = "", formats: Formats = ".3g", note: str = "") -> str:
    """As much of the table as fits a page, in LaTeX that needs no package.

    Long cells are wrapped. Columns that still lack room go on in a further ``tabular``, which repeats the first.
    A line below has the `note`, and says what was cut. The caption is a comment, as a paper has its own.
    """
    table = _folded(table)
    rows = _cells(table.head(PAGE_LINES), formats)
    while True:
        parts = min((_layout(rows, length) for length in _WRAPS), key=_faults)
        if _n_lines(parts) <= PAGE_LINES:
            break
        rows.pop()
    shown = (len(rows) - 1, _n_columns(parts))
    if shown != table.shape:
        note += (
            f" The first {shown[0]} of {len(table):,} rows, and {shown[1]} of {table.shape[1]} columns. "
            "The CSV file has them all."
        )
    paragraphs = [*(_tabular(part, table) for part in parts if part), in_latex(note)]
    body = "\\par\\smallskip\n".join(f"\\noindent\n{each}\n" for each in paragraphs if each)
    comment = caption and f"% {' '.join(caption.split())}\n"
    return f"{comment}{{\\footnotesize\\raggedright\n{body}\\par}}\n"


def in_latex(text: str) -> str:
    """Any text, as LaTeX that prints it."""
    printable = "".join(filter(str.isprintable, " ".join(text.split())))
    with_minus_signs = re.sub(r"(?<![^ (])-(?=\d)", "−", printable)
    return with_minus_signs.translate(_IN_LATEX).replace("--", "-{}-")


def _layout(rows: list[list[Cell]], length: int) -> list[Part]:
    """The table with lines of this length, as far as a few parts hold it."""
    parts: list[Part] = [{}]
    for number, cells in enumerate(zip(*rows)):
        column = {number: [_lines(cell, length) for cell in cells]}
        if number > 1 and _is_too_wide(parts[-1] | column):
            if len(parts) == _MOST_PARTS:
                break
            parts.append({0: parts[0][0]})
        parts[-1] |= column
    return parts


def _faults(parts: list[Part]) -> tuple[int, ...]:
    """The best layout is narrow enough and has most columns: in fewest parts if it fits, or else in fewest lines."""
    n_lines = _n_lines(parts)
    return any(map(_is_too_wide, parts)), -_n_columns(parts), max(n_lines, PAGE_LINES), len(parts), n_lines


def _is_too_wide(part: Part) -> bool:
    return sum(_GAP_EMS + max(map(_ems, chain(*column))) for column in part.values()) > PAGE_EMS


def _n_columns(parts: list[Part]) -> int:
    return len(set(chain(*parts)))


def _n_lines(parts: list[Part]) -> int:
    return len(parts) + sum(max(map(len, row)) for part in parts for row in zip(*part.values()))


@lru_cache(10_000)
def _lines(cell: Cell, length: int) -> list[str]:
    """An interval moves to the next line whole, where it can."""
    whole = " ".join(cell).strip()
    if len(whole) <= length:
        return [whole]
    wrapper = textwrap.TextWrapper(length, max_lines=_MOST_LINES_IN_A_CELL, placeholder=" ...")
    return [line for text in cell for line in wrapper.wrap(text)]


@lru_cache(10_000)
def _ems(line: str) -> float:
    """No less than the line's width in Computer Modern."""
    return sum(next((ems for letters, ems in _EMS.items() if each in letters), _WIDEST) for each in line)


def _tabular(part: Part, table: pd.DataFrame) -> str:
    alignment = "".join("r" if _holds_numbers(table.iloc[:, number]) else "l" for number in part)
    header, *body = (
        "".join(" & ".join(map(in_latex, line)) + " \\\\\n" for line in zip_longest(*row, fillvalue=""))
        for row in zip(*part.values())
    )
    start = f"\\begin{{tabular}}{{@{{}}{alignment}@{{}}}}\n"
    return "\\hline\n".join([start, header, "".join(body), "\\end{tabular}"])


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
    centre, _, interval = format(value, spec).partition(" ")
    return centre, interval


def _plain(value: Any, spec: str) -> str:
    if is_bool(value):
        return "yes" if value else "no"
    if is_integer(value):
        return f"{value:,}"
    if pd.isna(value) is True:
        return "undefined"
    if is_float(value):
        needs_exponent = abs(value) >= 999.5 and spec in ("", ".3g")
        return format(value, ",.0f" if needs_exponent else spec or ".3g")
    if isinstance(value, pd.Timestamp):
        return value.strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")
    return str(value)
