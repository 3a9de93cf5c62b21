"""Did the label move, and did its link to the inputs?"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from xdrift import parallel, text
from xdrift.data.periods import Period, Periods
from xdrift.drift import concept, residual
from xdrift.errors import unknown
from xdrift.finding import Finding, Rule
from xdrift.intervals import LEVEL, Estimate, Interval, Verdict, share
from xdrift.stats.samples import spaced
from xdrift.studies.cache import cached
from xdrift.studies.drift.alarm import ONLY_CALENDAR, in_any
from xdrift.studies.drift.distances import most_shifted, shifts

EFFORTS = {
    "quick": concept.Effort(rows=300, trees=5, drop_rows=2000, drop_trees=5, permutations=39),
    "default": concept.Effort(),
    "paper": concept.Effort(
        rows=4000,
        trees=200,
        drop_rows=0,
        drop_trees=100,
        permutations=200,
        stop_early=False,
        scikit_learn=True,
    ),
}
CONCEPT_MARGIN = 0.02
"""In probability."""
NUMERIC_MARGIN = 0.1
"""In standard deviations of a numeric label. It equals `CONCEPT_MARGIN` at a label rate of 4%."""
CONCEPT = Rule(
    "concept_drift",
    side=1,
    margin=CONCEPT_MARGIN,
    claim="the link between inputs and label changes",
    denial="the link between inputs and label holds steady",
    measure="change in the probability of a positive",
)
NUMERIC_CONCEPT = replace(
    CONCEPT, margin=NUMERIC_MARGIN, measure="change in the expected label, in standard deviations"
)
RESIDUAL_ROWS = 4000
FEWEST_TO_SHOW = 10
"""The mean or median of fewer values is too nearly one person's own to stand on a page."""
GIVES_THE_PERIOD_AWAY = 0.5
"""A calendar column that lies this far from the training period in some window."""


def effort(name: str) -> concept.Effort:
    """The size of paper A's two tests that a ``test_effort`` stands for."""
    if name not in EFFORTS:
        raise unknown("test_effort", name, EFFORTS)
    return EFFORTS[name]


def conditions(periods: Periods) -> list[str]:
    """The features that the tests of the link hold fixed.

    They include calendar columns that every period runs through, such as the hour. One such as the year
    would give the period away, and leave no rows to compare.
    """
    if not periods.calendar:
        return periods.features
    calendar = most_shifted(shifts(periods), len(periods.calendar), calendar=True)
    telling = set(calendar["feature"][calendar["distance"] > GIVES_THE_PERIOD_AWAY])
    return [name for name in periods.features if name not in telling]


def label_rates(periods: Periods) -> pd.DataFrame:
    """The mean label of each period."""
    rows = [(period.name, _mean_label(period.y, periods.numeric_label)) for period in periods.all]
    return pd.DataFrame(rows, columns=["period", "estimate"])


def _mean_label(labels: np.ndarray, is_numeric: bool) -> Interval:
    """A share of positives gets the wider of the batch interval and the binomial one."""
    labels = labels[~np.isnan(labels)]
    if len(labels) < (FEWEST_TO_SHOW if is_numeric else 1):
        return Interval(np.nan)
    by_batch = Estimate.mean(labels).interval()
    if is_numeric:
        return by_batch
    binomial = share(int(labels.sum()), len(labels))
    low = max(np.fmin(binomial.low, by_batch.low), 0.0)
    high = min(np.fmax(binomial.high, by_batch.high), 1.0)
    return Interval(by_batch.value, low, high)


@cached
def residual_tests(periods: Periods, seed: int) -> pd.DataFrame:
    """The residual test of each window that has enough labels.

    The estimate is in probability, or in the standard deviations that a numeric label has in the training
    period. It and the p-values are NaN where the periods hardly overlap.
    """
    names = conditions(periods)
    rng = np.random.default_rng(seed)
    train, *later = (_labelled_sample(period, rng) for period in periods.all)
    label_varies = periods.has_labels or periods.numeric_label
    if not (names and label_varies and len(train) >= residual.MIN_ROWS):
        return _adjusted([])
    windows = [window for window in later if len(window) >= residual.MIN_ROWS]
    tests = parallel.run(_residual_test, [(train, window, names) for window in windows])
    unit = (np.nanstd(periods.train.y) or 1.0) if periods.numeric_label else 1.0
    rows = []
    for window, test in zip(windows, tests):
        change = (test.change / unit).within(*np.divide(test.change.bounds, unit))
        p_value = test.p_value if test.estimable else np.nan
        rows.append({"window": window.name, "estimate": change, "p_value": p_value})
    return _adjusted(rows)


