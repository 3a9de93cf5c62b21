"""Chapter 3: how well each detector finds the positives of each window."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from xdrift.data.periods import Period, Periods
from xdrift.errors import InputError
from xdrift.explain import methods
from xdrift.finding import Finding, Rule
from xdrift.intervals import Estimate, average, batch_of
from xdrift.models import Model
from xdrift.stats.metrics import roc_auc_estimate
from xdrift.stats.samples import spaced
from xdrift.studies import plans, swings
from xdrift.studies.cache import cached
from xdrift.studies.engine import Case, Cells, Plan, Replicate, Step, as_table, for_each_seed, over_each_seed
from xdrift.studies.plans import STATIC
from xdrift.studies.setup import FEWEST_ROWS, Setup, dealt
from xdrift.studies.tables import PartOneStudy, defined, ends, first_to_last, pick, with_paper_seed

MEASURES = ("F1", "PR-AUC", "ROC-AUC", "PR-AUC / label rate")
DECLINE = Rule(
    "detection_decline",
    side=-1,
    margin=0.03,
    claim="detection declines",
    denial="detection does not decline",
    measure="relative change in ROC-AUC",
)
GAIN = Rule(
    "retraining_gain",
    side=1,
    margin=0.01,
    claim="a model of one window does better on the windows after its own",
    denial="a model of one window does no better on the windows after its own",
    measure="relative gain in ROC-AUC",
)
CHANCE_MARGIN = 0.05
EVERY_CELL = "every cell"
AHEAD = "with look-ahead"
FAIR = "without look-ahead"
ALARMING = 0.05
"""A negative looks alarming if some model ranks it in this lowest share of its window."""
FEWEST_THAT_MATTER = 1500
"""Each seed scores at least this many of a window's positives, and as many of its alarming negatives."""


@dataclass(frozen=True, repr=False)
class DetectionStudy(PartOneStudy):
    """What `measure_detection` returns. A table's 95% interval is in ``estimate``, ``low`` and ``high``.

    Attributes
    ----------
    findings : DataFrame
        The verdicts on ``detection_decline`` and ``retraining_gain``.
    grid : DataFrame
        Each ``measure`` for each ``model`` on each ``window``. ``look_ahead`` marks a model that has seen the
        window or a later one, and ``paper_seed`` is the result of paper A's one seed.
    stretches : DataFrame
        The static model's ROC-AUC on stretches of the training period, each as long as a window.
    retraining_gain : DataFrame
        The window-only models' relative gain over the static model, with and without look-ahead.
    by_window_count : DataFrame
        The verdict on a decline, with the same rows cut into each number of ``windows``.
    """

    grid: pd.DataFrame
    stretches: pd.DataFrame
    retraining_gain: pd.DataFrame
    by_window_count: pd.DataFrame


def measure_detection(
    periods: Periods,
    *,
    detector: str = "isolation-forest",
    n_trees: int = 300,
    n_seeds: int = 20,
    forests: str = "seeds",
    window_counts: Sequence[int] = swings.WINDOW_COUNTS,
    seed: int = 42,
) -> DetectionStudy:
    """Chapter 3: score the static and the window-only detectors against each window's labels.

    Parameters
    ----------
    periods : Periods
        From `split`, with a label of two classes.
    detector : str
        A name, or ``FILE.py:FUNCTION``.
    n_trees : int
        For a built-in forest.
    n_seeds : int
        Every detector is fitted this many times, and each result is the mean.
    forests : "seeds" or "paper"
        With "paper" there is one set of detectors, seeded as paper A's.
    window_counts : list of int
        Other numbers of windows, to try the verdict on.
    seed : int

    Returns
    -------
    DetectionStudy

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> periods = xd.split(xd.simulate("none", n_rows=2000, rng=0), windows=2)
    >>> study = studies.measure_detection(periods, n_trees=10, n_seeds=2, window_counts=[])
    >>> study.grid.query("model == 'static' and measure == 'ROC-AUC'")["window"].tolist()
    ['W1', 'W2']
    """
    setup = Setup.of(locals())
    if not periods.has_labels:
        raise InputError(
            "Detection is measured against a label of two classes, which these periods lack. "
            "Name one in xdrift.load."
        )
    return DetectionStudy(
        [finding(setup), retraining_finding(setup)],
        grid=with_paper_seed(grid, setup),
        stretches=stretches(setup, setup),
        retraining_gain=retraining_gain(grid(setup)),
        by_window_count=swings.by_window_count(finding, setup, window_counts),
    )


def grid(setup: Setup, plan: Plan = plans.grid) -> pd.DataFrame:
    """Each measure for each model on each window. `look_ahead` marks a model that has seen the future."""
    return _grid(_scoring_only(setup), list(plan(setup.periods)))


