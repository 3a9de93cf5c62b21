"""One learner and one explainer on one dataset: fidelity, a retrain, and the shuffled history."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.columns import typical_values
from xdrift.data.periods import Period
from xdrift.explain import methods
from xdrift.explain.difference import GAP, LEADING, difference, most_to_blame
from xdrift.explain.fidelity import changes, random_order, ranked
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY, History, shuffled_history
from xdrift.explain.moved import moved_share
from xdrift.intervals import Estimate, over_seeds
from xdrift.models import Model, adapt
from xdrift.studies.boosted import Task
from xdrift.studies.engine import Cells
from xdrift.studies.learners import linear_model
from xdrift.studies.plans import STATIC
from xdrift.studies.setup import suitable_k

LINEAR = "linear model"
XGBOOST = "XGBoost"

RANDOM = "random"
RANDOM_AT_ONE = "random at k = 1"
CONSTANT = "constant"
MOVED = "moved"
FLOOR = "floor"
OLD_OVER_RANDOM = "old over random"

EXPLAINED = 250
"""Rows of the last window that one model explains. Each draw takes others."""
EXPLAINED_IN_HISTORY = 128
REAL_SEEDS = 3


class Method(NamedTuple):
    """A detector, or else `LINEAR` or `XGBOOST`, with an explainer."""

    learner: methods.Learner | str
    explainer: methods.Explainer

    @property
    def is_detector(self) -> bool:
        return isinstance(self.learner, methods.Learner)

    @property
    def fingerprint(self) -> tuple[Any, ...]:
        return getattr(self.learner, "fingerprint", self.learner), self.explainer.fingerprint

    @property
    def names(self) -> dict[str, str]:
        """What the tables call it and its parts."""
        learner = self.learner if isinstance(self.learner, str) else self.learner.title
        explainer = self.explainer.title
        return {"method": f"{learner}, {explainer}", "learner": learner, "explainer": explainer}


@dataclass(frozen=True)
class Trial:
    """A method on a task. Methods with one learner get the same rows and seeds, and so explain the same models."""

    task: Task
    method: Method

    @property
    def fingerprint(self) -> tuple[Any, ...]:
        return self.task.fingerprint, self.method.fingerprint

    @property
    def can_learn(self) -> bool:
        """Whether the training period has the labels that the learner needs."""
        periods = self.task.periods
        has_label = periods.has_labels or periods.numeric_label
        return self.method.is_detector or (has_label and self.task.can_learn(periods.train))

    def resolved(self) -> Method:
        """The method with "auto" made definite. An explainer that does not apply to the learner is refused."""
        return self.method._replace(explainer=self.method.explainer.resolved(self._template))

    def estimates(self) -> Cells:
        """By (model, measure), as means over the draws of the training rows."""
        n_draws = self.task.n_samples
        window = self.task.periods.windows[-1]
        X = self._table(window.sample(EXPLAINED * n_draws, self.task.rng("compared rows")))
        step = max(len(X) // EXPLAINED, 1)
        by_draw = [self._measure(X.iloc[draw % step :: step], draw) for draw in range(n_draws)]
        return {place: over_seeds([cells[place] for cells in by_draw]) for place in by_draw[0]}

    def history(self, n_shuffles: int) -> History:
        """The shuffled history of the last window, under the cumulative model."""
        periods = self.task.periods
        last = slice(*periods.edges[-2:])
        return shuffled_history(
            self._template,
            self._table(periods.rows),
            periods.rows.y,
            slice(periods.edges[1]),
            {CUMULATIVE: slice(last.stop)},
            last,
            n_shuffles=n_shuffles,
            n_seeds=REAL_SEEDS,
            rng=self.task.rng("shuffled history"),
            explain=self.method.explainer.explain,
            most_fitted=self.task.n_rows,
            most_explained=EXPLAINED_IN_HISTORY,
        )[CUMULATIVE]

    def _measure(self, X: pd.DataFrame, draw: int) -> Cells:
        periods = self.task.periods
        rng = self.task.rng("random features", draw)
        old = self._fit(periods.train, draw)
        before = self.method.explainer.explain(old, X)
        cells = {(STATIC, name): each for name, each in self._against_baselines(old, X, before, rng).items()}
        for kind, rows in {CUMULATIVE: periods.rows, WINDOW_ONLY: periods.windows[-1]}.items():
            if self.method.is_detector or self.task.can_learn(rows):
                retrain = self._after_retrain(self._fit(rows, draw), X, before, rng)
                cells |= {(kind, name): each for name, each in retrain.items()}
        return cells

    def _against_baselines(
        self, model: Model, X: pd.DataFrame, importance: pd.DataFrame, rng: np.random.Generator
    ) -> dict[str, Estimate]:
        """Fidelity over that of random features and of a constant explanation, and how far that one lies."""

        def fidelity(order: np.ndarray) -> Estimate:
            change = changes(model, X, order, self._fill, [order.shape[1]], self.method.is_detector)
            return Estimate.mean(np.abs(change[:, 0]))

        sizes = importance.abs()
        constant = sizes * 0 + sizes.mean()
        own_order = self._rank(importance, X, self._k)
        own = fidelity(own_order)
        at_random = random_order(X, self._k, rng)
        return {
            RANDOM: own / fidelity(at_random),
            RANDOM_AT_ONE: fidelity(own_order[:, :1]) / fidelity(at_random[:, :1]),
            CONSTANT: own / fidelity(self._rank(constant, X, self._k)),
            FLOOR: moved_share(sizes, constant),
        }

    def _after_retrain(
        self, new: Model, X: pd.DataFrame, before: pd.DataFrame, rng: np.random.Generator
    ) -> dict[str, Estimate]:
        """Signs are dropped from the moved share, since only some explainers have them."""
        after = self.method.explainer.explain(new, X)
        measured = difference(new, X, before, after, self._fill, self._k, rng=rng, rank=self._rank)
        return {
            GAP: measured[GAP],
            OLD_OVER_RANDOM: measured["transferred"] / measured["random"],
            MOVED: moved_share(before.abs(), after.abs()),
            LEADING: measured[LEADING],
        }

    def _rank(self, importance: pd.DataFrame, X: pd.DataFrame, k: int) -> np.ndarray:
        """A detector's explanation names what makes a row odd. Any other's names what moves the score most."""
        return (most_to_blame if self.method.is_detector else ranked)(importance, X, k)

    def _table(self, period: Period) -> pd.DataFrame:
        """A detector sees the columns of Part I. A learner of labels sees none that gives the label away."""
        if self.method.is_detector:
            return period.X
        return self.task.table(period) if self.method.learner == XGBOOST else period.X[self.task.columns]

    def _draw(self, period: Period, draw: int) -> Period:
        if self.method.is_detector:
            return period.sample(self.task.n_rows, self.task.rng(f"rows {period.name}", draw))
        return self.task.draw(period, draw)

    def _fit(self, period: Period, draw: int) -> Model:
        rows = self._draw(period, draw)
        seed = int(self.task.rng(f"seed {period.name}", draw).integers(2**31))
        return self._template.refit(self._table(rows), rows.y, seed)

    @cached_property
    def _training(self) -> Period:
        return self._draw(self.task.periods.train, 0)

    @cached_property
    def _template(self) -> Model:
        """A model to refit. The linear one has no anchor, so that each refit takes its own rows' means."""
        learner, explainer = self.method
        if learner == XGBOOST:
            return self.task.static()
        X = self._table(self._training)
        if isinstance(learner, str):
            return adapt(linear_model(self.task.periods.numeric_label).fit(X, self._training.y))
        return explainer.prepare(learner.fit(X, self.task.n_trees, self.task.rng("template")), X)

    @cached_property
    def _fill(self) -> pd.DataFrame:
        return pd.DataFrame([typical_values(self._table(self._training))])

    @property
    def _k(self) -> int:
        return suitable_k(None, self._fill.shape[1])
