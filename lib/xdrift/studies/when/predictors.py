"""Signals by which an excess might be foreseen without a retrain, and how well each foretells its size."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.isotonic import IsotonicRegression

from xdrift.data.periods import Periods
from xdrift.drift.alarm import calibrated_alarm
from xdrift.finding import Finding, Rule
from xdrift.intervals import Estimate, Interval, batch_of
from xdrift.stats.samples import evenly
from xdrift.studies.setup import Setup
from xdrift.studies.tables import values_of

NEW_GROUND = "new ground"
ALARM = "alarm's distance"
TRAININGS = "distance between trainings"
ERROR_RISE = "error's rise"
NAMES = [NEW_GROUND, ALARM, TRAININGS]
"""The signals that need no label."""
SIGNALS = [*NAMES, ERROR_RISE]
TRAINING_BLOCKS = 30
USUAL = (0.005, 0.995)
"""The quantiles of the training period between which a value is familiar."""
SAMPLE = 4000
FEWEST_DATASETS = 4
PREDICTS = Rule(
    "predicts",
    side=1,
    margin=0.1,  # a rule that removes less than this share of the error is of no use
    claim="{subject} predicts the excess",
    denial="{subject} does not predict the excess",
    measure="share of squared error removed",
)
FINDINGS = {
    NEW_GROUND: ("new_ground_predicts", "the share of new ground"),
    ALARM: ("alarm_distance_predicts", "the alarm's distance"),
    TRAININGS: ("training_distance_predicts", "the distance between the models' training rows"),
}


def measure(cut: Setup) -> dict[str, float]:
    """The `SIGNALS` of one cut. None needs a retrain."""
    periods = cut.periods
    alarm = calibrated_alarm(periods.train.X, periods.windows[-1].X, n_permutations=19, rng=0)
    return {
        NEW_GROUND: new_ground(periods),
        ALARM: float(alarm.ks.max()),
        TRAININGS: distance_between_trainings(periods),
        ERROR_RISE: np.nan if cut.learner.is_detector else error_rise(cut),
    }


def error_rise(cut: Setup) -> float:
    """By what share an old model's squared error is larger after the training period than within it.

    The model learns from every other block of that period, and the rest are held out. A changed link makes the
    error rise, but so do harder rows. It is NaN where the blocks leave too few labels.
    """
    rows = cut.periods.rows
    n_train = len(cut.periods.train)
    is_later = np.arange(len(rows)) >= n_train
    is_held_out = np.r_[batch_of(n_train, TRAINING_BLOCKS) % 2 == 1, np.zeros(len(rows) - n_train, bool)]
    learnt = rows.take(~is_later & ~is_held_out).labelled()
    if not cut.label(learnt.y).fewest:
        return np.nan
    model = cut.learner.fit(cut.table(learnt), cut.size, label=cut.label(learnt.y))
    errors = pd.Series((model.score(cut.table(rows)) - rows.y) ** 2)
    return float(errors[is_later].mean() / (errors[is_held_out].mean() or np.nan) - 1)


def new_ground(periods: Periods) -> float:
    """The share of the last window's values that lie outside the central 99% of the training period's."""
    low, high = np.quantile(periods.train.values, USUAL, axis=0)
    last = periods.windows[-1].values
    return float(((last < low) | (last > high)).mean())


def distance_between_trainings(periods: Periods) -> float:
    """The Wasserstein distance from the old model's rows to the cumulative model's, as a mean over features.

    It is in standard deviations of the cumulative model's rows.
    """
    positions = evenly(np.arange(len(periods.rows)), SAMPLE)
    new = periods.rows.values[positions].astype(float)
    old = new[positions < len(periods.train)]
    distances = [stats.wasserstein_distance(before, after) for before, after in zip(old.T, new.T)]
    deviations = new.std(axis=0)
    return float(np.mean(distances / np.where(deviations > 0, deviations, 1)))


def skill(cuts: pd.DataFrame) -> pd.DataFrame:
    """For each predictor, the share of the squared error that it removes on a dataset that was left out.

    A rising curve is fitted to the other datasets' cuts. Its rival is their mean excess. The interval treats
    the datasets, and not their cuts, as independent.
    """
    cuts = cuts.assign(excess=values_of(cuts)).dropna(subset=["excess", *NAMES])
    rows = []
    for name in NAMES:
        estimate = _skill(cuts, name) if cuts["dataset"].nunique() >= FEWEST_DATASETS else Interval(np.nan)
        rows.append((name, estimate, PREDICTS.verdict(estimate)))
    return pd.DataFrame(rows, columns=["predictor", "estimate", "verdict"])


def findings(skill: pd.DataFrame) -> list[Finding]:
    """Whether each predictor foretells the excess on a dataset that was left out."""
    found = []
    for (name, subject), removed in zip(FINDINGS.values(), skill["estimate"]):
        evidence = f"it removes {removed:.0%} of the squared error on a dataset that was left out."
        if np.isnan(removed.value):
            evidence = f"judging it takes tested cuts of {FEWEST_DATASETS} datasets."
        found.append(replace(PREDICTS, name=name).finding(removed, evidence, subject=subject))
    return found


def _skill(cuts: pd.DataFrame, predictor: str) -> Interval:
    rule_errors = []
    mean_errors = []
    for dataset, left_out in cuts.groupby("dataset"):
        others = cuts[cuts["dataset"] != dataset]
        curve = IsotonicRegression(out_of_bounds="clip").fit(others[predictor], others["excess"])
        rule_errors.append(np.mean((left_out["excess"] - curve.predict(left_out[predictor])) ** 2))
        mean_errors.append(np.mean((left_out["excess"] - others["excess"].mean()) ** 2))
    with_rule = Estimate.mean(rule_errors, batches=len(rule_errors))
    without = Estimate.mean(mean_errors, batches=len(mean_errors))
    return (1 - with_rule / without).within(-np.inf, 1).interval()
