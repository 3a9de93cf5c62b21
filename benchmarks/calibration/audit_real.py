"""The audit on real tables whose whole days are dealt at random. Nothing then drifts, and the clumps stay.

A third of the days trains an XGBoost model, a third is the held-out reference, and a third is spread over the twelve
months of a current year. A table without dates is cut into days of consecutive rows. `xd.plant` then adds a fault to
one of the three most important columns, or a loss of twice the threshold from July on, or both. The rules were fixed
on `FIRST`, before `ASIDE` was run.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier, XGBRegressor

import xdrift as xd
from benchmarks.calibration import Outcomes, Suite

FIRST = ["hotel", "houses", "bikes", "flights", "turbine"]
ASIDE = ["rain", "electricity"]
ROWS_A_DAY = {"turbine": 24, "electricity": 48}
LABELS = {"turbine": "NOX"}
MOST_DAYS = 3 * 365
MOST_ROWS = 45_000
FAULTS = ["units", "empty", "stuck"]
TWICE = {"ROC-AUC": 0.04, "error": 0.2}


class Year(NamedTuple):
    model: Any
    features: list[str]
    train: pd.DataFrame
    reference: pd.DataFrame
    current: pd.DataFrame


@cache
def table(name: str) -> tuple[pd.DataFrame, bool]:
    """With the columns ``day``, ``time of day`` and ``y``; and whether the label is a number."""
    data = xd.load(name, label=LABELS.get(name))
    rows = data.table.assign(y=data.y)
    if name in ROWS_A_DAY:
        day, within = np.divmod(np.arange(len(rows)), ROWS_A_DAY[name])
        time_of_day = pd.to_timedelta(within / ROWS_A_DAY[name], "D").round("min")
    else:
        day = pd.factorize(data.time.dt.normalize())[0]
        time_of_day = data.time - data.time.dt.normalize()
    return rows.assign(day=day, **{"time of day": time_of_day}), data.numeric_label


def dealt(name: str, seed: int) -> Year:
    rng = np.random.default_rng([seed, *name.encode()])
    rows, is_number = table(name)
    days = rng.permutation(rows["day"].max() + 1)[:MOST_DAYS]
    rows = rows[rows["day"].isin(days)]
    rows = rows.sample(min(len(rows), MOST_ROWS), random_state=rng).sort_index()
    dates = pd.date_range("2021-01-01", "2023-12-31", periods=len(days)).normalize()
    rows = rows.assign(date=rows["day"].map(dict(zip(days, dates))) + rows["time of day"])
    rows = rows.drop(columns=["day", "time of day"]).sort_values("date", kind="stable")
    train, reference, current = (year for _, year in rows.groupby(rows["date"].dt.year))
    features = list(rows.columns.drop(["y", "date"]))
    learner = XGBRegressor if is_number else XGBClassifier
    model = learner(n_estimators=60, max_depth=4, learning_rate=0.15, n_jobs=1, enable_categorical=True)
    return Year(model.fit(train[features], train["y"]), features, train, reference, current)


def audited(year: Year, current: pd.DataFrame, seed: int, reference: pd.DataFrame | None = None) -> Any:
    reference = year.reference if reference is None else reference
    return xd.audit(
        year.model, reference, current, time="date", label="y", windows="month", progress=False, rng=seed
    )


def before(year: Year, month: int) -> float:
    """The share of the current rows that come before a month."""
    return float((year.current["date"].dt.month < month).mean())


def loss_over_twice(year: Year, earlier: pd.DataFrame, later: pd.DataFrame) -> float:
    """How much worse the model does on the `later` rows, as a multiple of twice the threshold."""
    both = earlier, later
    if isinstance(year.model, XGBRegressor):
        then, now = (np.abs(year.model.predict(rows[year.features]) - rows["y"]).mean() for rows in both)
        return (now / then - 1) / TWICE["error"]
    then, now = (
        roc_auc_score(rows["y"], year.model.predict_proba(rows[year.features])[:, 1]) for rows in both
    )
    return (then - now) / TWICE["ROC-AUC"]


def with_loss(year: Year, columns: list[str], seed: int) -> pd.DataFrame:
    """From July on, the most important columns' effects are reversed in as many rows as that loss takes."""
    is_late = (year.current["date"].dt.month >= 7).to_numpy()

    def planted(share: float) -> pd.DataFrame:
        rows = year.current
        for column in columns:
            rows = xd.plant(rows, "link", column, start=before(year, 7), size=share, label="y", rng=seed)
        return rows

    sound = year.current[is_late]

    def excess(share: float) -> float:
        return loss_over_twice(year, sound, planted(share)[is_late]) - 1

    return planted(brentq(excess, 0, 1, xtol=0.002))


def trial(name: str, seed: int) -> Outcomes:
    year = dealt(name, seed)
    quiet = audited(year, year.current, seed)
    on_training = audited(year, year.current, seed, year.train)
    by_importance = quiet.columns["importance"].sort_values(ascending=False).index
    numbers = [each for each in by_importance if year.current[each].dtype.kind == "f"]
    kind = FAULTS[seed % 3]
    column = numbers[seed // 3 % 3]

    def with_fault(rows: pd.DataFrame, month: int) -> Any:
        return audited(year, xd.plant(rows, kind, column, start=before(year, month), rng=seed), seed)

    faulty = with_fault(year.current, 10).incidents
    worse = with_loss(year, list(by_importance[:3]), seed)
    loss = audited(year, worse, seed)
    is_soon = seed % 2
    both = with_fault(worse, 8 if is_soon else 10)
    return {
        "quiet: `act`": quiet.action == "act",
        "quiet: `watch`": quiet.action == "watch",
        "quiet: a fault is reported": "mend" in set(quiet.incidents["remedy"]),
        "quiet, training set as reference: `act`": on_training.action == "act",
        "the same: a fault is reported": "mend" in set(on_training.incidents["remedy"]),
        "a fault from October: found": "mend" in set(faulty.loc[faulty["column"] == column, "remedy"]),
        "a fault from October: `retrain`": "retrain" in set(faulty["remedy"]),
        "a loss from July: `none`": loss.action == "none",
        "a loss from July: `retrain`": "retrain" in set(loss.incidents["remedy"]),
        f"with a fault from {'August' if is_soon else 'October'}: `retrain`": "retrain"
        in set(both.incidents["remedy"]),
    }


def noise(name: str, seed: int) -> Outcomes:
    """How far a quiet year's figure lies from the reference's, which limits what any test can find."""
    year = dealt(name, seed)
    month = year.current["date"].dt.month
    spans = {"July to December": month >= 7, "July": month == 7}
    return {
        f"mean gap in {span}, over the planted loss": abs(
            loss_over_twice(year, year.reference, year.current[rows])
        )
        for span, rows in spans.items()
    }


SUITES = {
    "audit-real": Suite(trial, FIRST, 20),
    "audit-aside": Suite(trial, ASIDE, 20),
    "audit-noise": Suite(noise, FIRST + ASIDE, 40),
}
