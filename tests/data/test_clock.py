import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from xdrift.data.windows import cut

DAYS = pd.date_range("2024-01-01", periods=400)
TABLE = pd.DataFrame({"x": np.sin(np.arange(400))})
SHUFFLED = np.random.default_rng(0).permutation(400)


@pytest.mark.parametrize(
    "table",
    [
        TABLE.assign(placed=DAYS)[::-1],
        TABLE.assign(placed=DAYS.strftime("%d/%m/%Y"))[::-1],
        TABLE.assign(order_date=DAYS).iloc[SHUFFLED],
        TABLE.assign(date=DAYS, loaded=DAYS[SHUFFLED]).iloc[SHUFFLED],
        TABLE.set_axis(DAYS)[::-1],
        TABLE.assign(timestamp=1.7e9 + np.arange(400))[::-1],
        TABLE.assign(date=DAYS, billed=DAYS.strftime("01/%m/%Y")).iloc[SHUFFLED],
        TABLE.assign(birth_date=DAYS[SHUFFLED]),
        TABLE.assign(extracted=DAYS[0]),
        TABLE.assign(time=SHUFFLED, month=DAYS.month),
    ],
)
def test_a_tables_own_clock_is_found_and_nothing_else_is_taken_for_one(table):
    assert xd.load(table).X["x"].tolist() == TABLE["x"].tolist()


@pytest.mark.parametrize("dates", [{"placed": DAYS[SHUFFLED]}, {"placed": DAYS, "paid": DAYS[::-1]}])
def test_a_clock_in_doubt_is_refused(dates):
    with pytest.raises(xd.InputError, match="'placed'.*--time"):
        xd.load(TABLE.assign(**dates))
    assert xd.load(TABLE.assign(**dates), drop=list(dates)).time is None


def test_a_tables_own_clock_needs_its_format_as_a_named_one_does():
    table = TABLE.assign(date=DAYS.strftime("01/%m/%Y"))
    with pytest.raises(xd.InputError, match="Day and month cannot be told apart.*row 32.*--date-format"):
        xd.load(table)
    assert xd.load(table, date_format="%d/%m/%Y").time.tolist() == [day.replace(day=1) for day in DAYS]


@pytest.mark.parametrize(
    "cells",
    [
        45292 + np.arange(400),
        DAYS.strftime("%Y%m%d").astype(int),
        ["45292", *DAYS[1:].strftime("%Y-%m-%d")],
    ],
    ids=["serial", "digits", "one serial"],
)
def test_numbers_that_are_dates(cells):
    assert xd.load(TABLE.assign(date=cells), time="date").time.tolist() == DAYS.tolist()


def test_a_counter_is_no_serial_date():
    assert xd.load(TABLE.assign(step=45292 + np.arange(400)), time="step").time[0] == 45292


@pytest.mark.parametrize("zone", ["Etc/GMT+8", "America/Los_Angeles", "Australia/Adelaide"])
def test_months_follow_the_local_clock(zone):
    time = pd.date_range("2024-02-01", "2024-05-01", freq="h", tz=zone, inclusive="left")
    data = xd.load(pd.DataFrame({"t": [each.isoformat() for each in time], "x": 1.0}), time="t")
    assert data.time.tolist() == time.tolist()
    assert [window.size for window in cut(data, "month")] == time.month.value_counts(sort=False).tolist()


@pytest.mark.parametrize(
    ("date", "count"), [("1900-01-01", 1), ("9999-12-31", 1), ("1970-01-01", 3), ("2030-01-01", 30)]
)
def test_a_placeholder_is_no_time(date, count):
    cells = DAYS.strftime("%Y-%m-%d").tolist()
    cells[5 : 5 + count] = [date] * count
    data = xd.load(TABLE.assign(date=cells), time="date")
    assert len(data.X) == 400 - count and data.time.dt.year.between(2024, 2025).all()
    assert f"Left out {count} row(s)" in data.notes[0] and " 6" in data.notes[0]


