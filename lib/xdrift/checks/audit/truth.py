"""What the labels can tell: which way the score runs, its gauges, and the rows that serve as its baseline."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.audit.context import Context, Pair
from xdrift.checks.audit.gauges import ACCURACY, ERROR, ROC_AUC, Gauge, TooFew, labelled, limits, quality
from xdrift.checks.audit.seasons import Pattern
from xdrift.checks.audit.windows import Part, Span
from xdrift.intervals import Estimate, batch_of
from xdrift.models import Model
from xdrift.stats.estimation import small_model
from xdrift.stats.samples import evenly

REFERENCE = "the reference"
EARLY_ROWS = 2000
STAND_IN_COLUMNS = 30
FOLDS = 3


class Truth:
    """The labels of both tables beside the scores. Every question about labels goes through this."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.labels = Pair(context.reference.labels, context.current.labels)
        self.reference_has_labels = not np.isnan(self.labels.before).all()
        self.metric = ERROR if context.has_numeric_label else ROC_AUC
        self.sign = self.sign_of(context.model, context.scores)
        self.first_window = self._first_window()
        self._stand_ins: Callable[[Any], Pair] = cache(self._stand_in)

    @property
    def threshold(self) -> float:
        """The loss of performance that calls for action."""
        return (
            self.context.thresholds.error_rise if self.metric == ERROR else self.context.thresholds.auc_loss
        )

    @cached_property
    def lost_offset(self) -> str:
        """A sentence, if the model's scores lack an offset that it was fitted with."""
        return ""

    @cached_property
    def obstacle(self) -> str:
        """Why no current rows can be judged by their labels, as a clause; empty if some may."""
        if self.lost_offset:
            return self.lost_offset[0].lower() + self.lost_offset[1:].rstrip(".")
        return "" if self.has_labels() else "the current rows have no labels"

    def has_labels(self, rows: Any = slice(None)) -> bool:
        return not np.isnan(self.labels.after[rows]).all()

    def sign_of(self, model: Model | None, scores: Pair) -> int:
        """1 if a higher score means a positive, and -1 if not. Where the reference shows which, it decides."""
        usual = -1 if model is not None and model.kind == "detector" else 1
        if self.metric == ERROR:
            return 1
        side = 0 if self.reference_has_labels else 1
        if side and model is not None and model.kind != "regressor":
            return usual
        rows = evenly(np.flatnonzero(~np.isnan(self.labels[side])), 20_000)
        try:
            auc = quality(ROC_AUC, self.labels[side][rows], usual * scores[side][rows], "rows").estimate
        except TooFew:
            return usual
        return -usual if auc.interval(0.002).high < 0.5 else usual

    def predicts(self, model: Model | None, scores: Pair, sign: int) -> bool:
        """Whether scores predict the label. Those of a function are taken at their word from 0 to 1."""
        if self.metric == ERROR or (model is not None and model.is_probability):
            return sign > 0
        is_share = np.nanmin(scores.before) >= 0 and np.nanmax(scores.before) <= 1
        return bool(sign > 0 and is_share and (model is None or model.kind == "regressor"))

    @cached_property
    def main(self) -> Gauge:
        """The gauge of the score that the audit reports."""
        context = self.context
        if context.classes:
            assert context.model is not None
            return self.by_class[context.model.output]
        signed = Pair(*(self.sign * side for side in context.scores))
        predicts = self.predicts(context.model, context.scores, self.sign)
        return self._gauge(self.metric, self.labels, signed, predicts, key=None)

    @cached_property
    def by_class(self) -> dict[Any, Gauge]:
        """For three or more classes, the ROC-AUC of each against the rest."""
        gauges = {}
        for number, (name, scores) in enumerate(self.context.class_scores.items()):
            labels = self._is_class(number)
            gauges[name] = self._gauge(
                ROC_AUC, labels, scores, self.context.classes[name].is_probability, number
            )
            gauges[name].of_class = str(name)
        return gauges

    @cached_property
    def accuracy(self) -> Gauge:
        predicted = Pair(*(side.astype(float) for side in self.context.predicted_classes))
        return self._gauge(ACCURACY, self.class_numbers, predicted, False, ACCURACY)

    @property
    def gauges(self) -> list[Gauge]:
        """All that are watched, the main one first."""
        if not self.context.classes:
            return [self.main]
        return [self.main, self.accuracy, *(each for each in self.by_class.values() if each is not self.main)]

    @cached_property
    def class_numbers(self) -> Pair:
        """Each label's position among the model's classes."""
        numbers = {name: float(number) for number, name in enumerate(self.context.classes)}

        def numbered(classes: pd.Series | None, n_rows: int) -> np.ndarray:
            return (
                np.full(n_rows, np.nan)
                if classes is None
                else classes.astype(object).map(numbers).to_numpy(float)
            )

        sources = self.context.reference, self.context.current
        return Pair(*(numbered(source.data.classes, len(source.view)) for source in sources))

    # Plain figures of the main score. A `side` is 0 for the reference and 1 for the current table.

    def plain_quality(self, side: int, part: Part) -> Estimate | None:
        """ROC-AUC or the mean absolute error, or None if it cannot be had."""
        if self.lost_offset:
            return None
        scores = self.sign * self.context.scores[side][part.rows]
        try:
            return quality(self.metric, self.labels[side][part.rows], scores, part.name).estimate
        except TooFew:
            return None

    def label_means(self, side: int, rows: Any) -> tuple[float, float]:
        """The mean label and the mean prediction of the labelled rows. Either may be NaN."""
        try:
            y, scores = labelled(self.labels[side][rows], self.context.scores[side][rows])
        except TooFew:
            return np.nan, np.nan
        predicts = self.main.predictions is not None and not self.lost_offset
        return float(y.mean()), float(scores.mean()) if predicts else np.nan

    @cached_property
    def reference_quality(self) -> Estimate | None:
        return self.plain_quality(0, Part(REFERENCE, np.arange(len(self.labels.before))))

    @cached_property
    def reference_figures(self) -> dict[str, float]:
        """How the model does on the whole reference, flattered or not."""
        observed, predicted = self.label_means(0, slice(None))
        return {
            "labelled": int(np.count_nonzero(~np.isnan(self.labels.before))),
            **limits("performance", self.reference_quality),
            "observed": observed,
            "predicted": predicted,
        }

    # The baseline.

    @property
    def baseline_name(self) -> str | None:
        """The reference, or the first window with enough labels if the reference cannot serve."""
        if self.first_window is not None:
            return self.context.windows.all[self.first_window.last].name
        return "reference" if self._reference_serves else None

    def baselines(self, span: Span) -> list[Part]:
        """The rows to hold a span against. It must differ from each."""
        if self.first_window is not None:
            if span.start < self.first_window.stop:
                raise TooFew(f"{self.first_window} is the baseline, since the reference cannot be")
            return [self.first_window]
        if not self._reference_serves:
            raise TooFew("neither the reference nor any window has enough labels to be the baseline")
        return self.seasonal(span)

    def seasonal(self, span: Span) -> list[Part]:
        """The reference, the same part of its cycles, or both."""
        baselines = self._pattern.baselines(span.rows)
        if len(baselines) > 1 and not baselines[0].columns.all():
            baselines = baselines[1:]
        # Each span has other rows of the cycle, so their names must differ.
        return [
            Part(each.name if each.name == REFERENCE else f"{each.name} as {span}", each.rows)
            for each in baselines
        ]

    @cached_property
    def _pattern(self) -> Pattern:
        rows = self.context.typical_rows
        scores = self.context.scores.before[rows]
        y = self.labels.before[rows]
        return Pattern(self.context.seasons, np.column_stack([scores, y, np.abs(scores - y)]), rows)

    @cached_property
    def _reference_serves(self) -> bool:
        if self.context.is_training and not len(self.context.features):
            return False  # there is nothing to fit a stand-in on
        return self.reference_quality is not None

    def _first_window(self) -> Span | None:
        if self._reference_serves or not self.has_labels():
            return None
        spans = self.context.windows.tested
        return next((span for span in spans if self.plain_quality(1, span)), None)

    def _gauge(self, metric: str, labels: Pair, scores: Pair, predicts: bool, key: Any) -> Gauge:
        if self.first_window is not None:
            labels = Pair(labels.after, labels.after)
            scores = Pair(scores.after, scores.after)
        gauge = Gauge(
            metric, labels, scores, scores if predicts else None, is_training=self.context.is_training
        )
        # Scores that were logged as the rows came are not flattered, unless the user says so.
        may_flatter = self.context.model is not None or self.context.is_training
        if may_flatter and self.first_window is None and self.has_labels():
            gauge.stand_in = lambda: self._stand_ins(key)
            gauge.early = self._early
        return gauge

    # The stand-in.

    @cached_property
    def _early(self) -> Part:
        """The first windows, up to the one that brings `EARLY_ROWS` labels."""
        windows = self.context.windows
        counts = np.cumsum(
            [np.count_nonzero(~np.isnan(self.labels.after[each.rows])) for each in windows.all]
        )
        last = int(np.searchsorted(counts, min(EARLY_ROWS, counts[-1])))
        return windows.span(0, last).without(self.context.mended)

    def _is_class(self, number: int) -> Pair:
        return Pair(*(np.where(np.isnan(side), np.nan, side == number) for side in self.class_numbers))

    def _stand_in(self, key: Any) -> Pair:
        """A small model's scores for the reference, out of fold, and for the early current rows.

        `key` is a class's number, `ACCURACY` for the predicted class, or None for the one label.
        """
        if key == ACCURACY:
            by_class = [self._stand_ins(number) for number in range(len(self.context.classes))]
            return Pair(*(np.argmax(side, axis=0).astype(float) for side in zip(*by_class)))
        y = self.labels.before if key is None else self._is_class(key).before
        early = self._early.rows
        X = self.context.numbers(self.strongest_columns, after=early)
        fold = Pair(*(batch_of(len(side), 10 * FOLDS) % FOLDS for side in X))
        scores = Pair(np.full(len(y), np.nan), np.full(len(self.labels.after), np.nan))
        for held_out in range(FOLDS):
            known = np.where(fold.before == held_out, np.nan, y)
            if not np.isnan(known).all():
                predict = small_model(X.before, known)
                scores.before[fold.before == held_out] = predict(X.before[fold.before == held_out])
                scores.after[early[fold.after == held_out]] = predict(X.after[fold.after == held_out])
        return scores

    @property
    def strongest_columns(self) -> pd.Index:
        """The features that a small model is given."""
        order = np.argsort(-np.nan_to_num(self.context.weights), kind="stable")
        return self.context.features.columns[np.sort(order[:STAND_IN_COLUMNS])]
