"""What decides an audit: the user's settings and thresholds, and the constants that are fixed."""

import math
import sys
from collections.abc import Mapping
from numbers import Real
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

from tqdm import tqdm

from xdrift.errors import InputError, unknown
from xdrift.explain.history import Explainer

THRESHOLDS = {
    "auc_loss": (0.02, "loss of ROC-AUC, or of accuracy"),
    "error_rise": (0.1, "relative rise in mean absolute error"),
    "shift": (0.1, "explanation shift"),
    "score_shift": (0.25, "shift of the scores, in standard deviations"),
    "unfamiliar": (0.05, "rise in the share of unfamiliar rows"),
    "level": (0.0025, "the largest significant p-value"),
}
"""Each has a default and a meaning, and is a flag of the command."""

# How much evidence it takes.
LEAST_ROWS = 10  # for any figure but a count, so that no individual shows
FEWEST_ROWS = 50  # for any test; a window with fewer is thin
FEWEST_LABELS = 40  # for any figure of performance
FEWEST_EVENTS = 10  # of each class
POOLED_SHARE = 0.5  # of the level, for all the pooled spans together
MINOR_SHARE = 0.25  # of the level, for the tests of scores, columns and the estimate, which add little
SEGMENTS_SHARE = 0.5  # of the level, for all the segments together
NEW_MODEL_LEVEL = 0.025  # a new model is judged once, and not every month
CLEAR = 0.001  # the level of a test that adds a warning or a refusal

# How large a change must be.
FAR_OFF = 2  # times as many, or as few: events, rows a day, or a new model's decisions
FAR_BIAS = 0.5  # of the baseline's mean absolute error
NO_BIAS = 0.1  # of that error
SMALL_MISS = 0.05  # a bias on the reference that gets no warning, as a share of the label's spread or size
NO_RISK = 0.02  # a change in a probability that counts as none
NO_DISTANCE = 0.1  # a KS or total variation distance that counts as none
NOVEL = 0.2  # more of a column's values are new than in any tenth of the reference
OFFSET = 0.5  # a bias on the reference, in the label's standard deviations, that puts a loss in doubt
NO_SKILL = 0.7  # the labels are enough to judge a model against chance once they rule out this ROC-AUC
MOST_DIFFERENT = 0.01  # of the logged scores

# Breaks, and tables that are not whole.
SHORTEST = 30  # rows in a break
LEAST_SHARE = 0.05  # of the rows that a break spans
WHOLE = 0.99  # a share that counts as all
OUTDOES = 3  # a break is this many times as long or as dense as anything in the reference
LEAST_FACTOR = 1.5  # for a change of units
SURE_FACTOR = 5  # no population changes as much
SPELL = 3  # days that can be unlike all others by chance
FEW_VALUES = 6  # any of so few can really become common
LEAST_PAUSE = 7  # days without a row
LABEL_DELAY = 31  # days without a label
MORE_REPEATS = 0.02  # of a window's rows

# Samples.
TYPICAL_ROWS = 20_000  # stand for a table wherever it is not compared block by block
TESTED_ROWS = 5000  # of the shorter table in a permutation test
PERMUTATIONS = 1999
ESTIMATED_ROWS = 10_000
RESIDUAL_ROWS = 4000
FIDELITY_ROWS = 500
STRONGEST_COLUMNS = 30  # for the small models that the audit fits
MOST_CELLS = 2_500_000  # that a model is given at once
FOLDS = 5
STAND_IN = (100, 4)  # trees and depth, where the model's own learner is unknown
QUIET_SECONDS = 5
"""How long a stage may take before it shows its progress."""


class Thresholds(SimpleNamespace):
    """The sizes beyond which a significant change means ``act``, and what counts as significant.

    Attributes
    ----------
    shift : float
        A feature's explanation shift, as a share of the reference's mean total importance.
    score_shift : float
        The distance between the scores, in the reference's standard deviations.
    auc_loss : float
        The fall in ROC-AUC, or in accuracy.
    error_rise : float
        The relative rise in mean absolute error.
    unfamiliar : float
        The share of unfamiliar rows, above what the reference shows against itself.
    level : float
        The largest p-value that is significant: 0.0025 for up to 12 windows a year, and less for more.
    """

    @classmethod
    def of(cls, given: Any) -> Self:
        """The defaults, with those that are `given` in their place."""
        if not isinstance(given, Mapping | None):
            raise InputError(f"thresholds is {given!r}. Give a dict, such as {{'shift': 0.2}}.")
        values = {name: default for name, (default, _) in THRESHOLDS.items()}
        for name, value in (given or {}).items():
            if name not in values:
                raise unknown("threshold", name, values)
            if name == "level" and not (is_number(value) and 1e-6 <= value <= 0.05):
                raise InputError(f"The threshold 'level' is {value!r}; it must be from 0.000001 to 0.05.")
            if not (is_number(value) and value >= 0):
                raise InputError(f"The threshold {name!r} is {value!r}; it must be a number of 0 or more.")
            values[name] = float(value)
        return cls(**values)


def is_number(value: Any) -> bool:
    """Whether a setting is a finite number, and no flag."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


class Settings(NamedTuple):
    """The options of `xdrift.audit` that have these names, checked."""

    thresholds: Thresholds
    k: int
    seed: int
    season: str
    cutoff: float | None
    baseline: float | None
    explainer: Explainer | None
    reference_is_training: bool
    identifier: Any
    n_shuffles: int
    progress: bool

    def bar(self, stage: str, total: int) -> Any:
        """A stage's progress on standard error, for a ``with`` statement. A stage within it takes the same line."""
        return tqdm(
            desc=stage,
            total=total,
            disable=not self.progress,
            delay=QUIET_SECONDS,
            mininterval=0.5 if self.progress and sys.stderr.isatty() else 30,  # a job's log wants few lines
            leave=False,
            position=0,
        )
