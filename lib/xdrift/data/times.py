"""A column of cells as dates, or as plain numbers that can be sorted."""

import re
import warnings
from collections import Counter
from datetime import datetime, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from xdrift.columns import words_of
from xdrift.data.cells import BLANKS, Caution, read_numbers
from xdrift.errors import InputError

DATE_NAMES = {"date", "datetime", "timestamp", "dt", "ts", "created", "datum", "fecha"}
DATE_WORDS = DATE_NAMES | {"day", "week", "month", "period", "at", "when", "jour", "tag"}
"""Words in the name of a column of dates. The last may also name an amount, such as ``pay_per_month``."""
SERIAL_DATES = 25_569, 73_051
"""A spreadsheet's numbers for 1970 and 2100. It counts days from `SERIAL_ORIGIN`."""
SERIAL_ORIGIN = "1899-12-30"
GIVE_FORMAT = "Give the format with --date-format (date_format in Python), such as"

_DATE = re.compile(
    r"\d{4}-\d\d-\d\d"  # 2024-01-31
    r"|(19|20)\d\d-[01]\d$"  # 2024-01
    r"|\d{1,4}(?P<mark>[-/. ])(\d\d?|[^\W\d]{3,9})(?P=mark)\d{2,4}\b"  # 31/01/24, 31 Jan 2024
    r"|\w{3,9} \d\d?, \d{4}"  # Jan 31, 2024
)
_DAY_AND_MONTH = r"^(?:[^\W\d]+,?\s)?(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d{2})(?!\d)"
_QUARTER = re.compile(r"^(?=.*(?P<year>\d{4}))(?=.*Q(?P<quarter>[1-4]))(?:\d{4}[-/ ]?Q\d|Q\d[-/ ]\d{4})$")
_MONTH_WITH_POINT = re.compile(r"[01]?\d\.(19|20)\d\d")
_NAMED_MONTH = re.compile(r"(?i)^((?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)[-/ ']+(\d\d)$")
_ABBREVIATION = re.compile(r"(?<=[\dM] )[A-Z]{3,5}$")
_ZONE = re.compile(r":\d\d(?:\.\d+)?(?: [AP]M)?\s?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$")


def holds_dates(cells: pd.Series) -> bool:
    """Whether a column has a type of dates, or starts with text that is mostly dates."""
    if cells.dtype.kind == "M" or isinstance(cells.dtype, pd.PeriodDtype):
        return True
    if cells.dtype.kind in "biufmc":
        return False
    first = [cell.strip() for cell in map(str, cells.head(1000).dropna().tolist()) if cell not in BLANKS][:50]
    dates = sum(any(form.match(cell) for form in (_DATE, _QUARTER, _NAMED_MONTH)) for cell in first)
    return 2 * dates > len(first)


def read_times(cells: pd.Series, date_format: str | None, decimal: str | None, notes: list[str]) -> pd.Series:
    """Dates or numbers, with a gap wherever a cell cannot be read."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.to_timestamp()
    if cells.dtype.kind == "M":
        return pd.Series(pd.DatetimeIndex(cells), cells.index)
    if pd.api.types.infer_dtype(cells) in {"date", "datetime"}:
        date_format = None  # already dates: a format for text does not apply
    whole = (cells.convert_dtypes() if cells.dtype.kind == "f" else cells).dropna()
    text = pd.Series([str(cell).strip() for cell in whole.tolist()], whole.index, object, cells.name)
    text = text[~text.isin(BLANKS)]
    head = text.head(1000)
    if not date_format and len(head) and all(map(_MONTH_WITH_POINT.fullmatch, head)):
        date_format = "%m.%Y"  # 03.2024 would pass for a number, and sort wrongly
    if not date_format and not holds_dates(cells):
        numbers, unread, unit = read_numbers(cells.loc[head.index], decimal or ".")
        if 2 * len(unread) <= len(numbers) and (not unit or cells.dtype.kind == "m"):
            return _dates_or_numbers(read_numbers(cells, decimal or ".").values, notes)

    codes, _ = text.factorize()
    distinct = text[~pd.Series(codes).duplicated().to_numpy()]
    n_rows = pd.Series(np.bincount(codes), distinct.index)
    if date_format:
        if re.fullmatch("(%[dmyY])+", date_format):  # as a number, 01022024 has lost its zero
            distinct = distinct.str.zfill(len(datetime(2024, 1, 1).strftime(date_format)))
        instants = _with_format(distinct, date_format)
    else:
        distinct = _spelt_out(distinct)
        instants = _guessed(distinct, n_rows)
    times = _on_local_clock(instants, distinct, n_rows, notes)
    return times.take(codes).set_axis(text.index).reindex(cells.index)


def local_clock(time: pd.Series) -> pd.Series:
    """Times as the clock on the wall showed them, without a zone. Numbers stay as they are."""
    return time.dt.tz_localize(None) if time.dtype.kind == "M" else time


def as_days(time: pd.Series) -> pd.Series:
    """Dates as days since 1970 on their local clock. Numbers stay as they are."""
    if time.dtype.kind != "M":
        return time
    seconds = local_clock(time).to_numpy().astype("datetime64[s]") - np.datetime64(0, "s")
    return pd.Series(seconds / np.timedelta64(1, "D"), time.index)


def moment(time: object) -> str:
    """A time, or a row's number, as text."""
    if isinstance(time, pd.Timestamp):
        return time.strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")
    return "" if pd.isna(time) else f"{time:,.12g}"


