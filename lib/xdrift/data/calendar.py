"""Which columns only restate the clock. They must differ between periods, so that is no news."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

from xdrift.columns import words_of

SAMPLE_ROWS = 5000
NAMED_FIT = 0.6
_PARTS: dict[str, tuple[str, Callable[[pd.DatetimeIndex], object]]] = {
    "year": ("year|yr|yyyy|fy|jahr|année|annee|año|ano|anno", lambda t: t.year),
    "month": ("month|mnth|mon|monat|mois|mes|mese", lambda t: t.month),
    "quarter": ("quarter|qtr|quartal|trimestre", lambda t: t.quarter),
    "season": ("season|saison", lambda t: t.month),
    "week": ("week|wk|weekofyear|woche|kw", lambda t: t.isocalendar().week),
    "year and month": ("yearmonth|yyyymm|month|period|quarter", lambda t: t.year * 100 + t.month),
    "day of the year": ("doy|dayofyear|yday", lambda t: t.day_of_year),
    "day of the month": ("day|dom|tag", lambda t: t.day),
    "weekday": ("weekday|dayofweek|dow|wday|day|weekend|wochentag", lambda t: t.day_of_week),
    "hour": ("hour|hr|stunde", lambda t: t.hour),
}
"""Each part of a date, with the words that name it."""
_ANY = "|".join(words for words, _ in _PARTS.values())
_MONTHS_AND_DAYS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun"
_FILLER = "of|the|is|in|num|number|no|name|sin|cos|fiscal|calendar"


def calendar_columns(table: pd.DataFrame, time: pd.Series | None) -> tuple[str, ...]:
    """The columns of a table in time order that are a function of the clock.

    Following the clock is not enough, since a price that changes each January does so too. A column must
    also equal a part of the date, or be named after one.
    """
    if time is None or time.dtype.kind != "M":
        return tuple(name for name, column in table.items() if _is_named(column) and _comes_in_runs(column))
    rows = np.sort(np.random.default_rng(0).permutation(len(table))[:SAMPLE_ROWS])
    clock = pd.DatetimeIndex(time.iloc[rows])
    sample = table.iloc[rows]
    part = cache(lambda name: np.asarray(_PARTS[name][1](clock), float))
    return tuple(name for name, column in sample.items() if _restates(column, part))


def _restates(column: pd.Series, part: Callable[[str], np.ndarray]) -> bool:
    words = words_of(column.name)
    seen = column.notna().to_numpy()
    codes, levels = pd.factorize(column[seen])
    if not 2 <= len(levels) <= 400:
        return False
    for name, (names, _) in _PARTS.items():
        clock = part(name)[seen]
        numbers = column.dtype.kind == "f" and (len(levels) > 4 or name.startswith("year"))
        # Dates without a time all have the hour 0, which a column that is mostly 0 would equal.
        if numbers and np.ptp(clock) > 0 and np.mean(column.to_numpy()[seen] == clock) > 0.99:
            return True
        if any(re.fullmatch(names, word) for word in words) and len(codes) >= 3 * len(np.unique(clock)):
            # How much of the error of guessing the commonest level goes once this part is known. Seasons
            # and fiscal years turn inside a month or year, so a bare calendar name need not fit exactly.
            known = pd.crosstab(clock, codes).max(axis="columns").sum()
            unaided = np.bincount(codes).max()
            names_the_part = _is_named(column)
            if known - unaided >= (NAMED_FIT if names_the_part else 0.99) * (len(codes) - unaided):
                return True
    return False


def _is_named(column: pd.Series) -> bool:
    """Whether a column's name is only that of a part of the date, or its levels name months or weekdays."""
    if _only_calendar_words(column.name):
        return True
    if column.dtype.kind == "f" or not any(re.fullmatch(_ANY, word) for word in words_of(column.name)):
        return False
    is_name = [bool(re.match(_MONTHS_AND_DAYS, str(level).casefold())) for level in column.dropna().unique()]
    return sum(is_name) >= 0.8 * len(is_name)


def _only_calendar_words(name: object) -> bool:
    words = [word for word in words_of(name) if not re.fullmatch(_FILLER, word)]
    return bool(words) and all(re.fullmatch(_ANY, word) for word in words)


def _comes_in_runs(column: pd.Series) -> bool:
    """Whether neighbours differ far less often than they would in shuffled rows."""
    codes = pd.factorize(column.dropna())[0]
    if not codes.any():
        return False
    by_chance = 1 - np.sum((np.bincount(codes) / len(codes)) ** 2)
    return bool(np.mean(np.diff(codes) != 0) < by_chance / 4)
