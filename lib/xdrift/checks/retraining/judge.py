"""Scoring a candidate on rows that it has not seen: its loss, and how far its explanations lie from the old ones."""

from typing import Any

import numpy as np

from xdrift.checks.retraining.rows import Labelled
from xdrift.explain.moved import moved_by_feature
from xdrift.models import Model, adapt
from xdrift.models.training import quantile_of, row_weights
from xdrift.stats.metrics import log_losses, roc_auc
from xdrift.stats.samples import evenly

MOST_EXPLAINED = 1000


class Judge:
    """Holds the old model's explanations of some rows, and the loss that suits that model."""

    def __init__(self, old: Model, rows: Labelled) -> None:
        self.old = old
        self.rows = rows
        self.quantile = quantile_of(old) if old.kind == "regressor" else None
        self.weights = row_weights(old, rows.labels) if old.kind == "classifier" else None
        self.explained = rows.table.iloc[evenly(np.arange(len(rows.table)), MOST_EXPLAINED)]
        self.old_importance = self._importance(old)

    @property
    def measure(self) -> str:
        """The name of the loss."""
        if self.old.kind == "regressor":
            return "root mean squared error" if self.quantile is None else "pinball loss"
        return "log loss" if self.old.is_probability else "1 − ROC-AUC"

    def loss(self, model: Model) -> float:
        table, labels, _ = self.rows
        if self.old.kind == "regressor":
            return self._error(labels - model.score(table))
        if self.old.kind == "detector":
            return 1 - roc_auc(labels, -model.score(table))
        scores = np.array([each.score(table) for each in _by_class(model, self.old.outputs)])
        is_class = np.array([labels == each for each in self.old.outputs])
        if not self.old.is_probability:
            return 1 - float(np.nanmean([roc_auc(*pair) for pair in zip(is_class, scores)]))
        probability_of_label = (scores * is_class).sum(axis=0)
        return float(np.average(log_losses(probability_of_label), weights=self.weights))

    def moved(self, model: Model) -> float:
        """The moved share. With more than two classes, it is the mean over the classes."""
        pairs = zip(self.old_importance, self._importance(model))
        return float(np.mean([moved_by_feature(before, after).sum() for before, after in pairs]))

    def _error(self, residuals: np.ndarray) -> float:
        if self.quantile is None:
            return float(np.sqrt(np.mean(residuals**2)))
        return float(np.maximum(self.quantile * residuals, (self.quantile - 1) * residuals).mean())

    def _importance(self, model: Model) -> list[Any]:
        has_many_classes = self.old.kind == "classifier" and len(self.old.outputs) > 2
        views = _by_class(model, self.old.outputs) if has_many_classes else [model]
        return [each.explain(self.explained) for each in views]


def _by_class(model: Model, classes: Any) -> list[Model]:
    return [adapt(model, output) for output in classes]
