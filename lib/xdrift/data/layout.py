"""Where a table starts and ends among the titles, units and totals that exports put around it."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse

import pandas as pd

from xdrift.columns import UNNAMED, has
from xdrift.data.cells import CURRENCY, is_placeholder
from xdrift.data.options import Options
from xdrift.errors import InputError

HEAD_ROWS = 100
SEPARATORS = ",;\t|"
_VALUE = re.compile(
    rf"[-+−(.\s]*{CURRENCY}?[-\s]*\d|(\w{{3,9}},? ){{1,2}}(\d\d?, \d{{4}}|\d\d?[-/.]\d\d?[-/.]\d)"
)
_TOTAL = re.compile(r"((grand|sub)\s*)?(totals?|sum|summe|gesamt)\b.{0,20}", re.IGNORECASE)


def fewest_columns(lines: list[str], separator: str | None) -> int:
    """How many columns the longest line has at least. Counting separators is far quicker than parsing them."""
    unquoted = re.sub(r'"[^"]*"', "", max(lines[:HEAD_ROWS], key=len, default=""))
    return 1 + min(filter(None, map(unquoted.count, separator or SEPARATORS)), default=0)


def is_padded(lines: list[str], separator: str) -> bool:
    """Whether a space after a separator is only padding, as it is in the header or before a quote."""
    return f"{separator} " in lines[0] or any(f'{separator} "' in line for line in lines)


def find_separator(lines: list[str], options: Options) -> str:
    """The mark that cuts the header and the rows alike. One that is only inside cells misses the header."""
    filled = [line for line in lines[: 2 * HEAD_ROWS] if line.strip()]

    def merit(mark: str) -> tuple[int, ...]:
        try:
            rows = list(csv.reader(filled, delimiter=mark, skipinitialspace=True))
        except csv.Error:
            rows = []
        widths = [len(row) for row in rows if len(row) > 1]
        if not widths:
            return False, False, False, 0, mark == ",", 0
        width, count = Counter(widths).most_common(1)[0]
        headed = any(len(row) >= width and not any(map(_VALUE.match, row)) for row in rows)
        named = any(_is_role(cell, options) for row in rows[:10] for cell in row)
        return 2 * len(widths) > len(rows), named, headed, count, mark in "\t;", width

    return max(SEPARATORS, key=merit)


def find_header(
    rows: list[list[str]], source: str, options: Options, notes: list[str]
) -> tuple[list[str], int]:
    """The column names, and the number of rows before the data."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows[:HEAD_ROWS]]
    if not any(filled):
        raise InputError(f"{source} is empty. Export the table again.")
    width = max(map(len, filled))
    wide = [i for i, cells in enumerate(filled) if 2 * len(cells) > width]
    first_values = next((i for i in wide if any(map(_VALUE.match, filled[i]))), wide[0])
    # A header is the row with most distinct words. It names the columns that the user asked for, as a cell
    # below it may too; failing that, it stands above the values.
    named = [i for i in wide if any(_is_role(cell, options) for cell in filled[i])]
    candidates = named or [i for i in wide if i < first_values] or [first_values]
    header = max(
        candidates, key=lambda i: len({*filterfalse(_VALUE.match, rows[i])} if named else {*filled[i]})
    )
    if not named and _holds_values(filled[header]):
        raise InputError(f"{source} starts with values, not names, in row {header + 1}. Add a header row.")
    if above := sum(map(bool, filled[:header])):
        notes.append(f"Skipped {above} row(s) of text above the header, which is row {header + 1}.")
    start = header + 1
    if first_values == start + 1 and _are_units(rows[start], rows[first_values]):
        notes.append(f"Skipped row {start + 1}, under the header, which holds no numbers (units, perhaps).")
        start += 1

    names = rows[header]
    for number, row in enumerate(rows[start:], start + 1):
        if any(cell.strip() for cell in row[len(names) :]):
            raise InputError(
                f"Row {number} of {source} has {len(row)} cells, and its header has {len(names)}. "
                "Put quotes round cells that contain the separator, or name every column."
            )
    extra = max(map(len, rows[header:])) - len(names)
    return [tidy_name(name, place) for place, name in enumerate([*names, *[""] * extra], 1)], start


