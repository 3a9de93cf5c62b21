"""Does anything that needs no label rank the stretches of time as a model's error does?"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from xdrift.data.periods import Period
from xdrift.data.windows import MIN_WINDOW_ROWS
from xdrift.drift.alarm import calibrated_alarm
from xdrift.explain.shift import explanation_shift
from xdrift.finding import Finding, Rule
from xdrift.intervals import LEVEL
from xdrift.stats import estimation
from xdrift.stats.metrics import roc_auc
from xdrift.studies.boosted.windows import BOOSTED
from xdrift.studies.cache import cached
from xdrift.studies.engine import Case, Replicate, for_each_seed
from xdrift.studies.setup import FEWEST_OF_A_CLASS, Setup
from xdrift.studies.tables import FEWEST_DATASETS, across_datasets, counted, how_many, pick

SHIFT = "explanation shift"
SCORES = "shift in scores"
INPUTS = "shift in inputs"
AGE = "age of the model"
ESTIMATE = "estimated error"
SIGNALS = (SHIFT, SCORES, INPUTS, AGE, ESTIMATE)
LEADS = {"in the same stretch": 0, "a stretch later": 1}

STRETCHES = 12
FEWEST_STRETCHES = 6
FEWEST_UNSEEN = 200
WATCHED_ROWS = 500
UNLABELLED_ROWS = 2000
MODEST = 0.3
"""The correlation at which the study's power is given."""
WARNS = Rule(
    "shift_warns_of_error",
    side=1,
    margin=0.1,
    claim="{subject} warns of a loss of accuracy",
    denial="{subject} does not warn of a loss of accuracy",
    measure="rank correlation of {signal} and error",
)


