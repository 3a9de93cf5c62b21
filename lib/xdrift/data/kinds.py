"""What a column holds where no model says so, and the precision in which its numbers compare."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from xdrift.columns import is_category
from xdrift.data import cells as cell
from xdrift.data.times import holds_dates
from xdrift.stats.samples import evenly

Kind = Literal["number", "category", "text", "date", "other"]
"""A category has levels that repeat. Text is free, such as a remark. Other cells hold lists, say."""

SAMPLE_ROWS = 5000
FEW_LEVELS = 30
MAX_LEVELS = 1000
NOISE = 1e-13
"""Numbers that differ by a smaller share, as 0.1 + 0.2 and 0.3 do, may be one in a spreadsheet's 15 digits."""
NOT_NUMERIC = "not numeric"
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid)$|^id[\W_][a-z])|[a-z]I[Dd]$")


def kind_of(cells: pd.Series, decimal: str | None) -> Kind:
    """What a column holds. It is the same for a table in memory and for that table saved as text.

    >>> [kind_of(pd.Series(cells), ".") for cells in (["1.5", "2", "oops"], [True, False], ["2024-01-31"])]
    ['number', 'category', 'date']
    """
    if cells.dtype.kind in "iufm":
        return "number"
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return "category"
    if holds_dates(cells):
        return "date"
    filled = cells.dropna()
    sample = filled.iloc[evenly(np.arange(len(filled)), SAMPLE_ROWS)]
    if cells.dtype.kind == "c" or holds_lists(sample):
        return "other"
    numbers = cell.read_numbers(sample, decimal)
    spellings = {cell.word(each) for each in cell.factorized(sample)[1]}.difference(cell.BLANKS)
    is_varied = len(spellings) > max(len(sample) / 2, FEW_LEVELS)
    if not (cell.is_mostly_words(numbers) or _has_levels_among(numbers)):
        is_flag = bool(spellings) and all(each.casefold() in cell.TRUTH for each in spellings)
        has_codes = not is_varied and any(re.fullmatch(r"0\d+", each) for each in spellings)
        has_few_units = numbers.unit.isalpha() and len(spellings) <= 6  # 4G, or 36 months
        return "category" if is_flag or has_codes or has_few_units else "number"
    return "text" if is_varied else "category"


def holds_words(cells: pd.Series) -> bool:
    """Whether a column has text in it, and is no pandas category."""
    return is_category(cells) and pd.api.types.infer_dtype(cells) not in ("boolean", "categorical")


def holds_lists(cells: pd.Series) -> bool:
    """Whether a cell holds several values, as a list, an array or a dict does."""
    is_plain = cells.dtype.kind != "O" or pd.api.types.infer_dtype(cells) in ("string", "categorical")
    return not (is_plain or all(map(pd.api.types.is_hashable, cells)))


def why_no_feature(levels: pd.Series) -> str | None:
    """Why a forest should not be given this category, if it should not."""
    counts = levels.value_counts().loc[lambda count: count > 0]
    n_rows = int(counts.sum())
    has_many = len(counts) > FEW_LEVELS
    if 2 * len(counts) > n_rows or (has_many and (counts == 1).sum() > n_rows / 10):
        kind = "free text or an identifier"
    elif len(counts) > MAX_LEVELS:
        kind = "too varied for a category"
    elif has_many and ID_NAME.search(str(levels.name)):
        kind = "an identifier by its name"
    else:
        return None
    return (
        f"{NOT_NUMERIC}, and {kind} ({len(counts):,} values in {n_rows:,} rows); --categories uses it anyway"
    )


def without_huge(numbers: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A table of numbers with a gap for each value that single precision cannot hold."""
    floats = numbers.select_dtypes("floating")
    values = floats.to_numpy()
    largest = np.fmax(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)).astype(float)
    numbers = numbers.copy(deep=False)
    for name in floats.columns[largest > cell.LARGEST]:
        is_huge = numbers[name].abs().astype(float) > cell.LARGEST
        cell.note_gaps(
            name, numbers.index[is_huge], "value(s) that are infinite or too large for float32", notes
        )
        numbers[name] = numbers[name].mask(is_huge)
    return numbers


def in_one_precision(tables: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """Tables with the same columns, in which a column is rounded to single precision if any table has lost digits.

    Otherwise 0.1 would be two values, and a table would drift from its own copy. Digits were lost if a table has
    the column in single precision, or if two tables have values that differ only beyond it, and no one table has.
    """
    samples = [_sample(table) for table in tables]
    are_single = [_single_columns(table, sample) for table, sample in zip(tables, samples)]
    needs_digits = np.any([_has_twins(sample, NOISE) for sample in samples], axis=0)
    has_lost_digits = np.any(are_single, axis=0) | (_has_twins(np.vstack(samples), 0) & ~needs_digits)
    rounded = []
    for table, is_single in zip(tables, are_single):
        table = table.copy(deep=False)
        dtypes = table.dtypes.tolist()
        for j in np.flatnonzero(has_lost_digits & ~is_single):
            if dtypes[j] in (np.float64, np.int64):
                with np.errstate(over="ignore"):
                    table.isetitem(j, table.iloc[:, j].to_numpy(np.float32).astype(float))
        rounded.append(table)
    return rounded


def _sample(table: pd.DataFrame) -> np.ndarray:
    """Some rows as finite floats, with 0 for a gap and for what is no number."""
    rows = table.iloc[:: len(table) // 500 + 1]
    is_number = np.array(
        [dtype in (np.float32, np.float64, np.int64) for dtype in table.dtypes.tolist()], bool
    )
    sample = np.zeros(rows.shape)
    sample[:, is_number] = rows.iloc[:, is_number]
    return np.nan_to_num(sample.clip(-cell.LARGEST, cell.LARGEST))


def _single_columns(table: pd.DataFrame, sample: np.ndarray) -> np.ndarray:
    """Flags for the columns that are in single precision, or once were.

    Their values then all fit it exactly, and not merely because they are round.
    """
    fits = (sample == sample.astype(np.float32)).all(axis=0) & (sample * 1024 % 1).any(axis=0)
    return (table.dtypes == np.float32).to_numpy() | fits


def _has_twins(sample: np.ndarray, apart: float) -> np.ndarray:
    """Flags for the columns with two repeated values, over a share `apart`, that are one in single precision."""
    ordered = np.sort(sample, axis=0)
    steps = np.diff(ordered, axis=0)
    are_repeated = (steps[:-2] == 0) & (steps[2:] == 0)
    are_one = ordered[1:-2].astype(np.float32) == ordered[2:-1].astype(np.float32)
    return (are_repeated & are_one & (steps[1:-1] > apart * np.abs(ordered[1:-2]))).any(axis=0)


def _has_levels_among(numbers: cell.Numbers) -> bool:
    """Whether cells such as "3 to 4" or "5+" are levels beside 1 and 2, and not slips among numbers."""
    n_repeated = (cell.words_among(numbers).map(cell.loosely).value_counts() > 1).sum()
    n_values = numbers.values.nunique()
    return n_repeated > 0 and (n_values <= 12 or 4 * n_repeated >= n_values)
