import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from xdrift.intervals import Estimate
from xdrift.studies import assignment, drift


def simulated(scenario, **options):
    return xd.split(xd.simulate(scenario, rng=0, **options))


def noise(rows):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)), columns=list("abc"))
    return table.assign(date=pd.date_range("2020-01-01", periods=rows, freq="h"))


def test_a_change_of_mix_is_covariate_drift_and_a_change_of_link_is_not():
    mix, link = simulated("category mix", n_rows=20_000), simulated("category link", n_rows=20_000)
    moved = drift.alarm.covariate_finding(mix, 0)
    assert moved.verdict == "yes" and moved.estimate.value == pytest.approx(0.4, abs=0.03)
    assert drift.distances.most_shifted(drift.distances.shifts(mix)).iloc[0]["feature"] == "channel"
    assert drift.link.concept_finding(mix, 0).verdict != "yes"
    assert drift.alarm.covariate_finding(link, 0).verdict != "yes"
    assert drift.link.concept_finding(link, 0).verdict == "yes"


@pytest.mark.parametrize(
    ("rows", "size", "verdict"), [(40_000, 0.12, "no"), (40_000, 0.35, "yes"), (1000, 0, "unclear")]
)
def test_a_shift_must_be_beyond_the_margin_and_calm_must_be_shown(rows, size, verdict):
    periods = simulated("sudden", n_rows=rows, size=size)
    assert drift.alarm.covariate_finding(periods, 0).verdict == verdict
    assert drift.alarm.alarms(periods, 0)["W4"].fired == (size > 0)


def test_calendar_columns_are_listed_apart_and_decide_nothing():
    table = noise(30_000).assign(year=lambda t: t.date.dt.year, y=lambda t: t.a + t.b > 1)
    periods = xd.split(xd.load(table, time="date", label="y"))
    shift = drift.distances.shifts(periods)
    assert drift.distances.most_shifted(shift, calendar=True)[["feature", "ks"]].values.tolist() == [
        ["year", 1]
    ]
    assert (
        drift.distances.shift_summary(shift)["largest KS"].max()
        == drift.distances.most_shifted(shift)["ks"].max()
        < 0.05
    )
    assert drift.alarm.covariate_finding(periods, 0).verdict == "no"
    assert (
        drift.link.paper_tests(periods, drift.link.effort("quick"), 0, 1)["conditional"]["accuracy_x"].item()
        < 0.6
    )


def test_a_calendar_column_that_every_period_runs_through_is_held_fixed():
    table = noise(20_000).assign(year=lambda t: t.date.dt.year, hour=lambda t: t.date.dt.hour)
    periods = xd.split(xd.load(table, time="date"))
    assert (drift.alarm.inputs(periods), drift.link.conditions(periods)) == (list("abc"), [*"abc", "hour"])


def test_a_numeric_label_changes_in_its_own_standard_deviations():
    table = noise(10_000).assign(y=lambda t: 30 * t.a + 40 * t.pop("b") + 25 * (t.index >= 8000))
    periods = xd.split(xd.load(table, time="date", label="y"), windows=2)
    finding = drift.link.concept_finding(periods, 0)
    assert finding.verdict == "yes" and finding.estimate.value == pytest.approx(0.5, abs=0.1)
    assert drift.link.label_rates(periods)["estimate"].iloc[-1].value == pytest.approx(25, abs=4)
    assert all(each.empty for each in drift.link.paper_tests(periods, drift.link.effort("quick"), 0).values())


def test_periods_that_hardly_overlap_leave_the_link_unknown():
    table = noise(2000).assign(y=lambda t: t.b > 0, a=lambda t: t.a + 9 * (t.index >= 1200))
    finding = drift.link.concept_finding(xd.split(xd.load(table, time="date", label="y"), windows=2), 0)
    assert finding.verdict == "unclear" and np.isnan(finding.estimate.value)
    assert "cannot be estimated" in finding.evidence


@pytest.mark.parametrize(
    ("values", "verdict"),
    [([0.01, 0.005], "no"), ([0.01, 0.03], "yes"), ([0.01, -0.05], "unclear"), ([0.01, np.nan], "unclear")],
)
def test_the_link_is_judged_against_its_margin_in_every_window(monkeypatch, values, verdict):
    estimates = [Estimate.mean(value + np.linspace(-0.003, 0.003, 10)) for value in values]
    tests = pd.DataFrame({"window": ["W1", "W2"], "estimate": estimates, "p_value": np.multiply(values, 0)})
    monkeypatch.setattr(drift.link, "residual_tests", lambda periods, seed: tests)
    assert drift.link.concept_finding(xd.split(xd.simulate("none", rng=0), windows=2), 0).verdict == verdict


def test_the_summary_by_hand():
    shift = pd.DataFrame(
        {"ks_p_value": [0.001, 0.04, 0.5, 0.9], "ks": [0.4, 0.3, 0.2, 0.1], "js": [6, 1, 1, 0]}
    )
    summary = drift.distances.shift_summary(shift.assign(window="W1", calendar=False))
    assert summary.iloc[0].tolist() == ["W1", 0.5, 0.25, 0.4, 2, 1]


def test_an_assignment_stays_what_its_seed_gave():
    table, key = assignment.assignment(7)
    assert (key["scenario"], table["fault"].sum(), table["sensor_a"].iloc[-1]) == (
        "missingness",
        1282,
        45.535,
    )