def test_many_placeholders_are_refused_and_a_real_pause_is_kept():
    with pytest.raises(xd.InputError, match="60 of 400.*2030-01-01.*rows 341"):
        xd.load(TABLE.assign(date=[*DAYS[:340], *[pd.Timestamp("2030")] * 60]), time="date")
    resumed = [*DAYS[:380], *DAYS[380:] + pd.Timedelta(days=900)]
    assert len(xd.load(TABLE.assign(date=resumed), time="date").X) == 400


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney", "Asia/Kolkata"])
@pytest.mark.parametrize("clock", ["%Y-%m-%d %H:%M:%S %Z", "%d %b %Y %I:%M %p %Z"])
def test_a_zones_abbreviation_keeps_the_local_clock(zone, clock):
    time = pd.date_range("2024-02-01", periods=400, freq="19h", tz=zone)
    data = xd.load(TABLE.assign(t=time.strftime(clock))[::-1], time="t")
    assert data.time.dt.tz_localize(None).tolist() == time.tz_localize(None).tolist()


@pytest.mark.parametrize("converted", [lambda day: day, lambda day: f"{day:%Y-%m-%d}"])
def test_dates_that_a_spreadsheet_half_converted_are_refused(converted):
    cells = [
        converted(pd.Timestamp(day.year, day.day, day.month)) if day.day <= 12 else f"{day:%d/%m/%Y}"
        for day in DAYS
    ]
    with pytest.raises(xd.InputError, match="mistakes day and month"):
        xd.load(TABLE.assign(date=cells), time="date")
    changed_format = [*map(converted, DAYS[:9]), *DAYS[9:].strftime("%d/%m/%Y")]
    assert xd.load(TABLE.assign(date=changed_format)).time.tolist() == DAYS.tolist()


def test_an_amount_a_month_is_no_date_and_a_numbered_date_is_no_feature():
    table = TABLE.assign(
        pay_per_month=30_000 + 10 * SHUFFLED, birth_date=DAYS[SHUFFLED].strftime("%Y%m%d").astype(int)
    )
    data = xd.load(table)
    assert (
        data.time is None and list(data.X) == ["x", "pay_per_month"] and list(data.dropped) == ["birth_date"]
    )
    assert "birth_date" in xd.load(table, keep="birth_date").X


@pytest.mark.parametrize("spelling", ["%b-%y", "%B %y", "%b'%y"])
@pytest.mark.parametrize("start", ["1998-11", "2023-11"])
def test_a_month_with_a_short_year(spelling, start):
    months = pd.date_range(start, periods=40, freq="MS").repeat(10)
    table = TABLE.assign(period=months.strftime(spelling)).iloc[SHUFFLED]
    assert xd.load(table).time.tolist() == months.tolist()


@pytest.mark.parametrize("spelling", ["%b-%d", "%d-%b", "%d%m%Y", "%m%d%Y"])
def test_dates_that_would_sort_wrongly_need_their_format(spelling):
    days = DAYS[366:]
    table = TABLE[: len(days)].assign(date=days.strftime(spelling))[::-1]
    table = table if "b" in spelling else table.astype({"date": int})
    with pytest.raises(xd.InputError, match="--date-format"):
        xd.load(table, time="date")
    time = xd.load(table, time="date", date_format=spelling).time
    assert time.dt.strftime(spelling).tolist() == days.strftime(spelling).tolist()


def test_the_rules_for_times_count_rows_and_not_distinct_values():
    zoned = ["2024-01-15 00:00+09:00"] * 50 + [f"2024-01-2{day} 00:00-05:00" for day in range(3)]
    assert xd.load(TABLE[:53].assign(date=zoned), time="date").time.iloc[0].day == 15
    swapped = ["2024-01-03", "2024-02-03", "2024-12-03"] + ["13/03/2024"] * 5
    with pytest.raises(xd.InputError, match="mistakes day and month"):
        xd.load(TABLE[:8].assign(date=swapped), time="date")