def _spelt_out(text: pd.Series) -> pd.Series:
    """Quarters, months such as Jan-24 and zones such as CEST, as pandas can read them."""
    head = text.head(1000).tolist()
    years = {int(month[2]) for month in map(_NAMED_MONTH.match, head) if month}
    if len(years) > 12 and years.issubset(range(1, 32)):
        raise _in_doubt("Day and year", text, "%b-%y or %b-%d")
    spellings = {
        _QUARTER: lambda found: f"{found['year']}-{3 * int(found['quarter']) - 2:02}-01",
        _NAMED_MONTH: r"\1 1, \2",
        _ABBREVIATION: lambda found: _offsets().get(found[0], found[0]),
    }
    for form, spelling in spellings.items():
        if any(map(form.search, head)):
            text = text.str.replace(form, spelling, regex=True)
    return text


@cache
def _offsets() -> dict[str, str]:
    """The offset that most zones mean by each name such as CEST."""
    times = [datetime(2024, month, 1, tzinfo=zone) for zone in _zones() for month in (1, 7)]
    counts = Counter((f"{time:%Z}", f"{time:%z}") for time in times)
    return dict(pair for pair, _ in reversed(counts.most_common()))


@cache
def _zones() -> list[ZoneInfo]:
    return [ZoneInfo(name) for name in sorted(available_timezones())]


def _dates_or_numbers(numbers: pd.Series, notes: list[str]) -> pd.Series:
    """Numbers as dates, if they are spelt like 20240131, or are a spreadsheet's days under a date's name."""
    name = numbers.name
    filled = numbers[np.isfinite(numbers)]
    are_whole = (filled % 1 == 0).all()
    if are_whole and filled.between(19000101, 21001231).mean() >= 0.9:
        dates = pd.to_datetime(filled.map("{:.0f}".format), format="%Y%m%d", errors="coerce")
        if dates.notna().mean() >= (0.9 if is_named_as_date(name) else 1):
            return dates.reindex(numbers.index)
    has_time_of_day = "time" in words_of(name) and not are_whole and filled.min() > 36_526  # the year 2000
    if filled.between(*SERIAL_DATES).mean() >= 0.9 and (is_named_as_date(name) or has_time_of_day):
        notes.append(
            Caution(f"Column {name!r} was read as a spreadsheet's dates, in which 45292 is 1 January 2024.")
        )
        return _from_serial(numbers)
    return filled.reindex(numbers.index)


def is_named_as_date(name: object) -> bool:
    """Whether a name is such as `date`, `order_date` or `createdAt`."""
    return not DATE_WORDS.isdisjoint(words_of(name))


def _from_serial(days: pd.Series) -> pd.Series:
    seconds = (days.where(days.between(*SERIAL_DATES)) * 86_400).round()
    return pd.to_datetime(seconds, unit="s", origin=SERIAL_ORIGIN)


def _on_local_clock(instants: pd.Series, text: pd.Series, n_rows: pd.Series, notes: list[str]) -> pd.Series:
    """Times in the zone that their `text` shows. `instants` are in UTC, as is any text without a zone so far."""
    if not any(map(_ZONE.search, text.head(1000))):
        return instants.dt.tz_localize(None)
    spelt = text.str.extract(_ZONE)[0][instants.notna()].dropna()
    offsets = spelt.map(
        {each: pd.Timestamp(f"2024-01-01 00:00{each}").utcoffset() for each in spelt.unique()}
    )
    if not offsets.any():
        return instants.dt.tz_localize(None)
    usual = n_rows.groupby(offsets).sum().idxmax()
    zone = _zone_with(offsets, instants) if offsets.nunique() > 1 else timezone(usual)
    if zone is None:
        zone = timezone(usual)
        notes.append(Caution(f"The times are from several zones. All are shown in the commonest, {zone}."))
    return instants.where(text.index.isin(spelt.index), instants - usual).dt.tz_convert(zone)


