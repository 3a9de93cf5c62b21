"""Breaks in one column, found with no model and no windows."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from xdrift.checks.audit.breaks import Days, Scan, dense_runs
from xdrift.checks.audit.changes import change

N = 3000
COLUMNS = {
    "amount": lambda rng, n: rng.lognormal(4, 1.2, n).round(2),
    "centred": lambda rng, n: rng.normal(size=n),
    "age": lambda rng, n: rng.integers(18, 80, n).astype(float),
    "count": lambda rng, n: rng.poisson(4, n).astype(float),
    "height": lambda rng, n: rng.normal(67, 4, n).round(1),
    "mostly zero": lambda rng, n: (rng.random(n) < 0.4) * rng.exponential(9, n),
    "dependent": lambda rng, n: 50 + 4 * signal.lfilter([1], [1, -0.9], rng.normal(size=n)),
    "monthly index": lambda rng, n: np.repeat(5 + rng.normal(0, 0.1, n // 250).cumsum().round(2), 250),
    "flag": lambda rng, n: (rng.random(n) < 0.03).astype(float),
    "shop": lambda rng, n: pd.Categorical(rng.choice(["Leeds", "York", "Hull"], n, p=[0.5, 0.3, 0.2])),
}


def tables(kind, seed=0):
    values = pd.Series(COLUMNS[kind](np.random.default_rng(seed), 2 * N), name=kind)
    return values[:N], values[N:].reset_index(drop=True)


def breaks(before, after):
    return Scan(before, after, Days(None, None, (N, N))).breaks()


def altered(after, rows, how):
    cells = after.astype(object if after.dtype == "category" else float)
    cells.iloc[rows] = how(cells.iloc[rows])
    return cells.astype("category") if after.dtype == "category" else cells


@pytest.mark.parametrize("kind", COLUMNS)
def test_an_ordinary_column_has_none(kind):
    found = {each.change.remedy for seed in range(5) for each in breaks(*tables(kind, seed))}
    assert found <= ({"look"} if kind == "monthly index" else set())  # which may step out of its range


@pytest.mark.parametrize(
    ("kind", "how", "named"),
    [
        ("amount", lambda x: 100 * x, "units"),
        ("amount", lambda x: x / 1000, "units"),
        ("centred", lambda x: x / 100, "units"),
        ("age", lambda x: 12 * x, "units"),
        ("height", lambda x: 2.54 * x, "units"),
        ("dependent", lambda x: 100 * x, "units"),
        ("amount", lambda x: -x, "out of range"),
        ("centred", lambda x: x + 100, "out of range"),
        ("count", lambda x: x * np.nan, "empty"),
        ("count", lambda x: x * 0, "constant"),
        ("age", lambda x: x * 0 + 40, "constant"),
        ("centred", lambda x: x.mask(x.index % 3 > 0, -999), "filled"),
        ("amount", lambda x: (x / 100).round() * 100, "rounded"),
        ("shop", lambda x: x.str.upper(), "renamed levels"),
        ("shop", lambda x: "Leeds", "constant"),
    ],
)
def test_sixty_rows_at_the_very_end_are_found_and_named(kind, how, named):
    before, after = tables(kind)
    (found,) = breaks(before, altered(after, slice(N - 60, N), how))
    remedy = "look" if named == "out of range" or kind == "height" else "mend"
    assert (found.change.kind, found.change.remedy, found.is_over) == (named, remedy, False)
    assert abs(found.start - (N - 60)) <= 10


def test_a_filled_in_value_touches_only_its_own_rows():
    before, after = tables("count")
    rows = np.flatnonzero((np.arange(N) >= 1000) & (np.random.default_rng(1).random(N) < 0.35))
    (found,) = breaks(before, altered(after, rows, lambda x: x * 0))
    assert found.change.kind == "filled" and 0.9 < np.isin(found.rows, rows).mean() < 1


@pytest.mark.parametrize(
    ("kind", "other"),
    [
        ("age", lambda rng, n: rng.integers(18, 40, n)),
        ("age", lambda rng, n: rng.integers(18, 24, n)),
        ("count", lambda rng, n: rng.poisson(12, n)),
        ("count", lambda rng, n: rng.poisson(1, n)),
        ("count", lambda rng, n: rng.poisson(2.5, n)),
        ("centred", lambda rng, n: rng.normal(3, 1, n)),
        ("flag", lambda rng, n: rng.random(n) < 0.5),
        ("mostly zero", lambda rng, n: (rng.random(n) < 0.1) * rng.exponential(9, n)),
        ("shop", lambda rng, n: rng.choice(["Leeds", "York", "Hull"], n, p=[0.92, 0.04, 0.04])),
    ],
)
def test_another_population_is_no_fault(kind, other):
    before, after = tables(kind)
    values = other(np.random.default_rng(1), 1000)
    after = altered(after, slice(2000, N), lambda x: values if kind == "shop" else values.astype(float))
    assert not breaks(before, after) and change(before, after[2000:]).remedy != "mend"


def test_miles_as_kilometres_could_also_be_longer_trips():
    before, after = tables("amount")
    told = change(before, 1.609 * after)
    assert (told.kind, told.remedy) == ("units", "look")


def test_a_slow_index_that_leaves_its_range_is_not_called_a_fault():
    before, after = tables("monthly index")
    assert {each.change.remedy for each in breaks(before, after - 3)} <= {"look"}


def test_two_outages_are_two_breaks_and_an_outage_each_week_is_one():
    before, after = tables("centred")
    twice = breaks(before, altered(after, np.r_[200:400, 900:1000], lambda x: np.nan))
    assert [(each.start, each.stop, each.is_over) for each in twice] == [(200, 400, True), (900, 1000, True)]
    (weekly,) = breaks(before, after.mask(after.index % 300 < 60))
    assert len(weekly.rows) == 600 and not weekly.is_over


def test_too_few_rows_close_nothing_and_the_reference_sets_the_bar():
    quiet = np.zeros(1000, bool)
    ends_at = [dense_runs(quiet, np.r_[quiet, np.ones(100, bool), quiet[:n]])[0].is_over for n in (49, 50)]
    assert ends_at == [False, True]
    outage = np.arange(1000) // 100 == 4
    assert not dense_runs(outage, outage) and not dense_runs(quiet, np.arange(1000) >= 971)


def test_a_fill_with_the_median_in_every_third_row():
    before, after = tables("amount")
    (found,) = breaks(before, after.mask((after.index > 2000) & (after.index % 3 == 0), 55.0))
    assert found.change.detail.startswith("is 55 in 33% of rows")


def test_a_step_by_a_small_factor_is_a_break_to_look_into_and_a_slow_rise_is_none():
    before, after = tables("height")
    (found,) = breaks(before, after * np.where(after.index >= 2000, 1.609, 1))
    assert (found.change.detail[:19], found.change.remedy) == ("is about 1.61 times", "look")
    assert not breaks(before, after * np.linspace(1, 1.609, N))


@pytest.mark.parametrize(
    ("how", "in_one_day", "over_a_week"),
    [
        (lambda x: x * 0 + 55, [], ["constant"]),
        (lambda x: x.mask(x.index % 5 > 0, 55), [], ["filled"]),
        (lambda x: -x, [], ["out of range"]),
        (lambda x: x * np.nan, ["empty"], ["empty"]),
        (lambda x: x * 0 - 999, ["constant"], ["constant"]),
        (lambda x: x * 1000, ["units"], ["units"]),
    ],
)
def test_within_one_day_only_gaps_a_marker_or_other_units_are_a_break(how, in_one_day, over_a_week):
    before, after = tables("amount")
    for rows_a_day, expected in ((100, in_one_day), (15, over_a_week)):
        dates = pd.Series(pd.Timestamp("2024") + pd.to_timedelta(np.arange(2 * N) // rows_a_day, "D"))
        scan = Scan(before, altered(after, slice(1000, 1100), how), Days(dates[:N], dates[N:], (N, N)))
        assert [each.change.kind for each in scan.breaks()] == expected


def test_a_pile_is_judged_against_the_references_on_any_value():
    before, after = tables("amount")
    group = np.arange(100)[np.arange(100) % 5 > 0]
    piled = altered(after, 1000 + group, lambda x: 7.0)
    assert breaks(before, piled) and not breaks(altered(before, 500 + group, lambda x: 259.0), piled)


def test_a_small_factor_within_the_old_range_is_not_certain():
    before = pd.Series(np.random.default_rng(0).lognormal(0, 0.1, N)).mask(np.arange(N) == 0, 9)
    assert change(before, 2.54 * before[1:]).remedy == "look"
