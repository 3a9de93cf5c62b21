"""The audit's false actions, its power, its names for broken columns, and its ranges for an onset.

Five of eight standard normal features weigh the same in the log-odds of the label, so each carries about a fifth
of the importance of the XGBoost model that is fitted afresh in every run. The label ignores the other three.
In the seasonal cases, two features swing through the year by 1.5 standard deviations either way.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from scipy import signal, special
from xgboost import XGBClassifier

import xdrift as xd
from benchmarks.calibration import Outcomes, Suite
from xdrift.checks.audit import run
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.onset import onset
from xdrift.checks.audit.question import History, Timeline
from xdrift.checks.audit.questions import QUESTIONS

FEATURES = [f"x{i}" for i in range(1, 9)]
TRAINING = 3000
REFERENCE = 3000
WINDOW = 500
ONLY_WATCHED = ["covariate_drift", "estimated_decline", "concept_drift", "explanations_faithful"]
"""These questions can never say act, so the counts of actions leave them out."""


class World(NamedTuple):
    model: Any
    reference: pd.DataFrame
    current: pd.DataFrame


def features(n_rows: int, case: str, rng: np.random.Generator) -> pd.DataFrame:
    values = rng.standard_normal((n_rows, len(FEATURES)))
    if "autocorrelated" in case:
        values[1:] *= np.sqrt(1 - 0.9**2)
        values = signal.lfilter([1], [1, -0.9], values, axis=0)
    return pd.DataFrame(values, columns=FEATURES)


def labelled(X: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    chance = special.expit(X[FEATURES[:5]].sum(axis="columns") - 1)
    return X.assign(y=(rng.random(len(X)) < chance).astype(int))


def fitted(rows: pd.DataFrame) -> XGBClassifier:
    model = XGBClassifier(n_estimators=50, max_depth=4, learning_rate=0.2, n_jobs=1, enable_categorical=True)
    return model.fit(rows[FEATURES], rows["y"])


def world(case: str, seed: int, n_current: int, moved: str | None = None) -> World:
    """Without dates. The last window of the column `moved` is one standard deviation higher."""
    rng = np.random.default_rng([seed, *case.encode()])
    X = features(TRAINING + REFERENCE + n_current, case, rng)
    if moved:
        X.loc[len(X) - WINDOW :, moved] += 1
    rows = labelled(X, rng)
    return World(fitted(rows[:TRAINING]), rows[TRAINING:-n_current], rows[-n_current:])


def quiet_year(case: str, seed: int) -> World:
    """The year 2024, with a segment and logged scores, after one year of reference or two."""
    rng = np.random.default_rng([seed, *case.encode()])

    def years(first: int, last: int, n_rows: int) -> pd.DataFrame:
        date = pd.date_range(f"{first}-01-01", f"{last}-12-29", periods=n_rows)
        X = features(n_rows, case, rng)
        if "seasonal" in case:
            X[["x1", "x6"]] += 1.5 * np.cos(2 * np.pi * date.day_of_year.to_numpy() / 365)[:, None]
        return labelled(X, rng).assign(date=date, channel=rng.choice(list("abc"), n_rows, p=[0.5, 0.3, 0.2]))

    reference = years(2022, 2023, 2 * REFERENCE) if "two years" in case else years(2023, 2023, REFERENCE)
    model = fitted(reference if "training" in case else years(2021, 2021, TRAINING))
    current = years(2024, 2024, 52 * 250 if "weekly" in case else 12 * WINDOW)
    return World(model, reference, current.assign(p=model.predict_proba(current[FEATURES])[:, 1].round(4)))


def case_of(given: World, seed: int, **options: Any) -> Case:
    """What `xdrift.audit` asks its questions of."""
    with mock.patch.object(run, "report", lambda case: case):
        return xd.audit(*given, label="y", progress=False, rng=seed, **options)


def actions(case: Case, ends: Iterable[int]) -> dict[str, bool]:
    """Whether each question says act, in an audit at the end of any of these windows."""
    kinds = [kind for kind in QUESTIONS if kind.name not in ONLY_WATCHED and kind.applies(case)]
    histories = [History(kind(case)) for kind in kinds]
    numbers = case.windows.number_of_row
    acted = {}
    for history in histories:
        timelines = [Timeline(history, case.mended | (numbers > end)) for end in ends]
        episodes = [episode for each in timelines for episode in each.episodes]
        acted[history.question.name] = any(
            each.measurement.action == "act" or each.found.action == "act" for each in episodes
        )
    return acted


def false_actions(case: str, seed: int) -> Outcomes:
    """Each window's own test, and the pooled tests of an audit at the end of every window."""
    period = "week" if "weekly" in case else "month"
    year = case_of(quiet_year(case, seed), seed, windows=period, time="date", score="p", segments=["channel"])
    by_question = actions(year, [span.last for span in year.windows.tested])
    return {"any `act` in a year of audits": any(by_question.values())} | {
        f"by `{name}`": acted for name, acted in by_question.items()
    }