def _labelled_sample(period: Period, rng: np.random.Generator) -> Period:
    rows = np.flatnonzero(~np.isnan(period.y))
    return period.take(np.sort(rng.choice(rows, min(RESIDUAL_ROWS, len(rows)), replace=False)))


def _residual_test(train: Period, window: Period, names: list[str]) -> residual.ResidualTest:
    return residual.residual_test(
        train.table[names], train.y, window.table[names], window.y, max_rows=RESIDUAL_ROWS, rng=0
    )


@cached
def paper_tests(
    periods: Periods, settings: concept.Effort, seed: int, most_windows: int = 4
) -> dict[str, pd.DataFrame]:
    """Paper A's two tests, which need two classes, on the last window and others evenly spaced before it."""
    names = conditions(periods)
    train = periods.train.labelled()
    usable = []
    if names and periods.has_labels and len(train) >= 2 * concept.MIN_IN_CLASS:
        usable = [window.labelled() for window in periods.windows if concept.can_test(window.y)]
    windows = spaced(usable[::-1], most_windows)[::-1]
    reference, *later = ((period.X[names].to_numpy(), period.y) for period in (train, *windows))

    tasks = [(reference, current, settings, [seed, number]) for number, current in enumerate(later)]
    results = {"conditional": parallel.run(concept.conditional_test, tasks), "performance drop": []}
    if later and concept.can_test(train.y):
        results["performance drop"] = concept.performance_drop_test(reference, later, settings, seed)
    return {
        test: _adjusted([{"window": window.name, **row} for window, row in zip(windows, rows)])
        for test, rows in results.items()
    }


def _adjusted(rows: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows or {"window": [], "p_value": []})
    tested = table["p_value"].dropna()
    return table.assign(p_adjusted=pd.Series(false_discovery_control(tested), tested.index, float))


def concept_rule(periods: Periods) -> Rule:
    """How a change in the link is judged, for this kind of label."""
    return NUMERIC_CONCEPT if periods.numeric_label else CONCEPT


def concept_finding(periods: Periods, seed: int) -> Finding:
    """Whether the residual test shows a change beyond the margin, allowing for the number of windows (Bonferroni)."""
    tried = residual_tests(periods, seed)
    tests = tried.dropna(subset="p_value")
    rule = concept_rule(periods)
    if tests.empty:
        return rule.undecided(_why_untested(periods, tried))

    intervals = [change.interval(LEVEL / len(tests)) for change in tests["estimate"]]
    verdicts = [_verdict(interval, rule) for interval in intervals]
    clearest = min(range(len(tests)), key=lambda row: (verdicts[row] != "yes", tests["p_value"].iloc[row]))
    if periods.numeric_label:
        size = f"the expected label changes by {intervals[clearest]:.2f} standard deviations"
    else:
        size = f"the probability of a positive changes by {intervals[clearest]:.1%}"
    sentences = [f"the residual test sees most in {tests['window'].iloc[clearest]}, where {size}."]
    if apart := tried["window"][tried["p_value"].isna()].tolist():
        sentences.append(f"In {text.listed(apart)} {residual.NO_OVERLAP}.")
    if thin := [window.name for window in periods.windows if window.name not in set(tried["window"])]:
        sentences.append(f"There are too few labels in {text.listed(thin)}.")
    if apart or thin:
        verdicts.append("unclear")
    return rule.finding(intervals[clearest], " ".join(sentences), in_any(verdicts))


def _verdict(change: Interval, rule: Rule) -> Verdict:
    # A change cannot be negative, so an interval below zero is noise and no evidence of steadiness.
    return rule.verdict(change) if change.high > 0 else "unclear"


def _why_untested(periods: Periods, tried: pd.DataFrame) -> str:
    if len(tried):
        return f"{residual.NO_OVERLAP}."
    if not conditions(periods):
        return ONLY_CALENDAR
    return f"the residual test needs a label that varies, and {residual.MIN_ROWS} labelled rows on each side."