def stretches(setup: Setup, cut: Setup) -> pd.DataFrame:
    """The static model's ROC-AUC on stretches of the training period that are as long as a window of `cut`."""

    def roc_auc(rows: pd.DataFrame) -> Estimate:
        return roc_auc_estimate(rows["label"].to_numpy(), -rows["score"].to_numpy(), "rows")

    by_row = swings.on_training_rows(_scoring_only(setup), setup.training, {"scored": _scored}, labelled=True)
    return swings.stretches(cut, by_row, roc_auc)


def _scoring_only(setup: Setup) -> Setup:
    """Without the settings of the explanations, so that setups that differ only in those share the work."""
    return replace(setup, k=None, explainer=methods.AUTO, sample_rows=0, random_draws=1)


def _scored(case: Case) -> dict[str, np.ndarray]:
    return {"score": case.scores, "label": case.rows.y}


def _ends_with_both_classes(periods: Periods) -> list[Step]:
    steps = plans.static(periods)
    steps = [step for step in steps if len(np.unique(periods.all[step.window].labelled().y)) == 2] or steps
    return spaced(steps, 2)


@cached
def _grid(setup: Setup, steps: list[Step]) -> pd.DataFrame:
    """It deals the rows in its own way, with weights, and so does not go through `engine.measure`."""
    spans = dict.fromkeys(step.span for step in steps)
    pilots = [setup.fit(span) for span in spans] if setup.replicates > 1 else []
    windows = dict.fromkeys(step.window for step in steps)
    weights = {window: _weights(setup, setup.periods.all[window].labelled(), pilots) for window in windows}
    table = as_table(
        over_each_seed(for_each_seed(_cells, setup, steps, weights)), "model", "window", "measure"
    )
    look_ahead = [step.span[1] > setup.periods.edges[step.window] for step in steps]
    return table.assign(look_ahead=np.repeat(look_ahead, len(MEASURES)))


def _weights(setup: Setup, window: Period, pilots: list[Model]) -> np.ndarray:
    """How many rows each row stands for, seeds by rows. It is 0 for a row that a seed does not score.

    Precision turns on the positives and on the negatives that look alarming to one of the `pilots`, so every
    seed gets many of those. It gets few of the plain negatives, with a weight to match.
    """
    if not pilots:
        return np.ones((1, len(window)))
    ranks = [np.argsort(np.argsort(pilot.score(window.X))) for pilot in pilots]
    alarming = np.min(ranks, axis=0) < ALARMING * len(window)
    positive = window.y == 1
    strata = [
        (positive, FEWEST_THAT_MATTER),
        (~positive & alarming, FEWEST_THAT_MATTER),
        (~positive & ~alarming, FEWEST_ROWS),
    ]
    rng = setup.rng(window.name)
    weights = np.zeros((setup.replicates, len(window)), np.float32)
    for in_stratum, fewest in strata:
        order = rng.permutation(np.flatnonzero(in_stratum))
        for number, weight in enumerate(weights if len(order) else []):
            hand = dealt(order, number, setup.replicates, fewest)
            weight[hand] = len(order) / len(hand)
    return weights


def _cells(replicate: Replicate, steps: list[Step], weights: dict[int, np.ndarray]) -> Cells:
    periods = replicate.setup.periods
    own_rows = {}
    for window, by_seed in weights.items():
        weight = by_seed[replicate.number]
        scored = np.flatnonzero(weight)
        own_rows[window] = (
            periods.all[window].labelled().take(scored),
            weight[scored],
            batch_of(len(weight))[scored],
        )
    cells = Cells()
    for step in steps:
        model = replicate.model(step.span, False)
        rows, weight, batch = own_rows[step.window]
        by_measure = measures(rows.y, model.score(rows.X), methods.threshold(model), rows.name, weight, batch)
        cells |= {(step.model, rows.name, measure): estimate for measure, estimate in by_measure.items()}
    return cells


