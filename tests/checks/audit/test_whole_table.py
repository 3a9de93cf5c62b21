"""Rows and labels that are missing or repeated, and tables that only look as if they were."""

import numpy as np
import pandas as pd
import pytest

from tests.checks.audit.loans import audited, later, loans, verdicts

HALF_YEAR = later(2184).assign(key=lambda rows: rows.index + 10_000)
MONTH = HALF_YEAR["date"].dt.month


def checked(current, reference=None):
    reference = loans(4000) if reference is None else reference
    reference = reference.assign(key=range(len(reference)))
    return audited(current, reference=reference, label="bad", windows="month", identifier="key")


def unlabelled(where):
    return HALF_YEAR.assign(bad=HALF_YEAR["bad"].mask(where))


@pytest.mark.parametrize(
    ("current", "change", "month"),
    [
        (HALF_YEAR[(MONTH != 4) | (HALF_YEAR.index % 4 == 0)], "rows a day", 4),
        (HALF_YEAR[::4], "rows a day", 1),
        (HALF_YEAR[~HALF_YEAR["date"].between("2024-02-20", "2024-03-10")], "no rows", 2),
        (pd.concat([HALF_YEAR, HALF_YEAR[MONTH == 3][:100]]), "repeats", 3),
        (HALF_YEAR.assign(key=HALF_YEAR["key"].mask(MONTH == 6, HALF_YEAR["key"] - 400)), "repeats", 6),
        (unlabelled(MONTH >= 4), "labels stopped", 4),
        (
            unlabelled((MONTH == 6) & (HALF_YEAR["bad"] == 0) & (HALF_YEAR.index % 5 > 0)),
            "one-sided labels",
            6,
        ),
    ],
)
def test_a_table_that_is_not_whole_is_watched(current, change, month):
    audit = checked(current)
    flaw = audit.incidents.query("finding == 'table_incomplete'").set_index("change").loc[change]
    assert audit.action == "watch" and verdicts(audit)["table_incomplete"] == "yes"
    assert flaw["began"].month == month and "retrain" not in set(audit.incidents["remedy"])


def test_far_more_rows_a_day_than_in_the_earlier_windows():
    extra = later(1500, seed=2).assign(date=pd.date_range("2024-06-01", "2024-06-30", periods=1500), key=None)
    assert checked(pd.concat([HALF_YEAR, extra])).incidents["change"].tolist() == ["rows a day"]


@pytest.mark.parametrize(
    ("current", "reference"),
    [
        (HALF_YEAR[HALF_YEAR["date"] < "2024-06-06"], None),  # a partial last window
        (unlabelled(MONTH == 6), None),
        (unlabelled(HALF_YEAR.index % 3 > 0), None),  # a sample of the rows is labelled
        (HALF_YEAR.drop(columns="bad"), None),
        (HALF_YEAR, loans(4000)[::5]),  # the reference is a sample
        (HALF_YEAR[HALF_YEAR["date"].dt.day_of_week < 5], loans(4000).query("date.dt.day_of_week < 5")),
    ],
)
def test_an_ordinary_table_is_whole(current, reference):
    assert verdicts(checked(current, reference))["table_incomplete"] == "no"


def test_a_customer_who_comes_back_is_no_repeat():
    reference, current = (
        rows.assign(customer=np.random.default_rng(0).integers(900, size=len(rows)))
        for rows in (loans(600), HALF_YEAR)
    )
    audit = audited(current.drop(columns="key"), reference=reference, identifier="customer")
    assert verdicts(audit)["table_incomplete"] == "no"
