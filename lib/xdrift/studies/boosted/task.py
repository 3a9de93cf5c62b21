"""A dataset as a task to learn: its columns, the draws of its rows, its models and their errors."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.data.periods import Period, Periods
from xdrift.datasets.catalog import NUMERIC_TARGETS, SIMULATED
from xdrift.forest.growing import grow_forest
from xdrift.models import Model, adapt
from xdrift.stats.metrics import roc_auc
from xdrift.studies.data import prepare

BOOSTED = "boosted trees"
FOREST = "forest"

SETTINGS = {"max_depth": 4, "learning_rate": 0.1, "max_bin": 32, "enable_categorical": True, "n_jobs": 1}
"""XGBoost's. Nothing is subsampled, so the learner ignores its seed: only the rows it is given can vary."""
LEAKS = {"flights": ("dep_time", "dep_delay", "arr_time", "air_time", "speed")}
"""Features that give the label away. The other datasets' loaders leave theirs out."""

EXPLAINED = 1000
"""Rows of a window that are explained."""
SCORED = 2000
"""Rows of each class on which an error is measured."""
FEWEST_OF_A_CLASS = 10
_FOR_XGBOOST = str.maketrans({"[": "(", "]": ")", "<": " lt "})


class Exam(NamedTuple):
    """Labelled rows that any number of models are scored on. There are none where too few have labels."""

    table: pd.DataFrame
    y: np.ndarray
    numeric_label: bool

    def error(self, model: Model) -> float:
        """1 - ROC-AUC, or the mean absolute error of a numeric label; NaN where that cannot be measured."""
        is_detector = model.kind == "detector"
        if not len(self.y) or (self.numeric_label and is_detector):
            return np.nan
        scores = model.score(self.table)
        if self.numeric_label:
            return float(np.abs(scores - self.y).mean())
        return 1 - roc_auc(self.y, -scores if is_detector else scores)


@dataclass(frozen=True)
class Task:
    """A dataset with a label to learn. Every model is fitted on `n_samples` draws of at most `n_rows` rows."""

    periods: Periods
    n_rounds: int = 100
    n_rows: int = 10_000
    n_samples: int = 4
    n_trees: int = 300
    seed: int = 42

    @property
    def fingerprint(self) -> tuple[Any, ...]:
        settings = [getattr(self, each.name) for each in fields(self) if each.name != "periods"]
        return self.periods.fingerprint, *settings

    @property
    def features(self) -> list[str]:
        """The `columns` as the models call them. XGBoost refuses a name with a square bracket or a "<"."""
        return [name.translate(_FOR_XGBOOST) for name in self.columns]

    @property
    def columns(self) -> list[str]:
        leaks = LEAKS.get(self.periods.data.name, ())
        return [name for name in self.periods.features if name not in leaks]

    @property
    def k(self) -> int:
        """A third of the features, and at most five: replacing most of them makes all explanations alike."""
        return int(np.clip(len(self.features) // 3, 1, 5))

    def table(self, period: Period) -> pd.DataFrame:
        """The features that the models see, with their types and gaps."""
        return period.table[self.columns].set_axis(self.features, axis="columns")

    def rng(self, purpose: str, number: int = 0) -> np.random.Generator:
        """A generator that depends on the seed and its purpose, and on nothing that ran before."""
        return np.random.default_rng([self.seed, number, *purpose.encode()])

    def can_learn(self, period: Period) -> bool:
        """Whether a draw from `period` can be expected to hold enough labels, of each class."""
        y = period.y[~np.isnan(period.y)]
        fewest = len(y) if self.periods.numeric_label else min((y == 0).sum(), (y == 1).sum())
        share_drawn = min(self.n_rows / max(len(y), 1), 1)
        return fewest * share_drawn >= FEWEST_OF_A_CLASS

    def draw(self, period: Period, sample: int = 0) -> Period:
        """One draw of the labelled rows of `period`."""
        return period.take(self.drawn(period, sample))

    def drawn(self, period: Period, sample: int = 0) -> np.ndarray:
        """The positions in `period` of that draw."""
        labelled = np.flatnonzero(~np.isnan(period.y))
        if len(labelled) <= self.n_rows:
            return labelled
        rng = self.rng(f"draw {period.name} {len(period)}", sample)
        return np.sort(rng.choice(labelled, self.n_rows, replace=False))

    def reference(self) -> pd.DataFrame:
        """The training rows that later ones are compared with."""
        return self.table(self.periods.train.sample(2 * EXPLAINED, self.rng("reference")))

    def static(self, learner: str = BOOSTED, sample: int = 0) -> Model:
        """The model of the training period."""
        from xgboost import XGBClassifier, XGBRegressor

        rows = self.draw(self.periods.train, sample)
        if learner == FOREST:
            return adapt(grow_forest(self.table(rows), self.n_trees, self.rng("forest", sample)))
        kind = XGBRegressor if self.periods.numeric_label else XGBClassifier
        return adapt(kind(n_estimators=self.n_rounds, **SETTINGS).fit(self.table(rows), rows.y))

    def exam(self, period: Period) -> Exam:
        """The rows of `period` on which a model's error is measured."""
        rows = period.labelled()
        rng = self.rng(f"scored {period.name}")
        if self.periods.numeric_label:
            fewest = len(rows)
            rows = rows.sample(2 * SCORED, rng)
        else:
            classes = [np.flatnonzero(rows.y == label) for label in (0, 1)]
            fewest = min(map(len, classes))
            rows = rows.take(np.concatenate([rng.permutation(members)[:SCORED] for members in classes]))
        if fewest < FEWEST_OF_A_CLASS:
            rows = rows.take(slice(0))
        return Exam(self.table(rows), rows.y, self.periods.numeric_label)


def real(names: Sequence[str]) -> list[str]:
    """Those of some datasets that are not simulated."""
    return [name for name in names if name not in SIMULATED]


def with_numeric_target(periods: Periods, train: float, windows: int | str) -> Periods:
    """The same dataset with the number that it offers to predict, if it has one beside its classes."""
    target = NUMERIC_TARGETS.get(periods.data.name)
    return prepare(periods.data.name, train=train, windows=windows, label=target) if target else periods