def measures(
    y: np.ndarray, score: np.ndarray, threshold: float, source: str, weight: np.ndarray, batch: np.ndarray
) -> dict[str, Estimate]:
    """scikit-learn's weighted measures, where a low score is positive, with one sort for all left-out batches.

    F1 is undefined for a `threshold` of NaN, which is that of a detector that flags nothing.
    """
    if len(np.unique(y)) < 2:
        return dict.fromkeys(MEASURES, Estimate(np.nan))

    # Each array has a row for all the batches together, and then a row for each batch that is left out.
    order = np.argsort(score)
    score = score[order]
    left_out = np.arange(-1, batch.max() + 1)[:, None]
    kept = weight[order] * (batch[order] != left_out)
    kept_positives = kept * y[order]
    last_of_tie = np.r_[np.diff(score) != 0, True]
    hits = kept_positives.cumsum(axis=1)[:, last_of_tie]
    flags = kept.cumsum(axis=1, dtype=float)[:, last_of_tie]
    n_rows = flags[:, -1]
    has_both = (hits[:, -1] > 0) & (hits[:, -1] < n_rows)
    n_positives = np.where(has_both, hits[:, -1], np.nan)

    flagged = score < threshold
    f1 = 2 * kept_positives[:, flagged].sum(axis=1) / (kept[:, flagged].sum(axis=1) + n_positives)
    precision = hits / np.maximum(flags, 1e-12)
    new_hits = np.diff(hits, prepend=0)
    pr_auc = (new_hits * precision).sum(axis=1) / n_positives
    pairs_won = np.diff(flags - hits, prepend=0) * (hits - new_hits / 2)  # a tie counts half
    roc_auc = pairs_won.sum(axis=1) / (n_positives * (n_rows - n_positives))

    def estimate(values: np.ndarray, most: float) -> Estimate:
        return Estimate(values[0], {source: values[1:]}).within(0, most)

    return {
        "F1": Estimate(np.nan) if np.isnan(threshold) else estimate(f1, 1),
        "PR-AUC": estimate(pr_auc, 1),
        "ROC-AUC": estimate(roc_auc, 1),
        "PR-AUC / label rate": estimate(pr_auc * n_rows / n_positives, np.inf),
    }


def retraining_gain(table: pd.DataFrame) -> pd.DataFrame:
    """The window-only models' mean relative gain over the static one: everywhere, and by look-ahead."""
    gains = Cells()
    for measure in MEASURES[:3]:
        cells = defined(pick(table, measure=measure))
        static = pick(cells, model=STATIC).set_index("window")["estimate"]
        new = cells[cells["model"] != STATIC]
        kinds = {EVERY_CELL: new, AHEAD: new[new["look_ahead"]], FAIR: new[~new["look_ahead"]]}
        for kind, part in kinds.items():
            gain = average(part["estimate"]) / average(static[part["window"]]) - 1
            gains[measure, kind] = gain.within(-1, np.inf)
    return as_table(gains, "measure", "cells")


def skill(setup: Setup) -> Estimate:
    """The static model's mean ROC-AUC over the windows that have one."""
    return (
        average(_static_roc_auc(setup)["estimate"]).within(0, 1)
        if setup.periods.has_labels
        else Estimate(np.nan)
    )


def _static_roc_auc(setup: Setup, plan: Plan = plans.grid) -> pd.DataFrame:
    return pick(grid(setup, plan), model=STATIC, measure="ROC-AUC")


def beats_chance(setup: Setup) -> bool:
    """Whether the static model finds positives at all, on average or at first. If not, it has nothing to lose."""
    if not setup.periods.has_labels:
        return False
    by_window = defined(_static_roc_auc(setup))["estimate"]
    intervals = [average(windows).interval() for windows in (by_window, by_window[:1])]
    return any(roc_auc.value > 0.5 + CHANCE_MARGIN and not roc_auc.low <= 0.5 for roc_auc in intervals)


def finding(setup: Setup, cut: Setup | None = None) -> Finding:
    """Whether the static model's ROC-AUC falls by more than it swung in training.

    Unlike PR-AUC and F1, it does not follow the label rate.
    """
    if not setup.periods.has_labels:
        return DECLINE.undecided("that takes a label of two classes.")
    roc_auc = _static_roc_auc(cut, _ends_with_both_classes) if cut else _static_roc_auc(setup)
    if len(defined(roc_auc)) < 2:
        return DECLINE.undecided("that takes two windows with labels of both classes.")
    change = swings.Change(first_to_last(roc_auc).interval(), stretches(setup, cut or setup), DECLINE)
    evidence = (
        f"{setup.coverage}, the ROC-AUC of {setup.static_words} changes by {change.plain:+.1%} "
        f"{ends(roc_auc)}.{change.allowance('+.1%')}"
    )
    if np.isnan(change.plain.low):
        evidence += " One class of a window lies all in one batch, so there is no interval."
    if not beats_chance(setup):
        evidence += (
            f" **The detector is not clearly better than chance at finding this label:** its ROC-AUC is "
            f"{skill(setup):.2f}. So its explanations say why a row is unusual, and not why it is positive."
        )
    return DECLINE.finding(change.widened, evidence)


def retraining_finding(setup: Setup) -> Finding:
    """Whether the window-only models beat the static one on windows that they have not seen."""
    gain = pick(retraining_gain(grid(setup)), measure="ROC-AUC", cells=FAIR)["estimate"].item().interval()
    if np.isnan(gain.value):
        return GAIN.undecided("no window after the first has labels of both classes.")
    return GAIN.finding(gain, f"its ROC-AUC differs from that of {setup.static_words} by {gain:+.1%}.")
