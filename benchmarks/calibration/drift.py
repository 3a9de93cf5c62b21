"""False alarms and power of the tests for drift."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import false_discovery_control

import xdrift as xd
from benchmarks.calibration import Outcomes, Suite, periods_of
from xdrift.drift import concept
from xdrift.intervals import LEVEL
from xdrift.studies import drift

ROWS = 6000


def ends(scenario: str, seed: int, size: float = 1.0, n_rows: int = ROWS) -> tuple[Any, Any]:
    """The training period and the last window."""
    data = xd.simulate(scenario, size=size, n_rows=n_rows, rng=[seed, *scenario.encode()])
    periods = xd.split(data)
    return periods.train, periods.windows[-1]


def link_changes(train: Any, last: Any, seed: int) -> bool:
    return xd.residual_test(train.table, train.y, last.table, last.y, rng=seed).p_value <= LEVEL


def alarms(scenario: str, seed: int) -> Outcomes:
    periods = periods_of(scenario, ROWS, seed, size=0.25)
    before = periods.train.X
    after = periods.windows[-1].X
    shift = xd.covariate_shift(before, after)
    return {
        "calibrated alarm": xd.calibrated_alarm(before, after, rng=seed).fired,
        "the finding, over four windows": drift.alarm.covariate_finding(periods, seed).verdict == "yes",
        "KS with BH correction": false_discovery_control(shift["textbook_p_value"]).min() <= LEVEL,
        "the same, allowing for dependent rows": shift["p_adjusted"].min() <= LEVEL,
    }


def slow_columns(case: str, seed: int) -> Outcomes:
    """An AR series of some correlation, in two tables of some lengths. Only the last two outcomes have a change."""
    correlation, before, after = map(float, case.split())
    rng = np.random.default_rng([seed, *case.encode()])
    noise = rng.standard_normal(int(before + after))
    noise[1:] *= np.sqrt(1 - correlation**2)
    x = lfilter([1], [1, -correlation], noise)
    is_late = np.arange(len(x)) >= before + after / 2
    table = pd.DataFrame(
        {
            "a number": x,
            "a flag that is on in 46%": x > 0.1,
            "a flag that is on in 14%": x > 1.1,
            "a category of three levels": pd.cut(x, [-np.inf, -0.5, 0.4, np.inf], labels=list("abc")),
            "a number that steps by 1": x + is_late,
            "a flag that steps from 2% to 50%": x > np.where(is_late, 0, 2),
        }
    )
    return dict(xd.covariate_shift(table[: int(before)], table[int(before) :])["p_value"] <= LEVEL)


def wide(case: str, seed: int) -> Outcomes:
    """Two tables of 1,000 rows and 376 columns. The shift is half a standard deviation in one."""
    scenario = "none" if case == "shift" else case
    X = xd.simulate(scenario, n_rows=2000, n_features=376, rng=[seed, *case.encode()]).X
    shifted = ["x1"] if case == "shift" else []
    X.loc[1000:, shifted] += 0.5
    named = set(xd.calibrated_alarm(X[:1000], X[1000:], n_permutations=399, rng=seed).features)
    outcomes = {"names a column that did not move": bool(named - set(shifted))}
    return outcomes | ({"names the one that did": "x1" in named} if shifted else {})


def categories(case: str, seed: int) -> Outcomes:
    """Without drift, the category's levels are drawn afresh for each row, or follow an autocorrelated column."""
    train, last = ends("category mix", seed, 0) if case == "none" else ends(case, seed)
    tables = [period.table for period in (train, last)]
    if case == "autocorrelated":
        tables = [each.assign(x8=pd.cut(each["x8"], [-np.inf, -1, 0, 1, np.inf])) for each in tables]
    return {
        "calibrated alarm": xd.calibrated_alarm(*tables, rng=seed).fired,
        "residual test": xd.residual_test(tables[0], train.y, tables[1], last.y, rng=seed).p_value <= LEVEL,
    }


def residuals(scenario: str, seed: int) -> Outcomes:
    train, last = ends(scenario, seed)
    rng = np.random.default_rng(seed)
    causes = ("x2", "x4" if scenario == "concept" else "x2")
    before, after = (
        period.X["x1"].abs() + period.X[cause].abs() + rng.normal(size=len(period))
        for period, cause in zip((train, last), causes)
    )
    return {
        "window of 600 rows": link_changes(train, last, seed),
        "window of 4,000 rows": link_changes(*ends(scenario, seed, n_rows=40_000), seed),
        "numeric label, 600 rows": xd.residual_test(train.X, before, last.X, after, rng=seed).p_value
        <= LEVEL,
    }


def alarm_power(size: str, seed: int) -> Outcomes:
    return {
        scenario: xd.calibrated_alarm(*(p.table for p in ends(scenario, seed, float(size))), rng=seed).fired
        for scenario in ("sudden", "category mix")
    }


def residual_power(size: str, seed: int) -> Outcomes:
    return {each: link_changes(*ends(each, seed, float(size)), seed) for each in ("concept", "category link")}


def paper_tests(case: str, seed: int) -> Outcomes:
    scenario, size = case.split()
    before, after = ((each.values, each.y) for each in ends(scenario, seed, float(size)))
    (drop,) = concept.performance_drop_test(before, [after], concept.Effort(), seed)
    return {
        "conditional test": concept.conditional_test(before, after, concept.Effort(), seed)["p_value"]
        <= LEVEL,
        "performance drop": drop["p_value"] <= LEVEL,
    }


SUITES = {
    "alarms": Suite(alarms, ["none", "autocorrelated", "sudden"]),
    "slow": Suite(
        slow_columns,
        [
            "0 1500 1500",
            "0.9 1500 1500",
            "0.999 400 400",
            "0.999 1500 1500",
            "0.999 6000 1200",
            "0.999 900 5000",
        ],
    ),
    "wide": Suite(wide, ["none", "autocorrelated", "shift"]),
    "categories": Suite(categories, ["none", "autocorrelated", "category mix", "category link"]),
    "residuals": Suite(residuals, ["autocorrelated", "sudden", "gradual", "concept"]),
    "alarm-power": Suite(alarm_power, ["0.05", "0.1", "0.15", "0.2", "0.3"]),
    "residual-power": Suite(residual_power, ["0.25", "0.5", "0.75"], 100),
    "paper": Suite(paper_tests, ["sudden 1", "concept 0.25", "concept 0.5", "concept 0.75", "concept 1"], 40),
}
