"""The book's measures as monitors: each looks at the last window, and gives a value and whether it fires."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import stats

from xdrift.data.periods import Periods
from xdrift.drift import concept
from xdrift.drift.alarm import calibrated_alarm
from xdrift.drift.covariate import covariate_shift
from xdrift.drift.residual import residual_test
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.explain.stability_score import total_size
from xdrift.finding import Rule
from xdrift.intervals import LEVEL, Estimate, Interval
from xdrift.studies import detection, fidelity, placebo, shuffles, stability, structure, transfer
from xdrift.studies.record import Record, of_periods
from xdrift.studies.setup import Setup
from xdrift.studies.walk import walk_forward

TREES = 40
HISTORY_TREES = 100
K = 3
SEEDS = 3
RERUNS = 19
WALK = stability.Settings(n_rounds=8)
WALK_WINDOWS = 6
WALK_CELLS = 16_000
MOVED = {CUMULATIVE: "moved share, cumulative", WINDOW_ONLY: "moved share, window only"}


class Reading(NamedTuple):
    """What one monitor shows."""

    value: float
    fired: bool


Readings = dict[str, Reading]


def of_inputs(periods: Periods, seed: int) -> Readings:
    """The textbook test of the inputs' distribution, and ours."""
    train = periods.train
    last = periods.windows[-1]
    shift = covariate_shift(train.X, last.X)
    corrected = stats.false_discovery_control(shift["ks_p_value"])
    alarm = calibrated_alarm(train.table, last.table, rng=seed)
    return {
        "KS, corrected": Reading(shift["ks"].max(), corrected.min() <= LEVEL),
        "calibrated alarm": Reading(alarm.statistic, alarm.fired),
    }


def of_labels(periods: Periods, seed: int, effort: concept.Effort | None) -> Readings:
    """The label rate and the residual test, and paper A's two tests if they are given an `effort`."""
    train = periods.train
    last = periods.windows[-1]
    rate_change = Estimate.mean(last.y, last.name) - Estimate.mean(train.y, train.name)
    link = residual_test(train.table, train.y, last.table, last.y, rng=seed)
    readings = {
        "label rate": _either_way(rate_change.interval()),
        "residual test": Reading(link.change.value, link.p_value <= LEVEL),
    }
    if effort and concept.can_test(train.y) and concept.can_test(last.y):
        readings |= _papers_tests((train.values, train.y), (last.values, last.y), effort, seed)
    return readings


def _papers_tests(
    before: concept.Labelled, after: concept.Labelled, effort: concept.Effort, seed: int
) -> Readings:
    # Only the verdict is kept, and it is settled once the p-value can no longer reach the level.
    settings = replace(effort, exceedances=int(LEVEL * (effort.permutations + 1)))
    conditional = concept.conditional_test(before, after, settings, seed)
    (drop,) = concept.performance_drop_test(before, [after], settings, seed)
    gain = conditional["accuracy_xy"] - conditional["accuracy_x"]
    return {
        "conditional test": Reading(gain, conditional["p_value"] <= LEVEL),
        "performance drop": Reading(drop["drop"], drop["p_value"] <= LEVEL),
    }


def of_forest(periods: Periods, seed: int) -> Readings:
    """Paper A's measures of one forest and the controls of chapter 9, each under its own chapter's rule."""
    setup = Setup(periods, n_trees=TREES, seed=seed, k=K, n_seeds=1)
    gaps = placebo.gap_parts(replace(setup, n_seeds=SEEDS), 1)
    exiffi = stability.of_exiffi(setup, n_reruns=RERUNS)
    readings = {
        "detection decline": _by_rule(detection.DECLINE, detection.finding(setup, setup).estimate),
        "structure change": _either_way(structure.finding(setup, setup).estimate, structure.DIFFUSION.margin),
        "fidelity change": _either_way(fidelity.finding(setup, setup).estimate, fidelity.DECLINE.margin),
        "transfer gap": _by_rule(transfer.GAP, gaps[placebo.WHOLE].interval()),
        "gap beyond seed": _by_rule(placebo.BEYOND_SEED, gaps[placebo.REST].interval()),
        "ExIFFI stability": Reading(exiffi.table[stability.S].min(), exiffi.p_values[stability.S] <= LEVEL),
    }
    larger = replace(setup, n_trees=HISTORY_TREES)
    for model, history in shuffles.history(larger, RERUNS, settle=True).items():
        readings[MOVED[model]] = Reading(history.excess.value, history.verdict == "yes")
    return readings


def of_walk(periods: Periods, seed: int) -> Readings:
    """Paper B's two scores, scaled, for the worst feature."""
    record = of_periods(periods, WALK_WINDOWS, WALK_CELLS)
    walk = walk_forward(record, WALK.n_rounds)
    unit = total_size(walk.mean)
    lowest = stability.scaled_stability(walk, WALK.decay, unit).min()
    farthest = _largest_drift(record)

    def is_steadier(rerun: Record) -> bool:
        return stability.scaled_stability(walk_forward(rerun, WALK.n_rounds), WALK.decay, unit).min() > lowest

    def is_calmer(rerun: Record) -> bool:
        return _largest_drift(rerun) < farthest

    length = record.block_length()
    return {
        "Wasserstein score": Reading(farthest, _in_every_rerun(is_calmer, record, length, seed)),
        "SHAP stability": Reading(lowest, _in_every_rerun(is_steadier, record, length, seed)),
    }


def _largest_drift(record: Record) -> float:
    return (record.drift(WALK.history) / record.drift_unit).max()


def _in_every_rerun(holds: Callable[[Record], bool], record: Record, length: int, seed: int) -> bool:
    """A permutation test at 5% by 19 reruns on shuffled blocks. The first exception settles it."""
    rng = np.random.default_rng(seed)
    return all(holds(record.shuffled(length, rng)) for _ in range(RERUNS))


def _by_rule(rule: Rule, change: Interval) -> Reading:
    return Reading(change.value, rule.verdict(change) == "yes")


def _either_way(change: Interval, margin: float = 0.0) -> Reading:
    return Reading(change.value, change.judge_either_way(margin) == "yes")