def power(case: str, seed: int) -> Outcomes:
    columns = {"one SD in a used column": "x1", "one SD in an ignored column": "x8", "no drift": None}
    return {
        f"`act`, {name}": any(
            actions(case_of(world(case, seed, WINDOW, moved), seed, windows=1), [0]).values()
        )
        for name, moved in columns.items()
    }


def whole(case: str, seed: int) -> Outcomes:
    audit = xd.audit(*world(case, seed, 4 * WINDOW), label="y", progress=False, rng=seed)
    return {"`watch` or `act`, 4 windows without drift": audit.action != "none"}


def shop(case: str, seed: int) -> tuple[World, np.random.Generator]:
    """An amount, a category, an age and a count among the features, and no labels for the current rows."""
    rng = np.random.default_rng([seed, *case.encode()])
    rows = labelled(features(REFERENCE + 2 * WINDOW, case, rng), rng)
    rows["x1"] = 100 * np.exp(rows["x1"] / 2)
    rows["x2"] = pd.cut(rows["x2"], [-np.inf, -0.5, 0.8, np.inf], labels=["low", "middle", "high"])
    rows["x4"] = (19 + 56 * special.ndtr(rows["x4"])).round()
    rows["x5"] = (3 + 1.7 * rows["x5"]).round().clip(lower=0)
    current = rows[REFERENCE:].drop(columns="y").astype({"x2": str}).reset_index(drop=True)
    return World(fitted(rows[:REFERENCE]), rows[:REFERENCE], current), rng


def late_breaks(case: str, seed: int) -> Outcomes:
    """Five columns break in the last 60 rows."""
    (model, reference, current), _ = shop(case, seed)
    late = current.index[-60:]
    current.loc[late, "x1"] *= 100
    current.loc[late, "x2"] = current.loc[late, "x2"].str.upper()
    current.loc[late, "x3"] = np.nan
    current.loc[late, "x4"] = -999
    current.loc[late, "x5"] = 0
    incidents = xd.audit(model, reference, current, progress=False, rng=seed).incidents
    urgent = incidents.query("action == 'act'")["column"].tolist()
    faults = ["in cents", "with renamed levels", "empty", "at -999", "stuck at 0"]
    outcomes = {f"`act` names a column {fault}": name in urgent for name, fault in zip(FEATURES, faults)}
    return outcomes | {"an untouched column is named": incidents["column"].isin(FEATURES[5:]).any()}


def populations(case: str, seed: int) -> Outcomes:
    """Five columns really change in the last window."""
    (model, reference, current), rng = shop(case, seed)
    late = current.index[WINDOW:]
    current.loc[late, "x1"] *= rng.uniform(1.3, 2.5)
    current.loc[late, "x2"] = current.loc[late, "x2"].mask(rng.random(WINDOW) < 0.6, "high")
    current.loc[late, "x3"] += rng.uniform(1, 3)
    current.loc[late, "x4"] = (19 + (current.loc[late, "x4"] - 19) * rng.uniform(0.3, 0.6)).round()
    current.loc[late, "x5"] += rng.poisson(5, WINDOW)
    incidents = xd.audit(model, reference, current, progress=False, rng=seed).incidents
    faults = incidents.query("remedy == 'mend'")["column"].tolist()
    changes = ["richer", "another mix", "1 to 3 SD higher", "younger", "busier"]
    return {f"called a fault: {change}": name in faults for name, change in zip(FEATURES, changes)}


def onsets(case: str, seed: int) -> Outcomes:
    rng = np.random.default_rng([seed, *case.encode()])
    values = features(REFERENCE + 12 * WINDOW, case, rng)["x1"]
    before = values[:REFERENCE]
    after = values[REFERENCE:]
    position = np.arange(12 * WINDOW)
    start = int(rng.integers(WINDOW, 11 * WINDOW))
    outcomes = {}
    for size in (5, 1, 0.5):
        step = onset(before, after + size * (position >= start), 11 * WINDOW)
        outcomes[f"range covers a step of {size} SD"] = step.low <= start <= step.high
        outcomes[f"step of {size} SD: range within one window"] = step.high - step.low <= WINDOW
        outcomes[f"step of {size} SD called a step"] = step.shape == "step"
    ramp = onset(before, after + np.clip(position / (6 * WINDOW) - 1, 0, 1), 11 * WINDOW)
    outcomes["range covers the start of a ramp to 1 SD"] = ramp.low <= 6 * WINDOW <= ramp.high
    return outcomes | {"ramp called a ramp": ramp.shape == "ramp"}


CASES = ["independent", "autocorrelated"]
YEARS = [*CASES, "seasonal", "seasonal, two years", "training rows", "training rows, autocorrelated"]
SUITES = {
    "audit-false": Suite(false_actions, YEARS),
    "audit-weekly": Suite(
        false_actions, [f"weekly, {case}" for case in [*CASES, "seasonal", "training rows"]], 100
    ),
    "audit-power": Suite(power, CASES),
    "audit-watch": Suite(whole, CASES, 100),
    "audit-breaks": Suite(late_breaks, CASES, 100),
    "audit-populations": Suite(populations, CASES, 100),
    "audit-onset": Suite(onsets, CASES),
}
