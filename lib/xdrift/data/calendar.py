"""Which columns only restate the clock. They must differ between periods, so that is no news."""

import re

import numpy as np
import pandas as pd

from xdrift.columns import words_of

SAMPLE_ROWS = 5000
NAMED_FIT = 0.6
_MONTHS_AND_DAYS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun"
_FILLER = "of|the|is|in|num|number|no|name|sin|cos|fiscal|calendar"


def _parts_of(clock: pd.DatetimeIndex) -> dict[str, np.ndarray]:
    """Each part of some dates, under the words that name it."""
    parts = {
        "year|yr|yyyy|fy|jahr|année|annee|año|ano|anno": clock.year,
        "yearmonth|yyyymm|month|period|quarter": clock.year * 100 + clock.month,
        "month|mnth|mon|monat|mois|mes|mese|season|saison": clock.month,
        "quarter|qtr|quartal|trimestre": clock.quarter,
        "week|wk|weekofyear|woche|kw": clock.isocalendar().week,
        "doy|dayofyear|yday": clock.day_of_year,
        "day|dom|tag": clock.day,
        "weekday|dayofweek|dow|wday|day|weekend|wochentag": clock.day_of_week,
        "hour|hr|stunde": clock.hour,
    }
    return {names: np.asarray(values, float) for names, values in parts.items()}


_ANY = "|".join(_parts_of(pd.DatetimeIndex([])))


def calendar_columns(table: pd.DataFrame, time: pd.Series | None) -> tuple[str, ...]:
    """The columns of a table in time order that are a function of the clock.

    Following the clock is not enough, since a price that changes each January does so too. A column must
    also equal a part of the date, or be named after one.
    """
    if time is None or time.dtype.kind != "M":
        return tuple(name for name, column in table.items() if _is_named(column) and _comes_in_runs(column))
    rows = np.sort(np.random.default_rng(0).permutation(len(table))[:SAMPLE_ROWS])
    parts = _parts_of(pd.DatetimeIndex(time.iloc[rows]))
    return tuple(name for name, column in table.iloc[rows].items() if _restates(column, parts))


def _restates(column: pd.Series, parts: dict[str, np.ndarray]) -> bool:
    codes, levels = column.factorize()
    if not 2 <= len(levels) <= 400:
        return False
    words = words_of(column.name)
    seen = codes >= 0
    codes = codes[seen]
    for names, part in parts.items():
        clock = part[seen]
        numbers = column.dtype.kind == "f" and (len(levels) > 4 or names.startswith("year"))
        # Dates without a time all have the hour 0, which a column that is mostly 0 would equal.
        if numbers and np.ptp(clock) > 0 and np.mean(column.to_numpy()[seen] == clock) > 0.99:
            return True
        if any(re.fullmatch(names, word) for word in words) and len(codes) >= 3 * len(np.unique(clock)):
            # How much of the error of guessing the commonest level goes once this part is known. Seasons
            # and fiscal years turn inside a month or year, so a bare calendar name need not fit exactly.
            known = pd.crosstab(clock, codes).max(axis="columns").sum()
            unaided = np.bincount(codes).max()
            if known - unaided >= (NAMED_FIT if _is_named(column) else 0.99) * (len(codes) - unaided):
                return True
    return False


def _is_named(column: pd.Series) -> bool:
    """Whether a column's name is only that of a part of the date, or its levels name months or weekdays."""
    words = [word for word in words_of(column.name) if not re.fullmatch(_FILLER, word)]
    name_a_part = [re.fullmatch(_ANY, word) for word in words]
    if words and all(name_a_part):
        return True
    if column.dtype.kind == "f" or not any(name_a_part):
        return False
    is_name = [bool(re.match(_MONTHS_AND_DAYS, str(level).casefold())) for level in column.dropna().unique()]
    return sum(is_name) >= 0.8 * len(is_name)


def _comes_in_runs(column: pd.Series) -> bool:
    """Whether neighbours differ far less often than they would in shuffled rows."""
    codes = pd.factorize(column.dropna())[0]
    if not codes.any():
        return False
    by_chance = 1 - np.sum((np.bincount(codes) / len(codes)) ** 2)
    return bool(np.mean(np.diff(codes) != 0) < by_chance / 4)