def _zone_with(offsets: pd.Series, instants: pd.Series) -> tzinfo | None:
    """A zone whose clocks go forward and back just as these offsets do, if there is one."""
    times = pd.DatetimeIndex(instants[offsets.index])
    on_the_wall = times.tz_localize(None) + offsets.to_numpy()
    likely = (zone for zone in _zones() if times[0].tz_convert(zone).utcoffset() == offsets.iloc[0])
    return next(
        (zone for zone in likely if (times.tz_convert(zone).tz_localize(None) == on_the_wall).all()), None
    )


def _with_format(text: pd.Series, date_format: str, dayfirst: bool = False) -> pd.Series:
    """Instants in UTC, with a gap for each `text` that does not fit."""
    try:
        return pd.to_datetime(text, format=date_format, dayfirst=dayfirst, utc=True, errors="coerce")
    except ValueError as error:
        raise InputError(f"--date-format {date_format!r} is not a format: {error}. Try %d/%m/%Y.") from None


def _guessed(text: pd.Series, n_rows: pd.Series) -> pd.Series:
    """`_with_format`, for text of any format. Each way of reading gets the cells that the earlier ones left."""
    dates = _with_format(text.where(text.str.match(r"\d{4}")), "ISO8601")
    rest = text[dates.isna()]
    rest = rest[rest.str.contains(r"\d")]
    if rest.empty:
        return dates
    # A spreadsheet shows a date as its number in any cell that has lost its format.
    serial = rest[rest.str.fullmatch(r"\d{5}(\.\d+)?")].astype(float)
    dates = dates.dt.as_unit("us").fillna(_from_serial(serial).dt.tz_localize("UTC").dt.as_unit("us"))
    rest = rest.drop(serial.index)
    dayfirst = _day_comes_first(rest, n_rows, dates.dropna())
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # it warns of the order just settled
        common = [guess_datetime_format(first, dayfirst=dayfirst) for first in rest.head(1)]
    for date_format in filter(None, [*common, "mixed"]):  # one format is fast, and "mixed" goes cell by cell
        parsed = _with_format(rest, date_format, dayfirst)
        dates = dates.fillna(parsed.dt.as_unit("us").where(parsed.dt.year > 1))  # 24-Jan has no year
        rest = rest[parsed.isna()]
    return dates


def _day_comes_first(text: pd.Series, n_rows: pd.Series, dates: pd.Series) -> bool:
    """What cells such as 13/02/2024 show. Where they leave a doubt, alone or beside other `dates`, they are refused."""
    fields = text.str.extract(_DAY_AND_MONTH).dropna().astype(int)
    first, second, last = fields[0], fields[1], fields[2]
    day_first = first > 12
    month_first = second > 12
    is_certain = day_first | month_first
    could_be_swapped = (dates.dt.day <= 12).all() and (dates.dt.day != dates.dt.month).any()
    if could_be_swapped and n_rows[fields.index].sum() > 1 and is_certain.all():
        raise InputError(
            f"In column {text.name!r}, days 1 to 12 are dates, as in row {dates.index[0]}, and the later days are "
            f"text, as in row {fields.index[0]}. A spreadsheet does that when it mistakes day and month. Give the "
            "file as it was before a spreadsheet opened it."
        )
    if day_first.any() and month_first.any():
        raise InputError(
            f"Column {text.name!r} has the day first in row {day_first.idxmax()} ({text[day_first.idxmax()]!r}) "
            f"and the month first in row {month_first.idxmax()} ({text[month_first.idxmax()]!r}). {GIVE_FORMAT} "
            "%d/%m/%Y or %m/%d/%Y."
        )
    if not is_certain.any() and len(differing := fields.index[first != second]):
        raise _in_doubt("Day and month", text[differing], "%d/%m/%Y or %m/%d/%Y")
    if day_first.any() and last.max() <= 31 and last.nunique() > first.nunique():
        raise _in_doubt("Day and year", text, "%d/%m/%y or %y/%m/%d")
    return bool(day_first.any())


def _in_doubt(parts: str, text: pd.Series, formats: str) -> InputError:
    return InputError(
        f"{parts} cannot be told apart in column {text.name!r}: see {text.iloc[0]!r} in row {text.index[0]}. "
        f"{GIVE_FORMAT} {formats}."
    )
