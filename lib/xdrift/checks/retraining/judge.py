"""Scoring a candidate on rows that it has not seen: its loss, and how far its explanations lie from the old ones."""

from functools import cached_property

import numpy as np
import pandas as pd

from xdrift.checks.retraining.rows import Labelled
from xdrift.explain.moved import moved_parts
from xdrift.intervals import Estimate, average, batch_of, combine
from xdrift.models import Model, adapt
from xdrift.models.training import quantile_of, row_weights
from xdrift.stats.metrics import log_losses, roc_auc_estimate
from xdrift.stats.samples import evenly

MOST_EXPLAINED = 1000
BATCHES = 5
"""A stretch is cut into so few for its interval, since errors come in runs."""


class Judge:
    """The loss that suits the old model, on some rows. Scores are rows by outputs, as `Model.all_scores` has them."""

    def __init__(self, old: Model, rows: Labelled, name: str = "rows") -> None:
        self.old = old
        self.rows = rows
        self.name = name
        self.quantile = quantile_of(old) if old.kind == "regressor" else None
        self.weights = rows.weights
        self.targets = rows.labels[:, None]
        if old.kind == "classifier":
            self.weights = rows.weights * row_weights(old, rows.labels)
            self.targets = (self.targets == np.array(old.scored_outputs)).astype(float)

    @property
    def measure(self) -> str:
        """The name of the loss."""
        if self.old.kind == "regressor":
            return "root mean squared error" if self.quantile is None else "pinball loss"
        return "log loss" if self.old.is_probability else "1 − ROC-AUC"

    def loss(self, model: Model) -> Estimate:
        scores = model.all_scores(self.rows.table)
        batch = batch_of(len(scores), BATCHES)
        if self.old.kind != "regressor" and not self.old.is_probability:
            ranked = -scores if self.old.kind == "detector" else scores
            areas = [
                roc_auc_estimate(target, score, self.name, weights=self.weights, batch=batch)
                for target, score in zip(self.targets.T, ranked.T)
            ]
            return 1 - average(areas)
        totals = np.bincount(batch, self.weights * self._row_losses(scores))
        mean = Estimate.from_totals(totals, np.bincount(batch, self.weights), self.name)
        return combine(np.sqrt, mean) if self.old.kind == "regressor" and self.quantile is None else mean

    def mean_loss(self, scores: np.ndarray) -> float:
        """Of probabilities or predicted numbers."""
        return float(np.average(self._row_losses(scores), weights=self.weights))

    def _row_losses(self, scores: np.ndarray) -> np.ndarray:
        if self.old.kind == "classifier":
            of_first_class = (1 - self.targets.sum(axis=1)) * (1 - scores.sum(axis=1))
            return log_losses(of_first_class + (self.targets * scores).sum(axis=1))
        errors = (self.targets - scores)[:, 0]
        return errors**2 if self.quantile is None else errors * (self.quantile - (errors < 0))

    def residuals(self, model: Model) -> np.ndarray:
        """Rows by outputs: which way, and how far, the label would pull each score."""
        errors = self.targets - model.all_scores(self.rows.table)
        return errors if self.quantile is None else self.quantile - (errors < 0)

    def moved(self, model: Model) -> float:
        """The moved share. With more than two classes, it is the mean over the classes."""
        if model is self.old:
            return 0.0
        pairs = zip(self.old_importance, self.importance(model))
        return float(np.mean([moved_parts(before, after).sum() for before, after in pairs]))

    @cached_property
    def old_importance(self) -> list[pd.DataFrame]:
        return self.importance(self.old)

    def importance(self, model: Model) -> list[pd.DataFrame]:
        """For each output."""
        explained = self.rows.table.iloc[evenly(np.arange(len(self.rows.table)), MOST_EXPLAINED)]
        return [adapt(model, output).explain(explained) for output in self.old.scored_outputs]