@cached
def watch(setup: Setup) -> pd.DataFrame:
    """The static model in each stretch, as a mean over the seeds: its error, and what needs no label.

    The stretches are the rows after the training period, cut into equal windows that are shorter than the setup's.
    """
    periods = setup.periods
    n_stretches = min(STRETCHES, (len(periods.rows) - len(periods.train)) // MIN_WINDOW_ROWS)
    setup = replace(
        setup, periods=periods.recut(n_stretches), most_explained=WATCHED_ROWS, fewest_explained=WATCHED_ROWS
    )
    table = pd.concat(for_each_seed(_signals, setup)).groupby("stretch", as_index=False).mean()
    table[INPUTS] = [_shift_in_inputs(setup, stretch) for stretch in table["stretch"]]
    return table


def _signals(replicate: Replicate) -> pd.DataFrame:
    setup = replicate.setup
    before = Case(replicate, _training_sample(setup), setup.training)
    estimate_error = _estimator(before)
    rows = []
    for number, stretch in enumerate(setup.periods.windows, 1):
        case = replicate.case(setup.training, number)
        rows.append(
            {
                "stretch": number,
                "error": error(case.on(setup.scored_rows(number))),
                SHIFT: explanation_shift(
                    pd.DataFrame(before.importance), pd.DataFrame(case.importance)
                ).max(),
                SCORES: stats.wasserstein_distance(before.scores, case.scores),
                AGE: number,
                ESTIMATE: estimate_error(case.on(stretch.sample(UNLABELLED_ROWS, case.rng("unlabelled")))),
            }
        )
    return pd.DataFrame(rows)


def _training_sample(setup: Setup) -> Period:
    return setup.reference.sample(UNLABELLED_ROWS, setup.rng("reference"))


def error(case: Case) -> float:
    """1 - ROC-AUC, or the mean absolute error of a numeric label; NaN where that cannot be measured."""
    y = case.rows.y
    is_detector = case.setup.learner.is_detector
    if case.setup.label(y).fewest < FEWEST_OF_A_CLASS:
        return np.nan
    if case.setup.periods.numeric_label:
        return np.nan if is_detector else float(np.abs(case.scores - y).mean())
    return 1 - roc_auc(y, -case.scores if is_detector else case.scores)


def _estimator(static: Case) -> Callable[[Case], float]:
    """A function from rows to the error that the model should have on them, if their link to the label holds."""
    setup = static.setup
    if setup.learner.is_detector:
        return lambda case: np.nan
    known = static.on(_calibration_rows(setup, static.replicate.number))
    if setup.periods.numeric_label:
        expected_errors = estimation.error_model(
            known.rows.X[setup.features].to_numpy(), known.rows.y, known.scores
        )
        return lambda case: float(expected_errors(case.rows.X[setup.features].to_numpy(), case.scores).mean())
    chance_of = estimation.calibrator(known.rows.y, known.scores)
    return lambda case: 1 - estimation.expected_roc_auc(case.scores, chance_of(case.scores)).value


def _calibration_rows(setup: Setup, replicate: int) -> Period:
    """Training rows that the seed's model did not learn from; or, for want of enough, those that it did."""
    unseen = setup.periods.train.take(~setup.is_fitted(setup.training, replicate)).labelled()
    unseen = unseen.sample(setup.most_fitted, setup.rng("calibration", replicate))
    is_enough = len(unseen) >= FEWEST_UNSEEN and setup.label(unseen.y).fewest >= FEWEST_OF_A_CLASS
    return unseen if is_enough else setup.fitted_rows(setup.training, replicate)


def _shift_in_inputs(setup: Setup, stretch: int) -> float:
    """The mean KS statistic, or total variation for a category. Calendar columns do not count."""
    names = [name for name in setup.features if name not in setup.periods.calendar] or setup.features
    before = _training_sample(setup).table[names]
    after = setup.explained_rows(stretch, 0).table[names]
    return calibrated_alarm(before, after, n_permutations=19, rng=0).ks.mean()


def correlations(stretches: pd.DataFrame, ahead: int = 0) -> pd.DataFrame:
    """Each signal's rank correlation with the error `ahead` stretches later, by dataset and learner."""
    rows = []
    for (dataset, learner), part in stretches.groupby(["dataset", "learner"], sort=False):
        error = part["error"].shift(-ahead)
        if error.count() < FEWEST_STRETCHES:
            continue
        with_error = part[list(SIGNALS)].assign(error=error).corr("spearman", FEWEST_STRETCHES)["error"]
        for signal, correlation in with_error[list(SIGNALS)].dropna().items():
            rows.append((dataset, learner, signal, error.count(), correlation))
    return pd.DataFrame(rows, columns=["dataset", "learner", "signal", "stretches", "estimate"])


def warnings(stretches: pd.DataFrame) -> pd.DataFrame:
    """Each signal's mean correlation over the datasets, with its verdict and the study's power."""
    rows = []
    for when, ahead in LEADS.items():
        by_signal = counted(correlations(stretches, ahead)).groupby(["learner", "signal"], sort=False)
        for (learner, signal), values in by_signal["estimate"]:
            mean = across_datasets(values, (-1, 1))
            rows.append((learner, signal, len(values), mean, WARNS.verdict(mean), when, power(values)))
    return pd.DataFrame(
        rows, columns=["learner", "signal", "datasets", "estimate", "verdict", "when", "power"]
    )


def power(values: pd.Series) -> float:
    """The chance that their mean's interval lies above zero, were the truth `MODEST` and their spread as it is."""
    if len(values) < FEWEST_DATASETS or not values.sem():
        return np.nan
    freedom = len(values) - 1
    return float(stats.nct.sf(stats.t.ppf(1 - LEVEL / 2, freedom), freedom, MODEST / values.sem()))


def findings(stretches: pd.DataFrame) -> list[Finding]:
    """Whether the boosted model errs more where its explanations shift more, and where its estimate says so."""
    table = pick(counted(correlations(stretches)), learner=BOOSTED)
    by_estimate = replace(WARNS, name="estimate_warns_of_error")
    return [
        _finding(WARNS, table, subject="a shift in explanations", signal=SHIFT),
        _finding(by_estimate, table, subject="an estimate of performance without labels", signal=ESTIMATE),
    ]


def _finding(rule: Rule, table: pd.DataFrame, **words: str) -> Finding:
    rows = pick(table, signal=words["signal"])
    if rows.empty:
        return rule.undecided(
            f"no dataset has enough labels in {FEWEST_STRETCHES} of its stretches.", **words
        )
    values = rows["estimate"]
    mean = across_datasets(values, (-1, 1))
    evidence = (
        f"over {how_many(rows['dataset'])}, its rank correlation with the boosted model's error "
        f"averages {mean:+.2f}."
    )
    if np.isnan(mean.low):
        evidence += f" An interval takes {FEWEST_DATASETS} datasets that differ."
    elif rule.verdict(mean) == "unclear":
        evidence += f" A study this small would find a true mean of {MODEST} in {power(values):.0%} of tries."
    return rule.finding(mean, evidence, None, **words)