def tidy_name(name: object, place: int) -> str:
    """A name as text on one line. A column without one is called after its `place`."""
    return " ".join(str(name).split()) or f"{UNNAMED} {place}"


def uniquely_named(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """`table` with tidy names, and a number on each that is repeated."""
    unique: dict[str, None] = {}
    for place, given in enumerate(table.columns, 1):
        name = tidy_name(given, place)
        if name in unique:
            notes.append(f"Column {place} repeats the name {name!r}, and is called '{name} ({place})'.")
            name = f"{name} ({place})"
        unique[name] = None
    return table.set_axis(list(unique), axis="columns")


def without_footer(
    cells: pd.DataFrame, names: list[str], notes: list[str], written: Sequence[int] = ()
) -> pd.DataFrame:
    """`cells` under their `names`, without unnamed empty columns, or empty rows, a total or a remark at the bottom.

    The `written` rows are not empty, since their gaps were spelt out.
    """
    is_filled = cells.notna().to_numpy()
    is_column = is_filled.any(axis=0) | [not name.startswith(UNNAMED) for name in names]
    cells = cells.set_axis(names, axis="columns").loc[:, is_column]
    counts = is_filled.sum(axis=1)
    lone = cells[counts == 1]
    spaces = lone.index[["".join(map(str, row)).isspace() for row in lone.to_numpy(object, na_value="")]]
    rows = cells.index[counts > 0].union(written).difference(spaces)
    if len(rows) and rows[-1] != cells.index[-1]:
        notes.append(f"Skipped the empty rows after row {rows[-1]}.")
    while len(rows) > 1 and _is_footer(cells, rows[-1]):
        notes.append(f"Skipped row {rows[-1]}, a total or remark below the table.")
        rows = rows[:-1]
    return cells[(cells.index <= rows.max()) & ~cells.index.isin(spaces)]


def _is_footer(cells: pd.DataFrame, row: int) -> bool:
    """Whether a row is a total or a lone remark. Either starts with a text that its column has nowhere else."""
    last = cells.loc[row].reset_index(drop=True).dropna()
    first = "".join(map(str, last.head(1))).strip()
    is_value = first[:1].isdigit() or (_VALUE.match(first) and not re.search("[a-z]{2}", first))
    is_remark = len(last) == 1 and cells.shape[1] > 2 and not (is_value or is_placeholder(first))
    if not (is_remark or _TOTAL.fullmatch(first)):
        return False
    return (cells.iloc[:, last.index[0]] == last.iloc[0]).sum() == 1


def check_last_row(name: str, text: bytes, separator: str, rows: list[list[str]], number: int) -> None:
    """Refuse a file whose last row has fewer cells than any of the first `rows`. No line break ends `text`."""
    fewest = min(filter(None, map(len, rows)), default=0)
    last_line = text[max(text.rfind(b"\n"), text.rfind(b"\r")) + 1 :].decode()
    width = len(next(csv.reader([last_line], delimiter=separator, skipinitialspace=True), []))
    if width < fewest and not last_line.count('"') % 2:  # with an odd quote, the row began on an earlier line
        raise InputError(
            f"{name} ends in the middle of row {number}, which has {width} of {fewest} cells, so later rows "
            "may be lost. Export or copy the table again."
        )


def _are_units(row: list[str], below: list[str]) -> bool:
    """Whether a row has no values, and a word that is no gap above one."""
    has_word = any(_VALUE.match(value) and not is_placeholder(cell) for cell, value in zip(row, below))
    return has_word and not any(map(_VALUE.match, row))


def _is_role(cell: str, options: Options) -> bool:
    return has([cell], options.time) or has([cell], options.label)


def _holds_values(cells: list[str]) -> bool:
    """Whether a row is all numbers and dates, other than a run such as 0, 1, 2 or 2021, 2022."""
    if all(cell.isdecimal() for cell in cells) and len({int(c) - i for i, c in enumerate(cells)}) == 1:
        return False
    return all(re.fullmatch(r"[-+\d.,:/ eETZ]*\d[Z]?", cell) for cell in cells)
